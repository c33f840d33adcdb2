"""An engine does the arithmetic on rows. Growth and refitting are written once, above it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from sp_core.networks.weights import Architecture, Array, Weights
from sp_core.neurons import resolve
from sp_core.rows.tiles import Tiled
from sp_core.settings.fields import AnySettings
from sp_core.settings.grown import Settings

BETAS, EPSILON = (0.9, 0.999), 1e-8  # Adam's usual constants

# Cells of a table from which a fused step takes longer than launching a step's kernels on a GPU.
GPU_CELLS = 4_000_000

Loss = Callable[[Array], tuple[float, Array]]  # flat weights -> the MSE, and its gradient


@dataclass(frozen=True, eq=False)
class Descent:
    """Full-batch Adam on MSE + weight_decay / rows * the sum of squared penalised weights."""

    ks: Array  # (steps + 1,) float32: k at each evaluation; only those at the final k can be best
    learning_rate: float
    weight_decay: float


@dataclass(frozen=True, eq=False)
class Start:
    """Where one descent begins, and what it fits."""

    weights: Weights
    table: Tiled
    target: Array


class Run(NamedTuple):
    """The least objective that a descent met, or NaN if it diverged, and the weights there."""

    objective: float
    weights: Weights


class Engine(Protocol):
    """Evaluates networks of one architecture on tables. A `target` is (tiles, height) float32."""

    architecture: Architecture

    def __init__(self, architecture: Architecture, device: str) -> None: ...

    def train(self, starts: Sequence[Start], descent: Descent) -> list[Run]:
        """One descent from each start."""

    def loss(self, like: Weights, table: Tiled, target: Array) -> Loss:
        """For networks of this shape."""

    def predict(self, weights: Weights, table: Tiled) -> Array:
        """(rows,) outputs."""

    def activations(self, weights: Weights, tiles: Array) -> tuple[Array, Array]:
        """Values (tiles, neurons, height) and their partials (tiles, neurons * sums, height)."""


def alike(starts: Sequence[Start]) -> list[list[Start]]:
    """In groups of one table and one shape of network."""
    groups: dict[object, list[Start]] = {}
    for start in starts:
        groups.setdefault((start.table, start.weights.hidden.shape), []).append(start)
    return list(groups.values())


def placement(settings: AnySettings, large: bool) -> tuple[bool, str]:
    """Whether to train in compiled code, and on which device. `large` work is worth a GPU."""
    neuron, device = resolve(settings.neuron), settings.device
    compiles = neuron.fused_formula is not None
    if settings.engine == "fused" and not compiles:
        raise ValueError(
            f'engine "fused" needs neuron {neuron.name!r} to have derivatives, '
            "and to be written with the functions of sp_core.ops"
        )
    if device == "auto":
        device = "cuda" if large and settings.engine != "fused" and _has_gpu() else "cpu"
    return settings.engine != "torch" and compiles and device == "cpu", device


def choose(settings: Settings, table: Tiled) -> tuple[type[Engine], str]:
    """The engine and the device that the settings ask for, or that suit the table."""
    fused, device = placement(settings, large=table.tiles.size >= GPU_CELLS)
    if fused:
        from sp_core.engines.fused import FusedEngine

        return FusedEngine, device
    from sp_core.engines.autograd import TorchEngine

    return TorchEngine, device


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
