"""Records as rows of the store, and back."""

import json
import sqlite3
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spgrow.trial.records import CURVE_COLUMNS, SearchKey, Trial

TRIAL_COLUMNS = (
    "dataset, split, model, trial, state, proposal, curve, value, neurons, started, seconds, reason"
)


def to_blob(array: NDArray[np.float64]) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


def from_blob(blob: bytes, columns: tuple[str, ...]) -> NDArray[np.float64]:
    return np.frombuffer(blob, "<f8").reshape(-1, len(columns))


def trial_row(key: SearchKey, trial: Trial) -> tuple[Any, ...]:
    encoded = json.dumps(trial.proposal), to_blob(trial.curve)
    outcome = trial.value, trial.neurons, trial.started, trial.seconds, trial.reason
    return *key, trial.number, trial.state, *encoded, *outcome


def trial_from_row(row: tuple[Any, ...]) -> tuple[SearchKey, Trial]:
    dataset, split, model, number, state, proposal, curve, *outcome = row
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in json.loads(proposal).items()}
    trial = Trial(number, state, settings, from_blob(curve, CURVE_COLUMNS), *outcome)
    return SearchKey(dataset, split, model), trial


def trials_of(db: sqlite3.Connection, key: SearchKey) -> list[Trial]:
    query = (
        f"SELECT {TRIAL_COLUMNS} FROM trials"
        " WHERE dataset = ? AND split = ? AND model = ? ORDER BY trial"
    )
    return [trial_from_row(row)[1] for row in db.execute(query, key)]
