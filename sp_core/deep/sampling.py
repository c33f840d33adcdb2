"""Which rows each member holds out, and the order in which it meets the others."""

from __future__ import annotations

import numpy as np

from sp_core.deep.problem import DeepProblem
from sp_core.networks.weights import Array

_LEAST_PARTS = 5  # so that a member holds out at most a fifth of the rows


def held_out(problem: DeepProblem, members: int, random: np.random.Generator) -> list[Array]:
    """For each member, a (rows,) mask of the training rows that choose its checkpoint.

    Whole groups are dealt out like cards, class by class, so each part has its share of a class.
    """
    y = problem.train.y
    first = group = np.arange(len(y))
    if problem.groups is not None and (problem.groups != problem.groups[0]).any():
        _, first, group = np.unique(problem.groups, return_index=True, return_inverse=True)
    order = random.permutation(len(first))
    if problem.classes:
        order = order[np.argsort(y[first[order]], kind="stable")]
    parts = min(max(members, _LEAST_PARTS), len(first))
    part = np.empty(len(first), np.int16)
    part[order] = np.arange(len(first)) % parts
    return [part[group] == member % parts for member in range(members)]


class Shuffled:
    """Some rows' places, in one random order after another, without end."""

    def __init__(self, chosen: Array, random: np.random.Generator) -> None:
        """`chosen` is a (rows,) mask."""
        self._places = np.flatnonzero(chosen).astype(np.min_scalar_type(len(chosen)))
        self._random, self._used = random, len(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def next(self, count: int) -> Array:
        """(count,) int64."""
        places, filled = np.empty(count, np.int64), 0
        while filled < count:
            if self._used == len(self):
                self._random.shuffle(self._places)
                self._used = 0
            run = self._places[self._used : self._used + count - filled]
            places[filled : filled + len(run)] = run
            self._used, filled = self._used + len(run), filled + len(run)
        return places
