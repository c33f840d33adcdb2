"""The compiled loops. They serve every neuron: its own pass is called by address.

`theta` is Weights.flat() in float32, and `shape` is (neurons, sums, rows, skip, unit gate).
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from sp_core.engines import BETAS, EPSILON
from sp_core.engines.compiling import OPTIONS, call, kernel, named_by_content
from sp_core.engines.lanes import LANES
from sp_core.engines.passes import STRIDE, activation, chain, correlate, project, subtract
from sp_core.formula import Formula
from sp_core.problem import TILE
from sp_core.weights import Array

Shape = tuple[int, int, int, int, int]
f32 = np.float32
inlined: Any = numba.extending.register_jitable(no_cfunc_wrapper=True, **OPTIONS)

# Tiles between two emptyings of the float32 sum of squares into a float64.
_FLUSH = 4


@cache
def neuron_pass(formula: Formula) -> Any:
    """`passes.activation` as a C function."""

    def run(
        a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any, j: Any, k: Any
    ) -> None:
        emitted(a, b, c, d, e, f, g, h, i, j, k)  # type: ignore[name-defined]  # noqa: F821

    function = named_by_content(run, formula, emitted=activation(formula))
    kinds = [types.CPointer(types.float32)] * 6 + [types.float32] * 3 + [types.int64] * 2
    return numba.cfunc(types.void(*kinds), cache=True, **OPTIONS)(function)


@inlined  # type: ignore[untyped-decorator]
def _forward(
    neuron: int,
    shape: Shape,
    theta: Array,
    k: Any,
    tile: Array,
    ahead: Array,
    rows: int,
    buffers: Any,
    close: Any,
) -> None:
    """missing = target - the network's output on one tile."""
    neurons, count, _, skip, _ = shape
    sums, values, missing, target, weight, totals = buffers
    columns, vectors = len(tile), neurons * count
    first_output = (vectors + 1) * columns
    project(sums, theta, tile, ahead, vectors + skip, columns, rows)
    before, shift = target, theta[first_output - 1]
    if skip:
        subtract(missing, target, sums[vectors], rows)
        before, shift = missing, f32(0)
    for i in range(neurons):
        closed = rows * close * (i == neurons - 1)
        memory = (sums[i * count], values[i], before, missing, weight, totals)
        call(neuron, memory + (shift, theta[first_output + i], k, rows - closed, closed))  # noqa: RUF005
        before, shift = missing, f32(0)


@inlined  # type: ignore[untyped-decorator]
def _rows(shape: Shape, tile: int) -> int:
    left = shape[2] - tile * TILE
    return TILE if left > TILE else (left + STRIDE - 1) // STRIDE * STRIDE


@kernel
def forward(
    neuron: int,
    shape: Shape,
    theta: Array,
    k: float,
    tiles: Array,
    missing: Array,
    sums: Array,
    values: Array,
) -> None:
    """missing (tiles, TILE) -= the output. Buffers as long as `tiles` keep all activations."""
    for t in range(len(tiles)):
        at, row = t % len(sums), missing[t]
        buffers = (sums[at], values[at], row, row, row, values[at, -1])
        _forward(
            neuron, shape, theta, f32(k), tiles[t], tiles[t], _rows(shape, t), buffers, np.int64(0)
        )


@inlined  # type: ignore[untyped-decorator]
def _lanes(partial: Array, at: int) -> Any:
    total = partial[at, 0]
    for lane in range(1, LANES):
        total += partial[at, lane]
    return total


@inlined  # type: ignore[untyped-decorator]
def _gradient(
    neuron: int, shape: Shape, theta: Array, k: Any, data: Any, work: Any, gradient: Array
) -> float:
    """The MSE; fills `gradient`."""
    neurons, count, all_rows, skip, _ = shape
    tiles, target, weight = data
    sums, values, partial = work
    columns, vectors, size = tiles.shape[1], neurons * count, len(theta)
    first_output = size - neurons
    # With a skip, the error takes the place of the linear sum, and is correlated with the rest.
    missing, squares = sums[vectors], 0.0
    for at in range(size + 2):
        for lane in range(LANES):
            partial[at, lane] = 0
    last = len(tiles) - 1
    for t in range(last + 1):
        rows = _rows(shape, t)
        buffers = (sums, values, missing, target[t], weight[t], partial[size - 1])
        _forward(
            neuron, shape, theta, k, tiles[t], tiles[t + (t < last)], rows, buffers, np.int64(1)
        )
        for i in range(neurons - 1):
            chain(sums[i * count], values[i], missing, partial[first_output + i], count, rows)
        correlate(partial, sums, tiles[t], vectors + skip, columns, rows)
        if (last - t) % _FLUSH == 0:
            for lane in range(LANES):
                squares += partial[size + 1, lane]
                partial[size + 1, lane] = 0
    scale = f32(-2 / all_rows)
    for at in range(size):
        gradient[at] = scale * _lanes(partial, at)
    gradient[first_output - 1] = scale * _lanes(partial, size)
    for i in range(neurons):
        output, block = theta[first_output + i], gradient[i * count * columns :]
        for at in range(count * columns):
            block[at] *= output
    return squares / all_rows


@inlined  # type: ignore[untyped-decorator]
def _along_gates(shape: Shape, columns: int, theta: Array, other: Array, normalise: Any) -> None:
    """Take from `other` its part along each unit gate, or bring the gates to unit length."""
    for i in range(shape[0] * shape[4]):
        first, dot = i * shape[1] * columns, f32(0)
        for at in range(first, first + columns - 1):
            dot += theta[at] * other[at]
        share = f32(1) - f32(1) / f32(math.sqrt(dot)) if normalise else dot
        for at in range(first, first + columns - 1):
            other[at] -= share * theta[at]


@kernel
def descend(
    neuron: int, shape: Shape, state: Array, ks: Array, rate: float, data: Any, work: Any
) -> float:
    """Adam for len(ks) - 1 steps. Returns the least objective, or NaN if one was not finite.

    The rows of `state`: theta, the best theta, the gradient, Adam's two moments, the mask of free
    weights, and each weight's decay. With no steps, it leaves the gradient of the MSE.
    """
    theta, best, gradient, mean, square = state[0], state[1], state[2], state[3], state[4]
    free, decay, columns = state[5], state[6], data[0].shape[1]
    least, first_power, second_power = math.inf, 1.0, 1.0
    for step in range(len(ks)):
        objective = _gradient(neuron, shape, theta, ks[step], data, work, gradient)
        penalty = f32(0)
        for at in range(len(theta)):
            penalty += decay[at] * theta[at] * theta[at]
        objective += penalty
        if not objective < math.inf:
            return math.nan
        if objective < least and ks[step] == ks[-1]:
            least = objective
            for at in range(len(theta)):
                best[at] = theta[at]
        if step == len(ks) - 1:
            break
        _along_gates(shape, columns, theta, gradient, np.bool_(False))
        first_power, second_power = first_power * BETAS[0], second_power * BETAS[1]
        length, unbias = f32(rate / (1 - first_power)), f32(1 / (1 - second_power))
        for at in range(len(theta)):
            slope = free[at] * gradient[at] + f32(2) * decay[at] * theta[at]
            mean[at] += f32(1 - BETAS[0]) * (slope - mean[at])
            square[at] += f32(1 - BETAS[1]) * (slope * slope - square[at])
            theta[at] -= length * mean[at] / (f32(math.sqrt(unbias * square[at])) + f32(EPSILON))
        _along_gates(shape, columns, theta, theta, np.bool_(True))
    return least
