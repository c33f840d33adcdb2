"""The built-in neurons. To add one, write it here and list it in NEURONS."""

import math
from typing import Any

from sp_core.neurons.neuron import Neuron
from sp_core.ops import cos, exp, log, relu, sigmoid, sin, tanh, where

LEAK = 0.01
_GELU_GAIN, _GELU_CUBE = math.sqrt(8 / math.pi), 0.044715  # Hendrycks and Gimpel's tanh form
_LEAST_FREQUENCY = 1e-4  # of Snake, which divides by it


def _sp(h: Any, plus: Any, minus: Any, k: Any) -> Any:
    return minus + _glu(h, plus - minus, k)


def _sp_derivatives(h: Any, plus: Any, minus: Any, k: Any) -> Any:
    by_gate, share = _glu_derivatives(h, plus - minus, k)
    return by_gate, share, 1 - share


def _pl(h: Any, plus: Any, minus: Any) -> Any:
    return where(h >= 0, plus, minus)


def _glu(h: Any, s: Any, k: Any) -> Any:
    return sigmoid(k * h) * s


def _glu_derivatives(h: Any, s: Any, k: Any) -> Any:
    share = sigmoid(k * h)
    return share * s * (k * (1 - share)), share


def _swish(s: Any, k: Any) -> Any:
    return _glu(s, s, k)


def _swish_derivative(s: Any, k: Any) -> Any:
    by_gate, share = _glu_derivatives(s, s, k)
    return by_gate + share


def _swiglu(h: Any, s: Any, k: Any) -> Any:
    return _swish(h, k) * s


def _swiglu_derivatives(h: Any, s: Any, k: Any) -> Any:
    return _swish_derivative(h, k) * s, _swish(h, k)


def _relu(s: Any) -> Any:
    return relu(s)


def _relu_derivative(s: Any) -> Any:
    return _pl(s, 1.0, 0.0)


def _prelu(s: Any, slope: Any) -> Any:
    return _pl(s, s, slope * s)


def _prelu_derivatives(s: Any, slope: Any) -> Any:
    return _pl(s, 1.0, slope), _pl(s, 0.0, s)


def _leaky_relu(s: Any) -> Any:
    return _prelu(s, LEAK)


def _leaky_relu_derivative(s: Any) -> Any:
    return _pl(s, 1.0, LEAK)


def _maxout(a: Any, b: Any) -> Any:
    return where(a >= b, a, b)


def _maxout_derivatives(a: Any, b: Any) -> Any:
    return where(a >= b, 1.0, 0.0), where(a >= b, 0.0, 1.0)


def _tanh(s: Any) -> Any:
    return tanh(s)


def _tanh_derivative(s: Any) -> Any:
    return 1 - tanh(s) ** 2


def _gelu_share(s: Any) -> Any:
    return sigmoid(s * (_GELU_GAIN + _GELU_GAIN * _GELU_CUBE * s**2))


def _gelu(s: Any) -> Any:
    return s * _gelu_share(s)


def _gelu_derivative(s: Any) -> Any:
    share = _gelu_share(s)
    return share + s * share * (1 - share) * (_GELU_GAIN + 3 * _GELU_GAIN * _GELU_CUBE * s**2)


def _mish_share(s: Any) -> Any:
    """tanh(softplus(s)), with one exponential and no logarithm."""
    square = sigmoid(-s) ** 2
    return (1 - square) / (1 + square)


def _mish(s: Any) -> Any:
    return s * _mish_share(s)


def _mish_derivative(s: Any) -> Any:
    share = _mish_share(s)
    return share + s * (1 - share**2) * (1 - sigmoid(-s))


def _elu(s: Any) -> Any:
    return _pl(s, s, _elu_derivative(s) - 1)


def _elu_derivative(s: Any) -> Any:
    return exp(_pl(s, 0.0, s))


def _softplus(s: Any) -> Any:
    return _pl(s, s, 0.0) + log(1 + exp(_pl(s, -s, s)))


def _softplus_derivative(s: Any) -> Any:
    return sigmoid(s)


def _sine(s: Any) -> Any:
    return sin(s)


def _sine_derivative(s: Any) -> Any:
    return cos(s)


def _clear_of_zero(frequency: Any) -> Any:
    return where(abs(frequency) < _LEAST_FREQUENCY, frequency + 2 * _LEAST_FREQUENCY, frequency)


def _snake(s: Any, frequency: Any) -> Any:
    a = _clear_of_zero(frequency)
    return s + sin(a * s) ** 2 / a


def _snake_derivatives(s: Any, frequency: Any) -> Any:
    a = _clear_of_zero(frequency)
    wave = 2 * sin(a * s) * cos(a * s)
    return 1 + wave, (s * wave - sin(a * s) ** 2 / a) / a


_GLU = Neuron("glu", _glu, _glu_derivatives, has_gate=True)

NEURONS = {
    neuron.name: neuron
    for neuron in (
        Neuron("sp", _sp, _sp_derivatives, has_gate=True, merged=_GLU),
        Neuron("relu", _relu, _relu_derivative),
        Neuron("leaky_relu", _leaky_relu, _leaky_relu_derivative),
        Neuron("prelu", _prelu, _prelu_derivatives, scalars=1),
        Neuron("maxout", _maxout, _maxout_derivatives),
        Neuron("swish", _swish, _swish_derivative),
        _GLU,
        Neuron("swiglu", _swiglu, _swiglu_derivatives, has_gate=True),
        Neuron("tanh", _tanh, _tanh_derivative),
        Neuron("gelu", _gelu, _gelu_derivative),
        Neuron("mish", _mish, _mish_derivative),
        Neuron("elu", _elu, _elu_derivative),
        Neuron("softplus", _softplus, _softplus_derivative),
        Neuron("sine", _sine, _sine_derivative),
        Neuron("snake", _snake, _snake_derivatives, scalars=1, start=1.0),
    )
}

# Hard PL is reached by conversion. It is not grown, since its gate has no gradient.
PL = Neuron("pl", _pl, has_gate=True)
