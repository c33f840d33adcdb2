"""One trial: train a model on each fold, in step, and score the mean curve."""

import faulthandler
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sp_core.growth import Diverged
from sp_core.settings.fields import Refused
from spgrow.data.folds import Fold
from spgrow.learners.learner import Checkpoint, Values
from spgrow.names import seed_for
from spgrow.trial.contender import Contender
from spgrow.trial.records import (
    CURVE_COLUMNS,
    GRACE_SECONDS,
    Failure,
    Points,
    State,
    Trial,
    losses,
    outran,
    points,
)

_COMPILE_SECONDS = 300

Bar = Callable[[int], float]  # from a step to the loss above which a trial is pruned there


def run_trial(
    contender: Contender,
    folds: Sequence[Fold],
    proposal: dict[str, Any],
    number: int,
    seed: int,
    bar: Bar | None = None,
    time_limit: float | None = None,
) -> Trial:
    with _ending_the_process(after=time_limit and time_limit + _COMPILE_SECONDS):
        contender.learner.warm_up({**contender.shared, **proposal}, folds[0])
    started, clock, cpu = time.time(), time.perf_counter(), time.process_time()
    rows: list[dict[str, float | None]] = []
    state: State = "complete"
    failure: Failure | None = None
    reason, least = None, math.inf
    try:
        with _ending_the_process(after=time_limit and time_limit + GRACE_SECONDS):
            for point in cross_validated(
                contender, folds, contender.settings(proposal, folds), seed
            ):
                rows.append(row_of(point, (time.process_time() - cpu) / len(folds)))
                least = min(least, _loss(point))
                if time_limit and time.perf_counter() - clock > time_limit:
                    state, failure, reason = "failed", "overran", outran(time_limit)
                    break
                if bar is not None and least > bar(point.step):
                    state = "pruned"
                    break
    except (Diverged, Refused) as error:
        state, failure, reason = "failed", failure_of(error), explain(error)
    curve = points(rows, CURVE_COLUMNS)
    value, step = (None, None) if state == "failed" else _least(curve)
    seconds = time.perf_counter() - clock
    return Trial(number, state, proposal, curve, value, step, started, seconds, reason, failure)


def cross_validated(
    contender: Contender, folds: Sequence[Fold], settings: Values, seed: int
) -> Iterator[Checkpoint]:
    seeds = [seed_for(seed, fold) for fold in range(len(folds))]
    return (contender.scored(each, folds) for each in contender.learner.fit(folds, settings, seeds))


def row_of(checkpoint: Checkpoint, seconds: float) -> dict[str, float | None]:
    return {
        "step": checkpoint.step,
        "neurons": checkpoint.neurons,
        "parameters": checkpoint.parameters,
        "seconds": seconds,
        "train_loss": checkpoint.train_loss,
        "val_loss": checkpoint.val_loss,
    }


def failure_of(error: Diverged | Refused) -> Failure:
    return "diverged" if isinstance(error, Diverged) else "refused"


def explain(error: Diverged | Refused) -> str:
    return f"{failure_of(error)}: {error}"[:500]


def _loss(checkpoint: Checkpoint) -> float:
    loss = checkpoint.train_loss if checkpoint.val_loss is None else checkpoint.val_loss
    assert loss is not None
    return loss


def _least(curve: Points) -> tuple[float, int]:
    # Without validation rows, the choice is the finished model.
    at = -1 if np.isnan(curve["val_loss"][0]) else int(losses(curve).argmin())
    return float(losses(curve)[at]), int(curve["step"][at])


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
