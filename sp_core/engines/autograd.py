"""The torch engine: the reference, for any neuron on any device."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from sp_core.engines import BETAS, EPSILON, Descent, Loss, Run, Start, alike
from sp_core.networks.weights import Architecture, Array, Weights
from sp_core.rows.tiles import Tiled

_CELLS = 2**24  # weighted sums held at a time, which bounds the memory that autograd keeps

# Each table's columns (columns, rows) and its rows' shares of the MSE (rows,), moved there once.
_moved: WeakKeyDictionary[Tiled, dict[torch.device, tuple[Tensor, Tensor]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Batch:
    """Several tables, filled up to one length with rows of no share."""

    x: Tensor  # (tables, columns, rows)
    share: Tensor  # (tables, rows)
    target: Tensor  # (tables, starts, rows)


class TorchEngine:
    """See `Engine`. Starts and folds train as one batch, and a step moves nothing to the host."""

    def __init__(self, architecture: Architecture, device: str) -> None:
        self.architecture = architecture
        try:
            self._device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:  # torch asserts that it was built for CUDA
            raise ValueError(f"device {device!r} cannot be used: {error}") from error

    def train(self, starts: Sequence[Start], descent: Descent) -> list[Run]:
        batches: dict[tuple[object, ...], list[list[Start]]] = defaultdict(list)
        for group in alike(starts):
            batches[group[0].weights.hidden.shape, len(group)].append(group)
        runs: dict[Start, Run] = {}
        for batch in batches.values():
            runs.update(zip(chain(*batch), self._descend(batch, descent), strict=True))
        return [runs[start] for start in starts]

    def loss(self, like: Weights, table: Tiled, target: Array) -> Loss:
        batch, k = self._batch([[Start(like, table, target)]]), self.architecture.k
        free = self.architecture.free(len(like.output), len(like.linear)).flat()

        def at(theta: Array) -> tuple[float, Array]:
            mse, gradient = self._gradient(self._tensor(theta)[None, None], like, k, batch)
            return float(mse), _array(gradient[0, 0]) * free

        return at

    def predict(self, weights: Weights, table: Tiled) -> Array:
        theta, x = self._tensor(weights.flat())[None, None], self._on_device(table)[0][None]
        outputs = [
            self._output(theta, weights, self.architecture.k, x[..., block])[0, 0]
            for block in _blocks(table.rows, weights, 1)
        ]
        return _array(torch.cat(outputs))

    def activations(self, weights: Weights, tiles: Array) -> tuple[Array, Array]:
        sums = torch.einsum("nsc,tcr->tnsr", self._tensor(weights.hidden), self._tensor(tiles))
        with torch.enable_grad():
            values = self.architecture.neuron(sums.requires_grad_().unbind(2), self.architecture.k)
            (partials,) = torch.autograd.grad(values.sum(), sums)
        return values.numpy(force=True), partials.flatten(1, 2).numpy(force=True)

    def _descend(self, groups: list[list[Start]], descent: Descent) -> list[Run]:
        """Each group has one table, and as many starts as the others, all of one shape."""
        like, batch, ks = groups[0][0].weights, self._batch(groups), descent.ks.tolist()
        neurons, _, columns = like.hidden.shape
        free = self._tensor(self.architecture.free(neurons, columns).flat())
        strength = np.array([[[descent.weight_decay / group[0].table.rows]] for group in groups])
        decay = self._tensor(strength * self.architecture.penalised(neurons, columns).flat())
        theta = self._tensor(np.array([[s.weights.flat() for s in group] for group in groups]))
        gates = _split(theta, like)[0][..., 0, :-1]
        adam = torch.optim.Adam([theta], descent.learning_rate, BETAS, EPSILON)
        best, least = theta.clone(), theta.new_full(theta.shape[:2], torch.inf)
        failed = torch.zeros_like(least, dtype=torch.bool)
        for k in ks:
            mse, gradient = self._gradient(theta, like, k, batch)
            objective = mse + (decay * theta**2).sum(-1)
            failed |= ~objective.isfinite()
            if k == ks[-1]:
                best = torch.where((objective < least)[..., None], theta, best)
                least = torch.minimum(objective, least)
            if self.architecture.unit_gate:
                slopes = _split(gradient, like)[0][..., 0, :-1]
                slopes -= gates * (gates * slopes).sum(-1, keepdim=True)
            theta.grad = free * gradient + 2 * decay * theta
            adam.step()
            if self.architecture.unit_gate:
                gates /= gates.norm(dim=-1, keepdim=True)
        objectives = least.masked_fill(failed, torch.nan).ravel().tolist()
        return list(map(Run, objectives, map(like.like, _array(best.flatten(0, 1)))))

    def _gradient(
        self, theta: Tensor, like: Weights, k: float, batch: _Batch
    ) -> tuple[Tensor, Tensor]:
        """MSE (tables, starts) and gradient (tables, starts, size)."""
        leaf = theta.detach().requires_grad_()
        mse, gradient = theta.new_zeros(theta.shape[:2]), torch.zeros_like(theta)
        for block in _blocks(batch.x.shape[-1], like, mse.numel()):
            with torch.enable_grad():
                errors = self._output(leaf, like, k, batch.x[..., block]) - batch.target[..., block]
                part = (errors**2 * batch.share[:, None, block]).sum(-1)
                gradient += torch.autograd.grad(part.sum(), leaf)[0]
            mse += part.detach()
        return mse, gradient

    def _output(self, theta: Tensor, like: Weights, k: float, x: Tensor) -> Tensor:
        """theta (tables, starts, size) and x (tables, columns, rows) -> (tables, starts, rows)."""
        hidden, linear, output = _split(theta, like)
        sums = (hidden.flatten(1, 3) @ x).unflatten(1, hidden.shape[1:4])  # type: ignore[no-untyped-call]
        values: Tensor = self.architecture.neuron(sums.unbind(3), k)
        return (output[..., None] * values).sum(2) + linear @ x

    def _batch(self, groups: list[list[Start]]) -> _Batch:
        tables = [group[0].table for group in groups]
        rows = max(table.rows for table in tables)

        def stacked(parts: Sequence[Tensor], mode: str) -> Tensor:
            if len(parts) == 1:
                return parts[0][None]
            return torch.stack([pad(part, (0, rows - part.shape[-1]), mode) for part in parts])

        xs, shares = zip(*map(self._on_device, tables), strict=True)
        targets = [
            self._tensor(np.array([start.target.ravel()[: table.rows] for start in group]))
            for group, table in zip(groups, tables, strict=True)
        ]
        # A row is repeated, since a user's neuron may not be finite at a row of zeros.
        return _Batch(
            stacked(xs, "replicate"), stacked(shares, "constant"), stacked(targets, "constant")
        )

    def _on_device(self, table: Tiled) -> tuple[Tensor, Tensor]:
        moved = _moved.setdefault(table, {})
        if self._device not in moved:
            x = self._tensor(table.tiles).transpose(0, 1).flatten(1)[:, : table.rows]
            moved[self._device] = x, self._tensor(table.weight.ravel()[: table.rows] / table.rows)
        return moved[self._device]

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)


def _split(theta: Tensor, like: Weights) -> tuple[Tensor, Tensor, Tensor]:
    hidden, linear, output = theta.split([like.hidden.size, like.linear.size, like.output.size], 2)  # type: ignore[no-untyped-call]
    return hidden.unflatten(2, like.hidden.shape), linear, output


def _blocks(rows: int, like: Weights, starts: int) -> list[slice]:
    size = max(256, _CELLS // (starts * like.hidden[..., 0].size))
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def _array(tensor: Tensor) -> Array:
    return tensor.numpy(force=True).astype(float)
