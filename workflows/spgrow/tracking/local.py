"""The MLflow store that spgrow keeps in `--out`: making it, opening it, and following a move."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow
import platformdirs
import sqlalchemy as sql
from filelock import FileLock
from mlflow.store.model_registry.dbmodels.models import SqlModelVersion
from mlflow.store.tracking.dbmodels.models import SqlExperiment, SqlLoggedModel, SqlRun, SqlTag

from spgrow.atomic import replacing
from spgrow.tracking.destination import (
    LOCAL_ARTIFACTS,
    LOCAL_STORE,
    artifacts_of,
    local_uri,
    sqlite_uri,
)
from spgrow.tracking.tags import NOTE_TAG

_BUSY_SECONDS = 120  # for another study's transaction, or a slow query of the UI's


def prepare(out: Path) -> None:
    """Have a store in `out` whose artifacts are there too."""
    path = out / LOCAL_STORE
    with FileLock(f"{path}.lock"):
        if not path.exists():
            for suffix in ("-journal", "-wal", "-shm"):  # of a store that the user deleted
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(_empty_store())
    # Earlier releases chose WAL, which needs memory that all hosts of a shared disk would share.
    # It stays for as long as another process has the store open.
    with closing(sqlite3.connect(path, timeout=0)) as db, suppress(sqlite3.OperationalError):
        db.execute("PRAGMA journal_mode = DELETE")
    with transaction(engine(out), write=True) as db:
        _follow_move(db, out)


def engine(out: Path) -> sql.Engine:
    options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
    return sql.create_engine(local_uri(out), poolclass=sql.NullPool, connect_args=options)


@contextmanager
def transaction(store: sql.Engine, *, write: bool) -> Iterator[sql.Connection]:
    with store.begin() as db:
        # Readers are shut out from the moment that a page is spilled, so none is until the commit.
        db.exec_driver_sql("PRAGMA cache_spill = OFF")
        db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        yield db


def analyse(db: sql.Connection) -> None:
    """Unless SQLite knows that there are many runs, it sorts them by a column in quadratic time."""
    db.exec_driver_sql("PRAGMA analysis_limit = 2000")
    db.exec_driver_sql("ANALYZE")


def _empty_store() -> bytes:
    """MLflow's migrations take over a second, so their result is kept for each of its versions."""
    kept = platformdirs.user_cache_path("spgrow") / f"mlflow-{mlflow.__version__}.db"
    if kept.exists():
        return kept.read_bytes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        made = Path(scratch, LOCAL_STORE)
        mlflow.MlflowClient(sqlite_uri(made)).search_experiments()
        empty = made.read_bytes()
    with suppress(OSError), replacing(kept) as draft:  # a container's home may be read-only
        draft.write_bytes(empty)
    return empty


def _follow_move(db: sql.Connection, out: Path) -> None:
    """MLflow records absolute paths, which go stale when `out` is moved or copied."""
    experiments = SqlExperiment.__table__.c
    query = sql.select(experiments.experiment_id, experiments.name, experiments.artifact_location)
    for number, name, old in db.execute(query).all():
        new = artifacts_of(out, name).as_uri()
        tail = new[new.rindex(f"/{LOCAL_ARTIFACTS}/") :]
        # Experiment 0 is MLflow's own, made in whichever folder first had a store.
        if old != new and (number == 0 or old.endswith(tail)):
            _move(db, number, old, new)
            old_out = url2pathname(urlsplit(old.removesuffix(tail)).path)
            tags = SqlTag.__table__.c
            snippets = tags.value, repr(local_uri(Path(old_out))), repr(local_uri(out))
            notes = sql.update(SqlTag.__table__).where(tags.key == NOTE_TAG)
            db.execute(notes.values(value=sql.func.replace(*snippets)))


def _move(db: sql.Connection, experiment: int, old: str, new: str) -> None:
    def moved(column: sql.Column[str]) -> sql.Update:
        within = sql.func.substr(column, 1, len(old) + 1) == f"{old}/"
        rest = sql.func.substr(column, len(old) + 1, type_=sql.String)
        return sql.update(column.table).where(within).values({column: new + rest})

    versions = SqlModelVersion.__table__.c
    db.execute(moved(SqlRun.__table__.c.artifact_uri))
    db.execute(moved(SqlLoggedModel.__table__.c.artifact_location))
    db.execute(moved(versions.source))
    db.execute(moved(versions.storage_location))
    table = SqlExperiment.__table__
    db.execute(
        sql.update(table).where(table.c.experiment_id == experiment).values(artifact_location=new)
    )
