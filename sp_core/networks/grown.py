"""A trained network, with its scaling. It predicts in float64 and needs only NumPy."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sp_core.networks.weights import Array, Weights
from sp_core.neurons import NEURONS, PL, Neuron
from sp_core.neurons.family import LEAK

_CELLS = 2**14  # values of neurons computed at a time, so that they stay in the cache


def _sigmoid(x: Array) -> Array:
    result: Array = np.negative(np.atleast_1d(x))
    np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)


NUMPY: dict[str, Callable[..., Any]] = {
    "constant": np.float64,
    "sigmoid": _sigmoid,
    "relu": lambda x: np.maximum(x, np.zeros_like(x)),
    "div": operator.truediv,
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "ge", "gt", "abs")},
    **{name: getattr(np, name) for name in ("where", "tanh", "exp", "log", "sqrt", "sin", "cos")},
}

# (h, plus, minus) of the PL neuron that equals each kind, from its own (neurons, columns) vectors.
_AS_PL: dict[Neuron, Callable[..., tuple[Array, Array, Array]]] = {
    PL: lambda h, plus, minus: (h, plus, minus),
    NEURONS["sp"]: lambda h, plus, minus: (h, plus, minus),
    NEURONS["relu"]: lambda w: (w, w, 0 * w),
    NEURONS["leaky_relu"]: lambda w: (w, w, LEAK * w),
    NEURONS["prelu"]: lambda w, slope: (w, w, slope[:, -1:] * w),
    NEURONS["maxout"]: lambda a, b: (a - b, a, b),
}


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer and a linear output. `weights` act on x - centre, in the user's units."""

    neuron: Neuron
    k: float
    skip: bool
    centre: Array  # (inputs,); taken off first, so that large offsets cost no precision
    weights: Weights

    @property
    def inputs(self) -> int:
        return len(self.centre)

    @property
    def neurons(self) -> int:
        return len(self.weights.output)

    @property
    def parameters(self) -> int:
        return self.neuron.parameters(self.inputs, self.neurons, self.skip)

    def predict(self, x: ArrayLike, *, compiled: bool = False) -> Array:
        """(rows, inputs) -> (rows,) float64.

        `compiled` gives the same up to rounding, about three times as fast, once Numba is loaded.
        """
        x = np.asarray(x)
        if x.ndim != 2 or x.shape[1] != self.inputs:
            raise ValueError(f"x must be (rows, {self.inputs}), not {x.shape}")
        neuron, weights = self._cheapest
        if compiled and neuron.formula is not None:
            from sp_core.engines.predicting import predict

            return predict(neuron.formula, self.k, self.centre, weights, x)
        hidden, linear = weights.hidden.transpose(1, 0, 2), weights.linear
        prediction, size = np.empty(len(x)), max(64, _CELLS // (self.neurons + 1))
        with np.errstate(all="ignore"):  # a shut gate overflows exp; where computes both sides
            for start in range(0, len(x), size):
                z = np.subtract(x[start : start + size], self.centre, dtype=float, order="C").T
                sums = hidden[..., :-1] @ z
                sums += hidden[..., -1:]
                total = weights.output @ _values(neuron, sums, self.k) + linear[:-1] @ z
                prediction[start : start + size] = total + linear[-1]
        return prediction

    @cached_property
    def _cheapest(self) -> tuple[Neuron, Weights]:
        merged = self.neuron.merged
        return (merged, self.weights.merged()) if merged else (self.neuron, self.weights)

    def to_pl(self) -> Network:
        """The hard PL network: SP's limit as k grows, or exactly a ReLU, PReLU or maxout."""
        if self.neuron not in _AS_PL:
            kinds = ", ".join(neuron.name for neuron in _AS_PL)
            raise ValueError(f"only {kinds} convert to PL, not {self.neuron.name}")
        hidden = np.stack(_AS_PL[self.neuron](*self.weights.hidden.transpose(1, 0, 2)), axis=1)
        return replace(self, neuron=PL, weights=replace(self.weights, hidden=hidden))

    def to_bytes(self) -> bytes:
        """The network as safetensors."""
        from sp_core.networks.storage import dump

        return dump(self)

    @staticmethod
    def from_bytes(data: bytes, neuron: str | Neuron | None = None) -> Network:
        """Read `to_bytes`. `neuron` is needed only for a user's neuron that only torch can run."""
        from sp_core.networks.storage import load

        return load(data, neuron)

    def __reduce__(self) -> tuple[Any, ...]:
        # The functions of a neuron from a user's file cannot be pickled, but its formula can.
        return Network.from_bytes, (self.to_bytes(), None if self.neuron.formula else self.neuron)


def _values(neuron: Neuron, sums: Array, k: float) -> Any:
    """(sums, neurons, rows) -> (neurons, rows)."""
    if neuron.formula is not None:
        return neuron.formula.run(NUMPY, [*sums, k])[0]
    import torch

    return neuron(torch.from_numpy(sums).unbind(), k).numpy(force=True)
