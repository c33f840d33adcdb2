from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, roc_auc_score

from spgrow.data.rules import Rules
from spgrow.data.suites.entry import table
from spgrow.tasks import task_named
from spgrow.trial.baselines import baselines
from spgrow.trial.testing import Bench


def errors(x, y, names, rows, task="regression", **changes):
    dataset = replace(table(x, y), **changes)
    if task == "classification":
        labels = tuple(map(str, range(int(y.max()) + 1)))
        dataset = replace(dataset, schema=replace(dataset.schema, classes=labels))
    train, test = (dataset.take(part) for part in np.split(np.arange(len(y)), [rows]))
    found = baselines(names, Bench(task_named(task), train, test), [], None)
    return {each.name: each.scores["test_loss"][0] for each in found}


def test_the_ridge_does_not_fit_noise_as_least_squares_does():
    x, y = np.split(np.random.default_rng(0).normal(size=(1040, 31)), [30], axis=1)
    ridge = errors(x, y[:, 0], ["linear"], 40)
    assert ridge["linear"] < 1.1 * ridge["naive"]
    plain = errors(x, y[:, 0], ["linear"], 40, rules=Rules.off())["linear"]
    fitted = LinearRegression().fit(x[:40], y[:40])
    assert plain == pytest.approx(np.mean((fitted.predict(x[40:]) - y[40:]) ** 2))
    assert plain > 2 * ridge["linear"]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_baselines_do_not_depend_on_the_targets_units(unit):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 2))
    y = np.sign(x[:, 0]) * 2 + x[:, 1] + rng.normal(0, 0.1, 300)
    plain, scaled = (errors(x, y * each, ["linear", "boosting"], 200) for each in (1, unit))
    assert plain["boosting"] < 0.2 * plain["linear"] < 0.1 * plain["naive"]
    assert {name: error / unit**2 for name, error in scaled.items()} == pytest.approx(plain, 1e-3)


@pytest.mark.parametrize("seen", [1, 2, 3])
def test_a_class_that_training_lacks_costs_a_finite_loss(seen):
    rng = np.random.default_rng(2)
    y = np.r_[np.arange(80) % seen, seen].astype(float)
    x = y[:, None] + rng.normal(0, 0.3, (81, 2))
    found = errors(x, y, ["linear", "boosting"], 60, "classification")
    assert max(found.values()) < np.log(seen + 1) + 0.6


@given(st.integers(2, 5), st.integers(0, 99))
def test_the_scores_of_classes_are_scikit_learns(classes, seed):
    rng, task = np.random.default_rng(seed), task_named("classification")
    truth, predicted = np.arange(30.0) % classes, rng.dirichlet(np.ones(classes), 30)
    assert task.loss_of(truth, predicted) == pytest.approx(log_loss(truth, predicted))
    scores = predicted[:, 1] if classes == 2 else predicted
    wanted = roc_auc_score(truth, scores, multi_class="ovr")
    assert task.metrics_of(truth, predicted)["auc"] == pytest.approx(wanted)
