"""A study of one trial, from the command to its verdict, with all else at its default.

python -m benchmarks.start [REPEATS]
"""

import statistics
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from benchmarks.commands import command, write
from benchmarks.measuring import header, row


def seconds(track, out):
    """The verdict is shown as soon as its file is written. The report and MLflow's runs follow."""
    start = time.time()
    whole = command("run", "small.toml", "--track", track, "--out", out).seconds
    return Path(out, "small", "verdict.json").stat().st_mtime - start, whole


def main(repeats=5):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write("small", 500, 5, 'models = ["sp"]\ntrials = 1\nsplits = 1')
        command("run", "small.toml", "--out", "compiling")
        header("a study of one trial", "to the verdict, median s", "to the end, median s")
        for track in ("all", "none"):
            times = [seconds(track, f"{track}{n}") for n in range(int(repeats))]
            medians = map(statistics.median, zip(*times, strict=True))
            row(f'`track = "{track}"`', *(f"{median:.1f}" for median in medians))


if __name__ == "__main__":
    main(*sys.argv[1:])
