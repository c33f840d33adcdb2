"""Carrying a study's folder from a cluster to this machine, without losing what is already here."""

import itertools
import zipfile
from contextlib import suppress
from pathlib import Path

from spgrow.errors import InputError, SpgrowError
from spgrow.results.lock import locked
from spgrow.results.store import STORE, continues, reading, snapshot


def pack(folder: Path, scratch: Path) -> Path:
    """An archive, made in `scratch`, of a study that may be running."""
    snapshot(folder, scratch / STORE)
    path = scratch / "results.zip"
    path.touch(mode=0o600)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(scratch / STORE, STORE)
        for file in _files(folder):
            with suppress(FileNotFoundError):  # a draft that has since been renamed
                archive.write(file, file.relative_to(folder))
    return path


def unpack(archive: Path, wanted: Path) -> Path:
    """Put the results in `wanted`, or beside it if it holds others. Returns their folder."""
    fetched = archive.with_suffix("")
    try:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(fetched)
    except zipfile.BadZipFile:
        raise SpgrowError("The results arrived damaged. Run the command again.") from None
    others = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    for folder in itertools.chain([wanted], others):
        if folder.is_file():
            continue
        folder.mkdir(exist_ok=True)
        with locked(folder):
            if _continues(fetched, folder):
                _move(fetched, folder)
                break
    return folder


def _files(folder: Path) -> list[Path]:
    """All but the store, its journals and its lock."""
    return sorted(
        {path for path in folder.rglob("*") if path.is_file()} - {*folder.glob("store.*")}
    )


def _continues(new: Path, old: Path) -> bool:
    """Whether `old` is empty, or is an earlier state of the very run that `new` holds."""
    if not (old / STORE).exists():
        return not _files(old)
    with reading(new) as after, suppress(InputError), reading(old) as before:
        return continues(after, before)
    return False


def _move(new: Path, old: Path) -> None:
    # SQLite would replay the old store's journals into the new one.
    for journal in ("-journal", "-wal", "-shm"):
        (old / f"{STORE}{journal}").unlink(missing_ok=True)
    # The store goes first, so that an interrupted move leaves a folder that the next one accepts.
    (new / STORE).replace(old / STORE)
    for file in _files(new):
        target = old / file.relative_to(new)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
