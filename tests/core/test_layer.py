import copy
import pickle

import pytest
import torch
from torch.func import functional_call

from sp_core import NEURONS, NeuronLayer, SPLayer


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("leading", [(), (0,), (5,), (2, 3, 5)])
def test_it_follows_the_definition_with_any_leading_dimensions(leading):
    layer, x = SPLayer(4, 6, k=3), torch.randn(*leading, 4)
    h, plus, minus = (
        x @ weight.T + bias for weight, bias in zip(layer.weight, layer.bias, strict=True)
    )
    torch.testing.assert_close(layer(x), (3 * h).sigmoid() * plus + (-3 * h).sigmoid() * minus)
    layer.hard = True
    torch.testing.assert_close(layer(x), torch.where(h >= 0, plus, minus))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_values_and_gradients_are_finite_at_a_large_k(dtype):
    layer = SPLayer(4, 6, k=1e4, dtype=dtype)
    x = (10 * torch.randn(64, 4)).to(dtype).requires_grad_()
    output = layer(x)
    output.mean().backward()
    assert output.dtype == dtype
    assert all(t.isfinite().all() for t in (output, x.grad, layer.weight.grad, layer.bias.grad))


@pytest.mark.parametrize("gate", ["free", "unit"])
def test_gradcheck(gate):
    layer = SPLayer(3, 2, k=2, gate=gate).double()
    x = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)

    def call(x, weight, bias):
        return functional_call(layer, {"weight": weight, "bias": bias}, x)

    assert torch.autograd.gradcheck(call, (x, layer.weight, layer.bias))


def test_a_unit_gate_ignores_the_length_of_h():
    layer, x = SPLayer(3, 2, gate="unit", bias=False), torch.randn(5, 3)
    before = layer(x)
    layer.weight.data[0] *= 7
    torch.testing.assert_close(layer(x), before)


def test_state_dict_holds_weights_and_k():
    layer, other, x = SPLayer(3, 2, k=2), SPLayer(3, 2, k=50), torch.randn(5, 3)
    other.load_state_dict(layer.state_dict())
    assert torch.equal(other(x), layer(x))


def test_it_compiles_to_one_graph():
    layer, x = SPLayer(3, 2), torch.randn(5, 3)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x), layer(x))


def test_it_runs_on_another_device():
    assert SPLayer(3, 2, device="meta")(torch.empty(5, 3, device="meta")).shape == (5, 2)


def test_a_bad_k_is_refused():
    with pytest.raises(ValueError, match="k must be"):
        SPLayer(3, 2, k=0)


def test_sp_keeps_its_state_dict_and_is_a_neuron_layer():
    layer, general, x = SPLayer(3, 2), NeuronLayer("sp", 3, 2), torch.randn(5, 3)
    shapes = {name: tuple(tensor.shape) for name, tensor in layer.state_dict().items()}
    assert shapes == {"weight": (3, 2, 3), "bias": (3, 2), "k": ()}
    general.load_state_dict(layer.state_dict())
    assert torch.equal(general(x), layer(x))


@pytest.mark.parametrize("name", NEURONS)
def test_any_neuron_makes_a_layer_that_can_be_trained_and_pickled(name):
    layer, x = NeuronLayer(name, 3, 4, k=2), torch.randn(2, 50, 3)
    layer(x).square().sum().backward()
    assert all(parameter.grad.any() for parameter in layer.parameters())
    one_layer = NEURONS[name].parameters(3, 4) - 5  # less the output's weights and bias
    assert sum(parameter.numel() for parameter in layer.parameters()) == one_layer
    for other in (pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer)):
        assert torch.equal(other(x), layer(x))


def test_a_learnt_scalar_starts_where_it_is_told():
    layer, x = NeuronLayer("prelu", 3, 4, scalar=0.5), torch.randn(5, 3)
    sums = x @ layer.weight[0].T + layer.bias[0]
    torch.testing.assert_close(layer(x), torch.nn.functional.leaky_relu(sums, 0.5))


def test_a_neuron_that_only_torch_can_run(own_file):
    layer, x = NeuronLayer(f"{own_file}:torch_only", 3, 4, bias=False), torch.randn(5, 3)
    torch.testing.assert_close(layer(x), torch.nn.functional.gelu(x @ layer.weight[0].T))
