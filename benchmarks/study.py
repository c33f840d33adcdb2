"""Trials per second of a whole study, with every run in MLflow, beside the usual stacks.

    python -m benchmarks.study

spgrow runs 2,000 trials: 50 searches of 40. A peer runs the first search alone, and its time for
2,000 trials is its start-up plus the rest at its rate.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import spgrow
from benchmarks import study_peers as peers
from benchmarks.measuring import header, row
from spgrow.data.loading import load
from spgrow.data.splits import folds, splits
from spgrow.names import seed_for
from spgrow.results.store import reading

SEARCHES = 50
TOTAL = SEARCHES * peers.TRIALS
STUDY = f"""
models = ["sp"]
trials = {peers.TRIALS}
splits = {SEARCHES}
folds = 1
seeds = 1
max_neurons = {peers.NEURONS}
[[data]]
file = "table.csv"
target = "y"
[search]
k = {{ low = {peers.K[0]}, high = {peers.K[1]}, log = true }}
learning_rate = {{ low = {peers.RATE[0]}, high = {peers.RATE[1]}, log = true }}
schedule = "one"
refit = "none"
steps = {peers.STEPS}
"""


def timed(*command):
    start = time.time()
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return start, time.time() - start, done.stdout


def ours(folder):
    """400 rows leave a trial 256 to train on."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(400, 5))
    y = np.sin(3 * x[:, 0] * x[:, 1]) + 2 * (x[:, 2] - 0.5) ** 2 + 0.1 * rng.normal(size=400)
    pl.DataFrame(x).with_columns(y=y).write_csv(folder / "table.csv")
    (folder / "study.toml").write_text(STUDY)
    start, seconds, _ = timed("spgrow", "run", folder / "study.toml", "--out", folder)
    with reading(folder / "study") as db:
        [(first,)] = db.execute("SELECT min(started + seconds) FROM trials")
    return spgrow.load(folder / "study"), first - start, seconds


def save_first_fold(results, folder):
    [dataset] = load(results.study.data, folder).datasets
    train = dataset.take(splits(dataset, SEARCHES, seed_for(0, "table"))[0].train)
    [fold] = folds(train, 1, seed_for(0, "table", 0))
    fit, check = train.take(fold.train), train.take(fold.test)
    np.savez(folder / "rows.npz", fit.x, fit.y, check.x, check.y)


def main():
    header(
        "stack",
        "trials run",
        "start-up, s",
        "s for 2,000",
        "trials/s",
        "spgrow's lead",
        "median, best MSE",
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        results, first, whole = ours(folder)
        values = results.trials.filter(split=0)["value"]
        errors = f"{values.median():.4f}, {values.min():.4f}"
        row(
            "spgrow",
            f"{TOTAL:,}",
            f"{first:.1f}",
            f"{whole:.0f}",
            f"{TOTAL / whole:.1f}",
            "",
            errors,
        )
        save_first_fold(results, folder)
        for stack in peers.STACKS:
            start, _, printed = timed("benchmarks.study_peers", stack, folder)
            ended, values = np.array(json.loads(printed.splitlines()[-1])).T
            each = (ended[-1] - ended[3]) / (len(ended) - 4)  # once both processes are warm
            start_up = ended[3] - start - 4 * each
            seconds = start_up + TOTAL * each
            cells = (
                f"{start_up:.1f}",
                f"{seconds:,.0f}",
                f"{TOTAL / seconds:.2f}",
                f"{seconds / whole:.1f}x",
            )
            row(stack, len(ended), *cells, f"{np.median(values):.4f}, {values.min():.4f}")


if __name__ == "__main__":
    main()
