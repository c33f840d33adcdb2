"""How numbers enter a network: standardised, robustly scaled, or cut into bins.

Robust scaling with a smooth clip follows Holzmüller et al. (RealMLP), and piecewise linear bins
Gorishniy et al. (embeddings for numerical features).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sp_core.networks.weights import Array
from sp_core.rows.selection import Selection, moments
from sp_core.settings.fields import INPUTS

LIMIT = 5.0  # which a robust or binned column nears, and never reaches
_BINS = 4
_SAMPLE = 8192  # rows that quantiles are taken from
_LEAST_SPREAD = 0.2  # standard deviations; it scales a column whose quartiles are nearly equal
_FAR = 1e9  # spreads; so far out a column is at its LIMIT, and its square is still finite
_ARRAYS = ("source", "low", "high", "centre", "gain")


@dataclass(frozen=True, eq=False)
class InputMap:
    """Column j is (clip(x[source[j]], low[j], high[j]) - centre[j]) * gain[j]: of about unit size.

    Robust and binned columns are then bent towards ±LIMIT. Every array is (columns,), and each
    input's columns come together, in the order of the inputs.
    """

    kind: str
    source: Array
    low: Array
    high: Array
    centre: Array
    gain: Array

    @staticmethod
    def fit(kind: str, x: Array | Selection, weight: Array | None = None) -> InputMap:
        """On (rows, inputs) training rows, read by blocks. The weights have a mean of 1."""
        weight = np.ones(x.shape[0], np.float32) if weight is None else weight
        if kind not in INPUTS:
            raise ValueError(f"inputs must be one of {', '.join(INPUTS)}, not {kind!r}")
        if kind == "robust":
            return _robust(x, weight)
        if kind == "bins":
            return _bins(x, weight)
        centre, spread = moments(x, weight)
        far = np.full(len(centre), np.inf)
        return InputMap(kind, np.arange(len(centre)), -far, far, centre, reciprocal(spread))

    @property
    def inputs(self) -> int:
        return int(self.source[-1]) + 1

    @property
    def columns(self) -> int:
        return len(self.source)

    def __call__(self, x: Array) -> Array:
        """A block of (rows, inputs) -> (rows, columns) float64."""
        z: Array = np.take(x, self.source, axis=1).astype(float, copy=False)
        if self.kind != "standard":
            np.minimum(np.maximum(z, self.low, out=z), self.high, out=z)
        z -= self.centre
        z *= self.gain
        if self.kind != "standard":
            z /= np.sqrt(1 + np.square(z / LIMIT))
        return z

    def over(self, x: Array | Selection) -> Selection:
        """Stands for the columns of all of x, of which only the blocks asked for are made."""
        return Selection(x, np.arange(x.shape[0]), self)

    def arrays(self) -> dict[str, Array]:
        """What to store, beside `kind`."""
        return {f"inputs.{name}": getattr(self, name) for name in _ARRAYS}

    @staticmethod
    def from_arrays(kind: str, arrays: Mapping[str, Array]) -> InputMap:
        source, *others = (arrays[f"inputs.{name}"] for name in _ARRAYS)
        shaped = all(array.shape == (source.size,) for array in (source, *others))
        ordered = shaped and source[0] == 0 and np.isin(np.diff(source), (0, 1)).all()
        if kind not in INPUTS or not ordered:
            raise ValueError("the stored map of the inputs is damaged")
        return InputMap(kind, source.astype(int), *others)


def count_columns(kind: str, x: Array | Selection, weight: Array | None = None) -> int:
    """`InputMap.fit(kind, x, weight).columns`, with no pass over all rows."""
    if kind != "bins":
        return x.shape[1]
    weight = np.ones(x.shape[0], np.float32) if weight is None else weight
    return sum(len(cuts) + 1 for cuts in _cuts(x, weight))


def reciprocal(spread: Array) -> Array:
    """1 / spread, and 0 for a constant column."""
    gain: Array = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    return gain


def _robust(x: Array | Selection, weight: Array) -> InputMap:
    lower, median, upper = _quantiles(x, weight, np.array([0.25, 0.5, 0.75]))
    deviation = moments(x, weight)[1]
    spread = np.where(deviation > 0, np.maximum(upper - lower, _LEAST_SPREAD * deviation), 0)
    low, high = median - _FAR * spread, median + _FAR * spread
    return InputMap("robust", np.arange(len(median)), low, high, median, reciprocal(spread))


def _bins(x: Array | Selection, weight: Array) -> InputMap:
    cuts = _cuts(x, weight)
    source = np.repeat(np.arange(len(cuts)), [len(each) + 1 for each in cuts])
    low = np.concatenate([np.r_[-np.inf, each] for each in cuts])
    high = np.concatenate([np.r_[each, np.inf] for each in cuts])
    clipped = Selection(x, np.arange(len(weight)), lambda rows: rows[:, source].clip(low, high))
    centre, spread = moments(clipped, weight)
    low, high = np.maximum(low, centre - _FAR * spread), np.minimum(high, centre + _FAR * spread)
    return InputMap("bins", source, low, high, centre, reciprocal(spread))


def _cuts(x: Array | Selection, weight: Array) -> list[Array]:
    """For each input, where its bins meet. Equal values give fewer bins: one for a 0/1 column."""
    edges = _quantiles(x, weight, np.linspace(0, 1, _BINS + 1))
    return [np.unique(column)[1:-1] for column in edges.T]


def _quantiles(x: Array | Selection, weight: Array, shares: Array) -> Array:
    """(shares, inputs), each a value that occurs."""
    rows = np.arange(len(weight))
    if len(rows) > _SAMPLE:
        rows = np.sort(np.random.default_rng(0).choice(rows, _SAMPLE, replace=False))
    found = np.quantile(x[rows], shares, axis=0, weights=weight[rows], method="inverted_cdf")
    return np.asarray(found, float)
