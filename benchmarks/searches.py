"""How the time of one search grows with its trials, for each sampler.

    python -m benchmarks.searches [TRIALS ...]      (100, 1,000 and 10,000 by default)

A trial is as small as can be. The time is from the start of the first to the end of the last, so
that the command's start-up flatters no ratio.
"""

import math
import sys
import tempfile
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.commands import command, write
from benchmarks.measuring import header, row
from spgrow.results.reader import trials_after
from spgrow.results.store import reading

STUDY = """
models = ["sp"]
baselines = ["naive"]
splits = 1
folds = 1
seeds = 1
max_neurons = 2
track = "none"
sampler = "{sampler}"
trials = {trials}
[search]
k = {k}
learning_rate = {rate}
schedule = "one"
refit = "none"
steps = 10
"""


def seconds(sampler, trials):
    ranges = {"k": (1.0, 20.0), "rate": (0.01, 0.3)}
    domains = {n: f"{{ low = {low}, high = {high} }}" for n, (low, high) in ranges.items()}
    if sampler == "grid":  # which takes only four points of a range
        side = math.ceil(math.sqrt(trials))
        domains = {name: np.linspace(*ends, side).tolist() for name, ends in ranges.items()}
    name = f"{sampler}-{trials}"
    write(name, 200, 4, STUDY.format(sampler=sampler, trials=trials, **domains))
    command("run", f"{name}.toml")
    with reading(Path("runs", name)) as db:
        done = [stored.trial for stored in trials_after(db, 0, trials)]
    return max(t.started + t.seconds for t in done) - min(t.started for t in done)


def main(*sizes):
    sizes = [int(size) for size in sizes or (100, 1000, 10_000)]
    ratios = (f"{more:,} over {fewer:,}" for fewer, more in pairwise(sizes))
    header("sampler", *(f"{size:,} trials, s" for size in sizes), *ratios)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        seconds("random", 2)  # compiles
        for sampler in ("tpe", "random", "qmc", "grid"):
            times = [seconds(sampler, size) for size in sizes]
            gains = (f"{longer / shorter:.1f}x" for shorter, longer in pairwise(times))
            row(sampler, *(f"{each:.2f}" for each in times), *gains)


if __name__ == "__main__":
    main(*sys.argv[1:])
