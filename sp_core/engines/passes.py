"""The passes over one tile that make up a training step, as vector code.

A tile is (columns, TILE), and a buffer of sums (vectors, TILE). `rows` is a multiple of STRIDE.
A sum over rows is kept as LANES partial sums, which are added up once per step.
"""

from __future__ import annotations

from functools import reduce
from itertools import product
from operator import mul
from typing import Any

from sp_core.engines.functions import evaluate
from sp_core.engines.lanes import LANES, Memory, Total, Value, blocks, loop, vectorised
from sp_core.formula import Formula
from sp_core.problem import TILE

# Blocks of 3 vectors by 4 fill 12 of the 16 registers of AVX2, leaving 4 for the operands.
_DEPTH, _REGISTERS = 4, 12
STRIDE = _DEPTH * LANES
_LINE = 16  # numbers in a cache line


@vectorised
def project(
    sums: Memory,
    vectors: Memory,
    tile: Memory,
    ahead: Memory,
    count: Value,
    columns: Value,
    rows: Value,
) -> None:
    """sums = vectors (count, columns) @ tile, whose last column is 1. `ahead` is the next tile."""
    lanes, stride = tile.length, _DEPTH * tile.length
    for first, size in blocks(count, (3, 2, 1)):
        weights = [vectors + (first + i) * columns for i in range(size)]
        cells = list(product(range(_DEPTH), range(size)))
        for row in loop(0, rows, stride):
            totals = {(j, i): Total(weights[i].spread(columns - 1)) for j, i in cells}
            for column in loop(0, columns - 1):
                x = tile + row + column * TILE
                # One vector alone leaves the core no spare loads to fetch the next tile with.
                for line in range(0, stride if size > 1 else 0, _LINE):
                    ahead.prefetch(row * (columns - 1) + column * stride + line)
                for j, i in cells:
                    totals[j, i].add(weights[i].spread(column) * x[j * lanes])
            for j, i in cells:
                sums[(first + i) * TILE + row + j * lanes] = totals[j, i].value


@vectorised
def correlate(
    partial: Memory, left: Memory, tile: Memory, count: Value, columns: Value, rows: Value
) -> None:
    """partial (count, columns, LANES) += left (count, TILE) @ tile.T, whose last column is 1."""
    for first, size in blocks(count, (3, 2, 1)):
        lefts = [left + (first + i) * TILE for i in range(size)]
        places = [partial + (first + i) * columns * LANES for i in range(size)]
        for column, width in blocks(columns - 1, (8, 4, 2, 1) if size == 1 else (4, 2, 1)):
            cells = [
                (places[i] + (column + j) * LANES, [lefts[i], tile + (column + j) * TILE])
                for j, i in product(range(width), range(size))
            ]
            _accumulate(cells, rows)
        _accumulate([(places[i] + (columns - 1) * LANES, [lefts[i]]) for i in range(size)], rows)


def _accumulate(cells: list[tuple[Memory, list[Memory]]], rows: Value) -> None:
    """For each cell (place, factors): place += the sum over rows of the factors' product."""
    # A small block keeps several sums per cell, or each addition would wait for the last.
    ways = max(way for way in (1, 2, 4) if way * len(cells) <= _REGISTERS)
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
    partials: Memory, values: Memory, missing: Memory, slope: Memory, sums: Value, rows: Value
) -> None:
    """For one neuron: partials *= missing, and slope (LANES,) += values · missing."""
    total = Total(slope[0])
    for row in loop(0, rows, STRIDE):
        errors = [missing[row + at] for at in range(0, STRIDE, LANES)]
        terms = [values[row + j * LANES] * error for j, error in enumerate(errors)]
        total.add(sum(terms[1:], terms[0]))
        for vector in loop(0, sums):
            for j, error in enumerate(errors):
                at = vector * TILE + row + j * LANES
                partials[at] = partials[at] * error
    slope[0] = total.value


def activation(formula: Formula) -> Any:
    """The one pass that depends on the neuron: after = before - shift - output * value.

    Over the first `open_rows` rows it stores the values, and the partials in place of the sums.
    The last neuron of a training step gets `closed_rows` instead. `after` is then the network's
    error, so the same pass weights it, does the work of `chain`, and adds to `totals`, (3, LANES):
    the slopes by this neuron's output weight and by the output bias, and the squared error.
    """
    count = len(formula.results) - 1

    def emit(
        sums: Memory,
        values: Memory,
        before: Memory,
        after: Memory,
        weight: Memory,
        totals: Memory,
        shift: Value,
        output: Value,
        k: Value,
        open_rows: Value,
        closed_rows: Value,
    ) -> None:
        # An activation is one long chain of operations; several side by side keep the core busy.
        sums, values, before, after, weight = (
            m.in_vectors_of(STRIDE) for m in (sums, values, before, after, weight)
        )
        shift, output, k = (number.pick([0] * STRIDE) for number in (shift, output, k))

        def activate(row: Value) -> tuple[Value, Value, list[Value]]:
            value, *partials = evaluate(formula, [*(sums[row + j * TILE] for j in range(count)), k])
            return before[row] - shift - output * value, value, partials

        for row in loop(0, open_rows, STRIDE):
            after[row], values[row], partials = activate(row)
            for j, partial in enumerate(partials):
                sums[row + j * TILE] = partial

        running = [Total(totals[j * LANES]) for j in range(3)]
        for row in loop(0, closed_rows, STRIDE):
            error, value, partials = activate(row)
            after[row] = weighted = error * weight[row]
            for j, partial in enumerate(partials):
                sums[row + j * TILE] = partial * weighted
            for total, term in zip(
                running, (weighted * value, weighted, weighted * error), strict=True
            ):
                total.add(term.fold())
        for j, total in enumerate(running):
            totals[j * LANES] = total.value

    return vectorised(emit)
