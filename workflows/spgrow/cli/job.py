"""What the jobs of `spgrow submit` execute on a cluster's head node."""

import os
import tempfile
from pathlib import Path

import typer

from spgrow.cli import app, main
from spgrow.cli.stopping import stoppable

job = typer.Typer()


def _runs(folder: str) -> Path:
    """Never relative to the job's working folder, which Ray deletes."""
    return Path.home() / Path(folder or os.environ.get("SPGROW_RUNS", "spgrow-runs")).expanduser()


@job.command()
def run(base: str, runs: str) -> None:
    """`spgrow run` for the bundle in the working folder."""
    from rich.console import Console

    from spgrow import pipeline
    from spgrow.display import Display
    from spgrow.execution.submission import bundle
    from spgrow.tracking.destination import tracking_uri

    study, uri = bundle.read(Path.cwd(), base)
    out = _runs(runs)
    with stoppable():
        pipeline.run(study, pipeline.Launch(out, tracking_uri(uri, out)), Display(Console()))


@job.command()
def pack(folder: str, runs: str, archive: str) -> None:
    """Leave a study's results among the node's logs: the only files that a job server hands out."""
    from spgrow.execution import internals
    from spgrow.execution.connection import connect
    from spgrow.execution.submission import fetching

    with connect(None, None):
        logs = internals.logs_folder()
    with tempfile.TemporaryDirectory(dir=logs) as scratch:
        fetching.pack(_runs(runs) / folder, Path(scratch)).replace(logs / archive)


if __name__ == "__main__":
    app.add_typer(job, name="job")  # so that errors and exit statuses are those of any command
    main()
