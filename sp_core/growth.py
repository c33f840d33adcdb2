"""The growth loop: add neurons, train them on what is left to explain, refit, record."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sp_core import engines
from sp_core.engines import Descent, Engine
from sp_core.network import Network
from sp_core.neurons import resolve
from sp_core.problem import Problem, Table
from sp_core.refit import Refit
from sp_core.schedules import widths
from sp_core.settings import Settings
from sp_core.weights import Architecture, Array, Weights

_BIAS = 0.5  # spread of a new neuron's biases: its hyperplanes start out through the rows
_SCALAR = 0.25  # PReLU's customary first slope


class Diverged(ArithmeticError):
    """Training met a number that is not finite."""


@dataclass(frozen=True, eq=False)
class Stage:
    """The network at one width. Errors are in the target's units."""

    neurons: int
    parameters: int
    train_mse: float
    val_mse: float | None
    _build: Callable[[], Network] = field(repr=False)

    @cached_property
    def network(self) -> Network:
        return self._build()


@dataclass(frozen=True, eq=False)
class _Fit:
    """Weights, and what they leave unexplained of the scaled target."""

    weights: Weights
    residuals: list[Array]  # (rows,) for the training rows, then for any validation rows
    errors: list[float]  # the MSE of each


def grow(problem: Problem, settings: Settings, seed: int) -> Iterator[Stage]:
    """Yield each stage as it is trained. The training error never rises from one to the next."""
    neuron = resolve(settings.neuron)
    settings = replace(settings, neuron=neuron)
    count = partial(neuron.parameters, problem.inputs, skip=settings.skip)
    scaled = problem.scaled(settings.whiten)
    if settings.patience and scaled.validation is None:
        raise ValueError("patience needs validation rows")
    grower = _Grower(
        settings, [table for table in (scaled.train, scaled.validation) if table], seed
    )
    units = problem.y_moments[1] ** 2
    least, waited = math.inf, 0
    for fit in grower.stages(widths(settings.schedule, _cap(settings, count))):
        width, errors = len(fit.weights.output), [error * units for error in fit.errors]
        if not math.isfinite(sum(errors)):
            raise Diverged(f"the error is not finite at {width} neurons")
        build = partial(_network, problem, scaled.transform, grower.architecture, fit.weights)
        yield Stage(width, count(width), errors[0], errors[1] if errors[1:] else None, build)
        least, waited = (errors[-1], 0) if errors[-1] < least else (least, waited + 1)
        reached = settings.target_mse is not None and errors[0] <= settings.target_mse
        if reached or waited == settings.patience:
            return


def _cap(settings: Settings, parameters: Callable[[int], int]) -> int:
    if settings.max_parameters is None:
        return settings.max_neurons
    affordable = (settings.max_parameters - parameters(0)) // (parameters(1) - parameters(0))
    if affordable < 1:
        raise ValueError(
            f"max_parameters is {settings.max_parameters}, but one neuron takes {parameters(1)}"
        )
    return min(affordable, settings.max_neurons)


class _Grower:
    """Growth on scaled rows. `tables` holds the training rows, then any validation rows."""

    def __init__(self, settings: Settings, tables: list[Table], seed: int) -> None:
        self.settings, self.tables, self.train = settings, tables, tables[0]
        self.rng = np.random.default_rng(seed)
        neuron = resolve(settings.neuron)
        rise = settings.k_growth if neuron.has_k else 1.0
        ks = (settings.k * rise ** np.linspace(0, 1, settings.steps + 1)).astype(np.float32)
        unit_gate = neuron.has_gate and settings.gate == "unit"
        self.architecture = Architecture(neuron, float(ks[-1]), settings.skip, unit_gate)
        # A residual is scaled to unit variance before it is fitted, so the noise is taken as 1.
        self.descent = Descent(ks, settings.learning_rate, settings.weight_decay / self.train.rows)
        kind, device = engines.choose(settings, self.train)
        self.engine: Engine = kind(self.architecture, device)
        self.refit = Refit(settings, self.engine, partial(kind, device=device), self.train)

    def stages(self, planned: list[int]) -> Iterator[_Fit]:
        nothing = Weights.zeros(0, self.architecture.neuron.sums, self.train.tiles.shape[1])
        fit = shown = self._fit(nothing, [table.y for table in self.tables])
        for width in planned:
            starts = [
                self._start(width - len(fit.weights.output))
                for _ in range(self.settings.candidates)
            ]
            new = self._trained(starts, fit)
            if self.settings.refit == "none":
                fit = self._measured(fit.weights + new, new, fit.residuals)
            else:
                weights = self.refit(fit.weights + new, fit.errors[0])
                fit = self._measured(weights, weights, [table.y for table in self.tables])
            if fit.errors[0] > shown.errors[0]:
                # Weight decay, or rounding, undid the gain: the new neurons are shown silent. A full
                # refit goes on from its own weights, or it could never trade error for smoothness.
                shown = replace(shown, weights=shown.weights + starts[0])
                fit = fit if self.settings.refit == "all" else shown
            else:
                shown = fit
            yield shown

    def _start(self, neurons: int) -> Weights:
        """Random neurons with zero output weights, whose sign the first gradient then picks."""
        neuron, columns = self.architecture.neuron, self.train.tiles.shape[1]
        spread = np.full(columns, (columns - 1) ** -0.5)
        spread[-1] = _BIAS
        hidden = self.rng.standard_normal((neurons, neuron.sums, columns)) * spread
        if neuron.scalars:
            hidden[:, -neuron.scalars :] = _SCALAR * np.eye(columns)[-1]
        start = Weights(hidden, np.zeros(columns), np.zeros(neurons))
        self.architecture.constrain(start)
        return start

    def _trained(self, starts: list[Weights], fit: _Fit) -> Weights:
        size = math.sqrt(fit.errors[0])
        if size == 0:
            return starts[0]
        target = self.train.tiled(fit.residuals[0] / size)
        runs = self.engine.train(starts, self.train, target, self.descent)
        finite = [run for run in runs if math.isfinite(run[0])]
        if not finite:
            width = len(fit.weights.output) + len(starts[0].output)
            raise Diverged(f"the loss is not finite at {width} neurons; lower learning_rate")
        return min(finite, key=lambda run: run[0])[1].times(size)

    def _measured(self, weights: Weights, change: Weights, before: list[Array]) -> _Fit:
        pairs = zip(before, self.tables, strict=True)
        return self._fit(
            weights, [left - self.engine.predict(change, table) for left, table in pairs]
        )

    def _fit(self, weights: Weights, residuals: list[Array]) -> _Fit:
        return _Fit(weights, residuals, list(map(Table.mse, self.tables, residuals)))


def _network(
    problem: Problem, transform: Array, architecture: Architecture, weights: Weights
) -> Network:
    """Fold the scaling into the weights."""

    def unscaled(vectors: Array) -> Array:
        slopes = vectors[..., :-1]
        # Summed in a fixed order, unlike BLAS, so that a frozen neuron keeps its very bits.
        slopes = (
            np.einsum("...j,ij->...i", slopes, transform)
            if transform.ndim == 2
            else slopes * transform
        )
        return np.concatenate([slopes, vectors[..., -1:]], axis=-1)

    centre, spread = problem.y_moments
    weights = Weights(unscaled(weights.hidden), unscaled(weights.linear), weights.output).times(
        spread
    )
    weights.linear[-1] += centre
    return Network(
        architecture.neuron, architecture.k, architecture.skip, problem.x_moments[0], weights
    )
