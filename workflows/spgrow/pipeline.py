"""A study from its file to its verdict."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spgrow.data.dataset import Dataset
from spgrow.data.loading import load
from spgrow.display import Display
from spgrow.errors import SpgrowError
from spgrow.names import file_name
from spgrow.results.changes import with_stored_defaults
from spgrow.results.datasets import describe, splits_of, target_of
from spgrow.results.lock import locked
from spgrow.results.progress import progress
from spgrow.results.store import reading
from spgrow.results.writer import Writer, begun_study, writing
from spgrow.spec import Study, for_task
from spgrow.tracking.feed import feeding
from spgrow.tracking.receipt import Receipt

if TYPE_CHECKING:  # Polars and the statistics are imported after the training, not before it
    from spgrow.outcome import Results


@dataclass(frozen=True)
class Launch:
    """Where a study runs and where its records go. None of it affects the results."""

    out: Path
    tracking_uri: str
    workers: int | None = None
    ray: str | None = None


def run(
    study: Study, launch: Launch, display: Display, frames: Mapping[str, Any] | None = None
) -> Results:
    folder = launch.out / file_name(study.name)
    begun = begun_study(folder)
    loaded = load(study.data, study.base, frames, (begun or study).rules)
    study = for_task(study, target_of(loaded.datasets))
    if begun:
        study = with_stored_defaults(begun, study)
    described = [describe(study, dataset) for dataset in loaded.datasets]
    skipped = {dataset.name: dataset.reason for dataset in loaded.skipped}
    display.loaded(study, loaded)

    with (
        writing(folder, study, described, skipped) as writer,
        feeding(folder, None if study.track == "none" else launch.tracking_uri) as feed,
    ):
        _train(study, loaded.datasets, launch, writer, display)
        [results] = conclude([folder], folder, display)
        display.delivering(folder, feed.finish())
    display.outcome(results, launch.tracking_uri)
    if results.winner_curves.is_empty():
        reason = str(results.winners["reason"][0])
        raise SpgrowError(f"No model could be trained and scored: {reason.rstrip('.')}.")
    return results


def sync(folder: Path, tracking_uri: str, display: Display) -> None:
    """Give an MLflow whatever it lacks of a study."""
    with reading(folder):  # refuses a folder that is not ours to write to
        pass
    with locked(folder):
        Receipt().write(folder)  # so that MLflow is asked what it has
        with feeding(folder, tracking_uri) as feed:
            display.delivering(folder, feed.finish())
    if error := Receipt.read(folder).error:
        raise SpgrowError(f"MLflow did not take every run of {folder}: {error}")


def conclude(folders: Sequence[Path], into: Path, display: Display) -> list[Results]:
    """Make the tables, the saved models, the verdict and the report from the store."""
    from spgrow.outcome import Results
    from spgrow.report.publishing import judge, write_report
    from spgrow.results.files import write_files

    results = [Results.read(folder) for folder in folders]
    if folders == [into]:
        write_files(results[0])
    judged = judge(results, into)
    display.verdict(judged.verdict)
    with display.step("Writing the report"):
        write_report(judged, into)
    return results


def _train(
    study: Study, datasets: Sequence[Dataset], launch: Launch, writer: Writer, display: Display
) -> None:
    start = progress(writer.db)
    if start.finished:
        return
    from spgrow.execution.connection import connect
    from spgrow.execution.scheduler import Scheduler

    display.starting(start)
    with connect(launch.ray, launch.workers):
        left = start.searches - start.searches_done
        scheduler = Scheduler(study, datasets, partial(splits_of, study), writer, left)
        display.training(start, scheduler.run(), lambda: progress(writer.db).seconds_left)
