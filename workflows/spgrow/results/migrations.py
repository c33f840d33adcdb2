"""From each format of the store to the next.

An upgrade spells out all that it writes, and uses nothing else of spgrow: that may change, and
what an old store meant may not. A new setting or rule comes with an upgrade that writes down the
value under which earlier studies ran.
"""

import json
import math
import sqlite3
import struct
from collections.abc import Callable
from typing import Any

_TABLES_2 = """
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
)
"""
_ROWS_2 = """
INSERT INTO trials SELECT id, dataset, split, model, trial, state, proposal,
    'step,neurons,parameters,seconds,train_loss,val_loss', curve_2(curve),
    value, neurons, started, seconds, reason, failure_2(reason) FROM trials_1;
INSERT INTO winners SELECT id, dataset, split, model, trial, neurons,
    coalesce(neurons = (
        SELECT last_width(curve) FROM trials_1 AS t
        WHERE (t.dataset, t.split, t.model, t.trial) = (w.dataset, w.split, w.model, w.trial)
    ), 0),
    finished, reason, failure_2(reason),
    'seed,neurons,parameters,seconds,train_loss,val_loss,test_loss', curves,
    'row,truth,prediction', predictions, saved_model FROM winners_1 AS w;
INSERT INTO baselines SELECT dataset, split, model,
    'seed,neurons,parameters,seconds,train_loss,val_loss,test_loss',
    packed(0, 0, parameters, NULL, train_mse, NULL, test_mse), NULL FROM baselines_1;
ALTER TABLE datasets ADD COLUMN copied_share REAL
"""


def _to_2(db: sqlite3.Connection) -> None:
    """Curves name their columns, a failure has a kind, and a study has a task and learners."""
    db.create_function("packed", -1, _packed)
    db.create_function("curve_2", 1, _curve_2)
    db.create_function("failure_2", 1, _failure_2)
    db.create_function("last_width", 1, lambda curve: struct.unpack("<4d", curve[-32:])[0])
    changed = ("trials", "winners", "baselines")
    for table in changed:
        db.execute(f"ALTER TABLE {table} RENAME TO {table}_1")
    for statement in f"{_TABLES_2};{_ROWS_2}".split(";"):  # executescript would commit
        db.execute(statement)
    for table in changed:
        db.execute(f"DROP TABLE {table}_1")
    (text,) = db.execute("SELECT json FROM meta WHERE key = 'study'").fetchone()
    study = json.dumps(_study_2(json.loads(text)))
    db.execute("UPDATE meta SET json = ? WHERE key = 'study'", [study])


def _study_2(study: dict[str, Any]) -> dict[str, Any]:
    models, files = study["models"], study.pop("neuron_sources")
    new_settings = {"inputs": "standard", "refit_matrix": 1500}
    return study | {
        "task": "regression",
        "budget": "neurons",
        "baselines": ["naive", "linear", "seasonal-naive"],
        "rules": {
            "infer_task": False,
            "infer_group": False,
            "group_copies": False,
            "seasonal_lags": False,
            "tidy_categories": False,
            "calendars": False,
            "ridge": False,
            "margin": None,
        },
        "learners": dict.fromkeys(models, "grown"),
        "spaces": {model: study["spaces"][model] | new_settings for model in models},
        "pruned": models if study["prune"] else [],
        "own_size": [],
        "sized_by": models,
        "user_files": files,
    }


def _packed(*values: float | None) -> bytes:
    return struct.pack(f"<{len(values)}d", *(math.nan if v is None else v for v in values))


def _curve_2(curve: bytes) -> bytes:
    return b"".join(
        _packed(neurons, neurons, parameters, None, train, val)
        for neurons, parameters, train, val in struct.iter_unpack("<4d", curve)
    )


def _failure_2(reason: str | None) -> str | None:
    """Format 1 stored the machine's faults as results too. Marked so, they are tried again."""
    if reason is None:
        return None
    cause = reason.rpartition(" failed; ")[2]
    known = {"diverged": "diverged", "outran": "overran", "ValueError: max_parameters": "refused"}
    return next((kind for start, kind in known.items() if cause.startswith(start)), "machine")


UPGRADES: tuple[Callable[[sqlite3.Connection], None], ...] = (_to_2,)  # the first is from format 1


def upgrade(db: sqlite3.Connection) -> None:
    """Bring a store to today's format, in one transaction."""
    (found,) = db.execute("PRAGMA user_version").fetchone()
    if found > len(UPGRADES):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for step in UPGRADES[found - 1 :]:
            step(db)
        db.execute(f"PRAGMA user_version = {len(UPGRADES) + 1}")
