"""Writing to a study's store. One process at a time does so, under a lock."""

import json
import platform
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spgrow.errors import InputError, SpgrowError
from spgrow.results.changes import conflicts
from spgrow.results.lock import locked
from spgrow.results.migrations import upgrade
from spgrow.results.reader import TRIAL_COLUMNS, DatasetRow, study_of, to_blob, trial_row
from spgrow.results.store import SCHEMA, STORE, damaged, meta, reading
from spgrow.spec import Study
from spgrow.trial.records import Baseline, SearchKey, Trial, Winner

_PACKAGES = ("spgrow", "numpy", "numba", "scipy", "torch", "optuna", "ray", "mlflow", "polars")
_CONFLICTS_SHOWN = 12
_ENDINGS = ("rescores", "baselines", "winners")  # the tables that follow from a split's trials


class Writer:
    """Records become lasting, all together, at the next `commit`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def add_trials(self, key: SearchKey, trials: Iterable[Trial]) -> None:
        rows = [trial_row(key, trial) for trial in trials]
        self._insert(f"INTO trials ({TRIAL_COLUMNS})", rows)

    def add_winner(self, key: SearchKey, winner: Winner, baselines: Iterable[Baseline]) -> None:
        outcome = winner.trial, winner.neurons, winner.capped, time.time(), winner.reason, None
        blobs = *to_blob(winner.curves), *to_blob(winner.predictions), winner.saved_model
        self._insert("INTO winners", [(None, *key, *outcome, *blobs)])
        rescores = winner.rescores.items()
        self._insert("INTO rescores", [(*key, b, r.trial, *to_blob(r.scores)) for b, r in rescores])
        rows = [
            (key.dataset, key.split, b.name, *to_blob(b.scores), b.saved_model) for b in baselines
        ]
        self._insert("OR REPLACE INTO baselines", rows)

    def finished_searches(self) -> set[SearchKey]:
        return set(
            map(SearchKey._make, self.db.execute("SELECT dataset, split, model FROM winners"))
        )

    def commit(self) -> None:
        self.db.commit()

    def describe(
        self, study: Study, datasets: Sequence[DatasetRow], skipped: Mapping[str, str], **more: Any
    ) -> None:
        described = study.model_dump(mode="json")
        values = {"study": described, "skipped": dict(skipped), "resumed": time.time(), **more}
        self._insert("OR REPLACE INTO meta", [(k, json.dumps(v)) for k, v in values.items()])
        self.db.execute("DELETE FROM datasets")
        self._insert("INTO datasets", [astuple(row) for row in datasets])
        self.commit()

    def _insert(self, where: str, rows: Sequence[tuple[Any, ...]]) -> None:
        if rows:
            self.db.executemany(f"INSERT {where} VALUES ({', '.join('?' * len(rows[0]))})", rows)


@contextmanager
def writing(
    folder: Path, study: Study, datasets: Sequence[DatasetRow], skipped: Mapping[str, str]
) -> Iterator[Writer]:
    """Open the study's store, new or to go on in. A store that it would contradict is refused."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with locked(folder):
            if not (folder / STORE).exists():
                _create(folder, study, datasets, skipped)
            stored = _check_continues(folder, study, datasets)
            with closing(sqlite3.connect(folder / STORE, timeout=600)) as db:
                # A write-ahead log is shared through memory, which other hosts do not see.
                with suppress(sqlite3.OperationalError):  # a reader has format 1's open
                    db.execute("PRAGMA journal_mode = DELETE")
                db.execute("PRAGMA synchronous = NORMAL")
                upgrade(db)
                _forget_outdated(db, stored, study)
                writer = Writer(db)
                writer.describe(study, datasets, skipped, versions=_versions(meta(db, "versions")))
                yield writer
    except sqlite3.OperationalError as error:
        raise SpgrowError(
            f"Cannot write to {folder / STORE} ({error}). If the disk is full, make room and run"
            " the same command: the study goes on from what is stored."
        ) from error
    except sqlite3.DatabaseError as error:
        raise damaged(folder, error) from error


def begun_study(folder: Path) -> Study | None:
    """The study in the folder's store, if it has a trial."""
    if not (folder / STORE).exists():
        return None
    with reading(folder) as db:
        return study_of(db) if db.execute("SELECT 1 FROM trials").fetchone() else None


def _create(
    folder: Path, study: Study, datasets: Sequence[DatasetRow], skipped: Mapping[str, str]
) -> None:
    """Under another name first, so that a kill leaves either a whole store or none."""
    for leftover in folder.glob(f"{STORE}?*"):
        leftover.unlink()
    draft = folder / f"{STORE}.new"
    with closing(sqlite3.connect(draft)) as db:
        db.executescript(SCHEMA)
        Writer(db).describe(study, datasets, skipped, id=uuid.uuid4().hex, versions={})
    draft.rename(folder / STORE)


def _check_continues(folder: Path, study: Study, datasets: Sequence[DatasetRow]) -> Study:
    """Refuse a damaged store or a conflict. Returns the stored study."""
    with reading(folder) as db:
        (state,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if state != "ok":
            raise damaged(folder, state.splitlines()[-1])
        stored = study_of(db)
        # What has no trial yet may still change: a study that stopped on a mistake can be mended.
        tried = "SELECT dataset, hash FROM datasets WHERE dataset IN (SELECT dataset FROM trials)"
        before = dict(db.execute(tried))
        models = [model for (model,) in db.execute("SELECT DISTINCT model FROM trials")]
    now = {row.dataset: row.hash for row in datasets}
    found = list(conflicts(stored, study, models, before, now)) if models else []
    if found:
        if len(found) > _CONFLICTS_SHOWN:
            found[_CONFLICTS_SHOWN:] = [f"and {len(found) - _CONFLICTS_SHOWN} more"]
        raise InputError(
            f"{folder} holds a study of this name that differs:\n"
            + "".join(f"  {conflict}\n" for conflict in found)
            + "A study can gain trials, seeds, datasets and models. For any other change, give it"
            " another name (--name) or another --out."
        )
    return stored


def _forget_outdated(db: sqlite3.Connection, stored: Study, study: Study) -> None:
    """Drop the trials that get another try, and the winners that must be chosen anew."""
    before, now = stored.trial_seconds, study.trial_seconds
    more_time = before is not None and (now is None or now > before)
    again = "failure IN ('machine', 'overran')" if more_time else "failure = 'machine'"
    outdated = f"(dataset, split) IN (SELECT dataset, split FROM trials WHERE {again})"
    for table in _ENDINGS:
        where = outdated if stored.winner_basis == study.winner_basis else "true"
        db.execute(f"DELETE FROM {table} WHERE {where}")
    db.execute("DELETE FROM winners WHERE failure = 'machine'")
    db.execute(f"DELETE FROM trials WHERE {again}")


def _versions(before: Mapping[str, str]) -> dict[str, str]:
    """Today's versions, after any others that the study has run on."""
    now = {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
    return {
        name: ", ".join(dict.fromkeys([*before.get(name, number).split(", "), number]))
        for name, number in now.items()
    }
