"""The keys and headings of a study's runs, and what a trial's run shows."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from spgrow.names import file_name
from spgrow.tracking.backend import Content, Curve, milliseconds
from spgrow.tracking.experiment import Heading
from spgrow.tracking.outline import Outline
from spgrow.tracking.tags import COLOUR_TAG, PARENT_TAG, WINNER_TAG
from spgrow.trial.records import SearchKey, Trial

LONGEST_TAG = 5000  # that every kind of server takes


@cache
def summary_key(dataset: str, model: str) -> str:
    return f"{file_name(dataset)}/{file_name(model)}"


def common_tags(outline: Outline, role: str, dataset: str, model: str) -> dict[str, str]:
    return {"role": role, "dataset": dataset, "model": model, COLOUR_TAG: outline.colours[model]}


def trial_heading(
    outline: Outline, key: SearchKey, trial: Trial, parent: str, *, won: bool = False
) -> Heading:
    tags = common_tags(outline, "trial", key.dataset, key.model) | {
        "split": str(key.split),
        "trial": str(trial.number),
        "state": trial.state,
        "axis": outline.study.learner(key.model).axis,
        PARENT_TAG: parent,
    }
    if trial.reason:
        tags["reason"] = trial.reason[:LONGEST_TAG]
    if won:
        tags[WINNER_TAG] = "true"
    name = f"{key.model}, split {key.split}, trial {trial.number}"
    identity = f"{summary_key(key.dataset, key.model)}/{key.split}/{trial.number}"
    return Heading(identity, name, tags, milliseconds(trial.started))


def trial_content(outline: Outline, model: str, trial: Trial) -> Content:
    steps = trial.curve["step"]
    curves = [
        curve(outline.metric(column), steps, trial.curve[column])
        for column in ("train_loss", "val_loss")
    ]
    if trial.value is not None and trial.step is not None:
        curves.append(Curve(outline.best, [trial.step], [trial.value]))
    ended = milliseconds(trial.started + trial.seconds)
    return Content(ended, outline.params(model, trial.proposal), curves, trial.state == "failed")


def curve(name: str, steps: NDArray[np.float64], values: NDArray[np.float64]) -> Curve:
    """Of those points that have a value."""
    kept = ~np.isnan(values)
    return Curve(name, steps[kept].astype(int).tolist(), values[kept].tolist())
