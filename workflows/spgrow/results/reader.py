"""The store's records, one query at a time. Each takes a connection from `store.reading`."""

import json
import sqlite3
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from spgrow.results.store import meta
from spgrow.spec import Study
from spgrow.trial.records import Baseline, Points, SearchKey, Trial, Winner, layout

TRIAL_COLUMNS = (
    "dataset, split, model, trial, state, proposal, curve_columns, curve, value, step, started,"
    " seconds, reason, failure"
)


@dataclass(frozen=True)
class DatasetRow:
    dataset: str
    suite: str
    rows: int
    features: int
    series: bool
    splits: int
    test_share: float
    target_ratio: float | None
    hash: str
    origin: str
    credit: str
    copied_share: float | None = None  # of the test rows, those with a copy in training


@dataclass(frozen=True)
class StoredTrial:
    id: int  # rises in the order of storing
    key: SearchKey
    trial: Trial


@dataclass(frozen=True)
class StoredWinner:
    key: SearchKey
    finished: float  # Unix time
    winner: Winner  # without its rescores


@dataclass(frozen=True)
class WinnerNotice:
    id: int  # rises in the order of storing
    key: SearchKey
    finished: float
    is_last: bool  # whether every split of its dataset and model had a winner with it


def study_of(db: sqlite3.Connection) -> Study:
    return Study.model_validate(meta(db, "study"))


def datasets_of(db: sqlite3.Connection) -> list[DatasetRow]:
    columns = ", ".join(field.name for field in fields(DatasetRow))
    return [
        DatasetRow(*row) for row in db.execute(f"SELECT {columns} FROM datasets ORDER BY rowid")
    ]


def trials_of(db: sqlite3.Connection, key: SearchKey) -> list[Trial]:
    found = _trials(db, "(dataset, split, model) = (?, ?, ?) ORDER BY trial", *key)
    return [stored.trial for stored in found]


def trials_after(db: sqlite3.Connection, last_id: int, limit: int) -> list[StoredTrial]:
    return _trials(db, "id > ? ORDER BY id LIMIT ?", last_id, limit)


def winners_after(db: sqlite3.Connection, last_id: int, limit: int) -> list[WinnerNotice]:
    query = (
        "SELECT id, dataset, split, model, finished, splits = ("
        " SELECT count(*) FROM winners AS other WHERE other.id <= this.id"
        " AND other.dataset = this.dataset AND other.model = this.model"
        ") FROM winners AS this JOIN datasets USING (dataset) WHERE id > ? ORDER BY id LIMIT ?"
    )
    return [
        WinnerNotice(number, SearchKey(*key), finished, bool(is_last))
        for number, *key, finished, is_last in db.execute(query, [last_id, limit])
    ]


def winners_of(db: sqlite3.Connection, dataset: str, model: str) -> list[StoredWinner]:
    """By split."""
    cursor = db.execute(
        "SELECT * FROM winners WHERE dataset = ? AND model = ? ORDER BY split", [dataset, model]
    )
    cursor.row_factory = sqlite3.Row
    return [
        StoredWinner(
            SearchKey(dataset, row["split"], model),
            row["finished"],
            Winner(
                trial=row["trial"],
                neurons=row["neurons"],
                curves=from_blob(row["curves_columns"], row["curves"]),
                predictions=from_blob(row["predictions_columns"], row["predictions"]),
                capped=bool(row["capped"]),
                saved_model=row["saved_model"],
                reason=row["reason"],
            ),
        )
        for row in cursor
    ]


def baselines_of(db: sqlite3.Connection, dataset: str) -> list[Baseline]:
    """Of every split, in order."""
    query = (
        "SELECT model, scores_columns, scores, saved_model FROM baselines WHERE dataset = ?"
        " ORDER BY split, model"
    )
    rows = db.execute(query, [dataset])
    return [Baseline(name, from_blob(columns, blob), saved) for name, columns, blob, saved in rows]


def fingerprint(db: sqlite3.Connection) -> str:
    """Differs after any trial or winner has been stored, or stored anew."""
    trials = db.execute("SELECT count(*), max(started) FROM trials").fetchone()
    winners = db.execute("SELECT count(*), max(finished) FROM winners").fetchone()
    return json.dumps([trials, winners])


def to_blob(array: Points) -> tuple[str, bytes]:
    return ",".join(array.dtype.names or ()), array.tobytes()


def from_blob(columns: str, blob: bytes) -> Points:
    return np.frombuffer(blob, layout(tuple(columns.split(","))))


def trial_row(key: SearchKey, trial: Trial) -> tuple[Any, ...]:
    encoded = json.dumps(trial.proposal), *to_blob(trial.curve)
    outcome = trial.value, trial.step, trial.started, trial.seconds, trial.reason, trial.failure
    return *key, trial.number, trial.state, *encoded, *outcome


def _trials(db: sqlite3.Connection, where: str, *values: Any) -> list[StoredTrial]:
    found = []
    for row in db.execute(f"SELECT id, {TRIAL_COLUMNS} FROM trials WHERE {where}", values):
        stored_id, dataset, split, model, number, state, proposal, columns, curve, *outcome = row
        settings = {name: _hashable(value) for name, value in json.loads(proposal).items()}
        trial = Trial(number, state, settings, from_blob(columns, curve), *outcome)
        found.append(StoredTrial(stored_id, SearchKey(dataset, split, model), trial))
    return found


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
