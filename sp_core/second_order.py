"""Training every weight at once: Levenberg-Marquardt steps, with L-BFGS steps between them.

A gradient costs a small part of what the Gauss-Newton matrix and its factor do. So each factor is
used again, as the first guess of a run of L-BFGS steps. Past LARGEST parameters even that costs
more than it saves, and L-BFGS runs alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from sp_core.engines import Engine
from sp_core.problem import TILE, Table
from sp_core.weights import Array, Weights

LARGEST = 1500
INNER = 10
ROWS_PER = 4
MIN_ROWS = 2048
EVIDENCE = True
_TILES = 2


@dataclass(frozen=True, eq=False)
class _Point:
    theta: Array
    mse: float
    value: float
    gradient: Array


class Objective:
    """MSE + decay * the sum of squares of the penalised weights, as a function of flat weights."""

    def __init__(self, engine: Engine, like: Weights, table: Table, weight_decay: float) -> None:
        self.engine, self.like, self.table, self.weight_decay = engine, like, table, weight_decay
        self.target = table.tiled(table.y)
        shape = len(like.output), len(like.linear)
        self.fixed = np.flatnonzero(engine.architecture.free(*shape).flat() == 0)
        self.penalised = engine.architecture.penalised(*shape).flat()
        self.decay = 0 * self.penalised

    def at(self, theta: Array) -> _Point:
        weights = self.like.like(theta)
        self.engine.architecture.constrain(weights)
        mse, gradient = self.engine.gradient(weights, self.table, self.target)
        if self.engine.architecture.unit_gate:
            gates, slopes = weights.hidden[:, 0, :-1], self.like.like(gradient).hidden[:, 0, :-1]
            slopes -= gates * (gates * slopes).sum(axis=1, keepdims=True)
        pull = self.decay * theta
        return _Point(theta, mse, mse + pull @ theta, gradient + 2 * pull)

    def curvature(self, theta: Array, turn: int) -> Array:
        weights, table = self.like.like(theta), self.table
        neurons, sums, columns = weights.hidden.shape
        count = min(len(table.tiles), -(-max(MIN_ROWS, ROWS_PER * len(theta)) // TILE))
        chosen = (turn * count + np.arange(count)) % len(table.tiles)
        gram = np.zeros((len(theta), len(theta)), np.float32, order="F")
        tiles = table.tiles[chosen]
        values, partials = self.engine.activations(weights, tiles)
        partials *= np.repeat(weights.output, sums).astype(np.float32)[:, None]
        jacobian = np.empty((len(theta), TILE), np.float32)
        scale = 2 / table.weight[chosen].sum(dtype=float)
        for at, root in enumerate(np.sqrt(table.weight[chosen])):
            x = tiles[at] * root
            np.multiply(
                partials[at, :, None],
                x,
                out=jacobian[: weights.hidden.size].reshape(-1, columns, TILE),
            )
            jacobian[weights.hidden.size : -neurons] = x
            jacobian[-neurons:] = values[at] * root
            gram = blas.ssyrk(scale, jacobian.T, 1.0, gram, trans=1, lower=1, overwrite_c=1)
        gram[self.fixed] = gram[:, self.fixed] = 0
        if self.engine.architecture.unit_gate:
            stiffness = gram.diagonal().max()
            for i, gate in enumerate(weights.hidden[:, 0, :-1]):
                span = slice(i * sums * columns, i * sums * columns + columns - 1)
                gram[span, span] += stiffness * np.outer(gate, gate)
        return gram


def minimise(objective: Objective, theta: Array, steps: int) -> Array:
    point, damping, rows = objective.at(theta), 1e-2, objective.table.rows
    used = 0.0
    for turn in range(steps):
        gram = objective.curvature(point.theta, turn) if len(theta) <= LARGEST else None
        if EVIDENCE and gram is not None and turn % 5 == 1 and objective.weight_decay:
            matrix = gram.copy(order="F")
            ridge = 2 * objective.decay.max() + 1e-6
            matrix.flat[:: len(theta) + 1] += ridge
            factor, failed = lapack.spotrf(matrix, lower=1, overwrite_a=1)
            if not failed:
                inverse = lapack.strtri(factor, lower=1, overwrite_c=1)[0]
                used = len(theta) - ridge * float(np.einsum("ij,ij", inverse, inverse))
        noise = point.mse / max(1 - used / rows, 0.02) ** EVIDENCE
        objective.decay = objective.penalised * (objective.weight_decay * noise / rows)
        point = objective.at(point.theta)
        before = point.value
        if gram is None:
            point = _quasi_newton(objective, point, None, lambda g: g, 5 * INNER)
            continue
        for _ in range(12):
            matrix = gram.copy(order="F")
            matrix.flat[:: len(theta) + 1] += 2 * objective.decay + damping
            factor, failed = lapack.spotrf(matrix, lower=1, overwrite_a=1, clean=0)
            if not failed:

                def solve(g):
                    return blas.strsv(
                        factor, blas.strsv(factor, g, lower=1), lower=1, trans=1
                    ).astype(float)

                step = -solve(point.gradient)
                tried = objective.at(point.theta + step)
                gain = (point.value - tried.value) / (
                    0.5 * (damping * step - point.gradient) @ step + 1e-300
                )
                if gain > 0:
                    damping = max(damping * max(1 / 3, 1 - (2 * min(gain, 1) - 1) ** 3), 1e-7)
                    point = _quasi_newton(objective, tried, point, solve, INNER)
                    break
            damping *= 4
        else:
            break
        if before - point.value < 1e-5 * before:
            break
    return point.theta


def _quasi_newton(objective, point, last, solve, steps):
    pairs = []
    scale = 1.0 if last else 0.01
    for _ in range(steps):
        if last is not None:
            s, y = point.theta - last.theta, point.gradient - last.gradient
            sy = s @ y
            if sy > 1e-8 * math.sqrt((s @ s) * (y @ y)):
                pairs = [*pairs[-9:], (s, y, 1 / sy)]
                scale = sy / (y @ solve(y))
        q, alphas = point.gradient.copy(), []
        for s, y, rho in reversed(pairs):
            alphas.append(rho * blas.ddot(s, q))
            q = blas.daxpy(y, q, a=-alphas[-1])
        q = scale * solve(q)
        for s, y, rho in pairs:
            q = blas.daxpy(s, q, a=alphas.pop() - rho * blas.ddot(y, q))
        for length in (1, 0.3, 0.1, 0.01):
            tried = objective.at(point.theta - length * q)
            if tried.value < point.value:
                break
        else:
            break
        last, point = point, tried
    return point
