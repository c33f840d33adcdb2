"""One trial: grow a network on each fold, in step, and score the mean curve."""

import faulthandler
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sp_core.growth import Diverged, grow_together
from sp_core.rows.problem import Problem
from sp_core.settings.grown import Settings
from spgrow.names import seed_for
from spgrow.trial.problems import warm_up
from spgrow.trial.records import CURVE_COLUMNS, GRACE_SECONDS, State, Trial, error_curve, overran

_COMPILE_SECONDS = 300

Point = tuple[int, int, float, float]  # CURVE_COLUMNS


def run_trial(
    problems: Sequence[Problem],
    shared: Settings,
    proposal: dict[str, Any],
    number: int,
    seed: int,
    bar: NDArray[np.float64] | None = None,
    time_limit: float | None = None,
) -> Trial:
    """`bar`, (max_neurons + 1,), is the error by width above which the trial is pruned."""
    settings = replace(shared, **proposal)
    with _ending_the_process(after=time_limit and time_limit + _COMPILE_SECONDS):
        warm_up(settings)
    started, clock = time.time(), time.perf_counter()
    points: list[Point] = []
    state: State = "complete"
    reason = None
    try:
        with _ending_the_process(after=time_limit and time_limit + GRACE_SECONDS):
            least = math.inf
            for point in mean_curve(problems, settings, seed):
                points.append(point)
                least = min(least, point[2] if math.isnan(point[3]) else point[3])
                if time_limit and time.perf_counter() - clock > time_limit:
                    state, reason = "failed", overran(time_limit)
                    break
                if bar is not None and least > bar[point[0]]:
                    state = "pruned"
                    break
    except (OSError, ImportError):  # the machine's fault, which must not be stored as a result
        raise
    except Exception as error:
        state, reason = "failed", explain(error)
    curve = np.array(points, np.float64).reshape(-1, len(CURVE_COLUMNS))
    value, neurons = (None, None) if state == "failed" else _least(curve)
    seconds = time.perf_counter() - clock
    return Trial(number, state, proposal, curve, value, neurons, started, seconds, reason)


def mean_curve(problems: Sequence[Problem], settings: Settings, seed: int) -> Iterator[Point]:
    """Stage by stage, the folds' mean errors."""
    seeds = [seed_for(seed, fold) for fold in range(len(problems))]
    for stages in grow_together(problems, settings, seeds):
        train = sum(stage.train_mse for stage in stages) / len(stages)
        held_out = [stage.val_mse for stage in stages if stage.val_mse is not None]
        if not math.isfinite(train + sum(held_out)):
            raise Diverged("an error is not finite")
        val = sum(held_out) / len(held_out) if held_out else math.nan
        yield stages[0].neurons, max(stage.parameters for stage in stages), train, val


def explain(error: Exception) -> str:
    kind = "diverged" if isinstance(error, Diverged) else type(error).__name__
    return f"{kind}: {error}"[:500]


def _least(curve: NDArray[np.float64]) -> tuple[float, int]:
    errors = error_curve(curve)
    # Training error never rises, so without validation rows the choice is the whole network.
    at = len(curve) - 1 if np.isnan(curve[0, 3]) else int(errors.argmin())
    return float(errors[at]), int(curve[at, 0])


@contextmanager
def _ending_the_process(after: float | None) -> Iterator[None]:
    if after is None:
        yield
        return
    # This watchdog, unlike a Python thread, fires even while compiled code holds the GIL.
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(after, exit=True, file=nowhere)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
