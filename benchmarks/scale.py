"""The `m3-monthly` study, a tenth of it and then the whole.

python -m benchmarks.scale [OUT]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.commands import command
from benchmarks.measuring import header, row
from spgrow import spec


def main(out=None):
    with tempfile.TemporaryDirectory() as scratch:
        tenth = Path(scratch, "tenth.toml")
        tenth.write_text(spec.read("m3-monthly").text + "count = 143\n")
        header("series", "run, s", "driver, MB", "resume, s", "`compare`, s", "`status`, s")
        for series, study, runs in (
            (143, tenth, Path(scratch, "tenth")),
            (1428, "m3-monthly", out),
        ):
            where = "--out", runs or scratch
            seconds, size, *_ = command("run", study, *where)
            again = [command(*each, *where) for each in (["run", study], ["compare"], ["status"])]
            row(series, f"{seconds:.0f}", f"{size:.0f}", *(f"{each[0]:.1f}" for each in again))


if __name__ == "__main__":
    main(*sys.argv[1:])
