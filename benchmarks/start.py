"""A study of one trial, from the command to its verdict, with all else at its default.

python -m benchmarks.start [REPEATS]
"""

import statistics
import sys
import tempfile
from contextlib import chdir

from benchmarks.commands import command, write
from benchmarks.measuring import header, row


def main(repeats=5):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write("small", 500, 5, 'models = ["sp"]\ntrials = 1\nsplits = 1')
        command("run", "small.toml", "--out", "compiling")
        header("a study of one trial", "median, s", "least, s")
        for track in ("all", "none"):
            seconds = [
                command("run", "small.toml", "--track", track, "--out", f"{track}{n}").seconds
                for n in range(int(repeats))
            ]
            row(f'`track = "{track}"`', f"{statistics.median(seconds):.1f}", f"{min(seconds):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
