"""`spgrow ui` and `spgrow sync`."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from spgrow.cli.options import RUNS, Out, Stored, TrackingUri, stored_studies


def ui(
    study: Stored = None,
    out: Out = RUNS,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: 5000, or else a free one.")
    ] = None,
) -> None:
    """Serve MLflow's UI on this machine, and print the link to each study."""
    from spgrow.results.store import meta, reading
    from spgrow.tracking.server import open_server

    folders = stored_studies(study, out)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    typer.echo("Starting MLflow's server. Ctrl-C stops it.")
    with suppress(KeyboardInterrupt):
        server = open_server(folders[0].resolve().parent, port)
        for folder in folders:
            with reading(folder) as db:
                name, study_id = meta(db, "study")["name"], meta(db, "id")
            link = server.link(name, study_id)
            typer.echo(f"{name}: {link or 'not in this MLflow; see `spgrow sync`'}")
        server.serve()


def sync(study: Stored = None, out: Out = RUNS, tracking_uri: TrackingUri = None) -> None:
    """Deliver the runs that MLflow lacks, or build the experiment anew on another server."""
    from rich.console import Console

    from spgrow import pipeline
    from spgrow.display import Display
    from spgrow.tracking import destination
    from spgrow.tracking.receipt import Receipt

    for folder in stored_studies(study, out):
        uri = destination.tracking_uri(tracking_uri, folder.resolve().parent)
        pipeline.sync(folder, uri, Display(Console()))
        typer.echo(f"{folder}: all {Receipt.read(folder).delivered:,} runs are in MLflow.")
