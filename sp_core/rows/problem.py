"""Rows made ready for training: scaled in float64, then laid out in float32 tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sp_core.networks.weights import Array
from sp_core.rows.inputs import count_columns, reciprocal
from sp_core.rows.selection import Rows, Selection, blocks, checked, moments

_NO_VARIANCE = 1e-10  # of a whitened direction, relative to a standardised column


def tile_height(columns: int) -> int:
    """The rows in a tile, which should stay in the first-level cache during a step."""
    return 256 if columns <= 32 else 128


def aligned(*shape: int) -> Array:
    """float32 zeros that start on a cache line."""
    raw = np.zeros(math.prod(shape) + 16, np.float32)
    start = -raw.__array_interface__["data"][0] % 64 // 4
    return raw[start : start + raw.size - 16].reshape(shape)


@dataclass(frozen=True, eq=False)
class Table:
    """Scaled rows, in an order of their own. The last tile is filled up with rows of weight 0."""

    tiles: Array  # (tiles, inputs + 1, height) float32; the last column is 1
    weight: Array  # (tiles, height) float32, of mean 1 over the real rows
    y: Array  # (rows,) float64

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def height(self) -> int:
        return int(self.tiles.shape[2])

    def mse(self, errors: Array) -> float:
        """The weighted mean square of (rows,) errors."""
        return (
            float(np.einsum("i,i,i", errors, errors, self.weight.ravel()[: self.rows])) / self.rows
        )

    def tiled(self, values: Array) -> Array:
        """(rows,) -> (tiles, height) float32."""
        tiles = np.zeros(self.weight.shape, np.float32)
        tiles.ravel()[: self.rows] = values
        return tiles


@dataclass(frozen=True, eq=False)
class Scaled:
    """A problem's rows under one scaling of the inputs: (x - centre) @ transform."""

    transform: Array  # (inputs, inputs), or its diagonal (inputs,)
    train: Table
    validation: Table | None


class Problem:
    """Training rows, and optionally validation rows as (x, y) or (x, y, weights).

    x is (rows, inputs) and is not copied; y is (rows,). Scaling is fitted on the training rows.
    What is derived is kept, so that the many trials on one fold share it.
    """

    def __init__(
        self,
        x: ArrayLike | Selection,
        y: ArrayLike,
        *,
        validation: tuple[Any, ...] | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        self._train = checked(x, y, sample_weight)
        self._validation = None if validation is None else checked(*validation)
        self.inputs: int = self._train.x.shape[1]
        if self._validation and self._validation.x.shape[1] != self.inputs:
            raise ValueError(f"the validation rows must have {self.inputs} inputs, like x")
        self._scaled: dict[bool, Scaled] = {}
        self._columns: dict[str, int] = {}

    def columns(self, inputs: str) -> int:
        """How many columns the hidden layer reads, under this value of the setting `inputs`."""
        if inputs not in self._columns:
            self._columns[inputs] = count_columns(inputs, self._train.x, self._train.weight)
        return self._columns[inputs]

    @cached_property
    def x_moments(self) -> tuple[Array, Array]:
        """(inputs,) means and standard deviations; exactly 0 for a constant column."""
        return moments(self._train.x, self._train.weight)

    @cached_property
    def y_moments(self) -> tuple[float, float]:
        """The target's mean and standard deviation, or 1 if it is constant."""
        centre, spread = moments(self._train.y[:, None], self._train.weight)
        return float(centre[0]), float(spread[0]) or 1.0

    def scaled(self, whiten: bool) -> Scaled:
        if whiten not in self._scaled:
            self._scaled.clear()  # tiles take far more memory to keep than time to make again
            transform = self._whitening if whiten else self._gain
            validation = self._table(self._validation, transform) if self._validation else None
            self._scaled[whiten] = Scaled(
                transform, self._table(self._train, transform), validation
            )
        return self._scaled[whiten]

    def slopes(self) -> Array:
        """(inputs,): the least-squares slopes of y on x."""
        rows, (centre, _) = self._train, self.x_moments
        y = (rows.y - self.y_moments[0]) * rows.weight / len(rows.y)
        covariance = sum(y[block] @ (rows.x[block] - centre) for block in blocks(len(y)))
        slopes: Array = self._whitening @ (covariance @ self._whitening)
        return slopes

    @cached_property
    def _gain(self) -> Array:
        return reciprocal(self.x_moments[1])

    @cached_property
    def _whitening(self) -> Array:
        """The symmetric (ZCA) whitening, whose columns stay nearest to the original ones."""
        rows, correlation = self._train, np.zeros((self.inputs, self.inputs))
        for block in blocks(len(rows.y)):
            z = (rows.x[block] - self.x_moments[0]) * self._gain * np.sqrt(rows.weight[block, None])
            correlation += z.T @ z / len(rows.y)
        variances, axes = np.linalg.eigh(correlation)
        axes, variances = axes[:, variances > _NO_VARIANCE], variances[variances > _NO_VARIANCE]
        whitening: Array = self._gain[:, None] * axes / np.sqrt(variances) @ axes.T
        return whitening

    def _table(self, rows: Rows, transform: Array) -> Table:
        count, height = len(rows.y), tile_height(self.inputs + 1)
        # Shuffled, so that any few tiles are a fair sample even of a sorted table.
        order = np.random.default_rng(0).permutation(count)
        tiles = aligned(-(-count // height), self.inputs + 1, height)
        tiles[:, -1] = 1
        for block in blocks(count):
            z = rows.x[order[block]] - self.x_moments[0]
            z = z @ transform if transform.ndim == 2 else z * transform
            with np.errstate(over="ignore"):  # growth reports validation rows that are this far out
                for at, start in enumerate(range(0, len(z), height), block.start // height):
                    part = z[start : start + height]
                    tiles[at, :-1, : len(part)] = part.T
        weight = aligned(len(tiles), height)
        weight.ravel()[:count] = rows.weight[order]
        return Table(tiles, weight, (rows.y[order] - self.y_moments[0]) / self.y_moments[1])
