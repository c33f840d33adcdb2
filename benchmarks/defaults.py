"""`spgrow run` with all defaults on one table of 20 inputs, for each kind of network.

python -m benchmarks.defaults [ROWS [OPTION ...]]      (5,000 by default)
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import spgrow
from benchmarks.commands import command, write
from benchmarks.measuring import header, row


def main(rows=5000, *options):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write("table", int(rows), 21)
        header(f"{int(rows):,} x 20", "trials", "seconds")
        for network in ("grown", "deep"):
            run = "run", "table.csv", "--target", "y", "--network", network, "--out", network
            seconds = command(*run, *options).seconds
            row(network, spgrow.load(Path(network, "table")).trials.height, f"{seconds:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
