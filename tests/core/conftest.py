import numpy as np
import onnx
import onnxruntime
import pytest

from sp_core import Problem, Settings, grow
from sp_core.onnx import export

OWN_NEURONS = """
import torch
from sp_core import Neuron
from sp_core.ops import exp, sin, cos, sqrt

def value(s, t, k):
    return exp(-k * s**2) * sin(t)

def derivatives(s, t, k):
    return -2 * k * s * value(s, t, k), exp(-k * s**2) * cos(t)

wave = Neuron("wave", value, derivatives)
in_torch = Neuron("in_torch", lambda s: s * torch.sigmoid(s) * (s > -3), lambda s: (
    torch.sigmoid(s) * (1 + s * (1 - torch.sigmoid(s))) * (s > -3)))

def underived(s, k):
    return s / (sqrt(k) + abs(s))

def torch_only(s):
    return torch.nn.functional.gelu(s)
"""


@pytest.fixture(scope="session")
def rows():
    """400 rows of a smooth nonlinear target with a little noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.1 * rng.normal(size=400)


@pytest.fixture(scope="session")
def problem(rows):
    x, y = rows
    return Problem(x[:300], y[:300], validation=(x[300:], y[300:]))


@pytest.fixture(scope="session")
def grown(problem):
    """Grow quickly on `problem`, or on another one, and return the stages."""

    def run(on=problem, seed=0, **settings):
        quick = {"max_neurons": 4, "steps": 40, "refit_steps": 3, "k": 2}
        return list(grow(on, Settings(**quick | settings), seed))

    return run


@pytest.fixture(scope="session")
def own_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("neurons") / "mine.py"
    path.write_text(OWN_NEURONS)
    return path


@pytest.fixture(scope="session")
def in_onnx():
    def predict(network, x):
        model = export(network)
        onnx.checker.check_model(model, full_check=True)
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]

    return predict
