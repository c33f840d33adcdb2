"""The Gauss-Newton matrix of the MSE, and solving with it."""

from __future__ import annotations

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from sp_core.engines import Engine
from sp_core.networks.weights import Array, Weights
from sp_core.rows.tiles import Tiled

# A sample of rows gives curvature enough, since every step is judged on all of them.
_LEAST_ROWS, _ROWS_PER_PARAMETER = 2048, 4


def jacobian(engine: Engine, weights: Weights, table: Tiled, turn: int) -> Array:
    """J (size, sampled rows) float32, with J @ J.T near the Hessian. Each turn samples afresh."""
    neurons, sums, columns = weights.hidden.shape
    size = weights.hidden.size + columns + neurons
    wanted = max(_LEAST_ROWS, _ROWS_PER_PARAMETER * size)
    count = min(len(table.tiles), -(-wanted // table.height))
    first = turn * count % len(table.tiles)
    chosen = np.sort((first + np.arange(count)) % len(table.tiles))
    rows = int(np.minimum(table.rows - chosen * table.height, table.height).sum())

    def by_row(tiles: Array) -> Array:
        return tiles.transpose(1, 0, 2).reshape(tiles.shape[1], -1)[:, :rows]

    tiles, weight = table.tiles[chosen], table.weight[chosen].ravel()[:rows]
    values, partials = map(by_row, engine.activations(weights, tiles))
    root = np.sqrt(2 * weight / weight.sum())
    x = by_row(tiles) * root
    partials = (
        partials.reshape(neurons, sums, 1, rows)
        * weights.output.astype(np.float32)[:, None, None, None]
    )
    result = np.empty((size, rows), np.float32)
    parts = weights.like(result)
    np.multiply(partials, x, out=parts.hidden)
    parts.linear[:], parts.output[:] = x, values * root
    engine.architecture.project(weights, parts)
    return result


class Curvature:
    """Solves (J @ J.T + ridge) step = gradient, on whichever side of J is the shorter."""

    def __init__(self, jacobian: Array) -> None:
        self._dual = 3 * jacobian.shape[1] < 2 * len(jacobian)
        # The dual form takes a difference of nearly equal vectors, which float32 would lose.
        self._jacobian = jacobian.astype(float) if self._dual else jacobian
        syrk, self._trsv = get_blas_funcs(("syrk", "trsv"), (self._jacobian,))
        self._potrf, self._trtri = get_lapack_funcs(("potrf", "trtri"), (self._jacobian,))
        self._gram = syrk(1.0, self._jacobian.T, trans=not self._dual, lower=1)

    def damp(self, ridge: float) -> bool:
        """Factorise for this ridge. False if it is too small to outweigh rounding."""
        matrix = self._gram.copy(order="F")
        matrix.flat[:: len(matrix) + 1] += ridge
        self._factor, failed = self._potrf(matrix, lower=1, overwrite_a=1, clean=0)
        self._ridge = ridge
        return not failed

    def solve(self, gradient: Array) -> Array:
        if not self._dual:
            return self._substitute(gradient).astype(float)
        explained = self._jacobian @ self._substitute(gradient @ self._jacobian)
        step: Array = (gradient - explained) / self._ridge
        return step

    def _substitute(self, vector: Array) -> Array:
        half = self._trsv(self._factor, vector, lower=1)
        solution: Array = self._trsv(self._factor, half, lower=1, trans=1)
        return solution

    def effective_parameters(self) -> float:
        """How many directions the rows, not the ridge, decide."""
        inverse = self._trtri(self._factor, lower=1)[0]
        return max(0.0, len(inverse) - self._ridge * float(np.einsum("ij,ij", inverse, inverse)))
