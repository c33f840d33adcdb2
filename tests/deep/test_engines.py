import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sp_core import NEURONS, DeepClassifier, DeepSettings, Neuron
from sp_core.deep.autograd import TorchEngine
from sp_core.deep.fused import FusedEngine
from sp_core.deep.problem import EngineRows
from sp_core.deep.recipe import BETAS, EPSILON, Optimiser
from sp_core.networks.deep_shape import Shape


def _table(random, columns, classes):
    y = random.integers(classes, size=200) if classes else random.normal(size=200)
    arrays = random.normal(size=(200, columns)), y, random.uniform(0.5, 1.5, 200)
    return EngineRows(*(array.astype(np.float32) for array in arrays))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    neuron=st.sampled_from(["sp", "tanh", "prelu"]),
    columns=st.integers(1, 40),
    waves=st.none() | st.integers(0, 9),
    layers=st.integers(1, 4),
    width=st.integers(1, 70),
    classes=st.sampled_from([0, 2, 11]),
    batch=st.integers(1, 150),
)
def test_both_engines_find_one_gradient_at_any_shape(
    neuron, columns, waves, layers, width, classes, batch
):
    random = np.random.default_rng(0)
    sources = None if waves is None else tuple(random.integers(columns, size=waves).tolist())
    shape = Shape(NEURONS[neuron], columns, sources, layers, width, classes)
    weights = random.normal(size=(2, shape.size)).astype(np.float32) / max(width, columns) ** 0.5
    table, places = _table(random, columns, classes), random.integers(200, size=(2, 2, batch))
    optimiser = Optimiser.of(shape, 0, steps=2)
    fused, reference = (
        kind(shape, weights, optimiser, DeepSettings()) for kind in (FusedEngine, TorchEngine)
    )
    # AdamW's steps hide a gradient's size. At a rate of 0 its first moment shows it.
    losses = [engine.descend(table, places, np.zeros(2)) for engine in (fused, reference)]
    np.testing.assert_allclose(*losses, rtol=1e-4)
    wanted = reference._mean.numpy()
    found = np.array([member.mean[: shape.size] for member in fused._members])
    np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-5 * np.abs(wanted).max())


@pytest.mark.parametrize("name", NEURONS)
def test_both_engines_train_every_neuron_alike(name, trained, problems, rows):
    for problem in problems.values():
        fused, reference = (
            trained(problem, neuron=name, engine=engine, learning_rate=0.005, epochs=4)[-1]
            for engine in ("fused", "torch")
        )
        assert fused.train_loss == pytest.approx(reference.train_loss, rel=1e-4)
        assert fused.val_loss == pytest.approx(reference.val_loss, rel=1e-4)
        predictions = [epoch.network.predict(rows[0]) for epoch in (fused, reference)]
        np.testing.assert_allclose(*predictions, atol=1e-3)


def test_the_reference_takes_the_steps_of_torchs_adamw():
    random, shape = np.random.default_rng(0), Shape(NEURONS["prelu"], 3, None, 1, 4, 0)
    weights = random.normal(size=(1, shape.size)).astype(np.float32)
    table, places = _table(random, 3, 0), random.integers(200, size=(1, 5, 16))
    engine = TorchEngine(shape, weights, Optimiser.of(shape, 0.5, steps=5), DeepSettings())
    engine.descend(table, places, np.full(5, 0.1))

    spans = [span for layer in shape.dense for span in (layer.weight, layer.bias)]
    tensors = [torch.tensor(span.of(weights)[0], requires_grad=True) for span in spans]
    hidden, biases, output, offset = tensors
    groups = [{"params": [hidden, output]}, {"params": [biases, offset], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, 0.1, BETAS, EPSILON, 0.5)
    for batch in places[0]:
        z, y, weight = (torch.tensor(each[batch]) for each in (table.z, table.y, table.weight))
        values = torch.nn.functional.prelu(z @ hidden.T + biases[:4, 0], biases[4:, 0])
        optimiser.zero_grad()
        (weight * (values @ output[0] + offset[0] - y) ** 2).mean().backward()
        optimiser.step()
    wanted = torch.cat([tensor.detach().ravel() for tensor in tensors])
    np.testing.assert_allclose(engine.weights()[0], wanted, atol=1e-5)


def test_a_neuron_without_a_formula_trains_on_torch(trained, rows):
    neuron = Neuron("own", lambda s: torch.nn.functional.hardswish(s))
    first, last = trained(neuron=neuron)
    assert last.train_loss < first.train_loss
    assert np.isfinite(last.network.predict(rows[0])).all()
    with pytest.raises(ValueError, match='engine "fused" needs'):
        trained(neuron=neuron, engine="fused")


_OTHER_VECTORS = """
import sys
import numpy as np
from sp_core.engines import lanes

lanes.LANES = {8: 16, 16: 8}[lanes.LANES]
lanes.REGISTERS = 2 * lanes.LANES
from sp_core import DeepClassifier

x = np.load(sys.argv[1])
model = DeepClassifier(width=70, epochs=2, members=1, batch_size=90, random_state=0)
np.save(sys.argv[1], model.fit(x, x[:, 0] > 0).predict_proba(x))
assert "torch" not in sys.modules
"""


def test_the_code_for_the_other_vector_width_agrees_and_imports_no_torch(tmp_path):
    """AVX2's code on a processor with AVX-512, and the reverse: LLVM splits what does not fit."""
    x, file = np.random.default_rng(0).normal(size=(200, 37)), tmp_path / "rows.npy"
    np.save(file, x)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", _OTHER_VECTORS, file], check=True, env=environment)
    model = DeepClassifier(width=70, epochs=2, members=1, batch_size=90, random_state=0)
    np.testing.assert_allclose(np.load(file), model.fit(x, x[:, 0] > 0).predict_proba(x), atol=1e-3)
