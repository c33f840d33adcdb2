"""`spgrow submit`: a study as a job on a cluster, from any machine that reaches it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from spgrow.cli.options import RUNS
from spgrow.errors import InputError
from spgrow.names import file_name


def submit(
    study: Annotated[str, typer.Argument(help="A study file, or the name of a ready study.")],
    ray: Annotated[
        str,
        typer.Option(
            envvar=["RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"],
            show_envvar=False,
            metavar="http://HOST:PORT",
            help="The cluster's job server. Default: RAY_API_SERVER_ADDRESS, or RAY_ADDRESS.",
        ),
    ],
    out: Annotated[Path, typer.Option(help="Where the results are brought.")] = RUNS,
    remote_out: Annotated[
        str,
        typer.Option(
            metavar="PATH",
            help="Where the head node keeps them. Default: its SPGROW_RUNS, or ~/spgrow-runs.",
        ),
    ] = "",
    tracking_uri: Annotated[
        str | None,
        typer.Option(help="MLflow, as the head node reaches it. Default: its MLFLOW_TRACKING_URI."),
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Start the job, and leave.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the job. It can be resumed.")] = False,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Only bring back the results so far.")
    ] = False,
) -> None:
    """Send a study to a Ray cluster, follow it, and bring back its results.

    The same command returns to a running job, and resumes a stopped one.
    """
    from spgrow import spec

    if detach and (stop or fetch):
        raise InputError("--detach starts a job, so it does not go with --stop or --fetch.")
    checked = spec.read(study)

    from spgrow.execution.submission.remote import remote_study

    with remote_study(ray, checked, remote_out) as remote:
        if stop:
            stopped = remote.stop()
            typer.echo("Stopped. Submit again to resume." if stopped else "No job was running.")
        elif not fetch:
            job, was_running = remote.start(tracking_uri)
            typer.echo(f"{'Found' if was_running else 'Started'} the job {job}.")
            if detach:
                typer.echo("The same command without --detach follows it.")
                return
            try:
                remote.follow(job, lambda text: typer.echo(text, nl=False))
            except KeyboardInterrupt:
                typer.echo("\nThe job goes on. The same command returns to it; --stop stops it.")
                sys.exit(130)
        if fetch or not stop:
            folder = remote.fetch(out)
            if folder != (usual := out / file_name(checked.name)):
                typer.echo(f"{usual} holds other results, which were left as they are.")
            typer.echo(f"The results are on this machine in {folder}.")
