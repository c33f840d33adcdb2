"""The engine for a CPU: whole runs of steps in compiled code, from the neuron's own formula."""

from __future__ import annotations

import numpy as np

from sp_core.deep import kernels
from sp_core.deep.problem import EngineRows
from sp_core.deep.products import HEIGHT, STRIDE
from sp_core.deep.recipe import Optimiser
from sp_core.engines.lanes import LANES
from sp_core.networks.deep_shape import Shape
from sp_core.networks.weights import Array
from sp_core.rows.tiles import aligned
from sp_core.settings.deep import DeepSettings


class FusedEngine:
    """See `Engine`. Members take their steps in turn, so that one's weights stay in the cache."""

    def __init__(
        self, shape: Shape, weights: Array, optimiser: Optimiser, settings: DeepSettings
    ) -> None:
        self._plan, self._size = _plan(shape, settings.k), shape.size
        self._averaging, self._steps = float(optimiser.averaging), 0
        pace, decay = self._padded(optimiser.pace), self._padded(optimiser.decay)
        gradient = self._padded(0)
        self._members = [
            kernels.Member(
                weights=self._padded(own),
                gradient=gradient,
                mean=self._padded(0),
                square=self._padded(0),
                average=self._padded(own),
                pace=pace,
                decay=decay,
            )
            for own in weights
        ]

    def descend(self, table: EngineRows, places: Array, rates: Array) -> Array:
        losses = [self._run(member, table, own, rates) for member, own in enumerate(places)]
        self._steps += len(rates)
        return np.array(losses)

    def loss(self, member: int, table: EngineRows, places: Array) -> float:
        return self._run(member, table, places[None], np.empty(0))

    def weights(self) -> Array:
        return np.stack([member.average[: self._size] for member in self._members])

    def _padded(self, numbers: Array | float) -> Array:
        padded = aligned(_whole_vectors(self._size) + LANES)
        padded[: self._size] = numbers
        return padded

    def _run(self, member: int, table: EngineRows, places: Array, rates: Array) -> float:
        rows = table.z, table.y, table.weight, np.ascontiguousarray(places, np.int64)
        own = self._members[member]
        return float(kernels.run(self._plan, own, *rows, rates, self._averaging, self._steps))


def _plan(shape: Shape, k: float) -> kernels.Plan:
    layers, used = np.zeros(len(shape.dense), kernels.LAYER).view(np.recarray), 0
    for record, layer in zip(layers, shape.dense, strict=True):
        record.weighted, record.inputs = layer.weight.shape
        record.count = layer.bias.shape[0]
        record.weight, record.bias = layer.weight.start, layer.bias.start
        record.features, record.sums = used, used + _whole_vectors(record.inputs)
        used = record.sums + record.count
    # The row to spare, after the outputs, is for `passes.log_loss`.
    tiles, widest = aligned(used + 1, STRIDE), _whole_vectors(layers.inputs.max())
    sources = np.array(shape.sources or (), np.int64)
    return kernels.Plan(
        layers=np.asarray(layers).view(kernels.LAYER),
        classes=shape.classes,
        embedding=shape.embedding.scale.start if shape.embedding else 0,
        sources=sources,
        activation=kernels.activation(shape.neuron.fused_formula).address,
        k=np.array([k], np.float32),
        tiles=tiles,
        z=aligned(shape.columns, STRIDE) if shape.embedding else tiles[: shape.columns],
        partials=aligned(2 * len(sources), STRIDE),
        slopes=aligned(widest, STRIDE),
        turned=aligned(HEIGHT * (widest + 32)),
        places=np.zeros(HEIGHT, np.int64),
        y=aligned(HEIGHT),
        weight=aligned(HEIGHT),
        loss=aligned(1),
    )


def _whole_vectors(count: int) -> int:
    return int(-(-count // LANES) * LANES)
