"""Seconds that each command takes, on a small table and a large one, and the memory of the large.

python -m benchmarks.commands
"""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.measuring import header, row

STUDY = """
trials = 2
splits = 1
folds = 1
seeds = 1
max_neurons = 4
[[data]]
file = "{}.csv"
target = "y"
"""
SIZES = {"small": (500, 5), "large": (1_000_000, 20)}


def command(*arguments, status=0):
    """Its seconds, and the peak MB of the driver, of a worker's own, and that a worker shares."""
    start, peaks = time.perf_counter(), np.zeros(3)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    driver = psutil.Popen([sys.executable, "-m", "spgrow", *map(str, arguments)], **quiet)
    while True:
        with suppress(psutil.TimeoutExpired):
            if driver.wait(0.1) != status:
                raise RuntimeError(f"spgrow {arguments} failed")
            return time.perf_counter() - start, *peaks / 1e6
        with suppress(psutil.Error):
            workers = [p for p in driver.children(recursive=True) if p.name() == "ray::_job"]
            for worker in map(psutil.Process.memory_info, workers):
                peaks[1:] = np.maximum(peaks[1:], [worker.rss - worker.shared, worker.shared])
            peaks[0] = max(peaks[0], driver.memory_info().rss)


def write(name, rows, columns):
    x = np.random.default_rng(0).normal(size=(rows, columns - 1))
    table = pl.DataFrame(x).with_columns(y=np.abs(x[:, 0]) * x[:, 1] + 0.1 * np.sin(99 * x[:, 2]))
    table.write_csv(f"{name}.csv", float_precision=6)
    Path(f"{name}.toml").write_text(STUDY.format(name))


def main():
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, shape in SIZES.items():
            write(name, *shape)
        Path("wrong.toml").write_text("trails = 1")
        header("seconds", *(f"{rows:,} x {columns}" for rows, columns in SIZES.values()))
        row("`--help`", f"{command('--help')[0]:.2f}", "")
        row("a study file's error", f"{command('run', 'wrong.toml', status=2)[0]:.2f}", "")
        runs = [command("run", f"{name}.toml") for name in SIZES]
        row("`run`, 4 trials", *(f"{seconds:.1f}" for seconds, *_ in runs))
        for at, whose in enumerate(("the driver", "a worker, its own", "a worker, shared"), 1):
            row(f"peak MB of {whose}", *(f"{run[at]:,.0f}" for run in runs))
        for title, arguments in {
            "`run`, finished": "run {0}.toml",
            "`status`": "status {0}",
            "`compare`": "compare {0}",
            "`sync`": "sync {0}",
            "`datasets show`": "datasets show {0}.csv --target y",
            "`init`": "init {0}.csv --target y --out new-{0}.toml",
            "`predict`": "predict runs/{0}/models/{0}/sp.safetensors {0}.csv",
        }.items():
            row(title, *(f"{command(*arguments.format(name).split())[0]:.1f}" for name in SIZES))


if __name__ == "__main__":
    main()
