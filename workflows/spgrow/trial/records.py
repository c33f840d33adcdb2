"""What training leaves behind. These cross from the workers to the store."""

import time
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

CURVE_COLUMNS = ("neurons", "parameters", "train_mse", "val_mse")
WINNER_COLUMNS = ("seed", "neurons", "parameters", "seconds", "train_mse", "val_mse", "test_mse")
PREDICTION_COLUMNS = ("row", "truth", "prediction")

# A stage cannot be interrupted. One that lasts this far past the time limit ends its process.
GRACE_SECONDS = 2.0

State = Literal["complete", "pruned", "failed"]


class SearchKey(NamedTuple):
    dataset: str
    split: int
    model: str


@dataclass(frozen=True)
class Trial:
    number: int
    state: State
    proposal: dict[str, Any]  # the searched settings
    curve: NDArray[np.float64]  # (stages, CURVE_COLUMNS); NaN where there is no validation
    value: float | None  # the least error on the curve; None for a failed trial
    neurons: int | None  # the width that has it
    started: float  # Unix time
    seconds: float
    reason: str | None = None

    @classmethod
    def lost(cls, number: int, proposal: dict[str, Any], seconds: float, reason: str) -> "Trial":
        """A trial that took its worker down, and so left no curve."""
        curve = np.empty((0, len(CURVE_COLUMNS)))
        return cls(number, "failed", proposal, curve, None, None, time.time(), seconds, reason)


@dataclass(frozen=True)
class Winner:
    """How a search ended. With nothing to score, the arrays are empty and `reason` says why."""

    trial: int | None
    neurons: int | None
    curves: NDArray[np.float64]  # (seeds x stages, WINNER_COLUMNS)
    predictions: NDArray[np.float64]  # (rows, PREDICTION_COLUMNS)
    saved_model: bytes | None = None
    reason: str | None = None

    @classmethod
    def missing(cls, reason: str) -> "Winner":
        curves, predictions = (np.empty((0, len(c))) for c in (WINNER_COLUMNS, PREDICTION_COLUMNS))
        return cls(None, None, curves, predictions, reason=reason)


def error_curve(curve: NDArray[np.float64]) -> NDArray[np.float64]:
    """(stages,) the error that a search minimises: on validation rows, if the goal has any."""
    return np.where(np.isnan(curve[:, 3]), curve[:, 2], curve[:, 3])


def overran(time_limit: float) -> str:
    return f"outran its time limit of {time_limit:g} s"
