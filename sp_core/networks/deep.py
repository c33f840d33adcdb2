"""A trained deep network, with its scaling. It predicts in float64 and needs only NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sp_core.networks.container import Arrays, Header, neuron_header, pack, read_neuron
from sp_core.networks.deep_shape import Shape
from sp_core.networks.weights import Array
from sp_core.neurons import NEURONS, Neuron
from sp_core.neurons.arrays import values
from sp_core.rows.inputs import InputMap

_CELLS = 2**14  # values of neurons computed at a time, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class DeepNetwork:
    """Members of one shape, whose outputs are averaged.

    The prediction is `centre + spread * mean`, or for classes the softmax of the mean.
    """

    shape: Shape
    k: float
    input_map: InputMap
    weights: Array  # (members, shape.size)
    centre: float = 0.0
    spread: float = 1.0

    @staticmethod
    def linear(
        centre: ArrayLike, weights: ArrayLike, bias: ArrayLike, classes: int = 0
    ) -> DeepNetwork:
        """The network with no hidden layer: `(x - centre) @ weights.T + bias`, or its softmax.

        `centre` is (inputs,). `weights` is (inputs,) with one bias, or (classes, inputs) with
        (classes,) biases.
        """
        centre, weights, bias = (np.asarray(each, float) for each in (centre, weights, bias))
        outputs = (classes,) if classes else ()
        if (weights.shape, bias.shape) != ((*outputs, centre.size), outputs):
            raise ValueError(
                f"weights and bias must have shapes {(*outputs, centre.size)} and {outputs}, "
                f"not {weights.shape} and {bias.shape}"
            )
        ones = np.ones(centre.size)
        centred = InputMap(
            "standard", np.arange(centre.size), -np.inf * ones, np.inf * ones, centre, ones
        )
        shape = Shape(NEURONS["relu"], centre.size, None, layers=0, width=0, classes=classes)
        return DeepNetwork(shape, 1.0, centred, np.r_[weights.ravel(), bias][None])

    @property
    def neuron(self) -> Neuron:
        return self.shape.neuron

    @property
    def inputs(self) -> int:
        return self.input_map.inputs

    @property
    def classes(self) -> int:
        return self.shape.classes

    @property
    def neurons(self) -> int:
        """The width of a layer."""
        return self.shape.width

    @property
    def parameters(self) -> int:
        """Those of all members."""
        return self.weights.size

    def predict(self, x: ArrayLike) -> Array:
        """(rows, inputs) -> (rows,) float64, or (rows, classes) probabilities."""
        x = np.asarray(x)
        if x.ndim != 2 or x.shape[1] != self.inputs:
            raise ValueError(f"x must be (rows, {self.inputs}), not {x.shape}")
        weights, activate = self.weights.astype(float), partial(values, self.neuron, k=self.k)
        mean = np.empty((len(x), self.classes or 1))
        size = max(64, _CELLS // (len(weights) * max(self.neurons, self.shape.columns)))
        with np.errstate(all="ignore"):  # a shut gate overflows exp; where computes both sides
            for start in range(0, len(x), size):
                z = self.input_map(x[start : start + size]).T[None]
                outputs = self.shape.outputs(weights, z, activate, np)
                mean[start : start + size] = outputs.mean(axis=0).T
            if not self.classes:
                return self.centre + self.spread * mean[:, 0]
            odds: Array = np.exp(mean - mean.max(axis=1, keepdims=True))
            odds /= odds.sum(axis=1, keepdims=True)
            return odds

    def to_bytes(self) -> bytes:
        """The network as safetensors."""
        shape = self.shape
        header = neuron_header(self.neuron) | {
            "kind": "deep",
            "sums": self.neuron.sums,
            "k": self.k,
            "inputs": self.input_map.kind,
            "sources": shape.sources,
            "layers": shape.layers,
            "width": shape.width,
            "classes": shape.classes,
            "centre": self.centre,
            "spread": self.spread,
        }
        return pack(header, {"weights": self.weights, **self.input_map.arrays()})

    @staticmethod
    def from_parts(header: Header, arrays: Arrays, neuron: str | Neuron | None) -> DeepNetwork:
        """For `storage.from_bytes`."""
        input_map, weights = InputMap.from_arrays(header["inputs"], arrays), arrays["weights"]
        sources = None if header["sources"] is None else tuple(header["sources"])
        sizes = [header[name] for name in ("sums", "layers", "width", "classes")]
        # No size can pass the number of weights; checking that first keeps the rest quick.
        if not _counts(sizes, weights.size + 2) or not _counts(sources or (), input_map.columns):
            raise ValueError("the stored shape of the network is damaged")
        sums, layers, width, classes = sizes
        kind = read_neuron(header, sums, neuron)
        shape = Shape(kind, input_map.columns, sources, layers, width, classes)
        if weights.shape[1:] != (shape.size,) or not len(weights) or (layers and not width):
            raise ValueError(f"the stored weights do not fit neuron {kind.name!r}")
        k, centre, spread = (float(header[name]) for name in ("k", "centre", "spread"))
        return DeepNetwork(shape, k, input_map, weights, centre, spread)

    def __reduce__(self) -> tuple[Any, ...]:
        from sp_core.networks.storage import from_bytes

        # The functions of a neuron from a user's file cannot be pickled, but its formula can.
        return from_bytes, (self.to_bytes(), None if self.neuron.formula else self.neuron)


def _counts(numbers: Any, limit: int) -> bool:
    return all(type(number) is int and 0 <= number < limit for number in numbers)
