"""The weights of a network with one hidden layer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sp_core.neurons import Neuron

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Weights:
    """output · neuron(hidden · x) + linear · x, where x ends in a 1 that carries the biases."""

    hidden: Array  # (neurons, sums, columns)
    linear: Array  # (columns,); zero but for the output bias, unless there is a skip
    output: Array  # (neurons,)

    @classmethod
    def zeros(cls, neurons: int, sums: int, columns: int) -> Weights:
        return cls(np.zeros((neurons, sums, columns)), np.zeros(columns), np.zeros(neurons))

    def __add__(self, other: Weights) -> Weights:
        """The network that computes the sum of the two."""
        return Weights(
            np.concatenate([self.hidden, other.hidden]),
            self.linear + other.linear,
            np.concatenate([self.output, other.output]),
        )

    def times(self, factor: float) -> Weights:
        """The network whose output is `factor` times this one's."""
        return Weights(self.hidden, self.linear * factor, self.output * factor)

    def merged(self) -> Weights:
        """The same function for `Neuron.merged` with a skip: 2n + 1 vectors in place of 3n."""
        gate, plus, minus = self.hidden.transpose(1, 0, 2)
        hidden = np.stack([gate, plus - minus], axis=1)
        return Weights(hidden, self.linear + self.output @ minus, self.output)

    def unmerged(self) -> Weights:
        """Undo `merged`, each neuron taking an equal share of the linear term."""
        gate, slope = self.hidden.transpose(1, 0, 2)
        minus = np.broadcast_to(self.linear / len(gate), gate.shape)
        hidden = np.stack([gate, self.output[:, None] * slope + minus, minus], axis=1)
        return Weights(hidden, np.zeros_like(self.linear), np.ones(len(gate)))

    def flat(self, dtype: type = np.float64) -> Array:
        """(size,): hidden, then linear, then output."""
        return np.concatenate([self.hidden.ravel(), self.linear, self.output], dtype=dtype)

    def like(self, flat: Array) -> Weights:
        """Views of (size, ...), in the shapes of these weights."""
        a, b = self.hidden.size, self.hidden.size + self.linear.size
        return Weights(flat[:a].reshape(self.hidden.shape + flat.shape[1:]), flat[a:b], flat[b:])


@dataclass(frozen=True)
class Architecture:
    """What a network is made of, and so which of its weights may move, and how."""

    neuron: Neuron
    k: float
    skip: bool
    unit_gate: bool

    def free(self, neurons: int, columns: int) -> Weights:
        """1 for each weight that is a parameter, 0 for those that stay zero."""
        hidden = np.ones((neurons, self.neuron.sums, columns))
        hidden[:, self.neuron.sums - self.neuron.scalars :, :-1] = 0
        linear = np.full(columns, float(self.skip))
        linear[-1] = 1
        return Weights(hidden, linear, np.ones(neurons))

    def penalised(self, neurons: int, columns: int) -> Weights:
        """1 for each weight that decays: all but the output bias, learnt scalars and unit gates."""
        mask = self.free(neurons, columns)
        mask.hidden[:, self.neuron.sums - self.neuron.scalars :] = 0
        if self.unit_gate:
            mask.hidden[:, 0, :-1] = 0
        mask.linear[-1] = 0
        return mask

    def constrain(self, weights: Weights) -> None:
        """Bring the gates back to unit length, bias aside, if they are to have it."""
        if self.unit_gate:
            gates = weights.hidden[:, 0, :-1]
            gates /= np.linalg.norm(gates, axis=1, keepdims=True)

    def project(self, weights: Weights, changes: Weights) -> None:
        """Take out of `changes`, which may have a trailing axis, all that `weights` may not do."""
        changes.hidden[:, self.neuron.sums - self.neuron.scalars :, :-1] = 0
        changes.linear[:-1] *= self.skip
        if self.unit_gate:
            gates, moves = weights.hidden[:, 0, :-1], changes.hidden[:, 0, :-1]
            moves -= np.einsum("nc,n...->nc...", gates, np.einsum("nc,nc...->n...", gates, moves))
