import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from sp_core import NEURONS, Network
from sp_core.onnx import export


def stored(header, **arrays):
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return safetensors.numpy.save(
        {"header": text} | {k: np.array(v, float) for k, v in arrays.items()}
    )


@pytest.mark.parametrize("name", [*NEURONS, "pl", "wave", "in_torch", "underived"])
def test_bytes_pickle_and_onnx_predict_the_same(grown, rows, own_file, in_onnx, name):
    neuron = name if name in NEURONS else "sp" if name == "pl" else f"{own_file}:{name}"
    network, x = grown(neuron=neuron, skip=True, whiten=True, steps=10)[-1].network, rows[0]
    network = network.to_pl() if name == "pl" else network
    for copy in (Network.from_bytes(network.to_bytes()), pickle.loads(pickle.dumps(network))):
        np.testing.assert_array_equal(copy.predict(x), network.predict(x))
        assert copy.parameters == network.parameters
        np.testing.assert_allclose(in_onnx(copy, x), network.predict(x), atol=1e-6)


@pytest.mark.parametrize(("name", "dtype"), [("sp", "float32"), ("prelu", int), ("wave", float)])
def test_compiled_prediction_is_the_same(grown, rows, own_file, name, dtype):
    network = grown(neuron=name if name in NEURONS else f"{own_file}:{name}")[-1].network
    x = (rows[0] * np.geomspace(0.1, 1e3, 400)[:, None]).astype(dtype)
    for table in (x, np.asfortranarray(x), x[::3], x[:256], x[:0]):
        compiled = network.predict(table, compiled=True)
        np.testing.assert_allclose(compiled, network.predict(table), rtol=1e-11, atol=1e-12)


def test_a_new_process_predicts_the_same_without_the_neurons_file(grown, rows, own_file):
    network = grown(neuron=f"{own_file}:wave")[-1].network
    script = (
        "import sys; from sp_core import Network;"
        "print(Network.from_bytes(sys.stdin.buffer.read()).predict([[1, 2, 3]])[0]);"
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input=network.to_bytes())
    assert float(output) == network.predict([[1, 2, 3]])[0]


def test_a_torch_only_neuron_must_be_passed(grown, rows, own_file):
    name = f"{own_file}:torch_only"
    network = grown(neuron=name, steps=5)[-1].network
    with pytest.raises(ValueError, match="pass it as"):
        Network.from_bytes(network.to_bytes())
    with pytest.raises(ValueError, match="not 'relu'"):
        Network.from_bytes(network.to_bytes(), "relu")
    with pytest.raises(ValueError, match="to be exported"):
        export(network)
    copy = Network.from_bytes(network.to_bytes(), name)
    np.testing.assert_array_equal(copy.predict(rows[0]), network.predict(rows[0]))


FORMAT_1 = {"format": 1, "neuron": "sp", "k": 100.0, "skip": False}
ARRAYS = {"hidden": [[[1, 0], [2, 1], [0, -1]]], "linear": [0, 10], "output": [3], "centre": [5]}


def test_format_1_keeps_its_meaning():
    network = Network.from_bytes(stored(FORMAT_1, **ARRAYS))
    np.testing.assert_allclose(network.predict([[4], [5], [7]]), [7, 10, 25])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"not a network", "damaged"),
        (stored(FORMAT_1, **ARRAYS)[:-4], "damaged"),
        (stored(FORMAT_1 | {"format": 3}, **ARRAYS), "upgrade"),
        (stored(FORMAT_1 | {"neuron": "relu"}, **ARRAYS), "do not fit"),
        (stored(FORMAT_1 | {"neuron": "mine.py:n"}, **ARRAYS), "damaged"),
        (
            stored(FORMAT_1 | {"own": {"formula": [[["eval", 0]], [0]], "scalars": 0}}, **ARRAYS),
            "damaged",
        ),
    ],
    ids=range(6),
)
def test_bad_bytes_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        Network.from_bytes(data)


def test_prediction_covers_any_number_of_rows(grown):
    network, x = grown()[-1].network, np.random.default_rng(0).normal(size=(10_001, 3))
    np.testing.assert_allclose(network.predict(x)[::1000], network.predict(x[::1000]), rtol=1e-12)
    assert network.predict(x[:0]).shape == (0,)
    with pytest.raises(ValueError, match=r"\(rows, 3\)"):
        network.predict(x[:, :2])
