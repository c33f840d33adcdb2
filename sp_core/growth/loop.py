"""The growth loop: widen the network a stage at a time, and report each stage."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sp_core.growth.member import Diverged, Fit, Member, Trainer
from sp_core.networks.grown import Network
from sp_core.networks.weights import Architecture, Weights
from sp_core.neurons import resolve
from sp_core.rows.problem import Problem
from sp_core.rows.scaling import Scaling
from sp_core.rows.tiles import Tiled
from sp_core.settings.fields import Refused
from sp_core.settings.grown import Settings
from sp_core.settings.schedules import widths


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
    return (stage for (stage,) in grow_together([problem], settings, [seed]))


def grow_together(
    problems: Sequence[Problem], settings: Settings, seeds: Sequence[int]
) -> Iterator[list[Stage]]:
    """A network on each problem, such as the folds of one table, all of one width at each stage.

    They stop together: when their mean error stalls, or the first one meets a limit or a target.
    """
    neuron = resolve(settings.neuron)
    columns = max(problem.columns(settings.inputs) for problem in problems)
    settings = replace(settings, neuron=neuron)
    if not (cap := widest(settings, columns)):
        one = neuron.parameters(columns, 1, settings.skip)
        raise Refused(f"max_parameters is {settings.max_parameters}, but one neuron takes {one}")
    trainer = Trainer(settings, problems[0].scaled(settings.whiten, settings.inputs).train)
    growths = [_Growth(*pair, settings, trainer) for pair in zip(problems, seeds, strict=True)]
    least, waited = math.inf, 0
    for width in widths(settings.schedule, cap):
        trainer.widen(
            {
                member: len(range(place, width, settings.members))
                for growth in growths
                for place, member in enumerate(growth.members[:width])
            }
        )
        yield (stages := [growth.stage(width) for growth in growths])
        error = sum(stage.val_mse or 0 for stage in stages)
        least, waited = (error, 0) if error < least else (least, waited + 1)
        if waited == settings.patience:
            return
        target = settings.target_mse
        if target is not None and any(stage.train_mse <= target for stage in stages):
            return


class _Growth:
    """The members whose average is the network on one problem."""

    def __init__(self, problem: Problem, seed: int, settings: Settings, trainer: Trainer) -> None:
        scaled, rng = problem.scaled(settings.whiten, settings.inputs), np.random.default_rng(seed)
        if settings.patience and scaled.validation is None:
            raise ValueError("patience needs validation rows")
        self.scaling, self.y_moments = scaled.scaling, problem.y_moments
        self.tables = [table for table in (scaled.train, scaled.validation) if table]
        self.members = [
            Member(settings, trainer, self.tables, rng) for _ in range(settings.members)
        ]
        self.fit = self.members[0].fit

    def stage(self, width: int) -> Stage:
        architecture = self.members[0].architecture
        fits = [member.fit for member in self.members[:width]]
        self.fit = fit = _average(fits, self.tables).or_earlier(self.fit)
        errors = [error * self.y_moments[1] ** 2 for error in fit.errors]
        if not math.isfinite(sum(errors)):
            raise Diverged(f"the error is not finite at {width} neurons")
        count = architecture.neuron.parameters(len(self.scaling.centre), width, architecture.skip)
        build = partial(_network, self.scaling, self.y_moments, architecture, fit.weights)
        return Stage(width, count, errors[0], errors[1] if len(errors) > 1 else None, build)


def widest(settings: Settings, columns: int) -> int:
    """The most neurons that the settings allow: 0 if even one has too many parameters."""
    if settings.max_parameters is None:
        return settings.max_neurons
    none, one = (resolve(settings.neuron).parameters(columns, n, settings.skip) for n in (0, 1))
    return max(0, min((settings.max_parameters - none) // (one - none), settings.max_neurons))


def _average(fits: list[Fit], tables: list[Tiled]) -> Fit:
    if len(fits) == 1:
        return fits[0]
    weights = sum((fit.weights for fit in fits[1:]), fits[0].weights).times(1 / len(fits))
    residuals = [
        sum(each[1:], each[0]) / len(fits)
        for each in zip(*(fit.residuals for fit in fits), strict=True)
    ]
    return Fit.of(weights, residuals, tables)


def _network(
    scaling: Scaling, y_moments: tuple[float, float], architecture: Architecture, scaled: Weights
) -> Network:
    """Fold the scaling of the columns and of the target into the weights."""
    centre, spread = y_moments
    weights = Weights(scaling.folded(scaled.hidden), scaling.folded(scaled.linear), scaled.output)
    weights = weights.times(spread)
    weights.linear[-1] += centre
    neuron, k, skip = architecture.neuron, architecture.k, architecture.skip
    return Network(neuron, k, skip, scaling.centre, weights, scaling.input_map)
