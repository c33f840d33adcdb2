from sp_core import Neuron
from sp_core.ops import exp


def value(h, s, k):
    return exp(-k * h**2) * s


def derivatives(h, s, k):
    return -2 * k * h * value(h, s, k), exp(-k * h**2)


bump = Neuron("bump", value, derivatives, has_gate=True)
