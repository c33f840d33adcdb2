"""A study's runs in one MLflow experiment, each there exactly once whatever was interrupted."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from spgrow.names import file_name
from spgrow.tracking.destination import (
    LOCAL_ARTIFACTS,
    LOCAL_STORE,
    is_server,
    local_uri,
    sqlite_uri,
)
from spgrow.tracking.tags import KEY_TAG, PARENT_TAG, STUDY_TAG, VERSION_TAG

_LONGEST_NAME = 250  # of a run, in MLflow's database


@dataclass(frozen=True)
class Heading:
    """What a run is created with. A run of the same key and another version is replaced."""

    key: str
    name: str
    tags: Mapping[str, str]
    started: float
    version: str = ""


@dataclass(frozen=True)
class Content:
    """Timestamps come from the store: only then does logging a point twice leave one."""

    ended: float
    params: Mapping[str, object] = field(default_factory=dict)
    points: Sequence[tuple[str, int, float]] = ()  # metric, step, value
    failed: bool = False


@dataclass
class Known:
    run_id: str
    version: str
    parent: str | None
    ended: bool  # ending a run is the last thing done to it, so such a run is whole


class Experiment:
    def __init__(self, uri: str, out: Path, name: str, study_id: str) -> None:
        if uri == local_uri(out):
            _create_local_store(out / LOCAL_STORE)
        self.client, self.study_id = MlflowClient(uri), study_id
        found = self.client.get_experiment_by_name(name)
        # Restoring brings back the runs that we had deleted, too.
        self.restored = found is not None and found.lifecycle_stage == "deleted"
        if found is None:
            folder = (out / LOCAL_ARTIFACTS / file_name(name)).absolute()
            location = None if is_server(uri) else folder.as_uri()
            found = self.client.get_experiment(self.client.create_experiment(name, location))
        elif self.restored:  # its name could never be used again
            self.client.restore_experiment(found.experiment_id)
        self.id: str = found.experiment_id
        self.identity = f"{self.id}@{found.creation_time}"
        self.known: dict[str, Known] = {}

    def reconcile(self) -> None:
        """Learn which runs are there. A lost reply may have left one twice."""
        for key, run in list(self._runs()):
            self.known[key] = self._one_of(self.known.get(key), run)

    def open(self, heading: Heading) -> Known:
        """The run under that heading, created if it is not there."""
        known, parent = self.known.get(heading.key), heading.tags.get(PARENT_TAG)
        if known and known.version != heading.version:
            self.client.delete_run(known.run_id)
            known = None
        if known is None:
            tags = {**heading.tags, STUDY_TAG: self.study_id, KEY_TAG: heading.key}
            if heading.version:
                tags[VERSION_TAG] = heading.version
            run = self.client.create_run(
                self.id, _milliseconds(heading.started), tags, heading.name[:_LONGEST_NAME]
            )
            known = self.known[heading.key] = Known(run.info.run_id, heading.version, parent, False)
        if known.parent != parent:
            self.client.set_tag(known.run_id, PARENT_TAG, parent)
            known.parent = parent
        return known

    def end(self, run: Known, content: Content) -> None:
        at = _milliseconds(content.ended)
        self.client.log_batch(
            run.run_id,
            metrics=[Metric(name, value, at, step) for name, step, value in content.points],
            params=[Param(name, str(value)) for name, value in content.params.items()],
            synchronous=True,
        )
        self.client.set_terminated(run.run_id, "FAILED" if content.failed else "FINISHED", at)
        run.ended = True

    def _runs(self) -> Iterator[tuple[str, Known]]:
        ours, token = f"tags.`{STUDY_TAG}` = '{self.study_id}'", None
        while True:
            page = self.client.search_runs([self.id], ours, max_results=1000, page_token=token)
            yield from map(_known, page)
            if not (token := page.token):
                return

    def _one_of(self, first: Known | None, second: Known) -> Known:
        if first is None:
            return second
        extra, kept = sorted([first, second], key=lambda run: run.ended)
        self.client.delete_run(extra.run_id)
        return kept


def _known(run: Run) -> tuple[str, Known]:
    tags, ended = run.data.tags, run.info.status in ("FINISHED", "FAILED")
    known = Known(run.info.run_id, tags.get(VERSION_TAG, ""), tags.get(PARENT_TAG), ended)
    return tags[KEY_TAG], known


def _milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def _create_local_store(path: Path) -> None:
    """Under another name first: a kill during MLflow's migrations leaves a store it cannot open."""
    with FileLock(f"{path}.lock"):
        if path.exists():
            return
        for suffix in ("-wal", "-shm"):  # of a store that the user deleted
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            made, draft = Path(scratch, path.name), Path(f"{path}.new")
            MlflowClient(sqlite_uri(made)).search_experiments()
            shutil.copyfile(made, draft)  # MLflow keeps its own file open
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode = WAL")
        draft.rename(path)
