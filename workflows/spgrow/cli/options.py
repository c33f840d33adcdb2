"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from spgrow.names import file_name
from spgrow.results.store import find_studies

RUNS = Path("runs")

Out = Annotated[Path, typer.Option(help="Holds mlflow.db and a folder for each study.")]
TrackingUri = Annotated[
    str | None,
    typer.Option(
        metavar="URI", help="An MLflow to use. Default: MLFLOW_TRACKING_URI, or OUT/mlflow.db."
    ),
]
Stored = Annotated[
    str | None,
    typer.Argument(help="A study's folder, name or study file. Default: the studies in OUT."),
]


def stored_studies(study: str | None, out: Path) -> list[Path]:
    """The folders that a `Stored` argument stands for, the one last written to first."""
    if study is None:
        return find_studies(out)
    if study.endswith(".toml") and Path(study).is_file():
        from spgrow import spec

        study = spec.read(study).name
    named = out / file_name(study)
    return find_studies(named if named.is_dir() else Path(study))
