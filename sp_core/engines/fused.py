"""The fused engine: every step of a stage runs inside one compiled call, a tile at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sp_core.engines import Descent, Loss, Start, kernels
from sp_core.engines.lanes import LANES
from sp_core.problem import Table, aligned, tile_height
from sp_core.weights import Architecture, Array, Weights


@dataclass(frozen=True, eq=False)
class _Buffers:
    sums: Array  # (1, neurons * sums + 1, height)
    values: Array  # (1, neurons + 1, height)
    partial: Array  # (size + 2, LANES)
    free: Array  # (size,)
    penalised: Array  # (size,)


class FusedEngine:
    """See `Engine`. One instance serves one thread, since it reuses its buffers."""

    def __init__(self, architecture: Architecture, device: str) -> None:
        self.architecture = architecture
        self._passes = tuple(
            f.address for f in kernels.own_passes(architecture.neuron.fused_formula)
        )
        self._kept: dict[tuple[int, ...], _Buffers] = {}

    def train(self, starts: Sequence[Start], descent: Descent) -> list[tuple[float, Weights]]:
        runs = [(start, *self._prepared(start, descent)) for start in starts]
        return [(run(), start.weights.like(state[1].astype(float))) for start, run, state in runs]

    def loss(self, like: Weights, table: Table, target: Array) -> Loss:
        no_steps = Descent(np.array([self.architecture.k], np.float32), 0.0, 0.0)
        run, (weights, _, gradient, _, _, free, _) = self._prepared(
            Start(like, table, target), no_steps
        )

        def at(theta: Array) -> tuple[float, Array]:
            weights[:] = theta
            return run(), (gradient * free).astype(float)

        return at

    def predict(self, weights: Weights, table: Table) -> Array:
        buffers = self._buffers(weights)
        missing = self._forward(weights, table.tiles, table.rows, buffers.sums, buffers.values)
        return np.negative(missing.ravel()[: table.rows], dtype=float)

    def activations(self, weights: Weights, tiles: Array) -> tuple[Array, Array]:
        sums, values = self._sums_and_values(weights, len(tiles))
        self._forward(weights, tiles, tiles[:, 0].size, sums, values)
        return values[:, :-1], sums[:, :-1]

    def _forward(
        self, weights: Weights, tiles: Array, rows: int, sums: Array, values: Array
    ) -> Array:
        missing, theta = np.zeros(tiles[:, 0].shape, np.float32), weights.flat(np.float32)
        shape, k = self._shape(weights, rows), float(self.architecture.k)
        kernels.forward(self._passes[0], shape, theta, k, tiles, missing, sums, values)
        return missing

    def _prepared(self, start: Start, descent: Descent) -> tuple[Callable[[], float], Array]:
        """`kernels.descend`, ready to call, and its state without the padding."""
        weights, table, buffers = start.weights, start.table, self._buffers(start.weights)
        padded = np.zeros((7, -(-len(buffers.free) // LANES) * LANES), np.float32)
        state = padded[:, : len(buffers.free)]
        state[0], state[5] = weights.flat(), buffers.free
        state[6] = descent.weight_decay / table.rows * buffers.penalised
        data = table.tiles, start.target, table.weight
        work = buffers.sums[0], buffers.values[0], buffers.partial
        shape, rate = self._shape(weights, table.rows), float(descent.learning_rate)
        return partial(
            kernels.descend, self._passes, shape, padded, descent.ks, rate, data, work
        ), state

    def _shape(self, weights: Weights, rows: int) -> kernels.Shape:
        neurons, sums, _ = weights.hidden.shape
        return neurons, sums, rows, int(self.architecture.skip), int(self.architecture.unit_gate)

    @staticmethod
    def _sums_and_values(weights: Weights, tiles: int) -> tuple[Array, Array]:
        neurons, sums, columns = weights.hidden.shape
        height = tile_height(columns)
        return aligned(tiles, neurons * sums + 1, height), aligned(tiles, neurons + 1, height)

    def _buffers(self, weights: Weights) -> _Buffers:
        neurons, _, columns = shape = weights.hidden.shape
        if shape not in self._kept:
            if len(self._kept) > 7:
                self._kept.clear()
            free = self.architecture.free(neurons, columns).flat(np.float32)
            penalised = self.architecture.penalised(neurons, columns).flat(np.float32)
            totals = aligned(len(free) + 2, LANES)
            self._kept[shape] = _Buffers(
                *self._sums_and_values(weights, 1), totals, free, penalised
            )
        return self._kept[shape]
