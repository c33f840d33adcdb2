"""A study that an earlier release stored opens whole, and can be gone on with."""

import shutil
import sqlite3
import tarfile
import tomllib
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import spgrow
from spgrow import spec
from spgrow.results import migrations
from spgrow.results.changes import with_stored_defaults
from spgrow.results.files import write_files
from spgrow.results.store import SCHEMA, reading

FORMAT_1 = Path(__file__).parent / "format-1"
FORMAT_2 = Path(__file__).parent / "format-2"
TABLES = ("trials", "curves", "scores", "winner_curves")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "stored")


def test_format_1_opens_whole(folder):
    results = spgrow.load(folder)
    tables = ("trials", "curves", "scores", "winner_curves", "predictions")
    assert [getattr(results, table).height for table in tables] == [12, 13, 12, 16, 200]
    assert results.scores["test_mse"].sum() == pytest.approx(3.316641081537627, rel=1e-12)
    assert results.curves["val_mse"].sum() == pytest.approx(2.39337273635338, rel=1e-12)
    assert results.trials.select("state", "schedule", "learning_rate").row(5) == (
        "failed",
        "2",
        1e30,
    )
    assert results.optuna_study("friedman", 0, "sp").best_value == 0.033366930709452756

    write_files(results)
    model = spgrow.Model.load(folder / "models/friedman/sp.safetensors")
    middle = pl.DataFrame({f"x{number}": [0.5] for number in range(1, 6)})
    assert model.predict(middle)["prediction"].item() == pytest.approx(4.217327277, rel=1e-6)


def test_format_1_is_not_taken_for_another_study(folder):
    again = spgrow.run(folder / "study.toml", out=folder.parent, track="none", quiet=True)
    assert again.scores["test_mse"].sum() == pytest.approx(3.316641081537627, rel=1e-12)


def test_a_stored_study_keeps_only_the_defaults_that_its_file_never_set(folder):
    stored, text = spgrow.load(folder).study, (folder / "study.toml").read_text()

    def decay(text, model="sp"):
        study = spec.from_keys(tomllib.loads(text), folder, text)
        return with_stored_defaults(stored, study).spaces[model]["weight_decay"]

    today = spec.read(folder / "study.toml").spaces["sp"]["weight_decay"]
    assert decay(text) == stored.spaces["sp"]["weight_decay"] != today
    assert decay(f"{text}weight_decay = 2") == decay(f"{text}[model.sp]\nweight_decay = 2") == 2
    assert decay(f"{text}[model.tanh]", "tanh") == decay(text)
    assert decay(f'{text}refit = "none"') == 0
    stored = stored.model_copy(update={"text": f"{text}weight_decay = 7"})
    assert decay(text) == today


def unpacked(tmp_path, archive):
    """The study has categories, copied rows, a two-valued target, a series and a user's neuron."""
    home = shutil.copytree(FORMAT_1 / "rich", tmp_path / archive)
    with tarfile.open(home / f"{archive}.tar.xz") as opened:
        opened.extractall(home, filter="data")
    return home / "runs" / "rich"


def go_on(folder, **keys):
    study = folder.parents[1] / "rich.toml"
    return spgrow.run(study, out=folder.parent, track="none", quiet=True, **keys)


def then(folder, table):
    return pl.read_parquet(folder / f"{table}.parquet")


@pytest.mark.parametrize("archive", ["finished", "killed"])
def test_reading_an_old_store_does_not_write_to_it(tmp_path, archive):
    folder = unpacked(tmp_path, archive)
    files = [file for file in folder.glob("store.db*") if file.name != "store.db-shm"]
    before = [file.read_bytes() for file in files]
    assert spgrow.load(folder).trials.height == {"finished": 54, "killed": 12}[archive]
    assert [file.read_bytes() for file in files] == before


def test_a_finished_study_keeps_every_figure_and_model(tmp_path):
    folder = unpacked(tmp_path, "finished")
    tables = {table: then(folder, table) for table in TABLES}
    models = {file: file.read_bytes() for file in folder.glob("models/*/*")}
    shutil.rmtree(folder / "models")
    results = go_on(folder)
    for table, old in tables.items():
        assert_frame_equal(getattr(results, table).select(old.columns), old, check_exact=True)
    assert len(models) == 9
    assert {file: file.read_bytes() for file in models} == models


def test_a_killed_study_ends_as_it_would_have_and_can_be_extended(tmp_path, ray):
    folder, finished = unpacked(tmp_path, "killed"), unpacked(tmp_path, "finished")
    stored = spgrow.load(folder)
    results = go_on(folder)
    for table in ("trials", "winner_curves"):  # the seconds show that nothing was redone
        kept = getattr(stored, table)
        assert_frame_equal(
            getattr(results, table).join(kept[:, :3].unique(), kept.columns[:3], "semi"), kept
        )
    # Another processor rounds otherwise, which training amplifies: only the rest can be equal.
    exact = ["dataset", "split", "model", "trial", "learning_rate", "refit", "weight_decay"]
    assert_frame_equal(results.trials[exact], then(finished, "trials")[exact])
    is_baseline = pl.col("neurons") == 0
    old = then(finished, "scores").filter(is_baseline).drop("seconds")
    assert_frame_equal(results.scores.filter(is_baseline)[old.columns], old, rel_tol=1e-9)

    extended = go_on(folder, trials=4, models=["relu", "sp", "bump", "tanh"])
    earlier = extended.trials.filter(pl.col("trial") < 3, pl.col("model") != "tanh")
    assert_frame_equal(earlier, results.trials)
    assert (extended.study.budget, extended.winners["trial"].count()) == ("neurons", 24)
    assert extended.study.spaces["tanh"] == stored.study.spaces["relu"] | {"neuron": "tanh"}


def test_the_machines_faults_of_an_old_study_are_tried_again(tmp_path, ray):
    folder = unpacked(tmp_path, "finished")
    with closing(sqlite3.connect(folder / "store.db")) as db, db:
        failed = "UPDATE trials SET state = 'failed', value = NULL, neurons = NULL, reason = ?"
        db.execute(f"{failed} WHERE id = 1", ["MemoryError: "])
        db.execute(f"{failed} WHERE id = 2", ["diverged: an error is not finite"])
    assert go_on(folder).trials["reason"].drop_nulls().to_list() == [
        "diverged: an error is not finite"
    ]


def test_an_upgrade_gives_todays_tables(folder):
    def layout(db):
        names = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name: db.execute(f"PRAGMA table_info({name})").fetchall() for (name,) in names}

    with reading(folder) as upgraded, closing(sqlite3.connect(":memory:")) as new:
        new.executescript(SCHEMA)
        assert layout(upgraded) == layout(new)


def test_an_upgrade_that_fails_changes_nothing(folder, monkeypatch):
    monkeypatch.setattr(migrations, "UPGRADES", (*migrations.UPGRADES, lambda db: 1 / 0))
    with closing(sqlite3.connect(folder / "store.db")) as db:
        before = list(db.iterdump())
        with pytest.raises(ZeroDivisionError):
            migrations.upgrade(db)
        assert list(db.iterdump()) == before


@pytest.mark.parametrize(
    ("name", "loss", "heights", "test", "validation"),
    [
        ("numbers", "mse", [48, 159, 22, 42, 64], 2.4135844586067785, 17.429738545037146),
        ("classes", "log_loss", [24, 145, 14, 28, 32], 11.286380134712862, 194.57493565632745),
    ],
)
def test_format_2_opens_whole_and_can_be_extended(
    tmp_path, ray, name, loss, heights, test, validation
):
    """One study has grown and deep networks and an estimator, and the other has classes."""
    home = shutil.copytree(FORMAT_2, tmp_path / "stored")
    stored = spgrow.load(home / name)
    assert [getattr(stored, table).height for table in (*TABLES, "predictions")] == heights
    assert stored.scores[f"test_{loss}"].sum() == pytest.approx(test, rel=1e-12)
    assert stored.curves[f"val_{loss}"].sum() == pytest.approx(validation, rel=1e-12)

    extended = spgrow.run(home / f"{name}.toml", out=home, trials=7, quiet=True)
    assert_frame_equal(extended.trials.filter(pl.col("trial") < 6), stored.trials)
    assert extended.trials["trial"].max() == 6


@pytest.mark.parametrize(
    ("name", "model", "column", "value"),
    [
        ("numbers", "sp", "prediction", 1.3491061666390958),
        ("numbers", "deep-sp", "prediction", 1.3114217122749112),
        ("classes", "relu", "p_high", 0.8779338354696877),
    ],
)
def test_format_2_keeps_its_winners_models(tmp_path, name, model, column, value):
    folder = shutil.copytree(FORMAT_2 / name, tmp_path / name)
    write_files(spgrow.load(folder))
    saved = spgrow.Model.load(folder / f"models/table/{model}.safetensors")
    found = saved.predict(pl.DataFrame({"a": [0.5], "b": [0.5], "site": ["west"]}))
    assert found[column].item() == pytest.approx(value, rel=1e-5)
