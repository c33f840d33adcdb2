"""Optuna's proposals, made anew from a search's history wherever they are needed."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import optuna
from optuna import samplers
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from spgrow.names import seed_for
from spgrow.search.quiet import quiet
from spgrow.spec.space import GRID_POINTS, Choice, Range, Space, as_text, searched
from spgrow.trial.records import Trial


def distributions(space: Space) -> dict[str, BaseDistribution]:
    return {name: _distribution(domain) for name, domain in searched(space).items()}


def propose(
    space: Space, sampler: str, seed: int, history: Sequence[Trial], numbers: Sequence[int]
) -> Iterator[dict[str, Any]]:
    """The searched settings of some trials of one wave. `history` is every trial before it."""
    if sampler in ("qmc", "grid"):
        proposals = _in_sequence(space, sampler, seed, numbers)
    else:
        proposals = _one_by_one(space, sampler, seed, history, numbers)
    options = {
        name: {as_text(option): option for option in domain.options}
        for name, domain in space.items()
        if isinstance(domain, Choice)
    }
    for proposal in proposals:
        yield {k: options[k][v] if k in options else v for k, v in proposal.items()}


def _one_by_one(
    space: Space, sampler: str, seed: int, history: Sequence[Trial], numbers: Sequence[int]
) -> Iterator[dict[str, Any]]:
    wanted = distributions(space)
    with quiet():
        study = optuna.create_study(sampler=samplers.RandomSampler())
    study.add_trials(
        optuna.trial.create_trial(
            params={name: as_text(value) for name, value in trial.proposal.items()},
            distributions=wanted,
            # TPE ignores failed trials, and would go on proposing settings that diverge.
            value=math.inf if trial.value is None else trial.value,
        )
        for trial in history
    )
    # TPE steers clear of what its wave has proposed so far, so the wave is asked from its start.
    for number in range(len(history), numbers[-1] + 1):
        own_seed = seed_for(seed, number)
        study.sampler = (
            samplers.TPESampler(seed=own_seed, n_startup_trials=1, constant_liar=True)
            if sampler == "tpe" and history
            else samplers.RandomSampler(own_seed)
        )
        proposal = study.ask(wanted).params
        if number in numbers:
            yield proposal


def _in_sequence(
    space: Space, sampler: str, seed: int, numbers: Sequence[int]
) -> Iterator[dict[str, Any]]:
    """These samplers walk one sequence whatever the errors are, so it is replayed."""
    wanted = distributions(space)
    grid = {name: _grid_points(domain) for name, domain in searched(space).items()}
    # A grid starts over when it is spent, so that every model gets the same number of trials.
    length = math.prod(map(len, grid.values())) if sampler == "grid" else numbers[-1] + 1
    with quiet():
        study = optuna.create_study(
            sampler=samplers.GridSampler(grid, seed=seed)
            if sampler == "grid"
            else samplers.QMCSampler(scramble=True, seed=seed, warn_independent_sampling=False)
        )
    sequence: list[dict[str, Any]] = []
    for number in numbers:
        while len(sequence) <= number % length:
            trial = study.ask(wanted)
            sequence.append(trial.params)
            if sampler == "qmc":  # it learns the space from the trials that have ended
                study.tell(trial, 0.0)
        yield sequence[number % length]


def _distribution(domain: Choice | Range) -> BaseDistribution:
    if isinstance(domain, Choice):
        return CategoricalDistribution([as_text(option) for option in domain.options])
    if isinstance(domain.low, int):
        return IntDistribution(domain.low, int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def _grid_points(domain: Choice | Range) -> list[Any]:
    if isinstance(domain, Choice):
        return [as_text(option) for option in domain.options]
    points = (np.geomspace if domain.log else np.linspace)(domain.low, domain.high, GRID_POINTS)
    whole = isinstance(domain.low, int)
    return list(dict.fromkeys(round(point) if whole else point for point in points.tolist()))
