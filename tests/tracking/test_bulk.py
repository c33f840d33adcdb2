"""The bulk writer against MLflow's own client, on runs made up here."""

import math
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlflow import MlflowClient

from spgrow.errors import SpgrowError
from spgrow.tracking import bulk, local
from spgrow.tracking.backend import Content, Curve, DatasetInput, LoggedModel, NewRun
from spgrow.tracking.client import ClientBackend
from spgrow.tracking.destination import artifacts_of, local_uri
from spgrow.tracking.tags import KEY_TAG, STUDY_TAG, WINNER_TAG

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12)
NAMES = st.sampled_from(["val_mse", "by_neurons/test_mse", "seasonal-naive_test_mse"])
VALUES = st.floats(min_value=0) | st.just(math.inf)
POINTS = st.dictionaries(st.integers(0, 999), VALUES, max_size=4)


@st.composite
def runs(draw):
    curves = [
        Curve(name, sorted(points), [points[step] for step in sorted(points)])
        for name, points in draw(st.dictionaries(NAMES, POINTS)).items()
    ]
    params = draw(st.dictionaries(st.sampled_from(["k", "schedule"]), TEXT))
    model = LoggedModel(params, frozenset({"val_mse"}), lambda _: {"data/weights": b"\0\1"})
    content = Content(
        ended=draw(st.integers(1, 2**41)),
        params=params,
        curves=curves,
        failed=draw(st.booleans()),
        tags={"reason": draw(TEXT)},
        files=draw(st.sampled_from([{}, {"a.md": b"text"}])),
        dataset=draw(st.sampled_from([None, DatasetInput("it's", "abc", "{}")])),
        model=draw(st.sampled_from([None, model])),
    )
    return draw(TEXT), content


@pytest.fixture(scope="module")
def outs(tmp_path_factory):
    outs = [tmp_path_factory.mktemp(name) for name in ("bulk", "client")]
    for out in outs:
        local.prepare(out)
    return outs


def test_the_installed_mlflow_is_written_in_bulk(outs):
    assert bulk.is_tested(outs[0])


@settings(max_examples=8)
@given(st.lists(runs(), min_size=2, max_size=3))
def test_both_writers_leave_the_same(outs, everything_in, made):
    name, seen = os.urandom(4).hex(), []
    backends = (
        bulk.BulkBackend(outs[0], name),
        ClientBackend(local_uri(outs[1]), name, artifacts_of(outs[1], name)),
    )
    for out, backend in zip(outs, backends, strict=True):
        tags = [{STUDY_TAG: "s", KEY_TAG: str(key), WINNER_TAG: "true"} for key in range(4)]
        new = [NewRun(title, tags[key], 5) for key, (title, _) in enumerate(made)]
        *ids, unended = backend.create([*new, NewRun("unended", tags[3], 6)])
        contents = {run_id: content for run_id, (_, content) in zip(ids, made, strict=True)}
        backend.end(contents)
        backend.end(contents)  # as after a lost reply
        backend.retag({ids[0]: {WINNER_TAG: None, "other": "'"}, unended: {WINNER_TAG: "false"}})
        backend.retag_experiment({"kept": "1", "gone": "2"})
        backend.retag_experiment({"gone": None})
        backend.delete(ids[1:2])
        known = sorted((run.key, run.started, run.ended, run.marks) for run in backend.runs("s"))
        assert len(known) == len(made)
        seen.append((known, everything_in(local_uri(out), name)))
    assert seen[0] == seen[1]


def test_no_other_revision_is_written_in_bulk(tmp_path, monkeypatch):
    from spgrow.tracking.delivery import open_backend

    backend = open_backend(local_uri(tmp_path), tmp_path, "a")
    assert isinstance(backend, bulk.BulkBackend)
    monkeypatch.setattr(bulk, "TESTED_REVISIONS", frozenset({"another"}))
    with pytest.raises(SpgrowError, match="upgraded"):
        backend.create([NewRun("late", {}, 1)])
    assert isinstance(open_backend(local_uri(tmp_path), tmp_path, "a"), ClientBackend)


WRITER = """
import os, sys, sqlalchemy
from pathlib import Path
from spgrow.tracking import bulk
from spgrow.tracking.backend import Content, Curve, NewRun

backend = bulk.BulkBackend(Path(sys.argv[1]), sys.argv[2])
content = Content(2, {"k": "1"}, [Curve("loss", range(20), [0.5] * 20)])
for batch in range(12):
    ids = backend.create([NewRun("run", {}, 1)] * 25)
    if sys.argv[2] == "killed" and batch == 11:
        @sqlalchemy.event.listens_for(sqlalchemy.Engine, "commit")
        def die_with_half_of_it_on_disk(db):
            db.exec_driver_sql("PRAGMA cache_spill = 1")
            db.exec_driver_sql("PRAGMA cache_size = 1")
            db.exec_driver_sql("UPDATE metrics SET value = 9")
            os._exit(9)
    backend.end(dict.fromkeys(ids, content))
"""


def test_two_writers_a_reader_and_a_kill_share_one_store(tmp_path):
    local.prepare(tmp_path)
    client, store = MlflowClient(local_uri(tmp_path)), tmp_path / "mlflow.db"
    ids = [bulk.BulkBackend(tmp_path, name).id for name in ("killed", "whole")]
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name])
        for name in ("killed", "whole")
    ]
    while any(writer.poll() is None for writer in writers):
        for run in client.search_runs(ids, "status = 'FINISHED'", max_results=20):
            assert (run.data.params, run.data.metrics) == ({"k": "1"}, {"loss": 0.5})
        time.sleep(0.1)
    assert [writer.returncode for writer in writers] == [9, 0]

    for experiment, finished in zip(ids, (275, 300), strict=True):
        runs = client.search_runs([experiment])
        assert len(runs) == 300
        assert sum(run.info.status == "FINISHED" for run in runs) == finished
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert ("tags",) in db.execute("SELECT tbl FROM sqlite_stat1")  # for sorting in the UI
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        assert db.execute("SELECT count(*), max(value) FROM metrics").fetchone() == (575 * 20, 0.5)


def test_the_store_needs_no_shared_memory(tmp_path):
    """WAL does, so it is unsafe on a disk that several hosts mount. Earlier releases chose it."""
    store = tmp_path / "mlflow.db"
    for _ in ("new", "left in WAL mode"):
        local.prepare(tmp_path)
        with closing(sqlite3.connect(store)) as db:
            assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)
            db.execute("PRAGMA journal_mode = WAL")


def test_an_empty_store_is_made_once_for_each_mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    local.prepare(tmp_path / "first")
    monkeypatch.delattr("mlflow.MlflowClient")
    local.prepare(tmp_path / "second")
    assert MlflowClient(local_uri(tmp_path / "second")).create_experiment("a") == "1"
