"""`spgrow run`."""

from typing import Annotated, Any

import typer

from spgrow.cli.options import RUNS, Out, TrackingUri
from spgrow.cli.stopping import stoppable
from spgrow.cli.table_options import table_options


def _key(text: str) -> Any:
    return typer.Option(help=f"{text} Replaces the study's key.", show_default=False)


@table_options
def run(
    study: Annotated[
        str,
        typer.Argument(
            help="A study file; a ready study, such as quickstart; or a table, with --target."
        ),
    ],
    table: dict[str, Any],
    out: Out = RUNS,
    workers: Annotated[
        int | None, typer.Option(min=1, help="CPUs of the local Ray. Default: every core.")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A running Ray cluster. Default: RAY_ADDRESS."),
    ] = None,
    tracking_uri: TrackingUri = None,
    name: Annotated[str | None, _key("The study's name.")] = None,
    models: Annotated[str | None, _key("Models, as in relu,sp,glu.")] = None,
    network: Annotated[str | None, _key("The kind of network: grown or deep.")] = None,
    budget: Annotated[str | None, _key("Tune at equal parameters, or neurons.")] = None,
    trials: Annotated[int | None, _key("Trials per search.")] = None,
    splits: Annotated[int | None, _key("Train/test splits.")] = None,
    seeds: Annotated[int | None, _key("Retrainings of each winner.")] = None,
    max_neurons: Annotated[int | None, _key("The widest network.")] = None,
    track: Annotated[str | None, _key("What goes to MLflow: all, winners or none.")] = None,
) -> None:
    """Run a study and give its verdict. The same command resumes or extends it."""
    from spgrow import spec

    keys = {
        "name": name,
        "models": models and [model.strip() for model in models.split(",")],
        "network": network,
        "budget": budget,
        "trials": trials,
        "splits": splits,
        "seeds": seeds,
        "max_neurons": max_neurons,
        "track": track,
    }
    given = {key: value for key, value in keys.items() if value is not None}
    checked = spec.study_or_table(study, given | table)

    with stoppable():
        from rich.console import Console

        from spgrow import pipeline
        from spgrow.display import Display
        from spgrow.tracking import destination

        launch = pipeline.Launch(out, destination.tracking_uri(tracking_uri, out), workers, ray)
        pipeline.run(checked, launch, Display(Console()))
