"""The torch engine: the reference, for any neuron on any device."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sp_core.engines import BETAS, EPSILON, Descent
from sp_core.problem import Table
from sp_core.weights import Architecture, Array, Weights

_CELLS = 2**24  # weighted sums held at a time, which bounds the memory that autograd keeps


class TorchEngine:
    """See `Engine`. Candidates train as one batch, and a step moves nothing to or from the host."""

    def __init__(self, architecture: Architecture, device: str) -> None:
        self.architecture = architecture
        try:
            self._device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:  # torch asserts that it was built for CUDA
            raise ValueError(f"device {device!r} cannot be used: {error}") from error
        self._tables: dict[Table, tuple[Tensor, Tensor]] = {}

    def train(
        self, starts: Sequence[Weights], table: Table, target: Array, descent: Descent
    ) -> list[tuple[float, Weights]]:
        like, goal, ks = starts[0], self._tensor(target), descent.ks.tolist()
        neurons, _, columns = like.hidden.shape
        free = self._tensor(self.architecture.free(neurons, columns).flat())
        decay = descent.decay * self._tensor(self.architecture.penalised(neurons, columns).flat())
        theta = self._tensor(np.stack([start.flat() for start in starts]))
        gates = _split(theta, like)[0][:, :, 0, :-1]
        adam = torch.optim.Adam([theta], descent.learning_rate, BETAS, EPSILON)
        best, least = theta.clone(), theta.new_full((len(starts),), torch.inf)
        failed = torch.zeros_like(least, dtype=torch.bool)
        for k in ks:
            mse, gradient = self._gradient(theta, like, k, table, goal)
            objective = mse + (decay * theta**2).sum(1)
            failed |= ~objective.isfinite()
            if k == ks[-1]:
                best = torch.where((objective < least)[:, None], theta, best)
                least = torch.minimum(objective, least)
            if self.architecture.unit_gate:
                slopes = _split(gradient, like)[0][:, :, 0, :-1]
                slopes -= gates * (gates * slopes).sum(-1, keepdim=True)
            theta.grad = free * gradient + 2 * decay * theta
            adam.step()
            if self.architecture.unit_gate:
                gates /= gates.norm(dim=-1, keepdim=True)
        objectives = least.masked_fill(failed, torch.nan).tolist()
        return list(zip(objectives, map(like.like, _array(best)), strict=True))

    def gradient(self, weights: Weights, table: Table, target: Array) -> tuple[float, Array]:
        theta, k = self._tensor(weights.flat())[None], self.architecture.k
        mse, gradient = self._gradient(theta, weights, k, table, self._tensor(target))
        free = self.architecture.free(len(weights.output), len(weights.linear))
        return float(mse), _array(gradient[0]) * free.flat()

    def predict(self, weights: Weights, table: Table) -> Array:
        theta, x = self._tensor(weights.flat())[None], self._on_device(table)[0]
        outputs = [
            self._output(theta, weights, self.architecture.k, x[:, block])[0]
            for block in _blocks(table.rows, weights, 1)
        ]
        return _array(torch.cat(outputs))

    def activations(self, weights: Weights, tiles: Array) -> tuple[Array, Array]:
        sums = torch.einsum("nsc,tcr->tnsr", self._tensor(weights.hidden), self._tensor(tiles))
        with torch.enable_grad():
            values = self.architecture.neuron(sums.requires_grad_().unbind(2), self.architecture.k)
            (partials,) = torch.autograd.grad(values.sum(), sums)
        return values.numpy(force=True), partials.flatten(1, 2).numpy(force=True)

    def _gradient(
        self, theta: Tensor, like: Weights, k: float, table: Table, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """MSE (candidates,) and gradient (candidates, size)."""
        (x, weight), leaf = self._on_device(table), theta.detach().requires_grad_()
        mse, gradient = theta.new_zeros(len(theta)), torch.zeros_like(theta)
        for block in _blocks(table.rows, like, len(theta)):
            with torch.enable_grad():
                errors = self._output(leaf, like, k, x[:, block]) - target.ravel()[block]
                part = errors**2 @ weight[block] / table.rows
                gradient += torch.autograd.grad(part.sum(), leaf)[0]
            mse += part.detach()
        return mse, gradient

    def _output(self, theta: Tensor, like: Weights, k: float, x: Tensor) -> Tensor:
        """theta (candidates, size) and x (columns, rows) -> (candidates, rows)."""
        hidden, linear, output = _split(theta, like)
        values: Tensor = self.architecture.neuron((hidden @ x).unbind(2), k)
        return (output[:, :, None] * values).sum(1) + linear @ x

    def _on_device(self, table: Table) -> tuple[Tensor, Tensor]:
        if table not in self._tables:
            x = self._tensor(table.tiles).transpose(0, 1).flatten(1)
            self._tables[table] = x, self._tensor(table.weight).ravel()
        return self._tables[table]

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)


def _split(theta: Tensor, like: Weights) -> tuple[Tensor, Tensor, Tensor]:
    hidden, linear, output = theta.split([like.hidden.size, like.linear.size, like.output.size], 1)  # type: ignore[no-untyped-call]
    return hidden.unflatten(1, like.hidden.shape), linear, output


def _blocks(rows: int, like: Weights, candidates: int) -> list[slice]:
    size = max(256, _CELLS // (candidates * like.hidden[..., 0].size))
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def _array(tensor: Tensor) -> Array:
    return tensor.numpy(force=True).astype(float)
