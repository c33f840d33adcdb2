"""What a trial's run costs in the local MLflow store: in bulk, and through MLflow's client.

    python -m benchmarks.tracking [RUNS]      (20,000 by default; the client writes a twentieth)

A run has 33 points, 24 parameters and 11 tags, as a trial of `benchmarks.study` has. The client
gets the quickest store that SQLite has: in WAL mode, and not waiting for the disk.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import header, row
from spgrow.tracking.backend import Content, Curve, NewRun
from spgrow.tracking.destination import local_uri
from spgrow.tracking.environment import QUIET

STEPS = range(1, 17)


def milliseconds_a_run(backend, runs):
    """By the clock, and of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    for start in range(0, runs, backend.batch):
        numbers = range(start, min(start + backend.batch, runs))
        new = [NewRun(f"trial {n}", {f"tag{t}": str(n) for t in range(11)}, n) for n in numbers]
        backend.end(dict(zip(backend.create(new), map(content, numbers), strict=True)))
    return [1000 * s / runs for s in (time.perf_counter() - wall, time.process_time() - cpu)]


def content(number):
    values = [1 / (step + number) for step in STEPS]
    curves = [Curve(name, STEPS, values) for name in ("train_mse", "val_mse")]
    params = {f"setting{p}": str(number) for p in range(24)}
    return Content(number + 1, params, [*curves, Curve("best_val_mse", [16], values[-1:])])


def main(runs=20_000):
    os.environ.update(QUIET)
    import sqlalchemy

    from spgrow.tracking import bulk, client, local

    with tempfile.TemporaryDirectory() as scratch:
        one, other = Path(scratch, "bulk"), Path(scratch, "client")
        local.prepare(one)
        local.prepare(other)
        ours = milliseconds_a_run(bulk.BulkBackend(one, "study"), int(runs))

        @sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
        def without_waiting_for_the_disk(connection, _):
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")

        backend = client.ClientBackend(local_uri(other), "study", other)
        theirs = milliseconds_a_run(backend, int(runs) // 20)
    header("ms a run", "in bulk", "MLflow's client", "lead")
    for clock, quick, slow in zip(("by the clock", "of CPU"), ours, theirs, strict=True):
        row(clock, f"{quick:.2f}", f"{slow:.1f}", f"{slow / quick:.0f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
