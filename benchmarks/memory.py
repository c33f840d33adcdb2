"""The memory of a study on a large table, over that of the same study on a small one.

python -m benchmarks.memory [ROWS]      (1,000,000 by default)
"""

import sys
import tempfile
from contextlib import chdir

from benchmarks.commands import command, write
from benchmarks.measuring import header, row

COLUMNS = 20


def main(rows=1_000_000):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write("small", 500, COLUMNS)
        write("large", int(rows), COLUMNS)
        command("run", "small.toml", "--out", "compiling")
        small, large = (command("run", f"{name}.toml", watched=True) for name in ("small", "large"))
    table = 4 * int(rows) * COLUMNS / 1e6
    header("peak MB", "500 rows", f"{int(rows):,} rows", "the gain, in float32 tables")
    for whose, before, after in (
        ("the driver", small.driver, large.driver),
        ("a worker, its own", small.worker, large.worker),
        ("a worker, shared", small.shared, large.shared),
        ("a worker, in all", small.worker + small.shared, large.worker + large.shared),
    ):
        row(whose, f"{before:,.0f}", f"{after:,.0f}", f"{(after - before) / table:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
