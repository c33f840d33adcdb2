"""What the runs of trials and summaries show."""

import math
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spgrow.names import file_name
from spgrow.results.rows import from_blob, trials_of
from spgrow.spec.space import as_text
from spgrow.tracking.experiment import Content, Heading
from spgrow.tracking.tags import PARENT_TAG, SUMMARY_TAG
from spgrow.trial.records import WINNER_COLUMNS, SearchKey, Trial

Point = tuple[str, int, float]

_COLOURS = {"relu": "#ff7f0e", "sp": "#1f77b4"}


@dataclass(frozen=True)
class Summary:
    content: Content
    saved_model: bytes | None


def trial_heading(key: SearchKey, trial: Trial, parent: str) -> Heading:
    tags = _tags("trial", key.dataset, key.model) | {
        "split": str(key.split),
        "trial": str(trial.number),
        "state": trial.state,
        PARENT_TAG: parent,
    }
    if trial.reason:
        tags["reason"] = trial.reason
    name = f"{key.model}, split {key.split}, trial {trial.number}"
    identity = f"{summary_key(key.dataset, key.model)}/{key.split}/{trial.number}"
    return Heading(identity, name, tags, trial.started)


def trial_content(trial: Trial, shared: Mapping[str, Any], goal: str) -> Content:
    widths = trial.curve[:, 0]
    points = [
        *_curve("train_mse", widths, trial.curve[:, 2]),
        *_curve("val_mse", widths, trial.curve[:, 3]),
    ]
    if trial.value is not None and trial.neurons is not None:
        # MLflow's table shows a metric's last point, so the best one needs a name of its own.
        best = "best_train_mse" if goal == "fit" else "best_val_mse"
        points.append((best, trial.neurons, trial.value))
    params = {name: as_text(value) for name, value in {**shared, **trial.proposal}.items()}
    return Content(trial.started + trial.seconds, params, points, trial.state == "failed")


def summary_key(dataset: str, model: str) -> str:
    return f"{file_name(dataset)}/{file_name(model)}"


def summary_heading(dataset: str, model: str, version: str, started: float) -> Heading:
    tags = _tags("summary", dataset, model) | {SUMMARY_TAG: file_name(dataset)}
    if model in _COLOURS:
        tags["mlflow.runColor"] = _COLOURS[model]
    return Heading(summary_key(dataset, model), f"{model} on {dataset}", tags, started, version)


def summary(db: sqlite3.Connection, dataset: str, model: str, shared: Mapping[str, Any]) -> Summary:
    """The winners' mean curves and scores over splits and seeds, and the saved model's settings."""
    query = (
        "SELECT split, trial, neurons, finished, curves, saved_model FROM winners"
        " WHERE dataset = ? AND model = ? ORDER BY split"
    )
    winners = db.execute(query, [dataset, model]).fetchall()
    curves, scores = [], []
    for _, _, neurons, _, blob, _ in winners:
        rows = from_blob(blob, WINNER_COLUMNS)
        for seed in np.unique(rows[:, 0]):
            curves.append(curve := rows[rows[:, 0] == seed])
            scores.append(_at(curve, np.array([neurons]))[0])
    points = list(_mean_points(curves, scores)) if curves else []
    query = (
        "SELECT model, avg(train_mse), avg(test_mse) FROM baselines WHERE dataset = ? GROUP BY 1"
    )
    for baseline, train, test in db.execute(query, [dataset]):
        points.append((f"{baseline}_train_mse", 0, train))
        points += [] if test is None else [(f"{baseline}_test_mse", 0, test)]

    split, number, *_, saved_model = winners[-1]
    trials = trials_of(db, SearchKey(dataset, split, model))
    settings = {**shared, **({} if number is None else trials[number].proposal)}
    params = {name: as_text(value) for name, value in settings.items()}
    ended = max(winner[3] for winner in winners)
    return Summary(Content(ended, params, points, failed=not curves), saved_model)


def _tags(role: str, dataset: str, model: str) -> dict[str, str]:
    return {"role": role, "dataset": dataset, "model": model}


def _curve(name: str, widths: NDArray[np.float64], errors: NDArray[np.float64]) -> Iterator[Point]:
    for width, error in zip(widths.tolist(), errors.tolist(), strict=True):
        if not math.isnan(error):
            yield name, int(width), error


def _at(curve: NDArray[np.float64], widths: NDArray[np.float64]) -> NDArray[np.float64]:
    """The curve's last row with at most each of those widths."""
    return curve[np.searchsorted(curve[:, 1], widths, side="right") - 1]


def _mean_points(
    curves: Sequence[NDArray[np.float64]], scores: Sequence[NDArray[np.float64]]
) -> Iterator[Point]:
    # Splits choose their own schedules, so each curve is read at the others' widths too.
    widths = np.unique(np.concatenate([curve[:, 1] for curve in curves]))
    widths = widths[widths >= max(curve[0, 1] for curve in curves)]
    mean = np.mean([_at(curve, widths) for curve in curves], axis=0)
    for name, curve, score in zip(WINNER_COLUMNS, mean.T, np.mean(scores, axis=0), strict=True):
        if name.endswith("_mse"):
            yield from _curve(name, widths, curve)
        if name != "seed" and not math.isnan(score):
            yield f"winner_{name}", 0, float(score)
