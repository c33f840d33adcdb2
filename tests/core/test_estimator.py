from dataclasses import fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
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
    models = [GrownRegressor(random_state=seed).fit(x[:300], y[:300]) for seed in range(3)]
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


def test_it_takes_bins_for_five_periods_of_a_sine():
    x = np.random.default_rng(0).uniform(0, 10 * np.pi, (800, 1))
    y = np.sin(x[:, 0])
    model = GrownRegressor(random_state=0).fit(x[:500], y[:500])
    assert model.inputs_ == model.network_.input_map.kind == "bins"
    assert model.score(x[500:], y[500:]) > 0.99


def test_inputs_with_too_many_parameters_are_passed_over(rows):
    model = GrownRegressor(**QUICK, max_parameters=20).fit(*rows)
    assert model.inputs_ != "bins"
    with pytest.raises(ValueError, match="one neuron takes"):
        GrownRegressor(**QUICK, max_parameters=20, inputs="bins").fit(*rows)


def test_a_wild_row_does_not_hide_that_linear_regression_is_worse():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 1))
    x[0] = 1e4
    y = np.tanh(3 * x[:, 0]) + 0.05 * rng.normal(size=100)
    model = GrownRegressor(max_neurons=4, random_state=0).fit(x, y)
    assert model.score(x, y) > 0.9


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
def test_a_sparse_table_gives_what_its_dense_copy_does(rows, form):
    x, y = np.tile(rows[0] * (rows[0] > -0.5), (2, 1)), np.tile(rows[1], 2)
    dense, other = (GrownRegressor(**QUICK | {"max_neurons": 8}).fit(t, y) for t in (x, form(x)))
    assert dense.neurons_ > 0
    np.testing.assert_array_equal(other.predict(form(x)), dense.predict(x))


def test_groups_keep_a_subject_from_vouching_for_itself():
    rng = np.random.default_rng(0)
    subject = np.arange(300) % 20
    x = rng.normal(size=(20, 3))[subject] + 0.01 * rng.normal(size=(300, 3))
    y = rng.normal(size=20)[subject]
    model = GrownRegressor(max_neurons=16, inputs="standard", random_state=0)
    assert model.fit(x, y).curve_.val_mse.min() < 0.1 * y.var()
    assert model.fit(x, y, groups=[f"s{n}" for n in subject]).curve_.val_mse.min() > 0.8 * y.var()


@pytest.mark.parametrize(("groups", "message"), [([1, 2], "shape"), ([7] * 400, "two labels")])
def test_groups_that_cannot_be_held_out_are_refused(rows, groups, message):
    with pytest.raises(ValueError, match=message):
        GrownRegressor(**QUICK).fit(*rows, groups=groups)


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
