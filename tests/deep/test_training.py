import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sp_core import DeepProblem, DeepSettings
from sp_core.deep import parameters, train
from sp_core.deep.sampling import Shuffled, held_out
from sp_core.growth import Diverged
from sp_core.rows.selection import Selection
from sp_core.settings.fields import Refused


@pytest.mark.parametrize("inputs", ["standard", "robust", "bins", "embeddings"])
def test_it_learns_a_nonlinear_target_in_any_units(inputs, trained, rows):
    x, y = 1e6 + 1e3 * rows[0], 5 + 1e-4 * rows[1]
    problem = DeepProblem(x[:400], y[:400])
    network = trained(problem, inputs=inputs, width=24, epochs=64)[-1].network
    assert np.mean((network.predict(x[400:]) - y[400:]) ** 2) < 0.15 * y.var()


@pytest.mark.parametrize("classes", [0, 3])
def test_a_fold_trains_one_member_and_reports_its_loss(classes, trained, rows):
    x, y = rows[0], np.digitize(rows[1], [0, 1]) if classes else 100 * rows[1]
    weight = np.arange(100.0)
    problem = DeepProblem(x[:400], y[:400], classes=classes, validation=(x[400:], y[400:], weight))
    epochs = trained(problem, epochs=40, members=3)
    assert epochs[-1].epoch == 40
    assert len(epochs[-1].network.weights) == 1
    found = epochs[-1].network.predict(x[400:])
    losses = -np.log(found[range(100), y[400:]]) if classes else (found - y[400:]) ** 2
    least = min(epoch.val_loss for epoch in epochs)
    assert np.average(losses, weights=weight) == pytest.approx(least, rel=1e-4)


def test_noise_is_not_memorised(trained):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(300, 10)), random.normal(size=300)
    last = trained(DeepProblem(x, y), width=32, epochs=64, weight_decay=0)[-1]
    assert last.train_loss < 0.2
    assert np.mean((last.network.predict(x) - y) ** 2) > 0.5


def test_training_is_a_function_of_rows_settings_and_seed(trained, rows, problems, monkeypatch):
    x, y = rows
    wanted = trained()[-1].network.weights
    assert not np.array_equal(trained(seed=1)[-1].network.weights, wanted)
    quick = DeepSettings(width=7, epochs=2, members=2, layers=2, batch_size=100)
    *_, (_, beside_another) = train([DeepProblem(x[:50], y[:50]), problems[0]], quick, [5, 0])
    np.testing.assert_array_equal(beside_another.network.weights, wanted)
    # As a large table would be: mapped as it is used, a few steps at a time.
    monkeypatch.setattr("sp_core.deep.problem.CELLS", 100)
    monkeypatch.setattr("sp_core.deep.training.CELLS", 15_000)
    streamed = trained(DeepProblem(Selection(x, np.arange(len(y))), y))
    np.testing.assert_array_equal(streamed[-1].network.weights, wanted)


def test_a_checkpoint_is_not_changed_by_later_training(trained, problems):
    quick = DeepSettings(width=7, epochs=2, members=2, layers=2, batch_size=100)
    (first,) = next(train([problems[0]], quick, [0]))
    np.testing.assert_array_equal(trained()[0].network.weights, first.network.weights)


@pytest.mark.parametrize(
    ("options", "member"),
    [
        ({"neuron": "relu", "inputs": "standard"}, 5 * 7 + 8 * 7 + 8),
        ({"neuron": "sp", "inputs": "robust"}, 3 * (5 * 7 + 8 * 7) + 8),
        ({"neuron": "prelu", "inputs": "bins"}, 15 * 7 + 9 * 7 + 8),
        # Three inputs have two waves each; the 0/1 input has none.
        ({"neuron": "relu", "inputs": "embeddings"}, 4 + 3 * 6 + 11 * 7 + 8 * 7 + 8),
    ],
)
def test_parameters_count_members_and_inputs(options, member, trained, problems):
    counted = parameters(problems[0], DeepSettings(width=7, members=2, layers=2, **options))
    last = trained(**options)[-1]
    assert counted == last.parameters == last.network.parameters == 2 * member


def test_a_learnt_scalar_starts_as_set_and_is_not_decayed(trained):
    options = {"neuron": "prelu", "scalar": 0.7, "learning_rate": 1e-7, "weight_decay": 5e6}
    network = trained(**options)[-1].network
    for layer in network.shape.dense[:-1]:
        np.testing.assert_allclose(layer.bias.of(network.weights)[:, 7:], 0.7, atol=1e-5)
        assert np.abs(layer.weight.of(network.weights)).max() < 0.5


def test_a_class_may_be_missing_from_the_training_rows(trained, rows):
    x, y = rows[0], (rows[1] > 0.5) * 2
    problem = DeepProblem(x, y, classes=3, validation=(x[:9], np.ones(9)))
    last = trained(problem)[-1]
    assert np.isfinite(last.val_loss)
    assert 0 < last.network.predict(x)[:, 1].max() < 0.05


def test_an_input_of_two_values_spans_one_however_rare_either_is():
    x = np.zeros((200, 3))
    x[:2, 0], x[:90, 1], x[0, 2] = 1, 50, 1e-320  # the last is as good as constant
    z = DeepProblem(x, x[:, 0]).input_map("embeddings")(x)
    np.testing.assert_allclose(np.ptp(z, axis=0), [1, 1, 0], atol=0.03)


def test_rows_of_no_weight_are_left_out(trained, rows):
    x, y = rows
    groups, weight = np.arange(500) // 5, np.arange(500) < 400
    weighted = trained(DeepProblem(x, y, groups=groups, sample_weight=weight))
    fewer = trained(DeepProblem(x[:400], y[:400], groups=groups[:400]))
    np.testing.assert_array_equal(weighted[-1].network.weights, fewer[-1].network.weights)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tiny_constant_table_gives_its_constant(count, trained):
    network = trained(DeepProblem(np.ones((count, 2)), np.full(count, 7.0)))[-1].network
    np.testing.assert_allclose(network.predict([[1, 5]]), 7, atol=1e-2)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(members=st.integers(1, 12), size=st.integers(1, 9), rare=st.integers(1, 20))
def test_members_hold_out_other_whole_groups_with_a_share_of_each_class(members, size, rare):
    groups = np.repeat(np.arange(60), size)
    y = groups < rare
    problem = DeepProblem(np.zeros((len(y), 1)), y, classes=2, groups=groups.astype(str))
    masks = np.array(held_out(problem, members, np.random.default_rng(0)))
    assert masks.sum(axis=0).max() == 1
    assert 0 < masks.mean(axis=1).min() <= masks.mean(axis=1).max() <= 0.2
    assert not any(set(groups[mask]) & set(groups[~mask]) for mask in masks)
    assert np.ptp(masks[:, y].sum(axis=1)) <= size


def test_every_row_is_met_once_a_pass():
    chosen = np.arange(256) % 3 == 0
    order = Shuffled(chosen, np.random.default_rng(0))
    passes = np.r_[order.next(5), order.next(3 * 86 - 5)].reshape(3, 86)
    assert (np.sort(passes) == np.flatnonzero(chosen)).all()
    assert len(np.unique(passes, axis=0)) == 3


def test_a_large_table_is_not_copied(trained, monkeypatch):
    monkeypatch.setattr("sp_core.deep.problem.CELLS", 2**16)
    monkeypatch.setattr("sp_core.deep.training.CELLS", 2**16)
    x = np.random.default_rng(0).random((150_000, 50), np.float32)
    trained()  # compiling is not counted
    tracemalloc.start()
    try:
        trained(DeepProblem(x, x[:, 0]), epochs=1, members=1, width=1, inputs="standard")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.6 * x.nbytes


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize("classes", [0, 3])
def test_divergence_is_raised(engine, classes, trained, problems):
    with pytest.raises(Diverged, match="lower learning_rate"):
        trained(problems[classes], learning_rate=1e30, engine=engine)


def test_a_network_too_large_is_refused(trained):
    with pytest.raises(Refused, match="parameters"):
        trained(width=8192, layers=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 2}, "whole numbers from 0 to 1"),
        ({"groups": [1, 2]}, "groups must have shape"),
        ({"validation": (np.ones((2, 9)), np.ones(2))}, "must have 4 inputs"),
    ],
)
def test_bad_rows_are_refused(options, message, rows):
    with pytest.raises(ValueError, match=message):
        DeepProblem(*rows, **options)
