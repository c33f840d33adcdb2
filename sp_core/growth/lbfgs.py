"""What L-BFGS remembers of its steps. It is compiled: on small networks NumPy's calls cost more."""

from __future__ import annotations

from collections.abc import Callable

import numba
import numpy as np

from sp_core.engines.compiling import OPTIONS, named_by_content
from sp_core.networks.weights import Array


class History:
    """Improves on `solve`, a first guess at the inverse Hessian, with each point that it sees."""

    def __init__(self, solve: Callable[[Array], Array], steps: int, size: int) -> None:
        self._solve, self._count = solve, -1
        self._changes, self._numbers = np.empty((steps + 2, 3, size)), np.empty((steps + 2, 3))

    def step(self, theta: Array, gradient: Array) -> Array:
        """Take in a point. Returns the estimated inverse Hessian times its gradient."""
        point = np.array([theta, gradient, self._solve(gradient)])
        self._count = _update(self._changes, self._numbers, self._count, point)
        step: Array = point[2]
        return step


def _two_loops(changes: Array, numbers: Array, count: int, point: Array) -> int:
    """`point` is (3, size): theta, the gradient, and solve(gradient), which becomes the step.

    `changes` holds `count` differences of points, then the last point. For each difference,
    `numbers` holds its curvature, the scale that it suggests for `solve`, and its share of a step.
    Returns the new count, which is -1 before the first point.
    """
    size, gradient, step = point.shape[1], point[1], point[2]

    def dot(a: Array, b: Array) -> float:
        total = 0.0
        for at in range(size):
            total += a[at] * b[at]
        return total

    def add(to: Array, factor: float, term: Array) -> None:
        for at in range(size):
            to[at] += factor * term[at]

    kept = 0
    if count >= 0:
        change = changes[count]
        for row in range(3):
            for at in range(size):
                change[row, at] = point[row, at] - change[row, at]
        curved, expected = dot(change[0], change[1]), dot(change[1], change[2])
        numbers[count, 0], numbers[count, 1] = curved, curved / expected
        kept = count + (curved > 1e-6 * expected > 0)
    for row in range(3):
        for at in range(size):
            changes[kept, row, at] = point[row, at]
    for i in range(kept - 1, -1, -1):
        numbers[i, 2] = dot(changes[i, 0], gradient) / numbers[i, 0]
        add(gradient, -numbers[i, 2], changes[i, 1])
        add(step, -numbers[i, 2], changes[i, 2])
    for at in range(size * (kept > 0)):
        step[at] *= numbers[kept - 1, 1]
    for i in range(kept):
        add(step, numbers[i, 2] - dot(changes[i, 1], step) / numbers[i, 0], changes[i, 0])
    return kept


# Sums may be reordered into vectors, in an order that the processor alone decides.
_update = numba.njit(cache=True, fastmath={"reassoc", "contract"}, **OPTIONS)(
    named_by_content(_two_loops)
)
