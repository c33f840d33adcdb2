"""`spgrow compare`."""

from pathlib import Path
from typing import Annotated

import typer

from spgrow.cli.options import RUNS, Out, stored_studies


def compare(
    studies: Annotated[
        list[str] | None,
        typer.Argument(help="Studies' folders or names. Default: the latest study in OUT."),
    ] = None,
    out: Out = RUNS,
    into: Annotated[
        Path | None,
        typer.Option(
            help="The report's folder. Default: the study's own, or for several OUT/_comparison."
        ),
    ] = None,
    optuna: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Also export every search to an Optuna storage, such as sqlite:///optuna.db.",
        ),
    ] = None,
) -> None:
    """Make the verdict and the report from stored results, of one study or across several."""
    named = [folder for study in studies or () for folder in stored_studies(study, out)]
    folders = list({f.resolve(): f for f in named}.values()) or stored_studies(None, out)[:1]
    into = into or (folders[0] if len(folders) == 1 else out / "_comparison")

    from rich.console import Console

    from spgrow import pipeline
    from spgrow.display import Display

    results = pipeline.conclude(folders, into, Display(Console()))
    typer.echo(f"\nReport:  {into / 'report.html'}")
    for each in results if optuna else ():
        typer.echo(f"Optuna:  {each.export_to_optuna(str(optuna)):,} searches of {each.name}")
