"""Whole studies of deep networks, classes, estimators, and a learner and a task of our own."""

import math

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import spgrow
from spgrow.results.models import favoured_model

SMALL = {"trials": 3, "splits": 2, "folds": 2, "seeds": 1, "max_neurons": 8, "quiet": True}
FOREST = {
    "n_estimators": 5,
    "min_samples_leaf": {"low": 1, "high": 8},
    "max_features": ["sqrt", 1.0],
}
SCALED = """
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

near = make_pipeline(StandardScaler(), KNeighborsRegressor())
"""


@pytest.fixture(scope="module")
def run(ray, tmp_path_factory):
    def run(table, target, **keys):
        keys = {**SMALL, "track": "none", "out": tmp_path_factory.mktemp("runs"), **keys}
        return spgrow.run(table, target=target, name="t", **keys)

    return run


@pytest.fixture(scope="module")
def animals():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 240))
    label = np.where(a * b > 0, "Cat", np.where(a > 0, "dog ", "Émeu"))
    label[:2] = "yak"  # missing from some folds
    return pl.DataFrame({"a": a, "b": b, "animal": label})


@pytest.fixture(scope="module")
def classes(run, animals):
    model = {"forest": {"estimator": "sklearn.ensemble.RandomForestClassifier", **FOREST}}
    return run(animals, "animal", model=model)


def test_classes_are_judged_by_log_loss_beside_three_baselines(classes):
    scores = pl.read_parquet(classes.folder / "scores.parquet")
    assert "test_mse" not in scores.columns
    means = scores.group_by("model").agg(pl.mean("test_log_loss", "test_accuracy", "test_auc"))
    mean = means.rows_by_key("model", named=True, unique=True)
    assert set(mean) == {"relu", "sp", "forest", "naive", "linear", "boosting"}
    assert mean["naive"]["test_log_loss"] == pytest.approx(1.08, abs=0.07)
    assert mean["naive"]["test_auc"] == 0.5
    for model in ("relu", "sp", "boosting"):
        assert mean[model]["test_log_loss"] < 0.6 * mean["naive"]["test_log_loss"]
        assert mean[model]["test_accuracy"] > 0.8
    assert "log loss" in classes.verdict["sentence"]


def test_winners_and_the_linear_baseline_are_saved_but_no_estimator(classes, animals):
    files = {file.stem: file for file in classes.folder.glob("models/t/*")}
    assert set(files) == {"relu", "sp", "linear"}
    assert favoured_model(classes.folder, "t").model != "linear"
    labels = ["Cat", "dog", "yak", "Émeu"]
    for model, file in files.items():
        predicted = spgrow.Model.load(file).predict(animals)
        probabilities = predicted.select(f"p_{label}" for label in labels).to_numpy()
        loss = log_loss(animals["animal"].str.strip_chars(), probabilities, labels=labels)
        scored = classes.scores.filter(model=model)["train_log_loss"].mean()
        assert loss == pytest.approx(scored, abs=0.2)


def test_deep_networks_are_tuned_at_equal_parameters_and_retrained_by_width(run, lab):
    results = run(lab.table(200), "y", network="deep", search={"layers": 2, "inputs": "robust"})
    assert results.curves.filter(model="sp", split=0, trial=0)["step"].is_sorted()
    relu, sp = (
        results.trials.filter(model=m)["neurons", "parameters"].row(0) for m in ("relu", "sp")
    )
    assert sp[0] == 8 < relu[0]
    assert 0.88 * sp[1] < relu[1] <= sp[1]
    widths = results.winner_curves.filter(split=0).group_by("model").agg("neurons")
    assert dict(widths.rows()) == {"sp": [1, 2, 4, 8], "relu": [1, 2, 4, 8, relu[0]]}
    assert results.scores.filter(model="relu")["neurons"].to_list() == [relu[0]] * 2
    assert results.budget_scores.filter(budget="neurons")["neurons"].max() == 8
    errors = dict(results.scores.group_by("model").agg(pl.mean("test_mse")).rows())
    assert max(errors["relu"], errors["sp"]) < 0.5 * errors["linear"]


def test_an_estimator_is_tuned_like_a_network_and_may_refuse_its_settings(run, lab, tmp_path):
    (tmp_path / "mine.py").write_text(SCALED)
    near = {"estimator": f"{tmp_path}/mine.py:near", "inputs": "standard"}
    near["kneighborsregressor__n_neighbors"] = [2, 1000]
    forest = {"estimator": "sklearn.ensemble.RandomForestRegressor", **FOREST}
    keys = {"models": ["near", "forest"], "model": {"near": near, "forest": forest}}
    one, again = (run(lab.table(), "y", sampler="grid", baselines=[], **keys) for _ in range(2))
    lab.assert_same(one, again)
    tried = one.trials.filter(model="near")
    assert (tried["state"] == "failed").equals(tried["kneighborsregressor__n_neighbors"] == 1000)
    assert tried["reason"].drop_nulls().str.starts_with("refused: Expected n_neighbors").all()
    scores = one.scores.filter(pl.col("model") != "naive")
    assert (scores.height, scores["parameters"].null_count()) == (4, 4)
    assert not (one.folder / "models").exists()


@pytest.mark.parametrize("rival", ["lightgbm.LGBMRegressor", "catboost.CatBoostRegressor"])
def test_other_libraries_work_where_they_are_installed(run, lab, rival):
    pytest.importorskip(rival.partition(".")[0])
    model = {"rival": {"estimator": rival, "n_estimators": 40, "max_depth": [3, 4]}}
    results = run(lab.table(300), "y", models=["rival"], model=model, baselines=[], trials=1)
    errors = dict(results.scores.group_by("model").agg(pl.mean("test_mse")).rows())
    assert errors["rival"] < 0.5 * errors["naive"]


def test_a_toy_learner_and_a_toy_task_run_a_whole_study(run, lab):
    keys = {"task": "toy_task:Absolute", "model": {"near": {"network": "toy_learner:Neighbours"}}}
    keys |= {"models": ["relu", "near"], "search": {"steps": 20}, "baselines": ["linear"]}
    results = run(lab.table(), "y", track="all", **keys)
    lab.assert_tracked(results.folder)
    assert "absolute error" in results.verdict["sentence"]
    assert (results.folder / "report.html").exists()
    assert results.curves.filter(model="near")["step"].to_list() == [1, 2, 3] * 6
    assert results.trials.filter(model="near")["power"].n_unique() == 6
    for model in ("relu", "near"):
        rows = results.predictions.filter(model=model)
        errors = (rows["truth"] - rows["prediction"]).abs()
        scored = results.scores.filter(model=model, split=1)["test_mae", "test_worst"].row(0)
        assert scored == pytest.approx((errors.mean(), errors.max()))
        assert not math.isnan(results.trials.filter(model=model)["value"].min())


def test_a_study_has_one_task(animals, tmp_path):
    data = [{"frame": "t", "name": target, "target": target} for target in ("a", "animal")]
    with pytest.raises(spgrow.InputError, match="animal has classes and a a number"):
        spgrow.run({"data": data}, frames={"t": animals}, out=tmp_path)
