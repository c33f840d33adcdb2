"""The `m3-monthly` study with only its summaries in MLflow, and then with every trial.

python -m benchmarks.scale [SERIES]      (all 1,428 by default)
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.commands import command
from benchmarks.measuring import header, row
from spgrow import spec
from spgrow.tracking.receipt import Receipt


def main(series=1428):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, count in (("compiling", 1), ("m3", series)):
            Path(f"{name}.toml").write_text(f"{spec.read('m3-monthly').text}count = {count}\n")
        command("run", "compiling.toml")
        again = "`run` again, s", "`compare`, s", "`status`, s"
        header("`track`", "runs", "`run`, s", "over the first", "MLflow's store, MB", *again)
        first = None
        for track in ("winners", "all"):
            run = "run", "m3.toml", "--name", "m3", "--track", track
            commands = run, run, ["compare"], ["status"]
            seconds, *later = (command(*each, "--out", track).seconds for each in commands)
            first = first or seconds
            runs = Receipt.read(Path(track, "m3")).delivered
            size = Path(track, "mlflow.db").stat().st_size / 1e6
            cells = f"{runs:,}", f"{seconds:.0f}", f"{seconds / first:.2f}x", f"{size:,.0f}"
            row(track, *cells, *(f"{each:.1f}" for each in later))


if __name__ == "__main__":
    main(*sys.argv[1:])
