"""What is retrained after a stage: the output weights, or all of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from sp_core.engines import Engine
from sp_core.growth.second_order import Minimiser
from sp_core.networks.weights import Architecture, Weights
from sp_core.rows.tiles import Tiled
from sp_core.settings.grown import Settings

_RIDGE = 1e-9  # features are float32, so directions weaker than this are rounding
_TILES = 16  # tiles whose features are held at a time


class Refit:
    """Minimises MSE + weight_decay * noise / rows * the sum of squared weights."""

    def __init__(
        self,
        settings: Settings,
        engine: Engine,
        make: Callable[[Architecture], Engine],
        table: Tiled,
    ) -> None:
        self.settings, self.engine, self.make, self.table = settings, engine, make, table

    def __call__(self, weights: Weights, noise: float) -> Weights:
        """`noise` is the MSE before this stage."""
        if noise == 0:
            return weights
        if self.settings.refit == "output":
            return self._output(weights, self.settings.weight_decay * noise / self.table.rows)
        if self.engine.architecture.neuron.merged is None:
            return self._minimiser(weights, self.settings.refit_steps)
        return self._minimiser(_balanced(weights.merged()), self.settings.refit_steps).unmerged()

    def _output(self, weights: Weights, decay: float) -> Weights:
        """Least squares, by normal equations summed in float64 over blocks of tiles."""
        table, linear = self.table, slice(0 if self.engine.architecture.skip else -1, None)
        target, size = table.tiled(table.y), len(weights.output) + len(weights.linear[linear])
        gram = np.zeros((size + 1, size + 1))
        for start in range(0, len(table.tiles), _TILES):
            block = slice(start, start + _TILES)
            values, _ = self.engine.activations(weights, table.tiles[block])
            parts = [values, table.tiles[block, linear], target[block, None]]
            design = np.concatenate([part.transpose(1, 0, 2) for part in parts], dtype=float)
            design = (design * np.sqrt(table.weight[block])).reshape(size + 1, -1)
            gram += design @ design.T / table.rows
        ridge = _RIDGE * gram.diagonal()[:-1] + decay + _RIDGE**2
        ridge[-1] = 0
        solution = np.linalg.solve(gram[:-1, :-1] + np.diag(ridge), gram[:-1, -1])
        refitted = Weights(
            weights.hidden, np.zeros_like(weights.linear), solution[: len(weights.output)]
        )
        refitted.linear[linear] = solution[len(weights.output) :]
        return refitted

    @cached_property
    def _minimiser(self) -> Minimiser:
        engine, architecture = self.engine, self.engine.architecture
        if architecture.neuron.merged is not None:
            engine = self.make(replace(architecture, neuron=architecture.neuron.merged, skip=True))
        return Minimiser(engine, self.table, self.settings.weight_decay, self.settings.refit_matrix)


def _balanced(merged: Weights) -> Weights:
    """Of all ways to split a slope with its output weight, equal lengths cost the least decay."""
    slope = merged.output[:, None] * merged.hidden[:, 1]
    output = np.sqrt(np.linalg.norm(slope, axis=1)) + 1e-6
    hidden = np.stack([merged.hidden[:, 0], slope / output[:, None]], axis=1)
    return Weights(hidden, merged.linear, output)
