"""Optuna's proposals, made anew from a search's history wherever they are needed."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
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
from spgrow.search.waves import RANDOM_TRIALS
from spgrow.spec.space import GRID_POINTS, Choice, Range, Space, as_text, searched
from spgrow.trial.records import Trial


def distributions(space: Space) -> dict[str, BaseDistribution]:
    return {name: _distribution(domain) for name, domain in searched(space).items()}


def propose(
    space: Space,
    sampler: str,
    seed: int,
    history: Sequence[Trial],
    first: int,
    numbers: Sequence[int],
) -> Iterator[dict[str, Any]]:
    """The searched settings of some trials of the wave that begins with trial `first`."""
    proposals: Iterator[dict[str, Any]]
    if sampler in ("qmc", "grid"):
        sequence = _sequence(tuple(searched(space).items()), sampler, seed)
        proposals = map(sequence.at, numbers)
    elif sampler == "tpe" and first >= RANDOM_TRIALS:
        proposals = _by_tpe(space, seed, history, first, numbers)
    else:
        proposals = _at_random(space, seed, numbers)
    options = {
        name: {as_text(option): option for option in domain.options}
        for name, domain in space.items()
        if isinstance(domain, Choice)
    }
    for proposal in proposals:
        yield {k: options[k][v] if k in options else v for k, v in proposal.items()}


def _at_random(space: Space, seed: int, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
    wanted, study = distributions(space), _new_study(samplers.RandomSampler())
    for number in numbers:
        study.sampler = samplers.RandomSampler(seed_for(seed, number))
        yield study.ask(wanted).params


def _by_tpe(
    space: Space, seed: int, history: Sequence[Trial], first: int, numbers: Sequence[int]
) -> Iterator[dict[str, Any]]:
    wanted, study = distributions(space), _new_study(samplers.RandomSampler())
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
    for number in range(first, numbers[-1] + 1):
        study.sampler = samplers.TPESampler(
            seed=seed_for(seed, number), n_startup_trials=1, constant_liar=True
        )
        proposal = study.ask(wanted).params
        if number in numbers:
            yield proposal


class _Sequence:
    """QMC and a grid walk one sequence whatever the errors are, so a worker replays it, once."""

    def __init__(self, space: Space, sampler: str, seed: int) -> None:
        grid = {name: _grid_points(domain) for name, domain in searched(space).items()}
        self._wanted, self._is_grid = distributions(space), sampler == "grid"
        self._grid_size = math.prod(map(len, grid.values()))
        self._asked: list[dict[str, Any]] = []
        with quiet():
            self._study = _new_study(
                samplers.GridSampler(grid, seed=seed)
                if self._is_grid
                else samplers.QMCSampler(scramble=True, seed=seed, warn_independent_sampling=False)
            )

    def at(self, number: int) -> dict[str, Any]:
        if self._is_grid:  # it starts over when spent, so that every model gets as many trials
            number %= self._grid_size
        while len(self._asked) <= number:
            trial = self._study.ask(self._wanted)
            self._asked.append(trial.params)
            if not self._is_grid:  # QMC learns the space from the trials that have ended
                self._study.tell(trial, 0.0)
        return self._asked[number]


@lru_cache(maxsize=16)
def _sequence(space: tuple[tuple[str, Choice | Range], ...], sampler: str, seed: int) -> _Sequence:
    return _Sequence(dict(space), sampler, seed)


def _new_study(sampler: samplers.BaseSampler) -> optuna.Study:
    with quiet():
        return optuna.create_study(sampler=sampler)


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
