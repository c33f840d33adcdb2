"""Checks that a study which was disturbed lost and doubled nothing.

python infra/audit.py FOLDER UNDISTURBED_FOLDER TRACKING_URI
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from spgrow.results.files import TABLES
from spgrow.tracking.environment import QUIET

_TRIAL = ["dataset", "split", "model", "trial"]


def faults(folder: Path, undisturbed: Path, uri: str) -> Iterator[str]:
    yield from table_faults(folder, undisturbed)
    yield from _tracking_faults(folder, uri)


def table_faults(folder: Path, undisturbed: Path) -> Iterator[str]:
    for name in TABLES:
        ours, theirs = (
            pl.read_parquet(path / f"{name}.parquet").drop("seconds", strict=False)
            for path in (folder, undisturbed)
        )
        try:
            assert_frame_equal(ours, theirs, check_exact=True)
        except AssertionError as difference:
            yield f"The {name} differ from the undisturbed study's: {difference}"


def _tracking_faults(folder: Path, uri: str) -> Iterator[str]:
    os.environ.update(QUIET)
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    if not (experiment := client.get_experiment_by_name(folder.name)):
        yield f"MLflow has no experiment {folder.name}"
        return
    runs = client.search_runs([experiment.experiment_id], max_results=50_000)
    trials = pl.read_parquet(folder / "trials.parquet")
    summaries = trials.n_unique(["dataset", "model"])
    roles = Counter(run.data.tags["role"] for run in runs)
    if roles != (due := {"trial": trials.height, "summary": summaries, "report": 1}):
        yield f"MLflow has the runs {dict(roles)}, not {due}"

    curves = pl.read_parquet(folder / "curves.parquet").cast(dict.fromkeys(_TRIAL, pl.String))
    unseen = curves.select(*_TRIAL, "neurons", "val_mse").rows_by_key(_TRIAL)
    for run in runs:
        if run.info.status == "RUNNING":
            yield f"the run {run.info.run_name} never ended"
        if run.data.tags["role"] == "trial":
            points = client.get_metric_history(run.info.run_id, "val_mse")
            curve = unseen.pop(tuple(run.data.tags[tag] for tag in _TRIAL), [])
            if sorted((point.step, point.value) for point in points) != curve:
                yield f"the run {run.info.run_name} is doubled, or has another curve than the store"
    yield from (f"the trial {key} has no run" for key in unseen)


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
    sys.exit("\n".join(found) or 0)
