"""A whole study of small trials, every one a run in MLflow, beside JAX + Optuna + MLflow.

    python -m benchmarks.study [TRIALS ...]      (2,000 and 20,000 by default)

Both run every search, of 40 trials, on the same rows, and are timed from command to end. Only
spgrow also reads the table, retrains the winners and writes a report. Each has first run a small
study, so that its compiled code is cached; the peer also keeps the stores that it then made.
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
from benchmarks import study_peers as peer
from benchmarks.commands import command
from benchmarks.measuring import header, row
from spgrow.data.loading import load
from spgrow.data.splits import folds, splits
from spgrow.names import seed_for
from spgrow.tracking.receipt import Receipt

STUDY = f"""
models = ["sp"]
baselines = ["naive", "linear"]
trials = {peer.TRIALS}
folds = 1
seeds = 1
max_neurons = {peer.NEURONS}
[[data]]
file = "table.csv"
target = "y"
[search]
k = {{ low = {peer.K[0]}, high = {peer.K[1]}, log = true }}
learning_rate = {{ low = {peer.RATE[0]}, high = {peer.RATE[1]}, log = true }}
schedule = "one"
refit = "none"
steps = {peer.STEPS}
"""


def write_study(folder):
    """400 rows leave a trial 256 to train on."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(400, 5))
    y = np.sin(3 * x[:, 0] * x[:, 1]) + 2 * (x[:, 2] - 0.5) ** 2 + 0.1 * rng.normal(size=400)
    pl.DataFrame(x).with_columns(y=y).write_csv(folder / "table.csv")
    (folder / "study.toml").write_text(STUDY)


def ours(folder, searches):
    out = Path(tempfile.mkdtemp(dir=folder))
    took = command("run", folder / "study.toml", "--splits", searches, "--out", out)
    if (logged := Receipt.read(out / "study").delivered) != searches * peer.TRIALS + 1:
        raise RuntimeError(f"MLflow has only {logged} runs")
    return took.seconds, spgrow.load(out / "study")


def save_folds(results, folder, searches):
    [dataset] = load(results.study.data, folder).datasets
    rows = []
    for number, split in enumerate(splits(dataset, searches, seed_for(0, "table"))):
        train = dataset.take(split.train)
        [fold] = folds(train, 1, seed_for(0, "table", number))
        fit, check = train.take(fold.train), train.take(fold.test)
        rows.append((fit.x[:], fit.y, check.x[:], check.y))
    np.savez(folder / "rows.npz", *map(np.stack, zip(*rows, strict=True)))


def theirs(folder):
    start, module = time.perf_counter(), [sys.executable, "-m", "benchmarks.study_peers", folder]
    parts = [
        subprocess.Popen([*module, str(part)], stdout=subprocess.PIPE)
        for part in range(peer.PROCESSES)
    ]
    values = [value for part in parts for value in json.loads(part.communicate()[0])]
    return time.perf_counter() - start, values


def compare(folder, searches):
    seconds, results = ours(folder, searches)
    best = results.trials.group_by("split").agg(pl.min("value"))["value"]
    save_folds(results, folder, searches)
    their_seconds, their_best = theirs(folder)
    times = f"{seconds:.1f}", f"{their_seconds:.1f}", f"{their_seconds / seconds:.2f}x"
    return (
        f"{results.trials.height:,}",
        *times,
        *(f"{np.median(b):.4f}" for b in (best, their_best)),
    )


def main(*sizes):
    header("trials", "spgrow, s", "peer, s", "lead", "spgrow's best MSE", "peer's best MSE")
    for trials in map(int, sizes or (2000, 20_000)):
        with tempfile.TemporaryDirectory() as scratch:
            write_study(Path(scratch))
            compare(Path(scratch), peer.PROCESSES)
            row(*compare(Path(scratch), trials // peer.TRIALS))


if __name__ == "__main__":
    main(*sys.argv[1:])
