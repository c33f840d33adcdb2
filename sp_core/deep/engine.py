"""An engine does the arithmetic on rows. Training is written once, above it."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol

from sp_core.deep.problem import EngineRows
from sp_core.deep.recipe import Optimiser
from sp_core.engines import placement
from sp_core.networks.deep_shape import Shape
from sp_core.networks.weights import Array
from sp_core.settings.deep import DeepSettings

# Parameters times rows from which a fused step, some 3 ms, outlasts launching one on a GPU.
_GPU_WORK = 40_000_000


class Engine(Protocol):
    """Holds the members' weights and AdamW's state, in float32.

    A row's loss is its weight times its squared error, or times its log loss.
    """

    def __init__(
        self, shape: Shape, weights: Array, optimiser: Optimiser, settings: DeepSettings
    ) -> None:
        """Start from (members, size) weights."""

    def descend(self, table: EngineRows, places: Array, rates: Array) -> Array:
        """Step on the mean loss of each batch in (members, steps, batch), at (steps,) rates.

        Returns the (members,) sums of the losses of the rows met.
        """

    def loss(self, member: int, table: EngineRows, places: Array) -> float:
        """The sum of the losses of one member's running average, on the rows at (rows,) places."""

    def weights(self) -> Array:
        """The (members, size) running averages, which the next step may change."""


def start(shape: Shape, weights: Array, optimiser: Optimiser, settings: DeepSettings) -> Engine:
    """The engine that the settings ask for, or that suits the work of a step."""
    fused, device = placement(settings, large=weights.size * settings.batch_size >= _GPU_WORK)
    if fused:
        from sp_core.deep.fused import FusedEngine

        return FusedEngine(shape, weights, optimiser, settings)
    from sp_core.deep.autograd import TorchEngine

    return TorchEngine(shape, weights, optimiser, replace(settings, device=device))
