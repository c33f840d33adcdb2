"""A study and the files that it reads, packed to run from any folder of another machine."""

import hashlib
import os
import tomllib
import zipfile
from pathlib import Path
from typing import Any

import tomli_w

from spgrow.data.loading import files
from spgrow.errors import InputError
from spgrow.execution.jobs_head import TRACKING_URI
from spgrow.spec import Study

LARGEST = 100 * 2**20  # bytes; Ray's job server refuses a larger upload


def contents(study: Study) -> tuple[str, dict[str, bytes]]:
    """The name of the study file in the bundle, and every file of the bundle by its name.

    Files keep their places relative to one another, so relative paths stay as they were written.
    """
    base = study.base.resolve()
    here = study.model_copy(update={"base": base})
    found = {_plain(path): path for path in [*files(study.data, base), *here.neuron_files()]}
    try:
        if (size := sum(path.stat().st_size for path in found.values())) > 20 * LARGEST:
            raise _too_large(size)
        packed = {place: path.read_bytes() for place, path in found.items()}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for suite in (place for place in packed if place.suffix == ".toml"):
        packed[suite] = _portable(packed[suite].decode("utf-8-sig"), suite.parent)
    main = base / "study.toml"
    while main in packed:
        main = main.with_stem(f"_{main.stem}")
    packed[main] = _portable(study.text, base, study)
    root = os.path.commonpath([place.parent for place in packed])
    # Ray puts the bundle's top on every worker's import path: no user's file may lie there.
    names = {place: f"study-files/{place.relative_to(root).as_posix()}" for place in packed}
    return names[main], {names[place]: packed[place] for place in sorted(packed)}


def digest(bundle: dict[str, bytes]) -> str:
    parts = [(name, hashlib.sha256(content).hexdigest()) for name, content in bundle.items()]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def write(bundle: dict[str, bytes], tracking_uri: str | None, path: Path) -> None:
    """The URI may hold a password, and Ray logs a job's command and environment: it is a file."""
    secret = {TRACKING_URI: tracking_uri.encode()} if tracking_uri else {}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (bundle | secret).items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100600 << 16  # a plain file that only its owner reads
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    if (size := path.stat().st_size) >= LARGEST:
        raise _too_large(size)


def _too_large(size: int) -> InputError:
    return InputError(
        f"The study's files take {size >> 20} MB, and Ray Jobs ships at most {LARGEST >> 20} MB "
        "after compression. Copy them to the head node and use `spgrow run` there."
    )


def _plain(path: Path) -> Path:
    """Without `..`, but with links unresolved, since a dataset is named after its file."""
    return Path(os.path.normpath(path))


def _portable(text: str, folder: Path, study: Study | None = None) -> bytes:
    """A study file or suite file in `folder`, with every path in it relative to that folder."""

    def relative(written: str) -> str:
        path = Path(os.path.relpath(folder / Path(written).expanduser(), folder))
        return written if path == Path(written) else path.as_posix()

    keys: dict[str, Any] = tomllib.loads(text)
    for table in keys["data"]:
        if "file" in table:
            table["file"] = relative(table["file"])
        if table.get("suite", "").endswith(".toml"):
            table["suite"] = relative(table["suite"])
    if study:
        keys = {"name": study.name} | keys  # by default it is the file's name, which we change
        for label in study.models:
            file, _, function = study.neuron(label).rpartition(":")
            if file and relative(file) != file:
                table = keys.setdefault("model", {}).setdefault(label, {})
                table["neuron"] = f"{relative(file)}:{function}"
    if keys == tomllib.loads(text):
        return text.encode()
    if study and keys == {"name": study.name} | tomllib.loads(text):  # keeps the user's comments
        return (tomli_w.dumps({"name": study.name}) + text).encode()
    return tomli_w.dumps(keys).encode()
