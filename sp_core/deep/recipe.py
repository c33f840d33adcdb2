"""What is the same for every neuron and is no setting: the first weights, and the optimiser.

The waves follow Gorishniy et al. (embeddings for numerical features). The learnt scale of each
input, and its faster pace, follow Holzmüller et al. (RealMLP).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sp_core.deep.problem import DeepProblem
from sp_core.networks.deep_shape import Shape
from sp_core.networks.weights import Array
from sp_core.neurons import resolve
from sp_core.settings.deep import DeepSettings

BETAS, EPSILON = (0.9, 0.95), 1e-8  # AdamW's
_WARM_UP = 0.05  # share of the steps in which the rate rises
_MEMORY = 1 / 16  # share of the steps that the running average of the weights looks back on
# An embedded input has a slow wave and a fast one. The fast one starts low, since it fits noise.
_FREQUENCIES = (0.2, 0.6)  # turns per unit
_FREQUENCY_SPREAD = 0.4  # of their logarithms
_HEIGHTS = (0.4, 0.2)
_PACE = 10.0  # of scales and heights, so that an input can be turned up or off early in training


@dataclass(frozen=True, eq=False)
class Optimiser:
    """A step is `weights -= rate * (pace * Adam's direction + decay * weights)`.

    A running average then moves toward the weights by the share `averaging`. It is the average
    that is scored and kept, since a checkpoint taken at a high rate is otherwise noisy.
    """

    pace: Array  # (size,) float32
    decay: Array  # (size,) float32
    averaging: float

    @staticmethod
    def of(shape: Shape, weight_decay: float, steps: int) -> Optimiser:
        """Biases, learnt scalars and the embedding are not decayed."""
        pace, decay = np.ones(shape.size, np.float32), np.zeros(shape.size, np.float32)
        for layer in shape.dense:
            layer.weight.of(decay[None])[:] = weight_decay
        if embedding := shape.embedding:
            embedding.scale.of(pace[None])[:] = embedding.height.of(pace[None])[:] = _PACE
        return Optimiser(pace, decay, min(1 / (_MEMORY * steps), 1))


def rate_shares(done: Array) -> Array:
    """The share of the learning rate at each share of the steps: a rise, then half a cosine."""
    shares: Array = np.minimum(done / _WARM_UP, 1) * (1 + np.cos(np.pi * done)) / 2
    return shares


def shape_of(problem: DeepProblem, settings: DeepSettings) -> Shape:
    sources = None
    if settings.inputs == "embeddings":
        sources = tuple(np.repeat(problem.graded, len(_FREQUENCIES)).tolist())
    neuron, columns = resolve(settings.neuron), problem.input_map(settings.inputs).columns
    return Shape(neuron, columns, sources, settings.layers, settings.width, problem.classes)


def first_weights(
    shape: Shape,
    problem: DeepProblem,
    scalar: float | None,
    members: int,
    random: np.random.Generator,
) -> Array:
    """(members, size) float32. Each member predicts the target's mean, or the classes' shares."""
    weights = np.zeros((members, shape.size), np.float32)
    *hidden, last = shape.dense
    for layer in hidden:
        weight, (weighted, inputs) = layer.weight.of(weights), layer.weight.shape
        weight[:] = random.standard_normal(weight.shape, np.float32) / math.sqrt(inputs)
        layer.bias.of(weights)[:, weighted:] = shape.neuron.scalar_start(scalar)
    if shape.classes:
        last.bias.of(weights)[:] = np.log(problem.shares)[:, None]
    if embedding := shape.embedding:
        waves = embedding.frequency.shape
        turns = random.lognormal(0, _FREQUENCY_SPREAD, (members, *waves))
        embedding.scale.of(weights)[:] = 1
        embedding.frequency.of(weights)[:] = math.tau * turns * np.resize(_FREQUENCIES, waves)
        embedding.phase.of(weights)[:] = random.uniform(-math.pi, math.pi, (members, *waves))
        embedding.height.of(weights)[:] = np.resize(_HEIGHTS, waves)
    return weights
