"""Seconds that each command takes, on a small table and a large one.

python -m benchmarks.commands [ROWS]      (of the large one; 1,000,000 by default)
"""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil

from benchmarks.measuring import header, row

FOUR_TRIALS = "trials = 2\nsplits = 1\nfolds = 1\nseeds = 1\nmax_neurons = 4\n"
_WATCH_SECONDS = 0.1


class Took(NamedTuple):
    """Peak MB are those of the driver, of a worker's own pages, and of those that it shares."""

    seconds: float
    driver: float
    worker: float
    shared: float


def command(*arguments, status=0, watched=False):
    """Only a `watched` one has its memory measured, which takes time from it."""
    start, peaks, ended = time.perf_counter(), np.zeros(3), threading.Event()
    line = [sys.executable, "-m", "spgrow", *map(str, arguments)]
    driver = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def watch():
        while watched and not ended.wait(_WATCH_SECONDS):
            with suppress(psutil.Error):
                peaks[0] = max(peaks[0], driver.memory_info().rss)
                for child in driver.children(recursive=True):
                    if child.name().startswith("ray::"):
                        held = child.memory_info()
                        peaks[1:] = np.maximum(peaks[1:], [held.rss - held.shared, held.shared])

    threading.Thread(target=watch, daemon=True).start()
    _, errors = driver.communicate()
    ended.set()
    if driver.returncode != status:
        raise RuntimeError(f"spgrow {arguments} failed: {errors}")
    return Took(time.perf_counter() - start, *peaks / 1e6)


def write(name, rows, columns, keys=FOUR_TRIALS):
    """NAME.csv, whose last column is the target, and NAME.toml, a study of it."""
    x = np.random.default_rng(0).normal(size=(rows, columns - 1))
    table = pl.DataFrame(x).with_columns(y=np.abs(x[:, 0]) * x[:, 1] + 0.1 * np.sin(99 * x[:, 2]))
    table.write_csv(f"{name}.csv", float_precision=6)
    Path(f"{name}.toml").write_text(f'{keys}\n[[data]]\nfile = "{name}.csv"\ntarget = "y"\n')


def main(rows=1_000_000):
    sizes = {"small": (500, 5), "large": (int(rows), 20)}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, shape in sizes.items():
            write(name, *shape)
        Path("wrong.toml").write_text("trails = 1")
        command("run", "small.toml", "--out", "compiling")
        header("seconds", *(f"{rows:,} x {columns}" for rows, columns in sizes.values()))
        row("`--help`", f"{command('--help').seconds:.2f}", "")
        row("a study file's error", f"{command('run', 'wrong.toml', status=2).seconds:.2f}", "")
        for title, arguments in {
            "`run`, 4 trials": "run {0}.toml",
            "`run`, finished": "run {0}.toml",
            "`status`": "status {0}",
            "`compare`": "compare {0}",
            "`sync`": "sync {0}",
            "`datasets show`": "datasets show {0}.csv --target y",
            "`init`": "init {0}.csv --target y --out new-{0}.toml",
            "`predict`": "predict runs/{0}/models/{0}/sp.safetensors {0}.csv",
        }.items():
            row(title, *(f"{command(*arguments.format(n).split()).seconds:.1f}" for n in sizes))


if __name__ == "__main__":
    main(*sys.argv[1:])
