"""How well the scheduler uses its workers, and what it costs the driver.

    python -m benchmarks.scheduling

Each figure is of the training alone, on a Ray whose workers have started.
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.measuring import header, row
from spgrow import spec
from spgrow.data.loading import load
from spgrow.execution import remote, scheduler
from spgrow.execution.connection import connect
from spgrow.results.datasets import describe, splits_of
from spgrow.results.progress import progress
from spgrow.results.writer import writing
from spgrow.search.jobs import ScoreBaselines, ScoreWinner
from spgrow.trial.records import CURVE_COLUMNS, Trial, Winner, points

SIMULATED = 64
FRIEDMAN = {"suite": "starter", "names": ["friedman"]}
GREEDY = {"schedule": "one", "refit": "none", "steps": 200}


def train(data, **keys):
    """The trials, the seconds for all, the driver's CPU seconds, and the trials' own seconds."""
    keys |= {"name": "bench", "seeds": 1, "baselines": ["naive"], "data": [data]}
    study = spec.for_task(spec.from_keys(keys, Path()), "regression")
    datasets = load(study.data, study.base).datasets
    described = [describe(study, dataset) for dataset in datasets]
    with tempfile.TemporaryDirectory() as out, writing(Path(out), study, described, {}) as writer:
        split, searches = partial(splits_of, study), progress(writer.db).searches
        wall, cpu = time.perf_counter(), time.process_time()
        trials = sum(scheduler.Scheduler(study, datasets, split, writer, searches).run())
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return trials, wall, cpu, writer.db.execute("SELECT sum(seconds) FROM trials").fetchone()[0]


def sleeping_job(job, *_):
    """Stands in for a job whose trial takes a second, as long as a job may go on."""
    if isinstance(job, ScoreWinner):
        return Winner.missing("simulated")
    if isinstance(job, ScoreBaselines):
        return []
    time.sleep(1)
    curve = points([dict.fromkeys(CURVE_COLUMNS, step) for step in range(1, 33)], CURVE_COLUMNS)
    return [Trial(job.numbers[0], "complete", {"k": 1.0}, curve, 1.0, 1, time.time(), 1.0)]


def real_workers():
    def timed(steps):
        return train(FRIEDMAN, trials=24, splits=1, folds=1, search=GREEDY | {"steps": steps})

    seconds, own = {}, {}
    for workers in (1, 2):
        with connect(None, workers):
            train(FRIEDMAN, trials=12, search=GREEDY)
            if workers == 1:
                trials, brief, *_ = timed(5000)
                steps = round(5000 * trials / brief)  # that make a trial last a second
            trials, seconds[workers], _, own[workers] = timed(steps)
            if workers == 2:
                small = train(
                    {"suite": "starter"}, folds=1, splits=3, max_neurons=16, search=GREEDY
                )
    each = f"trials of {seconds[1] / trials:.1f} s"
    row(f"2 workers against 1, {each}", f"{seconds[1] / seconds[2]:.2f}x")
    row("the same trials' own time, with 2 against 1", f"{own[2] / own[1]:.2f}x")
    row(f"driver CPU per trial, {small[0]:,} small trials", f"{1000 * small[2] / small[0]:.2f} ms")


def simulated_workers():
    with (
        connect(None, SIMULATED),
        patch.object(remote, "_job", sleeping_job),
    ):
        train(FRIEDMAN, splits=8, trials=60)
        many = {"suite": "m3-monthly", "count": 1000}
        for title, (trials, wall, *_) in {
            "one dataset": train(FRIEDMAN, trials=200),
            "1,000 datasets": train(many, splits=1, trials=2),
        }.items():
            row(
                f"use of {SIMULATED} simulated workers, {title}", f"{trials / SIMULATED / wall:.0%}"
            )


if __name__ == "__main__":
    header("what", "measured")
    real_workers()
    simulated_workers()
