"""Training every weight at once: Levenberg-Marquardt steps, with L-BFGS steps between them.

A gradient costs a small part of what the Gauss-Newton matrix does. So each factorised matrix is
used again, as the first guess of a run of L-BFGS steps. On the largest problems even that costs
more than it saves, and L-BFGS runs alone.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrsv

from sp_core.curvature import Curvature, jacobian
from sp_core.engines import Engine
from sp_core.problem import Table
from sp_core.weights import Array, Weights

LARGEST_MATRIX = 1500  # parameters or rows, whichever are fewer
LARGEST_JACOBIAN = 10_000_000  # cells
_BETWEEN, _ALONE = 15, 60  # L-BFGS steps after a Levenberg-Marquardt step, and in place of one
_FIRST_DAMPING, _LEAST_DAMPING, _ATTEMPTS = 1e-2, 1e-7, 12
_CONVERGED = 1e-5  # relative gain of one step


@dataclass(frozen=True, eq=False)
class _Point:
    theta: Array  # (size,)
    mse: float
    slope: Array  # (size,) the MSE's gradient


class Minimiser:
    """Minimises MSE + weight_decay * noise / rows * the sum of squares of the penalised weights.

    The noise is estimated as it goes: the MSE, corrected for the parameters spent on reaching it.
    So one weight_decay suits clean and noisy targets, and few rows or many.
    """

    def __init__(self, engine: Engine, table: Table, weight_decay: float) -> None:
        self.engine, self.table, self.weight_decay = engine, table, weight_decay
        self.target = table.tiled(table.y)
        self.spent = 0.0  # effective parameters; kept from stage to stage

    def __call__(self, weights: Weights, steps: int) -> Weights:
        self.like, self.damping, rows = weights, _FIRST_DAMPING, self.table.rows
        point = self._at(weights.flat())
        penalised = self.engine.architecture.penalised(
            len(weights.output), len(weights.linear)
        ).flat()
        size = len(penalised)
        factorise = size <= LARGEST_MATRIX or (
            rows <= LARGEST_MATRIX and size * rows <= LARGEST_JACOBIAN
        )
        for turn in range(steps):
            noise = point.mse / max(1 - self.spent / rows, 0.02)
            self.strength = self.weight_decay * noise / rows
            self.decay, before = self.strength * penalised, point
            if factorise:
                point = self._levenberg_marquardt(point, turn)
            else:
                self.spent = max(self.spent, min(size, rows) / 2)
                point = self._lbfgs(point, None, lambda gradient: gradient / 100, _ALONE)
            if not self._value(point) < (1 - _CONVERGED) * self._value(before):
                break
        return weights.like(point.theta)

    def _at(self, theta: Array) -> _Point:
        architecture, weights = self.engine.architecture, self.like.like(theta)
        architecture.constrain(weights)
        mse, slope = self.engine.gradient(weights, self.table, self.target)
        if architecture.unit_gate:
            architecture.project(weights, weights.like(slope))
        return _Point(theta, mse, slope)

    def _value(self, point: _Point) -> float:
        return point.mse + float((self.decay * point.theta) @ point.theta)

    def _gradient(self, point: _Point) -> Array:
        gradient: Array = point.slope + 2 * self.decay * point.theta
        return gradient

    def _levenberg_marquardt(self, point: _Point, turn: int) -> _Point:
        curvature = Curvature(jacobian(self.engine, self.like.like(point.theta), self.table, turn))
        gradient, value = self._gradient(point), self._value(point)
        for _ in range(_ATTEMPTS):
            if curvature.damp(2 * self.strength + self.damping):
                step = -curvature.solve(gradient)
                tried = self._at(point.theta + step)
                promised = float((self.damping * step - gradient) @ step) / 2
                if self._value(tried) < value and promised > 0:
                    # Nielsen's rule: the better the model foretold the gain, the less damping.
                    kept = min((value - self._value(tried)) / promised, 1)
                    self.damping = max(
                        self.damping * max(1 / 3, 1 - (2 * kept - 1) ** 3), _LEAST_DAMPING
                    )
                    if self.weight_decay and turn % 3 == 2:
                        self.spent = curvature.effective_parameters()
                    return self._lbfgs(tried, point, curvature.solve, _BETWEEN)
            self.damping *= 4
        return point

    def _lbfgs(
        self, point: _Point, previous: _Point | None, solve: Callable[[Array], Array], steps: int
    ) -> _Point:
        memory = _Memory(solve, steps, len(point.theta))
        if previous is not None:
            memory.add(previous.theta, self._gradient(previous))
        value = self._value(point)
        for _ in range(steps):
            memory.add(point.theta, self._gradient(point))
            step = memory.step()
            for length in (1, 0.3, 0.1, 0.01, 0.001):
                tried = self._at(point.theta - length * step)
                if (lower := self._value(tried)) < value:
                    break
            else:
                break
            point, value = tried, lower
        return point


class _Memory:
    """L-BFGS's two loops as matrix products, which take few calls from Python."""

    def __init__(self, solve: Callable[[Array], Array], steps: int, size: int) -> None:
        self.solve, self.count, self.scale = solve, 0, 1.0
        # For each pair of points: the change in theta, in the gradient, and in solve(gradient).
        self.changes = np.empty((3, steps, size))
        self.products = np.zeros((steps, steps))
        self.latest: Array | None = None

    def add(self, theta: Array, gradient: Array) -> None:
        earlier, self.latest = self.latest, np.array([theta, gradient, self.solve(gradient)])
        if earlier is None:
            return
        n = self.count
        _, turned, solved = self.changes[:, n] = self.latest - earlier
        self.products[: n + 1, n] = self.changes[0, : n + 1] @ turned
        curved, expected = self.products[n, n], turned @ solved
        if curved > 1e-6 * expected > 0:
            self.count, self.scale = n + 1, curved / expected

    def step(self) -> Array:
        """The estimated inverse Hessian times the latest gradient."""
        assert self.latest is not None
        _, gradient, step = self.latest
        if self.count:
            moved, turned, solved = self.changes[:, : self.count]
            products = self.products[: self.count, : self.count]
            first = dtrsv(products, moved @ gradient)
            step = self.scale * (step - first @ solved)
            step += dtrsv(products, products.diagonal() * first - turned @ step, trans=1) @ moved
        return np.asarray(step)
