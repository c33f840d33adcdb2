"""A trained network, with its scaling. It predicts in float64 and needs only NumPy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sp_core.networks.container import Arrays, Header, neuron_header, pack, read_neuron, unpack
from sp_core.networks.weights import Array, Weights
from sp_core.neurons import NEURONS, PL, Neuron
from sp_core.neurons.arrays import values
from sp_core.neurons.family import LEAK
from sp_core.rows.inputs import InputMap
from sp_core.rows.selection import blocks

_CELLS = 2**14  # values of neurons computed at a time, so that they stay in the cache
_MAPPED = 2**17  # cells of mapped inputs made at a time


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
    """One hidden layer and a linear output.

    `weights` act on x - centre, in the user's units, or on input_map(x) - centre if there is a map.
    """

    neuron: Neuron
    k: float
    skip: bool
    centre: Array  # (columns,); taken off first, so that large offsets cost no precision
    weights: Weights
    input_map: InputMap | None = None

    @property
    def inputs(self) -> int:
        return len(self.centre) if self.input_map is None else self.input_map.inputs

    @property
    def neurons(self) -> int:
        return len(self.weights.output)

    @property
    def parameters(self) -> int:
        return self.neuron.parameters(len(self.centre), self.neurons, self.skip)

    def predict(self, x: ArrayLike, *, compiled: bool = False) -> Array:
        """(rows, inputs) -> (rows,) float64.

        `compiled` gives the same up to rounding, about three times as fast, once Numba is loaded.
        """
        x = np.asarray(x)
        if x.ndim != 2 or x.shape[1] != self.inputs:
            raise ValueError(f"x must be (rows, {self.inputs}), not {x.shape}")
        if self.input_map is None:
            return self._output(x, compiled)
        prediction = np.empty(len(x))
        for block in blocks(len(x), max(256, _MAPPED // len(self.centre))):
            prediction[block] = self._output(self.input_map(x[block]), compiled)
        return prediction

    def _output(self, x: Array, compiled: bool) -> Array:
        """(rows, columns) -> (rows,)."""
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
                total = weights.output @ values(neuron, sums, self.k) + linear[:-1] @ z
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
        header = {"kind": "grown", "k": self.k, "skip": self.skip, "inputs": None}
        arrays = {name: np.asarray(array, float) for name, array in vars(self.weights).items()}
        arrays["centre"] = np.asarray(self.centre, float)
        if self.input_map is not None:
            header["inputs"] = self.input_map.kind
            arrays |= self.input_map.arrays()
        return pack(header | neuron_header(self.neuron), arrays)

    @staticmethod
    def from_bytes(data: bytes, neuron: str | Neuron | None = None) -> Network:
        """Read `to_bytes`. `neuron` is needed only for a user's neuron that only torch can run."""
        return unpack(data, {"grown": Network.from_parts}, neuron)

    @staticmethod
    def from_parts(header: Header, arrays: Arrays, given: str | Neuron | None) -> Network:
        """From what `to_bytes` packed."""
        weights = Weights(arrays["hidden"], arrays["linear"], arrays["output"])
        neuron, centre = read_neuron(header, weights.hidden.shape[1], given), arrays["centre"]
        input_map, columns = None, len(centre)
        if header["inputs"] is not None:
            input_map = InputMap.from_arrays(header["inputs"], arrays)
            columns = input_map.columns
        neurons = len(weights.output)
        shapes = [array.shape for array in (weights.hidden, weights.linear, weights.output, centre)]
        if shapes != [(neurons, neuron.sums, columns + 1), (columns + 1,), (neurons,), (columns,)]:
            raise ValueError(f"the stored weights do not fit neuron {neuron.name!r}")
        return Network(neuron, float(header["k"]), bool(header["skip"]), centre, weights, input_map)

    def __reduce__(self) -> tuple[Any, ...]:
        # The functions of a neuron from a user's file cannot be pickled, but its formula can.
        return Network.from_bytes, (self.to_bytes(), None if self.neuron.formula else self.neuron)
