"""The fused engine: every step of a stage runs inside one compiled call, a tile at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sp_core.engines import Descent, Loss, Run, Start, alike, kernels
from sp_core.engines.addresses import addresses
from sp_core.engines.lanes import LANES
from sp_core.engines.passes import BEST, DECAY, FREE, GRADIENT, STATE_ROWS, THETA
from sp_core.networks.weights import Architecture, Array, Weights
from sp_core.rows.tiles import Tiled, aligned, tile_height

_TOGETHER = 8  # starts in one call, each of which needs its own copy of the target
_SHAPES = 8  # shapes of network whose buffers are kept


@dataclass(frozen=True, eq=False)
class _Buffers:
    sums: Array  # (1, neurons * sums + 1, height)
    values: Array  # (1, neurons + 1, height)
    free: Array  # (size,)
    penalised: Array  # (size,)


class FusedEngine:
    """See `Engine`. One instance serves one thread, since it reuses its buffers."""

    def __init__(self, architecture: Architecture, device: str) -> None:
        self.architecture = architecture
        self._passes = addresses(architecture.neuron)
        self._kept: dict[tuple[int, ...], _Buffers] = {}

    def train(self, starts: Sequence[Start], descent: Descent) -> list[Run]:
        runs: dict[Start, Run] = {}
        for group in alike(starts):
            for first in range(0, len(group), _TOGETHER):
                batch = group[first : first + _TOGETHER]
                run, states, least = self._prepared(batch, descent)
                run()
                best = map(batch[0].weights.like, states[:, BEST].astype(float))
                runs.update(zip(batch, map(Run, least.tolist(), best), strict=True))
        return [runs[start] for start in starts]

    def loss(self, like: Weights, table: Tiled, target: Array) -> Loss:
        no_steps = Descent(np.array([self.architecture.k], np.float32), 0.0, 0.0)
        run, [state], mse = self._prepared([Start(like, table, target)], no_steps)
        weights, gradient, free = state[THETA], state[GRADIENT], state[FREE]

        def at(theta: Array) -> tuple[float, Array]:
            weights[:] = theta
            run()
            return mse.item(), (gradient * free).astype(float)

        return at

    def predict(self, weights: Weights, table: Tiled) -> Array:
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
        kernels.forward(self._passes.activation, shape, theta, k, tiles, missing, sums, values)
        return missing

    def _prepared(
        self, starts: Sequence[Start], descent: Descent
    ) -> tuple[Callable[[], None], Array, Array]:
        """`kernels.descend` ready to call, its states without their padding, and its `least`."""
        like, table, count = starts[0].weights, starts[0].table, len(starts)
        buffers = self._buffers(like)
        size, (least, squares) = len(buffers.free), np.empty((2, count))
        padded = np.zeros((count, STATE_ROWS, math.ceil(size / LANES) * LANES), np.float32)
        states = padded[..., :size]
        states[:, THETA] = [start.weights.flat() for start in starts]
        states[:, FREE] = buffers.free
        states[:, DECAY] = descent.weight_decay / table.rows * buffers.penalised
        targets = (
            np.array([start.target for start in starts]) if count > 1 else starts[0].target[None]
        )
        data = table.tiles, targets, table.weight
        partials = aligned(count, size + kernels.EXTRA_SUMS, LANES)
        work = buffers.sums[0], buffers.values[0], partials, least, squares
        shape, rate = self._shape(like, table.rows), float(descent.learning_rate)
        passes = tuple(self._passes)
        run = partial(kernels.descend, passes, shape, padded, descent.ks, rate, data, work)
        return run, states, least

    def _shape(self, weights: Weights, rows: int) -> kernels.Plain:
        neurons, sums, _ = weights.hidden.shape
        skip, unit_gate = self.architecture.skip, self.architecture.unit_gate
        return tuple(kernels.Shape(neurons, sums, rows, skip, unit_gate))

    @staticmethod
    def _sums_and_values(weights: Weights, tiles: int) -> tuple[Array, Array]:
        neurons, sums, columns = weights.hidden.shape
        height = tile_height(columns)
        return aligned(tiles, neurons * sums + 1, height), aligned(tiles, neurons + 1, height)

    def _buffers(self, weights: Weights) -> _Buffers:
        neurons, _, columns = shape = weights.hidden.shape
        if shape not in self._kept:
            if len(self._kept) >= _SHAPES:
                self._kept.clear()
            free = self.architecture.free(neurons, columns).flat(np.float32)
            penalised = self.architecture.penalised(neurons, columns).flat(np.float32)
            self._kept[shape] = _Buffers(*self._sums_and_values(weights, 1), free, penalised)
        return self._kept[shape]
