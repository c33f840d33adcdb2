"""What L-BFGS remembers of its steps. It is compiled: on small networks NumPy's calls cost more."""

from __future__ import annotations

from collections.abc import Callable

import numba
import numpy as np

from sp_core.engines.compiling import OPTIONS, named_by_content
from sp_core.networks.weights import Array

# The rows of a point, and of a difference of two points. SOLVED is solve(gradient).
THETA, GRADIENT, SOLVED = range(3)
# What is known of a difference: its curvature, the scale that it suggests for `solve`, and its
# share of the present step.
CURVATURE, SCALE, SHARE = range(3)


class History:
    """Improves on `solve`, a first guess at the inverse Hessian, with each point that it sees."""

    def __init__(self, solve: Callable[[Array], Array], steps: int, size: int) -> None:
        self._solve, self._count = solve, -1
        self._changes, self._numbers = np.empty((steps + 2, 3, size)), np.empty((steps + 2, 3))

    def step(self, theta: Array, gradient: Array) -> Array:
        """Take in a point. Returns the estimated inverse Hessian times its gradient."""
        point = np.array([theta, gradient, self._solve(gradient)])
        self._count = _update(self._changes, self._numbers, self._count, point)
        step: Array = point[SOLVED]
        return step


def _two_loops(changes: Array, numbers: Array, count: int, point: Array) -> int:
    """`point` is (3, size), and its row SOLVED becomes the step.

    `changes` holds `count` differences of points, then the last point; `numbers` describes them.
    Returns the new count, which is -1 before the first point.
    """
    size, gradient, step = point.shape[1], point[GRADIENT], point[SOLVED]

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
        curved = dot(change[THETA], change[GRADIENT])
        expected = dot(change[GRADIENT], change[SOLVED])
        numbers[count, CURVATURE], numbers[count, SCALE] = curved, curved / expected
        kept = count + 1 if curved > 1e-6 * expected > 0 else count
    for row in range(3):
        for at in range(size):
            changes[kept, row, at] = point[row, at]
    for i in range(kept - 1, -1, -1):
        numbers[i, SHARE] = dot(changes[i, THETA], gradient) / numbers[i, CURVATURE]
        add(gradient, -numbers[i, SHARE], changes[i, GRADIENT])
        add(step, -numbers[i, SHARE], changes[i, SOLVED])
    if kept > 0:
        for at in range(size):
            step[at] *= numbers[kept - 1, SCALE]
    for i in range(kept):
        along = dot(changes[i, GRADIENT], step) / numbers[i, CURVATURE]
        add(step, numbers[i, SHARE] - along, changes[i, THETA])
    return kept


# Sums may be reordered into vectors, in an order that the processor alone decides.
_update = numba.njit(cache=True, fastmath={"reassoc", "contract"}, **OPTIONS)(
    named_by_content(_two_loops)
)
