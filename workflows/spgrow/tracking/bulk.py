"""An experiment in the SQLite file that spgrow makes, written straight into MLflow's tables.

MLflow has no call for many runs, and its client commits six times for each. Its tables are not
public, so this serves only the revisions at which a test has found it equal to the client.
Each call is one transaction.
"""

import itertools
import secrets
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from mlflow import MlflowClient
from mlflow.entities import LoggedModelStatus
from mlflow.store.tracking.dbmodels import models as mlflow

from spgrow.atomic import replacing
from spgrow.errors import SpgrowError
from spgrow.tracking import local
from spgrow.tracking.backend import (
    MODEL_NAME,
    Changes,
    Content,
    DatasetInput,
    Files,
    Known,
    LoggedModel,
    NewRun,
    milliseconds,
)
from spgrow.tracking.destination import artifacts_of, local_uri
from spgrow.tracking.tags import KEY_TAG, MARKS, STUDY_TAG

TESTED_REVISIONS = frozenset({"a8f7c2d654e9"})  # MLflow 3.19

_FEW_RUNS = 100  # too few for a bad plan of a query to matter
_LARGEST = sys.float_info.max  # as which MLflow stores infinity
_RUNS, _TAGS = mlflow.SqlRun.__table__, mlflow.SqlTag.__table__
_MODELS, _EXPERIMENTS = mlflow.SqlLoggedModel.__table__, mlflow.SqlExperiment.__table__

# The columns that are written, in the order in which `_Rows` is given their values.
_COLUMNS = {
    mlflow.SqlRun: "run_uuid name experiment_id start_time artifact_uri status lifecycle_stage"
    " user_id source_type source_name source_version entry_point_name",
    mlflow.SqlTag: "run_uuid key value",
    mlflow.SqlParam: "run_uuid key value",
    mlflow.SqlMetric: "run_uuid key step value timestamp is_nan",
    mlflow.SqlLatestMetric: "run_uuid key step value timestamp is_nan",
    mlflow.SqlExperimentTag: "experiment_id key value",
    mlflow.SqlDataset: "dataset_uuid experiment_id name digest dataset_source_type dataset_source",
    mlflow.SqlInput: "input_uuid source_type source_id destination_type destination_id",
    mlflow.SqlLoggedModel: "model_id experiment_id name source_run_id artifact_location status"
    " lifecycle_stage creation_timestamp_ms last_updated_timestamp_ms",
    mlflow.SqlLoggedModelParam: "model_id experiment_id param_key param_value",
    mlflow.SqlLoggedModelMetric: "model_id experiment_id run_id metric_name metric_step"
    " metric_value metric_timestamp_ms",
}
_NEW_RUN = "RUNNING", "active", "unknown", "UNKNOWN", "", "", ""  # as the client leaves them

_Rows = defaultdict[Any, list[tuple[Any, ...]]]  # by table class


def is_tested(out: Path) -> bool:
    with local.transaction(local.engine(out), write=False) as db:
        return _revision(db) in TESTED_REVISIONS


class BulkBackend:
    batch = 1000

    def __init__(self, out: Path, name: str) -> None:
        self._store = local.engine(out)
        self._ids = _rising_ids()
        self._ended, self._analysed = 0, _FEW_RUNS
        with self._writing() as db:
            query = sql.select(_EXPERIMENTS).where(_EXPERIMENTS.c.name == name)
            if db.execute(query).first() is None:
                now, location = milliseconds(time.time()), artifacts_of(out, name).as_uri()
                times = {"creation_time": now, "last_update_time": now}
                new = sql.insert(_EXPERIMENTS).values(
                    name=name, artifact_location=location, **times
                )
                db.execute(new)
            found = db.execute(query).one()
            tags = mlflow.SqlExperimentTag.__table__.c
            own = sql.select(tags.key, tags.value).where(tags.experiment_id == found.experiment_id)
            self.tags: Mapping[str, str] = dict(db.execute(own).all())
        self.id, self.created = str(found.experiment_id), found.creation_time
        self._artifacts = artifacts_of(out, name)
        self.restored = found.lifecycle_stage == "deleted"
        if self.restored:  # its name could never be used again
            MlflowClient(local_uri(out)).restore_experiment(self.id)

    def runs(self, study_id: str) -> Iterator[Known]:
        run, study = _RUNS.c, _TAGS.alias()
        query = (
            sql.select(run.run_uuid, run.start_time, run.end_time, run.status)
            .add_columns(*map(_tag_of_run, (KEY_TAG, *MARKS)))
            .join(study, study.c.run_uuid == run.run_uuid)
            .where(study.c.key == STUDY_TAG, study.c.value == study_id)
            .where(run.experiment_id == self.id, run.lifecycle_stage == "active")
        )
        with local.transaction(self._store, write=False) as db:
            rows = db.execute(query).all()
        for run_id, started, ended, status, key, *values in rows:
            marks = {tag: value for tag, value in zip(MARKS, values, strict=True) if value}
            yield Known(
                key, run_id, started, ended if status in ("FINISHED", "FAILED") else None, marks
            )

    def create(self, runs: Sequence[NewRun]) -> list[str]:
        rows: _Rows = defaultdict(list)
        root, run_ids = self._artifacts.as_uri(), [next(self._ids) for _ in runs]
        for run_id, (name, tags, started) in zip(run_ids, runs, strict=True):
            location = f"{root}/{run_id}/artifacts"
            rows[mlflow.SqlRun].append((run_id, name, self.id, started, location, *_NEW_RUN))
            rows[mlflow.SqlTag].append((run_id, "mlflow.runName", name))
            rows[mlflow.SqlTag] += [(run_id, *tag) for tag in tags.items()]
        with self._writing() as db:
            _insert(db, rows)
        return run_ids

    def end(self, contents: Mapping[str, Content]) -> None:
        rows: _Rows = defaultdict(list)
        for run_id, content in contents.items():
            rows[mlflow.SqlParam] += [(run_id, *param) for param in content.params.items()]
            rows[mlflow.SqlTag] += [(run_id, *tag) for tag in content.tags.items()]
            for name, steps, values in content.curves:
                points = [
                    (run_id, name, step, min(value, _LARGEST), content.ended, 0)
                    for step, value in zip(steps, values, strict=True)
                ]
                rows[mlflow.SqlMetric] += points
                rows[mlflow.SqlLatestMetric] += points[-1:]
            self.upload(run_id, content.files)
            if content.model:
                self._add_model(rows, run_id, content, content.model)
        ends = [(content.status, content.ended, run_id) for run_id, content in contents.items()]
        with self._writing() as db:
            for run_id, content in contents.items():
                if content.dataset:
                    used = "DATASET", self._dataset_id(db, content.dataset), "RUN", run_id
                    rows[mlflow.SqlInput].append((uuid.uuid4().hex, *used))
            _insert(db, rows)
            update = f"UPDATE {_RUNS.name} SET status = ?, end_time = ? WHERE run_uuid = ?"
            db.exec_driver_sql(update, ends)
            self._ended += len(ends)
            if self._ended >= 2 * self._analysed:
                local.analyse(db)
                self._analysed = self._ended

    def retag(self, changes: Mapping[str, Changes]) -> None:
        self._change_tags(mlflow.SqlTag, changes)

    def retag_experiment(self, changes: Changes) -> None:
        self._change_tags(mlflow.SqlExperimentTag, {self.id: changes})

    def delete(self, run_ids: Sequence[str]) -> None:
        now = milliseconds(time.time())
        with self._writing() as db:
            for start in range(0, len(run_ids), self.batch):
                some = run_ids[start : start + self.batch]
                runs = sql.update(_RUNS).where(_RUNS.c.run_uuid.in_(some))
                db.execute(runs.values(lifecycle_stage="deleted", deleted_time=now))
                models = sql.update(_MODELS).where(_MODELS.c.source_run_id.in_(some))
                db.execute(models.values(lifecycle_stage="deleted", last_updated_timestamp_ms=now))

    def upload(self, run_id: str, files: Files) -> None:
        for name, data in files.items():
            with replacing(self._artifacts / run_id / "artifacts" / name) as draft:
                draft.write_bytes(data)

    def _add_model(self, rows: _Rows, run_id: str, content: Content, model: LoggedModel) -> None:
        # Named after its run, so that a second try writes over the files of the first.
        model_id = f"m-{run_id}"
        folder = self._artifacts / "models" / model_id / "artifacts"
        for name, data in model.files(model_id).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        own, now = (model_id, self.id), milliseconds(time.time())
        state = LoggedModelStatus.READY.to_int(), "active", now, now
        rows[mlflow.SqlLoggedModel].append((*own, MODEL_NAME, run_id, folder.as_uri(), *state))
        rows[mlflow.SqlLoggedModelParam] += [(*own, *param) for param in model.params.items()]
        rows[mlflow.SqlLoggedModelMetric] += [
            (*own, run_id, name, step, min(value, _LARGEST), content.ended)
            for name, steps, values in content.curves
            if name in model.metrics
            for step, value in zip(steps, values, strict=True)
        ]
        made = "RUN_OUTPUT", run_id, "MODEL_OUTPUT", model_id
        rows[mlflow.SqlInput].append((uuid.uuid4().hex, *made))

    def _dataset_id(self, db: sql.Connection, dataset: DatasetInput) -> str:
        key = self.id, dataset.name, dataset.digest
        table = mlflow.SqlDataset.__table__.name
        query = f"SELECT dataset_uuid FROM {table} WHERE (experiment_id, name, digest) = (?, ?, ?)"
        if found := db.exec_driver_sql(query, key).scalar():
            return str(found)
        new = uuid.uuid4().hex
        _insert(db, {mlflow.SqlDataset: [(new, *key, dataset.source_type, dataset.source)]})
        return new

    def _change_tags(self, kind: Any, changes: Mapping[str, Changes]) -> None:
        rows = [(owner, *tag) for owner, tags in changes.items() for tag in tags.items()]
        owner = _COLUMNS[kind].split()[0]
        with self._writing() as db:
            _insert(db, {kind: [row for row in rows if row[-1] is not None]})
            if gone := [row[:2] for row in rows if row[-1] is None]:
                delete = f"DELETE FROM {kind.__table__.name} WHERE ({owner}, key) = (?, ?)"
                db.exec_driver_sql(delete, gone)

    @contextmanager
    def _writing(self) -> Iterator[sql.Connection]:
        with local.transaction(self._store, write=True) as db:
            if _revision(db) not in TESTED_REVISIONS:
                raise SpgrowError("MLflow's store was upgraded while runs were written to it.")
            yield db


def _insert(db: sql.Connection, rows: Mapping[Any, list[tuple[Any, ...]]]) -> None:
    """As tuples: SQLAlchemy takes longer over a row's dictionary than SQLite over the row."""
    for kind, values in rows.items():
        columns = [kind.__table__.c[name].name for name in _COLUMNS[kind].split()]
        into = f"{kind.__table__.name} ({', '.join(columns)})"
        if values:
            marks = ", ".join("?" * len(columns))
            db.exec_driver_sql(f"INSERT OR REPLACE INTO {into} VALUES ({marks})", values)


def _revision(db: sql.Connection) -> str:
    return str(db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())


def _tag_of_run(key: str) -> sql.ScalarSelect[Any]:
    tag = _TAGS.c
    own = tag.run_uuid == _RUNS.c.run_uuid
    return sql.select(tag.value).where(tag.key == key, own).scalar_subquery()


def _rising_ids() -> Iterator[str]:
    """Run ids that sort by age. Random ones would scatter each batch over all of every index."""
    start = f"{milliseconds(time.time()):011x}{secrets.token_hex(7)}"
    return (f"{start}{count:07x}" for count in itertools.count())
