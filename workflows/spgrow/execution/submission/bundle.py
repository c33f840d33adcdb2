"""A study and the files that it reads, packed to run from any folder of another machine."""

import hashlib
import json
import os
import tomllib
import zipfile
from pathlib import Path
from typing import Any

import tomli_w

from spgrow.data.loading import files
from spgrow.errors import InputError
from spgrow.spec import Study

_STUDY = "study.json"
_TRACKING_URI = "tracking-uri"
LARGEST = 100 * 2**20  # bytes; Ray's job server refuses a larger upload


def contents(study: Study) -> tuple[str, dict[str, bytes]]:
    """The folder of the bundle that the study's paths start from, and the bundle's files by name.

    The checked study already holds the text of its neurons' files. Data files keep their places
    relative to one another, so that a glob finds the same ones and gives them the same names.
    """
    base = study.base.resolve()
    # Without `..`, but with links unresolved, since a dataset is named after its file.
    found = {Path(os.path.normpath(path)): path for path in files(study.data, base)}
    try:
        if (size := sum(path.stat().st_size for path in found.values())) > 20 * LARGEST:
            raise _too_large(size)
        packed = {place: path.read_bytes() for place, path in found.items()}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for suite in [place for place in packed if place.suffix == ".toml"]:
        tables = tomllib.loads(packed[suite].decode("utf-8-sig"))["data"]
        packed[suite] = tomli_w.dumps({"data": _portable(tables, suite.parent)}).encode()
    root = os.path.commonpath([base, *(place.parent for place in packed)])

    def name(place: Path) -> str:
        # Ray puts the bundle's top on every worker's import path: no user's file may lie there.
        return Path("study-files", place.relative_to(root)).as_posix()

    keys = study.model_dump(mode="json")
    tables = [source.model_dump(mode="json", exclude_defaults=True) for source in study.data]
    bundle = {_STUDY: json.dumps(keys | {"data": _portable(tables, base)}).encode()}
    return name(base), bundle | {name(place): packed[place] for place in sorted(packed)}


def digest(bundle: dict[str, bytes]) -> str:
    parts = [(name, hashlib.sha256(content).hexdigest()) for name, content in bundle.items()]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def write(bundle: dict[str, bytes], tracking_uri: str | None, path: Path) -> None:
    """The URI may hold a password, and Ray logs a job's command and environment: it is a file."""
    secret = {_TRACKING_URI: tracking_uri.encode()} if tracking_uri else {}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (bundle | secret).items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100600 << 16  # a plain file that only its owner reads
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    if (size := path.stat().st_size) >= LARGEST:
        raise _too_large(size)


def read(folder: Path, base: str) -> tuple[Study, str | None]:
    """The study and the tracking URI of the bundle that was unpacked in `folder`."""
    (folder / base).mkdir(parents=True, exist_ok=True)  # it may hold no file, and `..` needs it
    study = Study.model_validate(
        json.loads((folder / _STUDY).read_bytes()) | {"base": folder / base}
    )
    secret = folder / _TRACKING_URI
    return study, secret.read_bytes().decode() if secret.exists() else None


def _too_large(size: int) -> InputError:
    return InputError(
        f"The study's files take {size >> 20} MB, and Ray Jobs ships at most {LARGEST >> 20} MB "
        "after compression. Copy them to the head node and use `spgrow run` there."
    )


def _portable(tables: list[dict[str, Any]], folder: Path) -> list[dict[str, Any]]:
    """[[data]] tables that were written in `folder`, with each path relative to that folder."""
    for table in tables:
        for key in ("file", "suite"):
            if key in table and (key == "file" or table[key].endswith(".toml")):
                path = os.path.relpath(folder / Path(table[key]).expanduser(), folder)
                table[key] = Path(path).as_posix()
    return tables
