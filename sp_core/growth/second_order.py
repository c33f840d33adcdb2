"""Training every weight at once: Levenberg-Marquardt steps, with L-BFGS steps between them.

A gradient costs a small part of what the Gauss-Newton matrix does. So each factorised matrix is
used again, as the first guess of a run of L-BFGS steps. On the largest problems even that costs
more than it saves, and L-BFGS runs alone.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from sp_core.engines import Engine
from sp_core.growth.curvature import Curvature, jacobian
from sp_core.growth.lbfgs import History
from sp_core.networks.weights import Array, Weights
from sp_core.rows.tiles import Tiled

_LARGEST_JACOBIAN = 10_000_000  # cells
_BETWEEN, _ALONE = 15, 60  # L-BFGS steps after a Levenberg-Marquardt step, and in place of one
_FIRST_DAMPING, _LEAST_DAMPING, _ATTEMPTS = 1e-2, 1e-7, 12
_CONVERGED = 1e-5  # relative gain of one step


class _Point(NamedTuple):
    theta: Array  # (size,)
    mse: float
    slope: Array  # (size,) the MSE's gradient


class Minimiser:
    """Minimises MSE + weight_decay * noise / rows * the sum of squares of the penalised weights.

    The noise is estimated as it goes: the MSE, corrected for the parameters spent on reaching it.
    So one weight_decay suits clean and noisy targets, and few rows or many.
    """

    def __init__(
        self, engine: Engine, table: Tiled, weight_decay: float, largest_matrix: int
    ) -> None:
        self.largest_matrix = largest_matrix  # its side: parameters or rows, whichever are fewer
        self.engine, self.table, self.weight_decay = engine, table, weight_decay
        self.target = table.tiled(table.y)
        self.spent = 0.0  # effective parameters; kept from stage to stage

    def __call__(self, weights: Weights, steps: int) -> Weights:
        self.like, self.damping, rows = weights, _FIRST_DAMPING, self.table.rows
        self.loss = self.engine.loss(weights, self.table, self.target)
        point = self._at(weights.flat())
        penalised = self.engine.architecture.penalised(
            len(weights.output), len(weights.linear)
        ).flat()
        size = len(penalised)
        factorise = size <= self.largest_matrix or (
            rows <= self.largest_matrix and size * rows <= _LARGEST_JACOBIAN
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
        if not (architecture := self.engine.architecture).unit_gate:
            return _Point(theta, *self.loss(theta))
        architecture.constrain(weights := self.like.like(theta))
        mse, slope = self.loss(theta)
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
        history = History(solve, steps, len(point.theta))
        if previous is not None:
            history.step(previous.theta, self._gradient(previous))
        value = self._value(point)
        for _ in range(steps):
            step = history.step(point.theta, self._gradient(point))
            for length in (1, 0.3, 0.1, 0.01, 0.001):
                tried = self._at(point.theta - length * step)
                if (lower := self._value(tried)) < value:
                    break
            else:
                break
            point, value = tried, lower
        return point
