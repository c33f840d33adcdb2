import json
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
from scipy.special import softmax

from sp_core import DeepNetwork, DeepProblem, Neuron
from sp_core.networks.storage import from_bytes
from sp_core.onnx import export
from sp_core.ops import sin

SNAKE = Neuron("snake", lambda s, a: s + sin(a * s) ** 2 / a, scalars=1)


def _travels_whole(network, x):
    wanted = network.predict(x)
    for other in (from_bytes(network.to_bytes()), pickle.loads(pickle.dumps(network))):
        np.testing.assert_array_equal(other.predict(x), wanted)
        assert (other.neurons, other.parameters) == (network.neurons, network.parameters)
    model = export(network)
    onnx.checker.check_model(model, full_check=True)
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(
    ("neuron", "inputs"),
    [("sp", "embeddings"), ("relu", "standard"), ("prelu", "bins"), (SNAKE, "robust")],
)
def test_storage_and_onnx_predict_the_same(neuron, inputs, classes, trained, problems, rows):
    network = trained(problems[classes], neuron=neuron, inputs=inputs)[-1].network
    assert network.predict(rows[0][:0]).shape == ((0, 3) if classes else (0,))
    _travels_whole(network, 3 * rows[0])


def test_an_embedding_may_have_no_waves(trained, rows):
    x = (rows[0] > 0).astype(float)
    _travels_whole(trained(DeepProblem(x, rows[1]), inputs="embeddings")[-1].network, x)


def test_no_hidden_layer_is_a_linear_or_logistic_model(rows):
    x, random = rows[0], np.random.default_rng(0)
    centre, weights, bias = random.normal(size=4), random.normal(size=(3, 4)), random.normal(size=3)
    linear = DeepNetwork.linear(centre, weights[0], bias[0])
    logistic = DeepNetwork.linear(centre, weights, bias, 3)
    sums = (x - centre) @ weights.T + bias
    np.testing.assert_allclose(linear.predict(x), sums[:, 0])
    np.testing.assert_allclose(logistic.predict(x), softmax(sums, axis=1))
    assert (linear.neurons, linear.parameters, logistic.parameters) == (0, 5, 15)
    for network in (linear, logistic):
        _travels_whole(network, x)
    with pytest.raises(ValueError, match="must have shapes"):
        DeepNetwork.linear(centre, weights.T, bias, 3)


@pytest.mark.parametrize(
    "damage",
    [{"width": 8}, {"layers": 10**12}, {"classes": -1}, {"sources": [99]}, {"neuron": "relu"}],
)
def test_a_damaged_network_is_refused(damage, trained):
    arrays = safetensors.numpy.load(trained()[-1].network.to_bytes())
    header = json.loads(arrays["header"].tobytes()) | damage
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with pytest.raises(ValueError, match="stored"):
        from_bytes(safetensors.numpy.save(arrays))


def test_rows_of_another_width_are_refused(trained):
    with pytest.raises(ValueError, match=r"x must be \(rows, 4\)"):
        trained()[-1].network.predict(np.ones((2, 5)))
