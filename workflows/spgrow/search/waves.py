"""Which earlier trials a trial may learn from, and what follows from them."""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spgrow.learners.learner import Pruning
from spgrow.spec import Study
from spgrow.trial.records import Trial, losses

RANDOM_TRIALS = 10
# A wave learns from so many trials and no more, so that a long search does not slow down.
_BEST = 25  # as many as TPE ever counts as good
_LATEST = 225


@dataclass(frozen=True)
class Waves:
    """The trials of a wave are proposed together. All of them see the trials before it."""

    size: int
    first: int = RANDOM_TRIALS  # the random trials come in two waves if the second can be pruned

    @classmethod
    def of(cls, study: Study, model: str) -> Self:
        if model in study.pruned:
            return cls(study.wave, study.learner(model).pruning.unpruned)
        return cls(study.wave)

    def holding(self, number: int) -> range:
        if number < self.first:
            return range(self.first)
        if number < RANDOM_TRIALS:
            return range(self.first, RANDOM_TRIALS)
        start = number - (number - RANDOM_TRIALS) % self.size
        return range(start, start + self.size)


def history(trials: Iterable[Trial], wave: range) -> list[Trial]:
    """What a wave learns from: the latest trials before it, and the best.

    It is the same whether it is taken from all trials, or from an earlier history and those since.
    """
    earlier = [trial for trial in trials if trial.number < wave.start]
    latest = [trial for trial in earlier if trial.number >= wave.start - _LATEST]
    best = heapq.nsmallest(_BEST, earlier, key=_rank)
    return sorted({t.number: t for t in best + latest}.values(), key=lambda trial: trial.number)


def best(trials: Iterable[Trial]) -> Trial | None:
    return min((trial for trial in trials if trial.state == "complete"), key=_rank, default=None)


def pruning_bar(seen: Sequence[Trial], rule: Pruning) -> Callable[[int], float] | None:
    """By step, the loss above which a trial is hopeless.

    That is a quantile of the earlier trials' least loss up to the step. Schedules visit different
    widths, so Optuna's pruners, which compare equal steps, would see few of the trials.
    """
    curves = [trial.curve for trial in seen if trial.state == "complete"]
    if len(curves) < rule.unpruned // 2:
        return None
    steps = np.unique(np.concatenate([curve["step"] for curve in curves]))
    least = np.full((len(curves), len(steps)), np.inf)
    for row, curve in zip(least, curves, strict=True):
        row[np.searchsorted(steps, curve["step"])] = losses(curve)
    bars = np.quantile(np.minimum.accumulate(least, axis=1), rule.quantile, 0, method="higher")
    first = max(2, steps[0], int(steps[-1] * rule.after))  # the first few steps say little

    def bar(step: int) -> float:
        return math.inf if step < first else float(bars[np.searchsorted(steps, step, "right") - 1])

    return bar


def _rank(trial: Trial) -> tuple[float, int]:
    return math.inf if trial.value is None else trial.value, trial.number
