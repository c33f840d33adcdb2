"""The one file that holds a study's truth: its format, and opening it to read.

Only the standard library is imported, so that `spgrow status` answers at once.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from spgrow.errors import InputError

STORE = "store.db"
FORMAT = 1

# A BLOB is a row-major array of little-endian float64, with the columns that
# `spgrow.trial.records` names; NaN stands for no value.
SCHEMA = f"""
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE datasets (
    dataset TEXT PRIMARY KEY, suite TEXT, rows INTEGER, features INTEGER, series INTEGER,
    splits INTEGER, test_share REAL, target_ratio REAL, hash TEXT, origin TEXT, credit TEXT
);
CREATE TABLE trials (
    id INTEGER PRIMARY KEY, dataset TEXT, split INTEGER, model TEXT, trial INTEGER, state TEXT,
    proposal TEXT, curve BLOB, value REAL, neurons INTEGER, started REAL, seconds REAL, reason TEXT,
    UNIQUE (dataset, split, model, trial)
);
CREATE TABLE winners (
    id INTEGER PRIMARY KEY, dataset TEXT, split INTEGER, model TEXT, trial INTEGER,
    neurons INTEGER, finished REAL, reason TEXT, curves BLOB, predictions BLOB, saved_model BLOB,
    UNIQUE (dataset, split, model)
);
CREATE TABLE baselines (
    dataset TEXT, split INTEGER, model TEXT, parameters INTEGER, train_mse REAL, test_mse REAL,
    PRIMARY KEY (dataset, split, model)
);
PRAGMA user_version = {FORMAT};
"""


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A view of the store at one moment, even while a driver writes to it."""
    if not (folder / STORE).is_file():
        raise InputError(f"{folder} holds no study: it has no {STORE}.")
    # Not "ro", which cannot roll back what a killed writer left. A read-only file still opens.
    address = f"{(folder / STORE).absolute().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, uri=True, timeout=60)) as db:
        db.execute("PRAGMA query_only = ON")
        db.execute("BEGIN")
        try:
            version = db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot read {folder / STORE}: {error}.") from error
        if version > FORMAT:
            raise InputError(
                f"{folder} is in format {version}, and this spgrow reads format {FORMAT}."
                " Upgrade spgrow to open it."
            )
        if version != FORMAT:
            raise InputError(f"{folder / STORE} is not a store of spgrow's.")
        yield db


def meta(db: sqlite3.Connection, key: str) -> Any:
    return json.loads(db.execute("SELECT json FROM meta WHERE key = ?", [key]).fetchone()[0])


def snapshot(folder: Path, destination: Path) -> None:
    """Copy the store whole, even while a driver writes to it."""
    with reading(folder) as db, closing(sqlite3.connect(destination)) as copy:
        db.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")


def find_studies(path: Path) -> list[Path]:
    """The study folder `path`, or the study folders inside it, the one last written to first."""
    stores = [path / STORE] if (path / STORE).is_file() else list(path.glob(f"*/{STORE}"))
    if not stores:
        raise InputError(f"There is no study in {path}. Name a study's folder, such as runs/NAME.")
    return [store.parent for store in sorted(stores, key=lambda store: -store.stat().st_mtime)]
