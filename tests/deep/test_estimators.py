from dataclasses import asdict

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

from sp_core import DeepClassifier, DeepRegressor, DeepSettings

QUICK = {"width": 8, "epochs": 16, "members": 2, "random_state": 0}


@pytest.mark.parametrize("kind", [DeepRegressor, DeepClassifier])
def test_scikit_learns_checks_pass(kind):
    check_estimator(kind(**QUICK), on_skip=None)


def test_the_keywords_are_the_settings():
    assert DeepRegressor().get_params() == asdict(DeepSettings()) | {"random_state": None}


def test_the_defaults_learn_numbers_and_labels(rows):
    x, y = rows
    regressor = DeepRegressor(random_state=0).fit(x[:400], y[:400])
    assert regressor.score(x[400:], y[400:]) > 0.95
    assert regressor.curve_.val_loss[-1] < 0.05 * y.var()
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [0, 1])]
    classifier = DeepClassifier(random_state=0).fit(x[:400], labels[:400])
    assert classifier.score(x[400:], labels[400:]) > 0.8


def test_sparse_rows_give_what_dense_ones_do(rows):
    x, y = rows[0] * (rows[0] > 0), rows[1]
    dense = DeepRegressor(**QUICK).fit(x, y).predict(x)
    thin = sparse.csc_array(x)
    np.testing.assert_allclose(DeepRegressor(**QUICK).fit(thin, y).predict(thin), dense, atol=1e-5)


def test_groups_keep_copies_of_noise_from_looking_learnable():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(100), 4)
    x, y = random.normal(size=(100, 8))[groups], random.normal(size=100)[groups]
    model = DeepRegressor(width=24, random_state=0)
    assert model.fit(x, y).curve_.val_loss.min() < 0.3 * y.var()
    assert model.fit(x, y, groups=groups).curve_.val_loss.min() > 0.8 * y.var()


def test_a_class_of_one_row_gets_a_probability(rows):
    labels = np.r_[2, rows[1][1:] > 0]
    shares = DeepClassifier(**QUICK).fit(rows[0], labels).predict_proba(rows[0])
    assert shares.shape == (500, 3)
    assert shares.min() > 0
