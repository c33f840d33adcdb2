"""What a search tries next, made anew from its history wherever that is needed."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from spgrow.names import seed_for
from spgrow.search import tpe
from spgrow.search.quiet import quiet
from spgrow.search.sequences import by_grid, by_sobol
from spgrow.search.waves import RANDOM_TRIALS
from spgrow.spec.space import Choice, Range, Space, as_text, searched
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
    if sampler == "grid":
        return by_grid(space, seed, numbers)
    if sampler == "qmc":
        return by_sobol(space, seed, numbers)
    if sampler == "tpe" and first >= RANDOM_TRIALS:
        return _as_settings(space, _by_tpe(space, seed, history, first, numbers))
    return _as_settings(space, _at_random(space, seed, numbers))


def _as_settings(space: Space, proposals: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Optuna knows an option that is a list by its text."""
    options = {
        name: {as_text(option): option for option in domain.options}
        for name, domain in space.items()
        if isinstance(domain, Choice)
    }
    for proposal in proposals:
        yield {k: options[k][v] if k in options else v for k, v in proposal.items()}


def _at_random(space: Space, seed: int, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
    wanted, sampler = distributions(space), optuna.samplers.RandomSampler
    with quiet():
        study = optuna.create_study(sampler=sampler())
    for number in numbers:
        study.sampler = sampler(seed_for(seed, number))
        yield study.ask(wanted).params


def _by_tpe(
    space: Space, seed: int, history: Sequence[Trial], first: int, numbers: Sequence[int]
) -> Iterator[dict[str, Any]]:
    wanted = distributions(space)
    told = [
        optuna.trial.create_trial(
            params={name: as_text(value) for name, value in trial.proposal.items()},
            distributions=wanted,
            # TPE ignores failed trials, and would go on proposing settings that diverge.
            value=math.inf if trial.value is None else trial.value,
        )
        for trial in history
    ]
    fits: dict[int, list[dict[str, Any]]] = {}
    for number in numbers:
        fit, place = divmod(number - first, tpe.TRIALS_PER_FIT)
        if fit not in fits:
            fits[fit] = tpe.proposals(wanted, told, seed_for(seed, first, fit))
        yield fits[fit][place]


def _distribution(domain: Choice | Range) -> BaseDistribution:
    if isinstance(domain, Choice):
        return CategoricalDistribution([as_text(option) for option in domain.options])
    if isinstance(domain.low, int):
        return IntDistribution(domain.low, int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)
