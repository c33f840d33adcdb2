"""The simple predictors that a network has to beat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sp_core.rows.problem import Problem
from sp_core.rows.selection import blocks
from spgrow.data.dataset import Dataset, Floats
from spgrow.data.encoding import Encoder

Predictor = Callable[[Dataset], Floats]


@dataclass(frozen=True)
class Baseline:
    name: str
    parameters: int
    train_mse: float
    test_mse: float | None


def baselines(train: Dataset, test: Dataset | None) -> list[Baseline]:
    """`naive` (a series' last value, a table's mean), `linear` and, if any, `seasonal-naive`."""
    predictors = {"naive": _naive(train), "linear": _linear(train)}
    if train.seasonal is not None:
        predictors["seasonal-naive"] = 0, lambda rows: np.asarray(rows.seasonal)
    return [
        Baseline(name, parameters, _mse(predict, train), _mse(predict, test) if test else None)
        for name, (parameters, predict) in predictors.items()
    ]


def _mse(predict: Predictor, rows: Dataset) -> float:
    return float(np.mean((rows.y - predict(rows)) ** 2))


def _naive(train: Dataset) -> tuple[int, Predictor]:
    if series := train.schema.series:
        return 0, lambda rows: rows.x[:, series.lags - 1]
    return 1, lambda rows: np.full(rows.rows, train.y.mean())


def _linear(train: Dataset) -> tuple[int, Predictor]:
    """Least squares on the inputs that the networks get."""
    encoder = Encoder.fit(train)
    problem = Problem(*encoder.pair(train))
    slopes, (centre, _), (mean, _) = problem.slopes(), problem.x_moments, problem.y_moments

    def predict(rows: Dataset) -> Floats:
        inputs, _ = encoder.pair(rows)
        fitted = np.concatenate([(inputs[at] - centre) @ slopes for at in blocks(rows.rows)])
        return np.asarray(encoder.base(rows) + mean + fitted)

    return len(slopes) + 1, predict
