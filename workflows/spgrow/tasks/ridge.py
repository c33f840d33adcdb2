"""Ridge regression, by blocks of rows, with its penalty chosen by generalised cross-validation."""

import numpy as np

from sp_core.networks.grown import Network
from sp_core.networks.weights import Weights
from sp_core.neurons import NEURONS
from sp_core.rows.inputs import InputMap
from sp_core.rows.selection import blocks
from spgrow.data.dataset import Floats
from spgrow.data.folds import Examples

_PENALTIES = np.geomspace(1e-9, 1e3, 49)  # per row, on standardised inputs
_NO_VARIANCE = 1e-10


def ridge(rows: Examples, *, penalised: bool) -> Network:
    """As a network of no neurons. Without a penalty it is least squares."""
    standard, count = InputMap.fit("standard", rows.x), len(rows.y)
    mean, scale = rows.y.mean(), np.ptp(rows.y) or 1.0
    y = (rows.y - mean) / scale
    correlation = np.zeros((standard.columns, standard.columns))
    covariance = np.zeros(standard.columns)
    for block in blocks(count):
        z = standard(rows.x[block])
        correlation += z.T @ z / count
        covariance += y[block] @ z / count
    variances, axes = np.linalg.eigh(correlation)
    axes, variances = axes[:, variances > _NO_VARIANCE], variances[variances > _NO_VARIANCE]
    along = covariance @ axes
    penalty = _penalty(variances, along, float(y @ y) / count, count) if penalised else 0.0
    slopes = axes @ (along / (variances + penalty)) * standard.gain * scale
    weights = Weights.zeros(0, 1, len(slopes) + 1)
    weights.linear[:] = *slopes, mean
    return Network(NEURONS["relu"], 1.0, True, standard.centre, weights)


def _penalty(variances: Floats, along: Floats, total: float, count: int) -> float:
    """`variances` and `along`, the target's covariance, are by principal axis."""
    shrunk = variances / (variances + _PENALTIES[:, None])  # (penalties, axes)
    explained = (along**2 / variances * shrunk * (2 - shrunk)).sum(axis=1)
    residual = np.maximum(total - explained, np.finfo(float).eps * total)
    # Below one row to spare, the residual says nothing of new rows.
    spare = count - 1 - shrunk.sum(axis=1)
    estimated = np.where(spare >= 1, residual / np.maximum(spare, 1) ** 2, np.inf)
    return float(_PENALTIES[estimated.argmin()])
