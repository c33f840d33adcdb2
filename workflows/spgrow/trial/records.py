"""What training leaves behind. These cross from the workers to the store."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Rows whose columns go by name, as in curve["val_loss"]. All are float64, and NaN is no value.
Points: TypeAlias = NDArray[np.void]

COSTS = ("neurons", "parameters", "seconds")
CURVE_COLUMNS = ("step", *COSTS, "train_loss", "val_loss")
# A task's metrics follow these, as test_accuracy does.
SCORE_COLUMNS = ("seed", *COSTS, "train_loss", "val_loss", "test_loss")
PREDICTION_COLUMNS = ("row", "truth", "prediction")

# A step cannot be interrupted. One that lasts this far past the time limit ends its process.
GRACE_SECONDS = 2.0

State = Literal["complete", "pruned", "failed"]
# Only these are results. Any other fault stops the study, and the same command tries again.
Failure = Literal["diverged", "overran", "refused"]


@cache
def layout(columns: tuple[str, ...]) -> np.dtype[np.void]:
    return np.dtype([(name, "<f8") for name in columns])


def points(rows: Iterable[Mapping[str, float | None]], columns: Sequence[str]) -> Points:
    """Rows by column name. One that a row lacks has no value."""
    values = [
        tuple(math.nan if row.get(name) is None else row[name] for name in columns) for row in rows
    ]
    return np.array(values, layout(tuple(columns)))


def losses(curve: Points) -> NDArray[np.float64]:
    """What a search minimises: the loss on validation rows, if the goal has any."""
    return np.where(np.isnan(curve["val_loss"]), curve["train_loss"], curve["val_loss"])


def whole(value: float) -> int | None:
    return None if math.isnan(value) else int(value)


class SearchKey(NamedTuple):
    dataset: str
    split: int
    model: str


@dataclass(frozen=True)
class Trial:
    number: int
    state: State
    proposal: dict[str, Any]  # the searched settings
    curve: Points  # CURVE_COLUMNS; its seconds are of CPU, for one fold, from the start
    value: float | None  # the least loss on the curve; None for a failed trial
    step: int | None  # the step that has it
    started: float  # Unix time
    seconds: float
    reason: str | None = None
    failure: Failure | None = None

    @classmethod
    def overran(cls, number: int, proposal: dict[str, Any], seconds: float, limit: float) -> Self:
        """A trial whose worker was ended for it, so that it left no curve."""
        curve, reason = points([], CURVE_COLUMNS), outran(limit)
        now = time.time()
        return cls(number, "failed", proposal, curve, None, None, now, seconds, reason, "overran")

    def up_to(self, step: int) -> Points:
        return self.curve[self.curve["step"] <= step]


class Pick(NamedTuple):
    """A trial, and the step of it whose model is wanted."""

    trial: Trial
    step: int

    @property
    def neurons(self) -> int | None:
        return whole(self.trial.up_to(self.step)["neurons"][-1])


@dataclass(frozen=True)
class Rescore:
    """The score, at another budget than the study's, of the trial that is best within it."""

    trial: int
    scores: Points  # SCORE_COLUMNS, a row for each seed


@dataclass(frozen=True)
class Winner:
    """How a search ended. With nothing to score, the arrays are empty and `reason` says why."""

    trial: int | None
    neurons: int | None  # None also for a model that has no neurons
    curves: Points  # SCORE_COLUMNS, a row for each seed and size
    predictions: Points  # PREDICTION_COLUMNS, and any others of the task's
    capped: bool = False  # whether it chose the largest size that it was allowed
    rescores: Mapping[str, Rescore] = field(default_factory=dict)  # by budget
    saved_model: bytes | None = None
    reason: str | None = None

    @classmethod
    def missing(cls, reason: str) -> Self:
        curves, predictions = points([], SCORE_COLUMNS), points([], PREDICTION_COLUMNS)
        return cls(None, None, curves, predictions, reason=reason)

    @property
    def scores(self) -> Points:
        """For each seed, the row of `curves` at the chosen size."""
        return at_size(self.curves, self.neurons)


@dataclass(frozen=True)
class Baseline:
    name: str
    scores: Points  # SCORE_COLUMNS, one row
    saved_model: bytes | None = None


def at_size(curves: Points, neurons: int | None) -> Points:
    """Each seed's last row with at most these neurons: a target loss may stop one short."""
    within = curves if neurons is None else curves[curves["neurons"] <= neurons]
    return np.asarray(within[np.diff(within["seed"], append=math.inf) != 0])


def outran(time_limit: float) -> str:
    return f"outran its time limit of {time_limit:g} s"
