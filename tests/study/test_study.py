"""Whole studies through the Python API, on one real Ray."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import optuna
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from spgrow.trial.problems import model_settings

import spgrow
from spgrow import spec
from spgrow.data.loading import load
from spgrow.data.splits import splits
from spgrow.execution.connection import connect
from spgrow.names import seed_for
from spgrow.results.lock import locked


@pytest.fixture(scope="module")
def run(lab, tmp_path_factory):
    def run(out=None, table=None, **keys):
        frames = {"table": lab.table() if table is None else table, "other": lab.table(seed=1)}
        out = out or tmp_path_factory.mktemp("runs")
        return spgrow.run(lab.keys(track="none") | keys, frames=frames, out=out, quiet=True)

    with connect(None, 2):
        yield run


@pytest.fixture(scope="module")
def small(run):
    return run()


def test_the_tables_keep_their_contract(small):
    trials, curves, scores = (
        pl.read_parquet(small.folder / f"{name}.parquet") for name in ("trials", "curves", "scores")
    )
    assert trials.group_by("split", "model").len()["len"].to_list() == [12] * 4
    assert {"state", "value", "seconds", "learning_rate", "schedule", "steps"} < {*trials.columns}
    assert trials.filter(model="relu")["k"].is_null().all()
    assert trials.filter(model="sp")["k"].n_unique() == 24
    assert {*scores["model"]} == {"relu", "sp", "naive", "linear"}

    search = ["dataset", "split", "model"]
    least = curves.sort("val_mse", maintain_order=True).group_by(search).first()
    chosen = scores.join(least, on=search, suffix="_least")
    assert chosen.height == 8
    assert chosen["trial"].equals(chosen["trial_least"])
    assert chosen["neurons"].equals(chosen["neurons_least"])
    assert chosen["test_mse"].n_unique() == 8


def test_relu_is_retrained_up_to_the_parameters_of_sp(small):
    widest = small.winner_curves.group_by("model").agg(pl.max("neurons", "parameters"))
    (relu, relu_size), (sp, sp_size) = (widest.filter(model=m).row(0)[1:] for m in ("relu", "sp"))
    assert sp == small.curves["neurons"].max() == 4 < relu
    assert sp_size - 4 < relu_size <= sp_size
    assert small.winner_curves["val_mse"].null_count() == 0


def test_changing_the_test_rows_changes_no_trial(run, lab, small):
    table = lab.table()
    [dataset] = load(small.study.data, small.folder, {"table": table}).datasets
    test = splits(dataset, 2, seed_for(0, "table"))[0].test
    held_out = pl.int_range(pl.len()).is_in(test)
    changed = run(table=table.select(pl.when(held_out).then(pl.all() * 9 + 5).otherwise(pl.all())))
    for name in ("trials", "curves", "scores"):
        one, other = (getattr(r, name).filter(split=0) for r in (small, changed))
        unscored = pl.exclude("seconds", "test_mse")
        assert_frame_equal(one.select(unscored), other.select(unscored), check_exact=True)
    assert (one["test_mse"] != other["test_mse"]).all()


def test_an_extended_study_equals_a_fresh_one_and_redoes_no_trial(run, lab, tmp_path):
    first = run(tmp_path, trials=5, seeds=1, models=["relu"])
    data = [{"frame": name, "target": "y"} for name in ("other", "table")]
    extended = run(tmp_path, data=data)
    lab.assert_same(extended, run(data=data))
    kept = extended.trials.filter(pl.col("trial") < 5, model="relu", dataset="table")
    assert kept["seconds"].equals(first.trials["seconds"])


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"search": {"steps": 21}}, "model relu: steps: 20 -> 21"),
        ({"seed": 1}, "seed: 0 -> 1"),
        ({"trials": 11}, "trials: 12 -> 11"),
        ({"models": ["sp"]}, "model relu: no longer listed"),
        ({"data": [{"frame": "other", "name": "table", "target": "y"}]}, "dataset table: its rows"),
    ],
)
def test_a_changed_study_is_refused_untouched(run, small, changes, difference):
    before = (small.folder / "store.db").read_bytes()
    with pytest.raises(spgrow.InputError, match=difference):
        run(small.folder.parent, **changes)
    assert (small.folder / "store.db").read_bytes() == before


def test_a_second_driver_is_refused(run, small):
    with locked(small.folder), pytest.raises(spgrow.SpgrowError, match="already running"):
        run(small.folder.parent)


def test_a_newer_format_is_refused_untouched(run, tmp_path):
    store = tmp_path / "small" / "store.db"
    store.parent.mkdir()
    with closing(sqlite3.connect(store)) as db:
        db.execute("PRAGMA user_version = 2")
    before = store.read_bytes()
    for attempt in (lambda: run(tmp_path), lambda: spgrow.load(store.parent)):
        with pytest.raises(spgrow.InputError, match="format 2"):
            attempt()
    assert store.read_bytes() == before


def test_a_store_opens_after_a_kill_in_the_middle_of_a_write(small, lab, tmp_path):
    copy = shutil.copytree(small.folder, tmp_path / "copy")
    code = (
        "import os, sqlite3; db = sqlite3.connect('store.db'); db.execute('PRAGMA cache_size = 1');"
        "db.execute('UPDATE trials SET curve = zeroblob(9000)'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=copy, check=True)
    assert (copy / "store.db-journal").exists()
    lab.assert_same(spgrow.load(copy), small)


def test_diverging_trials_fail_and_the_study_goes_on(run):
    results = run(search={"steps": 20, "learning_rate": [0.03, 1e30]}, models=["sp"], splits=1)
    failed = results.trials.filter(state="failed")
    assert 0 < failed.height < 12
    assert failed["reason"].str.starts_with("diverged").all()
    assert failed["value"].is_null().all()
    assert results.scores.filter(model="sp").height == 2


def test_a_trial_that_keeps_crashing_its_worker_fails_alone(run, tmp_path):
    file = tmp_path / "fragile.py"
    file.write_text("import os\ndef f(s, k):\n    return os._exit(1) if float(k) == 2 else s.sin()")
    model = {"fragile": {"neuron": f"{file}:f", "k": [1, 2], "steps": 2}}
    search = {"learning_rate": 0.1, "schedule": "one", "refit": "none"}
    results = run(
        models=["fragile"], model=model, search=search, sampler="grid", trials=2, splits=1
    )
    assert results.trials.sort("k").select("k", "state", "reason").rows() == [
        (1, "complete", None),
        (2, "failed", "crashed its worker again and again"),
    ]


def test_a_stage_that_outruns_the_time_limit_fails_alone(run):
    search = {"learning_rate": 0.1, "schedule": "one", "refit": "none"}
    search |= {"steps": [1, 10_000_000], "candidates": 50}
    results = run(
        models=["relu"], search=search, sampler="grid", trials=2, splits=1, trial_seconds=2
    )
    assert results.trials.sort("steps").select("state", "reason").rows() == [
        ("complete", None),
        ("failed", "outran its time limit of 2 s"),
    ]


def test_the_goal_of_fitting_uses_every_row_and_no_test(run):
    results = run(goal="fit", trials=np.int64(2), models=("relu", "sp"), trial_seconds=None)
    assert results.datasets["splits"].to_list() == [1]
    assert results.scores["test_mse"].is_null().all()
    assert results.scores.filter(model="sp")["neurons"].to_list() == [4, 4]
    last = results.curves.group_by("model", "trial", maintain_order=True).last()
    assert results.trials["value"].to_list() == last["train_mse"].to_list()


def test_a_users_neuron_reaches_the_workers_and_is_never_stale(run, tmp_path):
    file = tmp_path / "mine.py"
    keys = {"trials": 2, "splits": 1, "models": ["mine", "tanh"]}
    keys["model"] = {"mine": {"neuron": f"{file}:mine"}}
    source = (
        "from sp_core import Neuron\nfrom sp_core.ops import tanh\n\n"
        "mine = Neuron('mine', lambda s: {0} * tanh(s), lambda s: {0} * (1 - tanh(s) * tanh(s)))\n"
    )
    file.write_text(source.format(1.0))
    working = run(tmp_path, **keys)
    file.write_text(source.format(0.0))
    with pytest.raises(spgrow.InputError, match="was edited"):
        run(tmp_path, **keys)
    dead = run(tmp_path, name="dead", **keys)
    for results, learns in ((working, True), (dead, False)):
        errors = dict(results.scores.select("model", "train_mse").iter_rows())
        assert (errors["mine"] < 0.999 * errors["naive"]) == learns


def test_a_notebook_gets_plain_text(run, lab, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setenv("FORCE_COLOR", "1")  # as ipykernel does
    spgrow.run(lab.table(), target="y", trials=1, splits=1, track="none", out=tmp_path)
    printed = capsys.readouterr()
    assert "Trials: " in printed.out
    assert "held-out" in printed.out
    assert "\x1b" not in printed.out + printed.err


def test_a_job_that_reserves_no_gpu_takes_none(lab, tmp_path):
    for gpus, device in ((0, "cpu"), (0.5, "auto")):
        study = spec.from_keys(lab.keys(device="auto", gpus=gpus), tmp_path)
        assert model_settings(study, "sp").device == device


def test_the_saved_model_is_the_winner(small, lab):
    model = spgrow.Model.load(small.folder / "models" / "table" / "sp.safetensors")
    assert model.network.neurons == small.scores.filter(model="sp", split=1)["neurons"][0]
    table = lab.table()
    predicted = model.predict(table.select("b", "a"))["prediction"]
    assert np.mean((predicted - table["y"]).to_numpy() ** 2) < table["y"].var()


def test_searches_export_to_optuna(small, tmp_path):
    url = f"sqlite:///{tmp_path}/optuna.db"
    assert small.export_to_optuna(url) == small.export_to_optuna(url) == 4
    trials = small.trials.filter(split=1, model="sp")
    stored = optuna.load_study(study_name="small/table/split 1/sp", storage=url)
    for study in (stored, small.optuna_study("table", 1, "sp")):
        assert [trial.params["k"] for trial in study.trials] == trials["k"].to_list()
        assert study.best_value == trials["value"].min()
        assert min(study.best_trial.intermediate_values.values()) == study.best_value
    with pytest.raises(spgrow.InputError, match="Did you mean 'table'"):
        small.optuna_study("tabel", 0, "sp")
