"""Which earlier trials a trial may learn from, and what follows from them."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from spgrow.trial.records import Trial, error_curve

RANDOM_TRIALS = 10


def wave_of(number: int, wave: int) -> range:
    """The trials proposed together with trial `number`. All of them see the trials before it."""
    if number < RANDOM_TRIALS:
        return range(RANDOM_TRIALS)
    start = number - (number - RANDOM_TRIALS) % wave
    return range(start, start + wave)


def best(trials: Iterable[Trial]) -> Trial | None:
    complete = [trial for trial in trials if trial.state == "complete"]
    return min(complete, key=lambda trial: (trial.value, trial.number), default=None)


def pruning_bar(history: Sequence[Trial], max_neurons: int) -> NDArray[np.float64] | None:
    """(max_neurons + 1,) by width, the error above which a trial is hopeless.

    That is the upper quartile of the earlier trials' least error up to the width. Schedules visit
    different widths, so Optuna's pruners, which compare equal steps, would see few of the trials.
    """
    curves = [trial.curve for trial in history if trial.state == "complete"]
    if len(curves) < RANDOM_TRIALS // 2:
        return None
    errors = np.full((len(curves), max_neurons + 1), np.inf)
    for row, curve in zip(errors, curves, strict=True):
        row[curve[:, 0].astype(int)] = error_curve(curve)
    bar = np.quantile(np.minimum.accumulate(errors, axis=1), 0.75, axis=0, method="higher")
    bar[: max(2, max_neurons // 4)] = np.inf  # the first few neurons say little
    return np.asarray(bar)
