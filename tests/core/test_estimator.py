from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sp_core import GrownRegressor, Network, Settings

QUICK = {"max_neurons": 2, "steps": 20, "refit_steps": 1, "random_state": 0}


@parametrize_with_checks([GrownRegressor(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_setting_is_a_documented_keyword():
    for setting in fields(Settings):
        assert setting.name in GrownRegressor().get_params()
        assert setting.metadata["help"] in GrownRegressor.__doc__


def test_the_papers_keywords_give_the_papers_method(rows):
    model = GrownRegressor(
        neuron="sp", k=10, learning_rate=0.03, max_neurons=6, schedule="one", steps=200,
        candidates=1, refit="none", validation_fraction=0, random_state=0,
    ).fit(*rows)  # fmt: skip
    assert model.curve_.neurons.tolist() == [1, 2, 3, 4, 5, 6]
    errors = [np.mean((each - rows[1]) ** 2) for each in model.staged_predict(rows[0])]
    np.testing.assert_allclose(errors, model.curve_.train_mse, rtol=1e-5)
    first, last = model.networks_[2].weights, model.network_.weights
    np.testing.assert_array_equal(first.hidden, last.hidden[:2])
    np.testing.assert_array_equal(first.output, last.output[:2])
    with pytest.raises(ValueError, match="neurons must be one of"):
        model.predict(rows[0], neurons=7)


def test_defaults_predict_near_the_noise(rows):
    x, y = rows
    models = [GrownRegressor(random_state=seed).fit(x[:300], y[:300]) for seed in range(15)]
    assert all(m.neurons_ == m.curve_.neurons[m.curve_.val_mse.argmin()] for m in models)
    # The noise is 0.01, and linear regression has 1.4.
    assert np.median([np.mean((m.predict(x[300:]) - y[300:]) ** 2) for m in models]) < 0.03


@pytest.mark.parametrize("slope", [0, 1])
def test_it_falls_back_on_linear_regression(slope):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 5)) + 100
    y = slope * x.sum(axis=1) + rng.normal(size=600)
    model = GrownRegressor(max_neurons=16, random_state=0).fit(x, y)
    copy = Network.from_bytes(model.network_.to_bytes())
    assert model.neurons_ == 0
    np.testing.assert_allclose(copy.predict(x), LinearRegression().fit(x, y).predict(x), atol=1e-9)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(rows, frame):
    x, y = rows
    table = frame(dict(zip("abc", x.T, strict=True)))
    model = GrownRegressor(**QUICK).fit(table, y)
    np.testing.assert_allclose(model.predict(table), GrownRegressor(**QUICK).fit(x, y).predict(x))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["c", "b", "a"]])


def test_it_works_in_a_pipeline_and_a_grid_search(rows):
    pipeline = make_pipeline(StandardScaler(), GrownRegressor(**QUICK, members=1))
    search = GridSearchCV(pipeline, {"grownregressor__max_neurons": [1, 8]}, cv=2).fit(*rows)
    assert search.best_params_ == {"grownregressor__max_neurons": 8}
