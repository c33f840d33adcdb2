"""The growth loop: widen the network a stage at a time, and report each stage."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sp_core.member import Diverged, Fit, Member
from sp_core.network import Network
from sp_core.neurons import resolve
from sp_core.problem import Problem, Table
from sp_core.schedules import widths
from sp_core.settings import Settings
from sp_core.weights import Architecture, Array, Weights

__all__ = ["Diverged", "Stage", "grow"]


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


def grow(problem: Problem, settings: Settings, seed: int) -> Iterator[Stage]:
    """Yield each stage as it is trained. The training error never rises from one to the next."""
    neuron = resolve(settings.neuron)
    count = partial(neuron.parameters, problem.inputs, skip=settings.skip)
    settings = replace(settings, neuron=neuron)
    if not (cap := widest(settings, problem.inputs)):
        raise ValueError(
            f"max_parameters is {settings.max_parameters}, but one neuron takes {count(1)}"
        )
    scaled = problem.scaled(settings.whiten)
    if settings.patience and scaled.validation is None:
        raise ValueError("patience needs validation rows")
    tables = [table for table in (scaled.train, scaled.validation) if table]
    rng = np.random.default_rng(seed)
    members = [Member(settings, tables, rng) for _ in range(settings.members)]
    fit, least, waited = members[0].fit, math.inf, 0
    for width in widths(settings.schedule, cap):
        for place, member in enumerate(members[:width]):
            member.widen(len(range(place, width, len(members))))
        fit = _average([member.fit for member in members[:width]], tables).or_earlier(fit)
        errors = [error * problem.y_moments[1] ** 2 for error in fit.errors]
        if not math.isfinite(sum(errors)):
            raise Diverged(f"the error is not finite at {width} neurons")
        build = partial(_network, problem, scaled.transform, members[0].architecture, fit.weights)
        yield Stage(width, count(width), errors[0], errors[1] if errors[1:] else None, build)
        least, waited = (errors[-1], 0) if errors[-1] < least else (least, waited + 1)
        reached = settings.target_mse is not None and errors[0] <= settings.target_mse
        if reached or waited == settings.patience:
            return


def widest(settings: Settings, inputs: int) -> int:
    """The most neurons that the settings allow: 0 if even one has too many parameters."""
    if settings.max_parameters is None:
        return settings.max_neurons
    none, one = (resolve(settings.neuron).parameters(inputs, n, settings.skip) for n in (0, 1))
    return max(0, min((settings.max_parameters - none) // (one - none), settings.max_neurons))


def _average(fits: list[Fit], tables: list[Table]) -> Fit:
    if len(fits) == 1:
        return fits[0]
    weights = sum((fit.weights for fit in fits[1:]), fits[0].weights).times(1 / len(fits))
    residuals = [
        sum(each[1:], each[0]) / len(fits)
        for each in zip(*(fit.residuals for fit in fits), strict=True)
    ]
    return Fit.of(weights, residuals, tables)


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
