"""The reference engine: torch autograd, for any neuron on any device. Members are one batch."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from sp_core.deep.problem import EngineRows
from sp_core.deep.recipe import BETAS, EPSILON, Optimiser
from sp_core.networks.deep_shape import Shape
from sp_core.networks.weights import Array
from sp_core.settings.deep import DeepSettings


class TorchEngine:
    """See `Engine`. AdamW is spelt out, since a process's first torch optimiser takes seconds."""

    def __init__(
        self, shape: Shape, weights: Array, optimiser: Optimiser, settings: DeepSettings
    ) -> None:
        self._shape, self._activate = shape, partial(shape.neuron, k=settings.k)
        self._tensor = partial(torch.as_tensor, device=settings.device)
        self._weights, self._average = self._tensor(weights.copy()), self._tensor(weights.copy())
        self._pace, self._decay = self._tensor(optimiser.pace), self._tensor(optimiser.decay)
        self._mean, self._square = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._averaging, self._steps = optimiser.averaging, 0

    def descend(self, table: EngineRows, places: Array, rates: Array) -> Array:
        z, y, weight = self._rows(table, places)
        total = self._weights.new_zeros(len(places))
        for step, rate in enumerate(rates.tolist()):
            with torch.enable_grad():
                weights = self._weights.detach().requires_grad_()
                losses = self._losses(weights, z[:, step], y[:, step], weight[:, step])
                (gradient,) = torch.autograd.grad(losses.sum() / places.shape[2], weights)
            total += losses.detach()
            self._update(gradient, rate)
        return total.numpy(force=True).astype(float)

    def loss(self, member: int, table: EngineRows, places: Array) -> float:
        weights = self._average[member : member + 1]
        return float(self._losses(weights, *self._rows(table, places[None])))

    def weights(self) -> Array:
        return self._average.numpy(force=True)

    def _rows(self, table: EngineRows, places: Array) -> list[Tensor]:
        return [self._tensor(array[places]) for array in (table.z, table.y, table.weight)]

    def _losses(self, weights: Tensor, z: Tensor, y: Tensor, weight: Tensor) -> Tensor:
        """z is (members, rows, columns) -> (members,) sums over the rows."""
        outputs = self._shape.outputs(weights, z.mT, self._activate, torch)
        if self._shape.classes:
            losses = torch.nn.functional.cross_entropy(outputs, y.long(), reduction="none")
        else:
            losses = (outputs[:, 0] - y).square()
        return (losses * weight).sum(dim=1)

    def _update(self, gradient: Tensor, rate: float) -> None:
        self._steps += 1
        self._mean.lerp_(gradient, 1 - BETAS[0])
        self._square.lerp_(gradient.square(), 1 - BETAS[1])
        size = (self._square / (1 - BETAS[1] ** self._steps)).sqrt_().add_(EPSILON)
        direction = (self._mean / (1 - BETAS[0] ** self._steps)).div_(size).mul_(self._pace)
        self._weights.sub_(direction.addcmul_(self._weights, self._decay), alpha=rate)
        self._average.lerp_(self._weights, self._averaging)
