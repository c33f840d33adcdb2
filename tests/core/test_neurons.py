from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sp_core import NEURONS, Network, Neuron, check_neuron
from sp_core.networks.weights import Architecture
from sp_core.neurons import PL, from_source, resolve
from sp_core.ops import log, sigmoid, tanh

seeds = st.integers(0, 2**32 - 1)


def random_network(name, seed, k=1.0):
    rng, neuron = np.random.default_rng(seed), NEURONS[name]
    free = Architecture(neuron, k, skip=False, unit_gate=False).free(3, 5)
    weights = free.like(free.flat() * rng.normal(size=len(free.flat())))
    return Network(neuron, k, False, rng.normal(size=4), weights), rng.normal(size=(20, 4))


def sums_of(network, x):
    return np.einsum(
        "nsc,rc->srn", network.weights.hidden, np.c_[x - network.centre, np.ones(len(x))]
    )


def logistic(x):
    return (1 + np.tanh(x / 2)) / 2


DEFINITIONS = {
    "sp": lambda h, p, m, k: logistic(k * h) * p + logistic(-k * h) * m,
    "relu": lambda s, k: np.maximum(s, 0),
    "leaky_relu": lambda s, k: np.maximum(s, 0.01 * s),
    "prelu": lambda s, a, k: np.maximum(s, 0) + a * np.minimum(s, 0),
    "maxout": lambda a, b, k: np.maximum(a, b),
    "swish": lambda s, k: s * logistic(k * s),
    "glu": lambda h, s, k: logistic(k * h) * s,
    "swiglu": lambda h, s, k: h * logistic(k * h) * s,
    "tanh": lambda s, k: np.tanh(s),
    "gelu": lambda s, k: s * (1 + np.tanh(np.sqrt(2 / np.pi) * (s + 0.044715 * s**3))) / 2,
    "mish": lambda s, k: s * np.tanh(np.logaddexp(0, s)),
    "elu": lambda s, k: np.where(s > 0, s, np.expm1(s)),
    "softplus": lambda s, k: np.logaddexp(0, s),
    "sine": lambda s, k: np.sin(s),
    "snake": lambda s, a, k: s + np.sin(a * s) ** 2 / a,
}


@pytest.mark.parametrize("name", NEURONS)
@settings(max_examples=20, derandomize=True, deadline=None)
@given(seeds, st.floats(0.1, 1e4))
def test_networks_follow_the_textbook_definitions(name, seed, k):
    network, x = random_network(name, seed, k)
    values = DEFINITIONS[name](*sums_of(network, x), k)
    expected = values @ network.weights.output + network.weights.linear[-1]
    np.testing.assert_allclose(network.predict(x), expected, atol=1e-10)


@pytest.mark.parametrize("name", ["relu", "leaky_relu", "prelu", "maxout"])
@given(seeds)
def test_familiar_neurons_are_pl_with_tied_weights(name, seed):
    network, x = random_network(name, seed)
    assert network.to_pl().neuron is PL
    np.testing.assert_allclose(network.to_pl().predict(x), network.predict(x), atol=1e-12)


@given(seeds)
def test_sp_tends_to_pl_as_k_grows(seed):
    network, x = random_network("sp", seed)
    margin = np.abs(sums_of(network, x)[0]).min()
    sharp = replace(network, k=40 / margin)
    np.testing.assert_allclose(sharp.predict(x), network.to_pl().predict(x), atol=1e-10)


@given(seeds, st.floats(0.1, 100))
def test_k_and_the_length_of_the_gate_are_interchangeable(seed, k):
    network, x = random_network("sp", seed, k)
    longer = replace(network.weights, hidden=network.weights.hidden * np.array([[k], [1], [1]]))
    same = replace(network, k=1, weights=longer)
    np.testing.assert_allclose(same.predict(x), network.predict(x), atol=1e-10)


@pytest.mark.parametrize(
    ("name", "scalar", "start"),
    [("prelu", None, 0.25), ("snake", None, 1), ("snake", 7, 7), ("snake", 0, 0)],
)
def test_a_learnt_scalar_starts_where_it_is_told(grown, name, scalar, start):
    network = grown(neuron=name, scalar=scalar, learning_rate=1e-9)[-1].network
    np.testing.assert_allclose(network.weights.hidden[:, 1, -1], start, atol=1e-6)


@pytest.mark.parametrize(("engine", "refit"), [("fused", "all"), ("torch", "none")])
def test_a_learnt_scalar_is_not_decayed(grown, engine, refit):
    idle = Neuron(
        "idle", lambda s, a: tanh(s) + 0 * a, lambda s, a: (1 - tanh(s) ** 2, 0 * a), scalars=1
    )
    stages = grown(
        neuron=idle, scalar=3, weight_decay=50, engine=engine, refit=refit, max_neurons=2
    )
    np.testing.assert_allclose(stages[-1].network.weights.hidden[:, 1, -1], 3)


def test_a_description_says_what_each_argument_was_taken_for():
    plain = from_source("def snake(x, a): return x + a", "snake")
    assert plain.describe() == (
        "snake(x, a): x is a weighted sum, a is a weighted sum; it trains on torch autograd"
    )
    assert "frequency is a learnt scalar that starts at 1;" in NEURONS["snake"].describe()
    assert NEURONS["glu"].describe() == (
        "glu(h, s, k): h is a weighted sum (the gate), s is a weighted sum, k is the setting k; "
        "it trains in compiled code"
    )


def test_a_tie_takes_the_plus_side():
    h = torch.tensor([0.0, -0.0, -1e-30])
    assert PL([h, torch.ones(3), -torch.ones(3)], None).tolist() == [1, 1, -1]


def test_a_smooth_control_does_not_convert():
    with pytest.raises(ValueError, match="not tanh"):
        random_network("tanh", 0)[0].to_pl()


@pytest.mark.parametrize("name", NEURONS)
@pytest.mark.parametrize("skip", [False, True])
def test_parameters_counts_the_free_weights(name, skip):
    free = Architecture(NEURONS[name], 1, skip, unit_gate=False).free(5, 8)
    assert NEURONS[name].parameters(7, 5, skip) == free.flat().sum()


@pytest.mark.parametrize("name", NEURONS)
def test_derivatives_match_autograd_and_compile(name):
    assert check_neuron(name) == "fused"


@pytest.mark.parametrize(
    ("name", "engine"),
    [("wave", "fused"), ("in_torch", "fused"), ("underived", "torch"), ("torch_only", "torch")],
)
def test_an_own_neuron_trains_and_predicts(own_file, grown, rows, name, engine):
    assert check_neuron(f"{own_file}:{name}") == engine
    stage = grown(neuron=f"{own_file}:{name}", refit="all")[-1]
    x, y = rows
    assert stage.train_mse < 0.5 * y.var()
    assert np.mean((stage.network.predict(x[300:]) - y[300:]) ** 2) == pytest.approx(
        stage.val_mse, rel=1e-4
    )


@pytest.mark.parametrize(
    ("neuron", "fault"),
    [
        (Neuron("n", lambda s: tanh(s), lambda s: 1 - tanh(s)), "derivative by sum 1"),
        (Neuron("n", lambda a, b: a * b, lambda a, b: b), "2 sums but 1 derivatives"),
        (Neuron("n", lambda s: log(s)), "not finite"),
        (Neuron("n", lambda s: s - s.mean()), "other rows"),
        (Neuron("n", lambda s: sigmoid(s).sum()), "one value per element"),
        (Neuron("n", lambda s: s if s > 0 else 0), "fails on tensors"),
    ],
)
def test_check_neuron_finds_faults(neuron, fault):
    with pytest.raises(ValueError, match=fault):
        check_neuron(neuron)


def test_editing_a_file_changes_the_compiled_neuron(tmp_path, grown, rows):
    path, (x, y) = tmp_path / "n.py", rows
    for power in (2, 3):
        path.write_text(
            "from sp_core import Neuron\n"
            f"n = Neuron('n', lambda s: s**{power}, lambda s: {power} * s**{power - 1})"
        )
        stage = grown(neuron=f"{path}:n", engine="fused")[-1]
        expected = sums_of(stage.network, x[:300])[0] ** power @ stage.network.weights.output
        error = expected + stage.network.weights.linear[-1] - y[:300]
        assert np.mean(error**2) == pytest.approx(stage.train_mse, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resolve("rellu"), "Did you mean 'relu'"),
        (lambda: resolve("absent.py:n"), "cannot read"),
        (lambda: from_source("def f(:", "f"), "SyntaxError"),
        (lambda: from_source("f = 3", "f"), "no Neuron or function called 'f'"),
        (lambda: from_source("def f(k, s): return s", "f"), "k as its last"),
    ],
)
def test_a_neuron_that_cannot_be_found_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
