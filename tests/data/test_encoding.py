import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from sp_core.growth import grow
from sp_core.rows.problem import Problem
from sp_core.settings.grown import Settings
from spgrow.data.encoding import Encoder
from spgrow.data.rules import Rules
from spgrow.data.splits import splits
from spgrow.data.suites.entry import table


def parts(dataset):
    (split,) = splits(dataset, 1, 0)
    return dataset.take(split.train), dataset.take(split.test)


def network_error(dataset):
    train, test = parts(dataset)
    encoder = Encoder.fit(train)
    problem = Problem(encoder.inputs(train), train.y - encoder.base(train))
    *_, last = grow(problem, Settings(max_neurons=4, refit="none"), 0)
    return np.mean((encoder.base(test) + last.network.predict(encoder.inputs(test)) - test.y) ** 2)


def test_imputing_and_indicators_come_from_training_rows(from_frame):
    frame = {
        "a": [1, None, 3, 5, None, 100] * 2,
        "flag": [True, False] * 6,
        "kind": ["p", "q", None, "p", "new", "q"] * 2,
        "still": [7, 7, 7, 7, 8, 9] * 2,
        "y": range(12),
    }
    dataset = replace(from_frame(frame, target="y"), rules=Rules(margin=None))
    inputs = Encoder.fit(dataset.take(np.arange(4))).inputs(dataset.take(np.arange(2, 6)))
    assert inputs.tolist() == [[3, 1, 1, 0, 0], [5, 0, 0, 1, 0], [3, 1, 0, 0, 0], [100, 0, 0, 0, 1]]


def test_training_rows_that_agree_in_everything(from_frame):
    dataset = from_frame({"a": [1] * 11 + [2], "y": range(12)}, target="y")
    assert Encoder.fit(dataset.take(np.arange(11))).inputs(dataset).tolist() == [[0]] * 12


def test_lags_of_a_column_that_starts_late(from_frame):
    frame = {"y": np.sin(np.arange(30)), "late": [None] * 18 + [0.5, 1.5, 4] * 4}
    dataset = from_frame(frame, target="y", lags=5)
    for rows in range(8, 25):
        assert np.isfinite(Encoder.fit(dataset.take(np.arange(rows))).inputs(dataset)).all()


def test_a_trend_is_followed_beyond_the_training_range(from_frame):
    steps = np.arange(300)
    values = 2 * steps + 5 * np.sin(steps) + np.random.default_rng(0).normal(0, 0.1, 300)
    dataset = from_frame({"y": values}, target="y", lags=5)
    train, test = parts(dataset)
    encoder = Encoder.fit(train)
    np.testing.assert_array_equal(encoder.inputs(train), train.x)
    np.testing.assert_allclose(np.diff(encoder.inputs(test)), np.diff(test.x), atol=1e-9)
    assert encoder.inputs(test)[:, -1].max() == pytest.approx(train.x[:, -1].max())
    assert network_error(dataset) < np.mean((test.y - test.x[:, -1]) ** 2) / 10


def test_predicting_the_level(from_frame):
    train, test = parts(from_frame({"y": range(50)}, target="y", lags=2, predict="level"))
    np.testing.assert_array_equal(Encoder.fit(train).inputs(test), test.x)
    assert not Encoder.fit(train).base(test).any()


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-30), (0, 1e30)])
def test_large_offsets_and_tiny_scales_survive_training(offset, scale, load_one):
    x = np.random.default_rng(0).uniform(-1, 1, 200)
    rows = (f"{offset + scale * a},{offset + scale * abs(a)}" for a in x.tolist())
    dataset = load_one("\n".join(["x,y", *rows]), target="y")
    assert network_error(dataset) < dataset.y.var() / 20


def test_a_large_table_is_split_and_encoded_without_a_copy():
    x = np.random.default_rng(0).normal(size=(200_000, 20))
    x[5, 0], x[:, 1] = np.nan, x[:, 1] > 0
    dataset, rows = table(x, x[:, 2]), np.arange(160_000)[::-1]
    tracemalloc.start()
    fold = dataset.take(rows).take(np.arange(20_000, 160_000))
    encoder = Encoder.fit(fold)
    inputs, target = encoder.pair(fold)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
    np.testing.assert_array_equal(inputs[:3], x[rows[20_000:20_003]])
    np.testing.assert_array_equal(target, x[rows[20_000:], 2])
    np.testing.assert_allclose(encoder.fill, np.nanmean(x[:140_000], axis=0))
