"""The passes of a training step that serve every neuron, as vector code.

A tile is (columns, height), and a buffer of sums (vectors, height). `rows` is a multiple of STRIDE.
A sum over rows is kept as LANES partial sums, which are added up once per step.
"""

from __future__ import annotations

from functools import reduce
from itertools import product
from operator import mul

from sp_core.engines import BETAS, EPSILON
from sp_core.engines.lanes import LANES, Memory, Total, Value, blocks, loop, vectorised

# Blocks of 3 vectors by 4 fill 12 of the 16 registers of AVX2, leaving 4 for the operands.
# Larger ones measured no faster with AVX-512.
_DEPTH, _SUMS = 4, 12
STRIDE = _DEPTH * LANES
_LINE = 16  # numbers in a cache line

# The rows of one start's state in a descent: its weights, the best weights so far, the gradient,
# Adam's two moments, 1 for each weight that may move, and each weight's decay.
STATE_ROWS = 7
THETA, BEST, GRADIENT, MEAN, SQUARE, FREE, DECAY = range(STATE_ROWS)


@vectorised
def project(
    sums: Memory,
    vectors: Memory,
    tile: Memory,
    ahead: Memory,
    count: Value,
    columns: Value,
    rows: Value,
    height: Value,
) -> None:
    """sums = vectors (count, columns) @ tile, whose last column is 1. `ahead` is the next tile."""
    lanes, stride = tile.length, _DEPTH * tile.length
    for first, size in blocks(count, (3, 2, 1)):
        weights = [vectors + (first + i) * columns for i in range(size)]
        cells = list(product(range(_DEPTH), range(size)))
        for row in loop(0, rows, stride):
            totals = {(j, i): Total(weights[i].spread(columns - 1)) for j, i in cells}
            for column in loop(0, columns - 1):
                x = tile + row + column * height
                # One vector alone leaves the core no spare loads to fetch the next tile with.
                for line in range(0, stride if size > 1 else 0, _LINE):
                    ahead.prefetch(row * (columns - 1) + column * stride + line)
                for j, i in cells:
                    totals[j, i].add(weights[i].spread(column) * x[j * lanes])
            for j, i in cells:
                sums[(first + i) * height + row + j * lanes] = totals[j, i].value


@vectorised
def correlate(
    partial: Memory,
    left: Memory,
    tile: Memory,
    count: Value,
    columns: Value,
    rows: Value,
    height: Value,
) -> None:
    """partial (count, columns, LANES) += left (count, height) @ tile.T, whose last column is 1."""
    for first, size in blocks(count, (3, 2, 1)):
        lefts = [left + (first + i) * height for i in range(size)]
        places = [partial + (first + i) * columns * LANES for i in range(size)]
        for column, width in blocks(columns - 1, (8, 4, 2, 1) if size == 1 else (4, 2, 1)):
            cells = [
                (places[i] + (column + j) * LANES, [lefts[i], tile + (column + j) * height])
                for j, i in product(range(width), range(size))
            ]
            _accumulate(cells, rows)
        _accumulate([(places[i] + (columns - 1) * LANES, [lefts[i]]) for i in range(size)], rows)


def _accumulate(cells: list[tuple[Memory, list[Memory]]], rows: Value) -> None:
    """For each cell (place, factors): place += the sum over rows of the factors' product."""
    # A small block keeps several sums per cell, or each addition would wait for the last.
    ways = max(way for way in (1, 2, 4) if way * len(cells) <= _SUMS)
    totals = [[Total(place[0].like(0)) for _ in range(ways)] for place, _ in cells]
    for row in loop(0, rows, ways * LANES):
        for way in range(ways):
            for each, (_, factors) in zip(totals, cells, strict=True):
                each[way].add(reduce(mul, [factor[row + way * LANES] for factor in factors]))
    for each, (place, _) in zip(totals, cells, strict=True):
        place[0] = sum((total.value for total in each), place[0])


@vectorised
def subtract(missing: Memory, target: Memory, linear: Memory, rows: Value) -> None:
    for row in loop(0, rows, LANES):
        missing[row] = target[row] - linear[row]


@vectorised
def chain(
    partials: Memory,
    values: Memory,
    missing: Memory,
    slope: Memory,
    sums: Value,
    rows: Value,
    height: Value,
) -> None:
    """For one neuron: partials *= missing, and slope (LANES,) += values · missing."""
    total = Total(slope[0])
    for row in loop(0, rows, STRIDE):
        errors = [missing[row + at] for at in range(0, STRIDE, LANES)]
        terms = [values[row + j * LANES] * error for j, error in enumerate(errors)]
        total.add(sum(terms[1:], terms[0]))
        for vector in loop(0, sums):
            for j, error in enumerate(errors):
                at = vector * height + row + j * LANES
                partials[at] = partials[at] * error
    slope[0] = total.value


@vectorised
def gather(gradient: Memory, partial: Memory, scale: Value, first: Value, stop: Value) -> None:
    """gradient[first:stop] = scale * the sums of those partial sums, which start again from 0."""
    for at in loop(first, stop):
        gradient.in_vectors_of(1)[at] = partial[at * LANES].total() * scale.pick([0])
        partial[at * LANES] = scale.like(0)


@vectorised
def adam(state: Memory, size: Value, length: Value, unbias: Value) -> None:
    """One step on a start's state, whose rows hold `size` numbers: whole vectors."""
    theta, gradient = state + size * THETA, state + size * GRADIENT
    mean, square = state + size * MEAN, state + size * SQUARE
    free, decay = state + size * FREE, state + size * DECAY
    for at in loop(0, size, LANES):
        slope = free[at] * gradient[at] + decay[at] * theta[at] * 2
        mean[at] += (slope - mean[at]) * (1 - BETAS[0])
        square[at] += (slope * slope - square[at]) * (1 - BETAS[1])
        theta[at] -= length * mean[at] / ((unbias * square[at]).call("sqrt") + EPSILON)
