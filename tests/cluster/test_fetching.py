"""Results that come back from a cluster never replace other results."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from spgrow.errors import SpgrowError
from spgrow.execution.submission.fetching import pack, unpack
from spgrow.results.lock import locked
from spgrow.results.store import SCHEMA, STORE, reading


def make(folder, values, identity="one", report="report"):
    (folder / "figures").mkdir(parents=True)
    (folder / "figures" / "curves.png").write_text(report)
    db = sqlite3.connect(folder / STORE, isolation_level=None)
    db.executescript(f"PRAGMA journal_mode = WAL; {SCHEMA} COMMIT;")
    db.execute("INSERT INTO meta VALUES ('id', ?)", [f'"{identity}"'])
    db.executemany("INSERT INTO trials (trial, value) VALUES (?, ?)", enumerate(values))
    return db  # left open, so that its rows are in the journal, as in a running study


def state(folder):
    with reading(folder) as db:
        values = [value for (value,) in db.execute("SELECT value FROM trials")]
    return values, (folder / "figures" / "curves.png").read_text()


@pytest.fixture
def fetch(tmp_path):
    with closing(make(tmp_path / "remote", [1, 2, 3], report="remote")):
        scratch = lambda: Path(tempfile.mkdtemp(dir=tmp_path))  # noqa: E731
        yield lambda: unpack(pack(tmp_path / "remote", scratch()), tmp_path / "sales")


def test_a_running_study_arrives_whole(fetch, tmp_path):
    assert fetch() == fetch() == tmp_path / "sales"
    assert state(tmp_path / "sales") == ([1, 2, 3], "remote")


def test_an_earlier_copy_is_brought_up_to_date_and_keeps_the_users_files(fetch, tmp_path):
    make(folder := tmp_path / "sales", [1]).close()
    (folder / "notes.txt").write_text("mine")
    assert fetch() == folder
    assert state(folder) == ([1, 2, 3], "remote")
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("values", "identity"), [([1, 9], "one"), ([1, 2, 3, 4], "one"), ([1], "x")]
)
def test_other_results_stay(fetch, tmp_path, values, identity):
    make(tmp_path / "sales", values, identity).close()
    assert fetch() == fetch() == tmp_path / "sales-2"
    assert state(tmp_path / "sales") == (values, "report")
    assert state(tmp_path / "sales-2") == ([1, 2, 3], "remote")


@pytest.mark.parametrize("name", ["sales", "sales/report.html", f"sales/{STORE}"])
def test_what_is_no_study_stays(fetch, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("something else")
    assert fetch() == tmp_path / "sales-2"
    assert (tmp_path / name).read_text() == "something else"


def test_a_study_that_is_running_here_is_left_alone(fetch, tmp_path):
    make(folder := tmp_path / "sales", [1]).close()
    with locked(folder), pytest.raises(SpgrowError, match="running"):
        fetch()
    assert state(folder) == ([1], "report")


def test_a_broken_download_changes_nothing(tmp_path):
    (tmp_path / "results.zip").write_text("half of it")
    with pytest.raises(SpgrowError, match="damaged"):
        unpack(tmp_path / "results.zip", tmp_path / "sales")
    assert not (tmp_path / "sales").exists()
