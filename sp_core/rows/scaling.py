"""The columns that a grown network trains on: its mapped inputs, standardised or whitened."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sp_core.networks.weights import Array
from sp_core.rows.inputs import InputMap, reciprocal
from sp_core.rows.selection import Rows, blocks, moments

_NO_VARIANCE = 1e-10  # of a whitened direction, relative to a standardised column


@dataclass(frozen=True, eq=False)
class Scaling:
    """(input_map(x) - centre) @ transform."""

    input_map: InputMap | None  # None for standard inputs, for which the rest is enough
    centre: Array  # (columns,)
    transform: Array  # (columns, columns), or its diagonal (columns,)

    def __call__(self, x: Array) -> Array:
        """A block of (rows, inputs) -> (rows, columns) float64."""
        z = (x if self.input_map is None else self.input_map(x)) - self.centre
        scaled: Array = z @ self.transform if self.transform.ndim == 2 else z * self.transform
        return scaled

    def folded(self, vectors: Array) -> Array:
        """Weights (..., columns + 1) on scaled columns, as weights on columns only centred."""
        if self.transform.ndim == 2:
            # Summed in a fixed order, unlike BLAS, so that a frozen neuron keeps its very bits.
            slopes = np.einsum("...j,ij->...i", vectors[..., :-1], self.transform)
        else:
            slopes = vectors[..., :-1] * self.transform
        return np.concatenate([slopes, vectors[..., -1:]], axis=-1)


class Columns:
    """What training rows say of their columns, under one value of the setting `inputs`."""

    def __init__(self, rows: Rows, inputs: str) -> None:
        self._input_map = None
        if inputs != "standard":
            self._input_map = InputMap.fit(inputs, rows.x, rows.weight)
            rows = replace(rows, x=self._input_map.over(rows.x))
        self._rows = rows
        self.centre, self.spread = moments(rows.x, rows.weight)

    def scaling(self, whiten: bool) -> Scaling:
        transform = self._whitening if whiten else reciprocal(self.spread)
        return Scaling(self._input_map, self.centre, transform)

    def slopes(self, centred_y: Array) -> Array:
        """(columns,): the least-squares slopes of a (rows,) target."""
        rows = self._rows
        y = centred_y * rows.weight / len(rows.y)
        covariance = sum(y[block] @ (rows.x[block] - self.centre) for block in blocks(len(y)))
        slopes: Array = self._whitening @ (covariance @ self._whitening)
        return slopes

    @cached_property
    def _whitening(self) -> Array:
        """The symmetric (ZCA) whitening, whose columns stay nearest to the original ones."""
        rows, gain = self._rows, reciprocal(self.spread)
        correlation = np.zeros((len(gain), len(gain)))
        for block in blocks(len(rows.y)):
            z = (rows.x[block] - self.centre) * gain * np.sqrt(rows.weight[block, None])
            correlation += z.T @ z / len(rows.y)
        variances, axes = np.linalg.eigh(correlation)
        axes, variances = axes[:, variances > _NO_VARIANCE], variances[variances > _NO_VARIANCE]
        whitening: Array = gain[:, None] * axes / np.sqrt(variances) @ axes.T
        return whitening
