"""The simple predictors that a network has to beat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spgrow.data.dataset import Dataset, Floats
from spgrow.data.encoding import Encoder

Predictor = Callable[[Dataset], Floats]

_BLOCK = 1 << 16  # rows at a time, so that a large table is never copied whole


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
    x, y = encoder.inputs(train), train.y - encoder.base(train)
    centre, mean = x.mean(axis=0), y.mean()
    gram, moment = np.zeros((x.shape[1], x.shape[1])), np.zeros(x.shape[1])
    for start in range(0, len(x), _BLOCK):
        block = x[start : start + _BLOCK] - centre
        gram += block.T @ block
        moment += block.T @ (y[start : start + _BLOCK] - mean)
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    weights = np.linalg.lstsq(gram / np.outer(scale, scale), moment / scale, rcond=1e-12)[0] / scale

    def predict(rows: Dataset) -> Floats:
        inputs = encoder.inputs(rows)
        blocks = np.split(inputs, range(_BLOCK, len(inputs), _BLOCK))
        fitted = np.concatenate([(block - centre) @ weights for block in blocks])
        return np.asarray(encoder.base(rows) + mean + fitted)

    return len(weights) + 1, predict
