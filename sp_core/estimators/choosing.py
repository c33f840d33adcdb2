"""Choosing a grown network's inputs and width on held-out rows, or linear regression instead."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sp_core.growth import Stage, grow_together
from sp_core.networks.grown import Network
from sp_core.networks.weights import Array, Weights
from sp_core.neurons import resolve
from sp_core.rows.problem import Problem
from sp_core.rows.selection import Selection, blocks
from sp_core.settings.fields import Refused
from sp_core.settings.grown import Settings

_CLEAR = 1.5  # standard errors by which a network must beat linear regression
_ORDINARY = 0.8  # the share of gains that are taken in full when the largest are held in
# One of several candidates stops at this many times its best width, but not below this width.
_OVERSHOOT, _LEAST_WIDTH = 4, 16
_CURVE = [("neurons", int), ("parameters", int), ("train_mse", float), ("val_mse", float)]


class Part(NamedTuple):
    x: Selection
    y: Array  # (rows,)
    weight: Array  # (rows,)


@dataclass(frozen=True, eq=False)
class HoldOut:
    problem: Problem
    held: Part  # the problem's validation rows
    groups: Array  # (rows,) the group of each of them, as a number


@dataclass(frozen=True, eq=False)
class Growth:
    """One candidate's settings, and at each stage its network on every fold."""

    settings: Settings
    stages: list[list[Stage]]

    @property
    def curve(self) -> np.recarray:
        """The folds' mean errors; val_mse is NaN without validation rows."""
        records = []
        for folds in self.stages:
            errors = np.array([(stage.train_mse, stage.val_mse) for stage in folds], float)
            records.append((folds[0].neurons, folds[0].parameters, *errors.mean(axis=0)))
        return np.rec.fromrecords(records, dtype=_CURVE)

    @property
    def best(self) -> list[Stage]:
        return min(self.stages, key=_error)


def best_growth(candidates: Sequence[Settings], folds: Sequence[HoldOut], seed: int) -> Growth:
    """The candidate that reaches the least validation error. The first must fit the limits."""
    problems, seeds = [fold.problem for fold in folds], [seed] * len(folds)

    def grown(settings: Settings) -> Growth:
        growth = Growth(settings, [])
        for stages in grow_together(problems, settings, seeds):
            growth.stages.append(stages)
            enough = max(_OVERSHOOT * growth.best[0].neurons, _LEAST_WIDTH)
            if len(candidates) > 1 and stages[0].neurons >= enough:
                break
        return growth

    growths = [grown(candidates[0])]
    for settings in candidates[1:]:
        with suppress(Refused):  # bins have more parameters, which max_parameters may not allow
            growths.append(grown(settings))
    return min(growths, key=lambda growth: _error(growth.best))


def beats_linear(growth: Growth, folds: Sequence[HoldOut]) -> bool:
    """Whether its best stage has clearly less validation error than linear regression."""
    gains = np.concatenate(
        [
            _squares(linear(fold.problem, growth.settings), fold) - _squares(stage.network, fold)
            for fold, stage in zip(folds, growth.best, strict=True)
        ]
    )
    gains /= np.abs(gains).max() or 1
    # One row on which linear regression goes wild would alone keep the mean within its error.
    limit = np.quantile(np.abs(gains), _ORDINARY)
    return _clear(gains) or (gains.sum() > 0 and _clear(gains.clip(-limit, limit)))


def linear(problem: Problem, settings: Settings) -> Network:
    """Linear regression, as a network of no neurons."""
    neuron = resolve(settings.neuron)
    weights = Weights.zeros(0, neuron.sums, problem.inputs + 1)
    weights.linear[:] = *problem.slopes(), problem.y_moments[0]
    return Network(neuron, settings.k, True, problem.x_moments[0], weights)


def _error(folds: list[Stage]) -> float:
    return sum(stage.val_mse or 0 for stage in folds)


def _squares(network: Network, fold: HoldOut) -> Array:
    """(groups,): the weighted squared errors of each held-out group, summed."""
    x, y, weight = fold.held
    errors = np.concatenate([network.predict(x[block]) - y[block] for block in blocks(len(y))])
    return np.bincount(np.unique(fold.groups, return_inverse=True)[1], weight * errors**2)


def _clear(gains: Array) -> bool:
    return bool(gains.mean() * math.sqrt(len(gains) - 1) > _CLEAR * gains.std())
