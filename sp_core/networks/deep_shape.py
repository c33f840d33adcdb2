"""The shape of a deep network: where each parameter lies in a member's one flat vector.

NumPy, torch, the compiled code and stored networks all use this one layout.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sp_core.neurons import Neuron


@dataclass(frozen=True)
class Span:
    """A run of a member's parameters."""

    start: int
    shape: tuple[int, ...]

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)

    def of(self, weights: Any) -> Any:
        """(members, size) -> (members, *shape), as a view."""
        return weights[:, self.start : self.stop].reshape(len(weights), *self.shape)


@dataclass(frozen=True)
class Layer:
    """Sum j of neuron i is row j * width + i. A learnt scalar is a sum with a bias alone."""

    weight: Span  # (weighted sums, inputs)
    bias: Span  # (sums, 1)


@dataclass(frozen=True)
class Embedding:
    """Turns columns z into scale * z, followed by height * sin(frequency * z[source] + phase)."""

    scale: Span  # (columns, 1)
    frequency: Span  # (waves, 1), as are the next two
    phase: Span
    height: Span


@dataclass(frozen=True)
class Shape:
    neuron: Neuron
    columns: int
    sources: tuple[int, ...] | None  # the column of each wave; None without an embedding
    layers: int
    width: int
    classes: int  # 0 for regression

    @cached_property
    def dense(self) -> tuple[Layer, ...]:
        """The hidden layers, then the output layer."""
        weighted = (self.neuron.sums - self.neuron.scalars) * self.width
        hidden, outputs = (weighted, self.neuron.sums * self.width), self.classes or 1
        inputs, start, layers = self.columns + len(self.sources or ()), 0, []
        for weighted_sums, sums in [*[hidden] * self.layers, (outputs, outputs)]:
            weight = Span(start, (weighted_sums, inputs))
            layers.append(Layer(weight, Span(weight.stop, (sums, 1))))
            inputs, start = self.width, layers[-1].bias.stop
        return tuple(layers)

    @cached_property
    def embedding(self) -> Embedding | None:
        if self.sources is None:
            return None
        scale, waves = Span(self.dense[-1].bias.stop, (self.columns, 1)), len(self.sources)
        return Embedding(scale, *(Span(scale.stop + at * waves, (waves, 1)) for at in range(3)))

    @property
    def size(self) -> int:
        """The parameters of one member."""
        return self.embedding.height.stop if self.embedding else self.dense[-1].bias.stop

    def outputs(self, weights: Any, z: Any, activate: Callable[[Any], Any], library: Any) -> Any:
        """(members, size) weights and (members, columns, rows) -> (members, outputs, rows).

        `library` is NumPy or torch. `activate` takes the neuron's sums and gives its values.
        """
        if embedding := self.embedding:
            waves = z[:, list(self.sources or ())] * embedding.frequency.of(weights)
            waves = library.sin(waves + embedding.phase.of(weights)) * embedding.height.of(weights)
            z = library.concatenate([z * embedding.scale.of(weights), waves], axis=1)
        *hidden, last = self.dense
        for layer in hidden:
            weighted, bias = layer.weight.of(weights) @ z, layer.bias.of(weights)
            sums = []
            for start in range(0, bias.shape[1], self.width):
                rows = slice(start, start + self.width)
                if start < weighted.shape[1]:
                    sums.append(weighted[:, rows] + bias[:, rows])
                else:
                    sums.append(library.broadcast_to(bias[:, rows], sums[0].shape))
            z = activate(sums)
        return last.weight.of(weights) @ z + last.bias.of(weights)
