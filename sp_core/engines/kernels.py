"""The compiled loops. They serve every neuron: its own passes are called by address.

`theta` is Weights.flat() in float32.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from sp_core.engines import BETAS
from sp_core.engines.addresses import Addresses
from sp_core.engines.compiling import OPTIONS, call, kernel
from sp_core.engines.passes import (
    BEST,
    DECAY,
    GRADIENT,
    STRIDE,
    THETA,
    adam,
    chain,
    correlate,
    gather,
    project,
    subtract,
)
from sp_core.networks.weights import Array

# A named tuple, passed to a kernel as a plain one: Numba takes a microsecond to recognise names.
Plain = tuple[Any, ...]
f32 = np.float32
inlined: Any = numba.extending.register_jitable(no_cfunc_wrapper=True, **OPTIONS)

# Numbers in a run of tiles. All starts take it in turn while it is in the first-level cache, and
# after it the sum of squares moves to a float64. A lone start is faster on longer runs.
_RUN = 8192
# Partial sums after those of the weights: the slope by the output bias, then the squared error.
EXTRA_SUMS = 2


class Shape(NamedTuple):
    neurons: int
    sums: int  # of each neuron
    rows: int
    skip: bool
    unit_gate: bool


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
    """missing = target - the network's output on one tile.

    With `close`, the last neuron's pass also weights that error and starts on the gradient.
    """
    neurons, count, skip = shape.neurons, shape.sums, shape.skip
    sums, values, missing, target, weight, totals = buffers
    (columns, height), vectors = tile.shape, neurons * count
    first_output = (vectors + 1) * columns
    project(sums, theta, tile, ahead, vectors + skip, columns, rows, height)
    before, shift = target, theta[first_output - 1]
    if skip:
        subtract(missing, target, sums[vectors], rows)
        before, shift = missing, f32(0)
    for i in range(neurons):
        closed = rows if close and i == neurons - 1 else 0
        memory = (sums[i * count], values[i], before, missing, weight, totals)
        call(neuron, memory + (shift, theta[first_output + i], k, rows - closed, closed, height))  # noqa: RUF005
        before, shift = missing, f32(0)


@inlined  # type: ignore[untyped-decorator]
def _rows(shape: Shape, tiles: Array, tile: int) -> int:
    """How many rows of a tile are in use, rounded up to whole strides."""
    height: int = tiles.shape[2]
    left = shape.rows - tile * height
    return height if left > height else (left + STRIDE - 1) // STRIDE * STRIDE


@kernel
def forward(
    neuron: int,
    sizes: Plain,
    theta: Array,
    k: float,
    tiles: Array,
    missing: Array,
    sums: Array,
    values: Array,
) -> None:
    """missing (tiles, height) -= the output. Buffers as long as `tiles` keep all activations."""
    shape = Shape(*sizes)
    for t in range(len(tiles)):
        at, row = t % len(sums), missing[t]
        rows = _rows(shape, tiles, t)
        buffers = (sums[at], values[at], row, row, row, values[at, -1])
        _forward(neuron, shape, theta, f32(k), tiles[t], tiles[t], rows, buffers, np.bool_(False))


@inlined  # type: ignore[untyped-decorator]
def _sweep(
    neuron: Addresses,
    shape: Shape,
    theta: Array,
    k: Any,
    data: Any,
    work: Any,
    first: int,
    run: int,
) -> None:
    """Add a run of tiles to the partial sums."""
    neurons, count, skip = shape.neurons, shape.sums, shape.skip
    tiles, target, weight = data
    sums, values, partial = work
    (_, columns, height), vectors, last = tiles.shape, neurons * count, len(tiles) - 1
    if neurons == 1 and not skip:
        rows = min(run * height, shape.rows - first * height)
        memory = (theta, tiles[first], target[first], weight[first], partial)
        call(neuron.alone, memory + (k, columns, rows, height))  # noqa: RUF005
        return
    # With a skip, the error takes the place of the linear sum, and is correlated with the rest.
    missing, outputs = sums[vectors], partial[(vectors + 1) * columns :]
    for t in range(first, min(first + run, last + 1)):
        rows, ahead = _rows(shape, tiles, t), tiles[min(t + 1, last)]
        buffers = (sums, values, missing, target[t], weight[t], outputs[neurons - 1])
        _forward(neuron.activation, shape, theta, k, tiles[t], ahead, rows, buffers, np.bool_(True))
        for i in range(neurons - 1):
            chain(sums[i * count], values[i], missing, outputs[i], count, rows, height)
        correlate(partial, sums, tiles[t], vectors + skip, columns, rows, height)


@inlined  # type: ignore[untyped-decorator]
def _gradient(shape: Shape, columns: int, theta: Array, partial: Array, gradient: Array) -> None:
    """The MSE's gradient from the partial sums, which are left at 0."""
    neurons, block, scale = shape.neurons, shape.sums * columns, f32(-2 / shape.rows)
    size = len(partial) - EXTRA_SUMS
    for i in range(neurons):
        gather(gradient, partial, scale * theta[size - neurons + i], i * block, (i + 1) * block)
    gather(gradient, partial, scale, neurons * block, size)
    output_bias = size - neurons - 1
    gather(gradient[output_bias:], partial[size], scale, 0, 1)


@inlined  # type: ignore[untyped-decorator]
def _along_gates(shape: Shape, columns: int, theta: Array, other: Array, normalise: Any) -> None:
    """Take from `other` its part along each unit gate, or bring the gates to unit length."""
    if not shape.unit_gate:
        return
    for i in range(shape.neurons):
        first, dot = i * shape.sums * columns, f32(0)
        for at in range(first, first + columns - 1):
            dot += theta[at] * other[at]
        share = f32(1) - f32(1) / f32(math.sqrt(dot)) if normalise else dot
        for at in range(first, first + columns - 1):
            other[at] -= share * theta[at]


@kernel
def descend(
    passes: Plain, sizes: Plain, states: Array, ks: Array, rate: float, data: Any, work: Any
) -> None:
    """Adam for len(ks) - 1 steps from several starts, which share each reading of the table.

    `states` is (starts, STATE_ROWS, size), padded to whole vectors. With no steps, it leaves the
    gradient of the MSE. `least` gets each start's least objective, or NaN if one was not finite.
    """
    neuron, shape = Addresses(*passes), Shape(*sizes)
    (tiles, targets, weight), (sums, values, partials, least, squares) = data, work
    columns, size = tiles.shape[1], partials.shape[1] - EXTRA_SUMS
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
                _sweep(neuron, shape, states[i, THETA], ks[step], own_data, own_work, first, run)
                spare = states[i, GRADIENT]  # until `_gradient` fills it
                gather(spare, partials[i, size + 1], f32(1), 0, 1)
                squares[i] += spare[0]
        first_power, second_power = first_power * BETAS[0], second_power * BETAS[1]
        length, unbias, failed = f32(rate / (1 - first_power)), f32(1 / (1 - second_power)), 0
        for i in range(len(states)):
            theta, best = states[i, THETA], states[i, BEST]
            gradient, decay = states[i, GRADIENT], states[i, DECAY]
            _gradient(shape, columns, theta, partials[i], gradient)
            penalty = f32(0)
            for at in range(size):
                penalty += decay[at] * theta[at] * theta[at]
            objective, squares[i] = squares[i] / shape.rows + penalty, 0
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
