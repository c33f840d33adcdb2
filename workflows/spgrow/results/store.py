"""The one file that holds a study's truth: its format, and opening it to read.

Only the standard library is imported, so that `spgrow status` answers at once.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from spgrow.errors import InputError, SpgrowError
from spgrow.results.migrations import UPGRADES, upgrade

STORE = "store.db"
FORMAT = len(UPGRADES) + 1

# A BLOB of points is a row-major array of little-endian float64, in which NaN stands for no value.
# The TEXT before it names its columns, parted by commas.
SCHEMA = f"""
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE datasets (
    dataset TEXT PRIMARY KEY, suite TEXT, rows INTEGER, features INTEGER, series INTEGER,
    splits INTEGER, test_share REAL, target_ratio REAL, hash TEXT, origin TEXT, credit TEXT,
    copied_share REAL
);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY, dataset TEXT, split INTEGER, model TEXT, trial INTEGER, state TEXT,
    proposal TEXT, curve_columns TEXT, curve BLOB, value REAL, step INTEGER, started REAL,
    seconds REAL, reason TEXT, failure TEXT, UNIQUE (dataset, split, model, trial)
);
CREATE TABLE winners (
    id INTEGER PRIMARY KEY, dataset TEXT, split INTEGER, model TEXT, trial INTEGER,
    neurons INTEGER, capped INTEGER, finished REAL, reason TEXT, failure TEXT,
    curves_columns TEXT, curves BLOB, predictions_columns TEXT, predictions BLOB, saved_model BLOB,
    UNIQUE (dataset, split, model)
);
CREATE TABLE rescores (
    dataset TEXT, split INTEGER, model TEXT, budget TEXT, trial INTEGER,
    scores_columns TEXT, scores BLOB, PRIMARY KEY (dataset, split, model, budget)
);
CREATE TABLE baselines (
    dataset TEXT, split INTEGER, model TEXT, scores_columns TEXT, scores BLOB, saved_model BLOB,
    PRIMARY KEY (dataset, split, model)
);
PRAGMA user_version = {FORMAT};
"""


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A view of the store at one moment, in today's format. The file is left as it is.

    A driver's next commit waits for the view to end, so keep it short.
    """
    with _opened(folder) as db:
        if format_of(db) == FORMAT:
            yield db
            return
        with closing(sqlite3.connect(":memory:")) as copy:
            db.backup(copy)
            db.rollback()
            upgrade(copy)
            yield copy


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def meta(db: sqlite3.Connection, key: str) -> Any:
    return json.loads(db.execute("SELECT json FROM meta WHERE key = ?", [key]).fetchone()[0])


def snapshot(folder: Path, destination: Path) -> None:
    """Copy the store whole, even while a driver writes to it."""
    with reading(folder) as db, closing(sqlite3.connect(destination)) as copy:
        db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")


def continues(later: sqlite3.Connection, earlier: sqlite3.Connection) -> bool:
    """Whether two stores are of one run of a study, and `later` has every result of `earlier`."""
    query = "SELECT * FROM trials WHERE failure IS NULL"  # a failed trial may have been redone
    same_run = meta(later, "id") == meta(earlier, "id")
    return same_run and set(earlier.execute(query)) <= set(later.execute(query))


def find_studies(path: Path) -> list[Path]:
    """The study folder `path`, or the study folders inside it, the one last written to first."""
    stores = [path / STORE] if (path / STORE).is_file() else list(path.glob(f"*/{STORE}"))
    if not stores:
        raise InputError(f"There is no study in {path}. Name a study's folder, such as runs/NAME.")
    return [store.parent for store in sorted(stores, key=lambda store: -store.stat().st_mtime)]


def damaged(folder: Path, cause: object) -> SpgrowError:
    return SpgrowError(
        f"{folder / STORE} is damaged ({cause}). Restore it from a copy, or move the folder away"
        " and run the study again."
    )


@contextmanager
def _opened(folder: Path) -> Iterator[sqlite3.Connection]:
    path = folder / STORE
    if not path.is_file():
        raise InputError(f"{folder} holds no study: it has no {STORE}.")
    # Only a writer can roll back what a killed one left. But it would also fold a write-ahead
    # log, which format 1 kept, into the file.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=60)) as db:
            db.execute("PRAGMA query_only = ON")
            db.execute("BEGIN")
            _check_format(folder, format_of(db))
            yield db
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
            raise damaged(folder, error) from error
        raise InputError(f"Cannot read {path}: {error}.") from error


def _check_format(folder: Path, found: int) -> None:
    if found > FORMAT:
        raise InputError(
            f"{folder} is in format {found}, and this spgrow reads format {FORMAT}."
            " Upgrade spgrow to open it."
        )
    if found < 1:
        raise InputError(f"{folder / STORE} is not a store of spgrow's.")
