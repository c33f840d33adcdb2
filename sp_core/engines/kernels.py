"""The compiled loops. They serve every neuron: its own passes are called by address.

`theta` is Weights.flat() in float32, and `shape` is (neurons, sums, rows, skip, unit gate).
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from sp_core.engines import BETAS
from sp_core.engines.compiling import OPTIONS, call, kernel, named_by_content
from sp_core.engines.neuron_passes import activation, alone
from sp_core.engines.passes import STRIDE, adam, chain, correlate, gather, project, subtract
from sp_core.formula import Formula
from sp_core.networks.weights import Array

Shape = tuple[int, int, int, int, int]
Passes = tuple[int, int]
f32 = np.float32
inlined: Any = numba.extending.register_jitable(no_cfunc_wrapper=True, **OPTIONS)

# Numbers in a run of tiles. All starts take it in turn while it is in the first-level cache, and
# after it the sum of squares moves to a float64. A lone start is faster on longer runs.
_RUN = 8192


def _activation(
    a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any, j: Any, k: Any, m: Any
) -> None:
    emitted(a, b, c, d, e, f, g, h, i, j, k, m)  # type: ignore[name-defined]  # noqa: F821


def _alone(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any) -> None:
    emitted(a, b, c, d, e, f, g, h, i)  # type: ignore[name-defined]  # noqa: F821


@cache
def own_passes(formula: Formula) -> list[Any]:
    """A neuron's `activation` and `alone` as C functions, whose addresses make its `Passes`."""
    memory, number, index = types.CPointer(types.float32), types.float32, types.int64
    return [
        numba.cfunc(types.void(*kinds, index, index, index), cache=True, **OPTIONS)(
            named_by_content(function, formula, emitted=emitter(formula))
        )
        for function, emitter, kinds in (
            (_activation, activation, [memory] * 6 + [number] * 3),
            (_alone, alone, [memory] * 5 + [number]),
        )
    ]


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
    (columns, height), vectors = tile.shape, neurons * count
    first_output = (vectors + 1) * columns
    project(sums, theta, tile, ahead, vectors + skip, columns, rows, height)
    before, shift = target, theta[first_output - 1]
    if skip:
        subtract(missing, target, sums[vectors], rows)
        before, shift = missing, f32(0)
    for i in range(neurons):
        closed = rows * close * (i == neurons - 1)
        memory = (sums[i * count], values[i], before, missing, weight, totals)
        call(neuron, memory + (shift, theta[first_output + i], k, rows - closed, closed, height))  # noqa: RUF005
        before, shift = missing, f32(0)


@inlined  # type: ignore[untyped-decorator]
def _rows(shape: Shape, tiles: Array, tile: int) -> int:
    height: int = tiles.shape[2]
    left = shape[2] - tile * height
    return height if left > height else (left + STRIDE - 1) // STRIDE * STRIDE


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
    """missing (tiles, height) -= the output. Buffers as long as `tiles` keep all activations."""
    for t in range(len(tiles)):
        at, row = t % len(sums), missing[t]
        buffers = (sums[at], values[at], row, row, row, values[at, -1])
        _forward(
            neuron,
            shape,
            theta,
            f32(k),
            tiles[t],
            tiles[t],
            _rows(shape, tiles, t),
            buffers,
            np.int64(0),
        )


@inlined  # type: ignore[untyped-decorator]
def _sweep(
    neuron: Passes, shape: Shape, theta: Array, k: Any, data: Any, work: Any, first: int, run: int
) -> None:
    """Add a run of tiles to the partial sums."""
    neurons, count, all_rows, skip, _ = shape
    tiles, target, weight = data
    sums, values, partial = work
    (_, columns, height), vectors, last = tiles.shape, neurons * count, len(tiles) - 1
    if neurons + skip == 1:
        rows = min(run * height, all_rows - first * height)
        memory = (theta, tiles[first], target[first], weight[first], partial)
        call(neuron[1], memory + (k, columns, rows, height))  # noqa: RUF005
        return
    # With a skip, the error takes the place of the linear sum, and is correlated with the rest.
    missing, outputs = sums[vectors], partial[(vectors + 1) * columns :]
    for t in range(first, min(first + run, last + 1)):
        rows, ahead = _rows(shape, tiles, t), tiles[t + (t < last)]
        buffers = (sums, values, missing, target[t], weight[t], outputs[neurons - 1])
        _forward(neuron[0], shape, theta, k, tiles[t], ahead, rows, buffers, np.int64(1))
        for i in range(neurons - 1):
            chain(sums[i * count], values[i], missing, outputs[i], count, rows, height)
        correlate(partial, sums, tiles[t], vectors + skip, columns, rows, height)


@inlined  # type: ignore[untyped-decorator]
def _gradient(shape: Shape, columns: int, theta: Array, partial: Array, gradient: Array) -> None:
    """The MSE's gradient from the partial sums, which are left at 0."""
    neurons, count, rows, _, _ = shape
    block, size, scale = count * columns, len(partial) - 2, f32(-2 / rows)
    for i in range(neurons):
        gather(gradient, partial, scale * theta[size - neurons + i], i * block, (i + 1) * block)
    gather(gradient, partial, scale, neurons * block, size)
    gather(gradient[size - neurons - 1 :], partial[size], scale, 0, 1)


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
    neuron: Passes, shape: Shape, states: Array, ks: Array, rate: float, data: Any, work: Any
) -> None:
    """Adam for len(ks) - 1 steps from several starts, which share each reading of the table.

    A state's rows, padded to whole vectors: theta, the best theta, the gradient, Adam's two
    moments, the mask of free weights, and each weight's decay. With no steps, it leaves the
    gradient of the MSE. `least` gets each start's least objective, or NaN if one was not finite.
    """
    (tiles, targets, weight), (sums, values, partials, least, squares) = data, work
    columns, size = tiles.shape[1], partials.shape[1] - 2
    run = max(1, (_RUN if len(states) > 1 else 4 * _RUN) // tiles[0].size)
    runs, first_power, second_power = (len(tiles) + run - 1) // run, 1.0, 1.0
    for i in range(len(states)):
        least[i], squares[i] = math.inf, 0
    for step in range(len(ks)):
        for turn in range(runs):
            # Every other step goes backwards, and so starts on tiles that are still in the cache.
            first = run * (runs - 1 - turn if step % 2 else turn)
            for i in range(len(states)):
                own_data, own_work = (tiles, targets[i], weight), (sums, values, partials[i])
                _sweep(neuron, shape, states[i, 0], ks[step], own_data, own_work, first, run)
                gather(states[i, 2], partials[i, size + 1], f32(1), 0, 1)
                squares[i] += states[i, 2, 0]
        first_power, second_power = first_power * BETAS[0], second_power * BETAS[1]
        length, unbias, failed = f32(rate / (1 - first_power)), f32(1 / (1 - second_power)), 0
        for i in range(len(states)):
            theta, best, gradient, decay = states[i, 0], states[i, 1], states[i, 2], states[i, 6]
            _gradient(shape, columns, theta, partials[i], gradient)
            penalty = f32(0)
            for at in range(size):
                penalty += decay[at] * theta[at] * theta[at]
            objective, squares[i] = squares[i] / shape[2] + penalty, 0
            if not objective < math.inf:
                least[i], failed = math.nan, failed + 1
            elif objective < least[i] and ks[step] == ks[-1]:
                least[i] = objective
                for at in range(size):
                    best[at] = theta[at]
            if step < len(ks) - 1:
                _along_gates(shape, columns, theta, gradient, np.bool_(False))
                adam(states[i], len(theta), length, unbias)
                _along_gates(shape, columns, theta, theta, np.bool_(True))
        if failed == len(states):
            return
