"""A user's rows, checked, and read a block at a time so that a large table is never copied."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sp_core.networks.weights import Array

_BLOCK = 8192  # rows held in float64 at a time; whole tiles
_LARGEST = 1e150  # its square is still a float64


@dataclass(frozen=True, eq=False)
class Selection:
    """Stands for `convert(table[rows])`, of which only the blocks asked for are made."""

    table: Array | Selection
    rows: Array  # (rows,) indices
    convert: Callable[[Array], Array] = np.asarray

    def __getitem__(self, at: slice | Array) -> Array:
        rows = self.rows[at]
        if len(rows) <= _BLOCK:
            return self.convert(self.table[rows])
        # Converted all at once, the rows would be held several times over.
        made = np.empty((len(rows), *self.shape[1:]), self[:1].dtype)
        for block in blocks(len(rows)):
            made[block] = self.convert(self.table[rows[block]])
        return made

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self[:1].shape[1:]


@dataclass(frozen=True, eq=False)
class Rows:
    x: Array | Selection  # (rows, inputs)
    y: Array  # (rows,)
    weight: Array  # (rows,), positive, of mean 1


def checked(
    inputs: ArrayLike | Selection, target: ArrayLike, weights: ArrayLike | None = None
) -> Rows:
    """The rows of positive weight."""
    x, y = inputs if isinstance(inputs, Selection) else _floats(inputs), np.asarray(target, float)
    if len(x.shape) != 2 or y.shape != x.shape[:1] or 0 in x.shape:
        raise ValueError(f"x must be (rows, inputs) and y (rows,), not {x.shape} and {y.shape}")
    for name, values in (("x", x), ("y", y)):
        if not all(float(np.abs(values[at]).max()) < _LARGEST for at in blocks(len(y))):
            raise ValueError(f"{name} must hold finite numbers, smaller than {_LARGEST:g}")
    if weights is None:
        return Rows(x, y, np.ones(len(y), np.float32))
    weight = checked_weights(weights, len(y))
    if not weight.all():
        kept = np.flatnonzero(weight)
        x, y, weight = Selection(x, kept), y[kept], weight[kept]
    return Rows(x, y, weight / weight.mean())


def checked_weights(weights: ArrayLike, rows: int) -> Array:
    """Sample weights as (rows,) float64."""
    weight = np.asarray(weights, dtype=float)
    if weight.shape != (rows,):
        raise ValueError(f"sample_weight must have shape {(rows,)}, not {weight.shape}")
    if not (weight.min() >= 0 and 0 < weight.sum() < math.inf):
        raise ValueError("sample weights must be finite, not negative, and not all zero")
    return weight


def blocks(rows: int, size: int = _BLOCK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))


def moments(x: Array | Selection, weight: Array) -> tuple[Array, Array]:
    """Taken within each column's range, so that neither a large offset nor a tiny scale is lost."""
    count, every = len(weight), list(blocks(len(weight)))
    ends = np.array([((part := x[at]).min(axis=0), part.max(axis=0)) for at in every], float)
    low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    varies = high - low > np.maximum(4 * np.spacing(np.abs(low)), 1 / _LARGEST)
    span = np.where(varies, high - low, 1)
    mean = sum(weight[at] @ ((x[at] - low) / span) for at in every) / count
    squares = sum(weight[at] @ ((x[at] - low) / span - mean) ** 2 for at in every)
    return low + span * mean, varies * span * np.sqrt(squares / count)


def _floats(values: ArrayLike) -> Array:
    array = np.asarray(values)
    return array if array.dtype == np.float32 else array.astype(float, copy=False)
