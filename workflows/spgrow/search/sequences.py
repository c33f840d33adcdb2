"""Proposals that follow from a trial's number alone: a Sobol sequence, and a shuffled grid.

Optuna's samplers of these read all earlier trials for each point, which slows a long search down.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from spgrow.spec.space import GRID_POINTS, Choice, Range, Space, searched


def by_sobol(space: Space, seed: int, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
    domains = searched(space)
    points = _sobol_points(len(domains), seed, doublings=max(numbers).bit_length())
    for number in numbers:
        shares = zip(domains.items(), points[number].tolist(), strict=True)
        yield {name: _at_share(domain, share) for (name, domain), share in shares}


def by_grid(space: Space, seed: int, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
    """It starts over when spent, so that every model gets as many trials."""
    domains = dict(sorted(searched(space).items()))
    grid = _shuffled_grid(tuple(domains.values()), seed)
    for number in numbers:
        yield dict(zip(domains, grid[number % len(grid)], strict=True))


@lru_cache(maxsize=16)
def _sobol_points(dimensions: int, seed: int, doublings: int) -> Any:
    from scipy.stats import qmc  # it takes half a second to import

    return qmc.Sobol(dimensions, seed=seed).random_base2(doublings)


def _at_share(domain: Choice | Range, share: float) -> Any:
    """The value that lies this share of the way through the domain."""
    if isinstance(domain, Choice):
        return domain.options[int(share * len(domain.options))]
    whole = isinstance(domain.low, int)
    low, high = (domain.low - 0.5, domain.high + 0.5) if whole else (domain.low, domain.high)
    value = low * (high / low) ** share if domain.log else low + (high - low) * share
    return min(max(round(value) if whole else value, domain.low), domain.high)


@lru_cache(maxsize=16)
def _shuffled_grid(domains: tuple[Choice | Range, ...], seed: int) -> list[tuple[Any, ...]]:
    """A stored search goes on in this order, so it must not change."""
    grid = list(itertools.product(*map(_grid_points, domains)))
    return [grid[at] for at in np.random.RandomState(seed).permutation(len(grid))]


def _grid_points(domain: Choice | Range) -> Sequence[Any]:
    if isinstance(domain, Choice):
        return domain.options
    points = (np.geomspace if domain.log else np.linspace)(domain.low, domain.high, GRID_POINTS)
    whole = isinstance(domain.low, int)
    return list(dict.fromkeys(round(point) if whole else point for point in points.tolist()))
