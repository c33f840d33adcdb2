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

import spgrow
from spgrow import spec
from spgrow.data.loading import load
from spgrow.data.splits import splits
from spgrow.names import seed_for
from spgrow.results.lock import locked
from spgrow.results.models import favoured_model
from spgrow.results.store import FORMAT
from spgrow.trial.contender import Contender


@pytest.fixture(scope="module")
def run(lab, ray, tmp_path_factory):
    def run(out=None, table=None, **keys):
        frames = {"table": lab.table() if table is None else table, "other": lab.table(seed=1)}
        out = out or tmp_path_factory.mktemp("runs")
        return spgrow.run(lab.keys(track="none") | keys, frames=frames, out=out, quiet=True)

    return run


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


def widest(curves, model):
    return curves.filter(model=model).select(pl.max("neurons", "parameters")).row(0)


def test_relu_is_tuned_at_the_parameters_of_sp(small):
    for curves in (small.curves, small.winner_curves):
        assert widest(curves, "sp") == (4, 41)
        assert widest(curves, "relu") == (10, 41)
    assert small.winner_curves["val_mse"].null_count() == 0
    assert small.scores.filter(model="relu")["capped"].equals(
        small.scores.filter(model="relu")["neurons"] == 10
    )


def test_equal_neurons_come_from_the_trial_that_is_best_within_them(small):
    search = ["split", "model"]
    narrow = small.curves.filter(pl.col("neurons") <= 4).sort("val_mse", maintain_order=True)
    wanted = narrow.group_by(search).first().select(*search, "trial", "neurons")
    found = small.budget_scores.filter(budget="neurons", seed=0).select(wanted.columns)
    assert_frame_equal(found, wanted, check_row_order=False)
    assert not found["trial"].equals(small.winners["trial"])


def test_at_a_budget_of_neurons_relu_is_widened_only_afterwards(run):
    results = run(budget="neurons", trials=2, splits=1)
    assert widest(results.curves, "relu") == (4, 17)
    assert widest(results.winner_curves, "relu") == (10, 41)
    assert results.winner_curves["val_mse"].null_count() == 0
    assert {*results.budget_scores["budget"]} >= {"neurons", "parameters"}


def test_a_model_that_states_its_size_keeps_it(run):
    results = run(trials=1, splits=1, model={"small": {"neuron": "relu", "max_neurons": 2}})
    assert [widest(results.curves, model)[0] for model in ("relu", "sp", "small")] == [10, 4, 2]
    assert results.study.equal_sizes("relu", "sp")
    assert not results.study.equal_sizes("relu", "small")


def test_a_heavier_newcomer_is_held_to_the_size_that_was_tuned_at(run, tmp_path):
    first = run(tmp_path, trials=1, splits=1, max_neurons=10, models=["relu"])
    both = run(tmp_path, trials=1, splits=1, max_neurons=10)
    assert both.trials.filter(model="relu")["seconds"].equals(first.trials["seconds"])
    assert (widest(both.curves, "relu"), widest(both.curves, "sp")) == ((10, 41), (4, 41))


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
    first = run(tmp_path, trials=5, seeds=1, models=["sp"])
    data = [{"frame": name, "target": "y"} for name in ("other", "table")]
    extended = run(tmp_path, data=data)
    lab.assert_same(extended, run(data=data))
    kept = extended.trials.filter(pl.col("trial") < 5, model="sp", dataset="table")
    assert kept["seconds"].equals(first.trials["seconds"])


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"search": {"steps": 21}}, "model relu: steps: 20 -> 21"),
        ({"seed": 1}, "seed: 0 -> 1"),
        ({"budget": "neurons"}, 'budget: "parameters" -> "neurons"'),
        ({"prune": True}, "model sp: prune: false -> true"),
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
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = store.read_bytes()
    for attempt in (lambda: run(tmp_path), lambda: spgrow.load(store.parent)):
        with pytest.raises(spgrow.InputError, match=f"format {FORMAT + 1}"):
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


FRAGILE = """
import os, pathlib
def f(s):
    if pathlib.Path({flag!r}).exists() and type(s).__name__ == "Tensor" and {when}:
        {fault}
    return s.sin().clone()
"""


@pytest.mark.parametrize(
    ("when", "fault", "message"),
    [
        ("True", "raise MemoryError('no room')", "A trial of fragile .* MemoryError: no room"),
        ("True", "os._exit(1)", "A trial of fragile .* took its worker down 3 times"),
        ("s.element_size() == 8 and s.shape[-1] == 20", "{}[0]", "The winner of .* KeyError"),
    ],
)
def test_the_machines_fault_is_no_result_and_is_tried_again(
    run, lab, tmp_path, when, fault, message
):
    flag, file = tmp_path / "broken", tmp_path / "fragile.py"
    file.write_text(FRAGILE.format(flag=str(flag), when=when, fault=fault))
    keys = {"models": ["fragile"], "model": {"fragile": {"neuron": f"{file}:f"}}}
    keys |= {"trials": 1, "splits": 1, "search": {"steps": 2, "refit": "none", "schedule": "one"}}
    keys["table"] = lab.table(100)  # only its 20 test rows are predicted in float64 by 20
    flag.touch()
    with pytest.raises(spgrow.SpgrowError, match=message):
        run(tmp_path, **keys)
    stopped = spgrow.load(tmp_path / "small")
    assert stopped.winners.is_empty()
    assert "failed" not in stopped.trials["state"]
    flag.unlink()
    assert run(tmp_path, **keys).scores.filter(model="fragile").height == 2


def test_more_time_redoes_only_the_trials_that_outran_it(run, lab, small, tmp_path):
    with pytest.raises(spgrow.SpgrowError, match="every trial failed; outran its time limit"):
        run(tmp_path, trial_seconds=1e-9)
    again = run(tmp_path, trial_seconds=600)
    lab.assert_same(again, small)
    assert run(tmp_path).trials["seconds"].equals(again.trials["seconds"])


def test_a_damaged_store_is_named_and_left_alone(run, small, tmp_path):
    store = shutil.copytree(small.folder, tmp_path / "small") / "store.db"
    with closing(sqlite3.connect(store)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'winners'")
    with store.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)
    before = store.read_bytes()
    for attempt in (lambda: run(tmp_path), lambda: spgrow.load(store.parent)):
        with pytest.raises(spgrow.SpgrowError, match=r"store.db is damaged .* Restore it"):
            attempt()
    assert store.read_bytes() == before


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


def test_a_second_frame_gets_a_folder_of_its_own(run, lab, tmp_path):
    keys = {"target": "y", "trials": 1, "splits": 1, "track": "none", "baselines": []}
    first, other, again = (
        spgrow.run(lab.table(seed=seed), out=tmp_path, quiet=True, **keys) for seed in (0, 1, 0)
    )
    assert first.folder == again.folder != other.folder


def test_a_job_that_reserves_no_gpu_takes_none(lab, tmp_path):
    for gpus, device in ((0, "cpu"), (0.5, "auto")):
        study = spec.from_keys(lab.keys(device="auto", gpus=gpus), tmp_path)
        assert Contender.of(study, "sp").shared["device"] == device


def test_the_saved_model_is_the_winner(small, lab):
    model = spgrow.Model.load(small.folder / "models" / "table" / "sp.safetensors")
    assert model.network.neurons == small.scores.filter(model="sp", split=1)["neurons"][0]
    table = lab.table()
    predicted = model.predict(table.select("b", "a"))["prediction"]
    assert np.mean((predicted - table["y"]).to_numpy() ** 2) < table["y"].var()


def test_the_model_to_take_away_is_the_one_that_validates_best(run, lab, small):
    assert (
        favoured_model(small.folder, "table").model
        == (
            small.trials.join(small.winners, on=["split", "model", "trial"])
            .group_by("model")
            .agg(pl.mean("value"))
            .sort("value")["model"][0]
        )
    )
    straight = lab.table().with_columns(y=3 * pl.col("a") - pl.col("b"))
    favoured = favoured_model(run(table=straight, trials=1, splits=1).folder, "table")
    assert favoured.model == "linear"
    predicted = spgrow.Model.load(favoured.path).predict(straight)["prediction"]
    assert predicted.to_numpy() == pytest.approx(straight["y"].to_numpy(), abs=1e-6)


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
