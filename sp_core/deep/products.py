"""Gathering rows, and a layer's three matrix products, as vector code, on one tile of a batch.

A tile is (features, STRIDE), of which the first `rows` columns are used: a multiple of RUN.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from llvmlite import ir

from sp_core.engines.lanes import LANES, REGISTERS, Memory, Total, Value, blocks, loop, vectorised

RUN = 32  # rows that are worked on side by side
HEIGHT = 64  # rows in a tile, so that a layer's sums stay near the core
STRIDE = HEIGHT + 16  # not a power of two, or a tile's features would evict each other
_WIDTHS = [LANES * vectors for vectors in (4, 2, 1) if 8 * vectors <= REGISTERS]
_TILE_WIDTHS = [width for width in _WIDTHS if width >= min(RUN, _WIDTHS[0])]


@vectorised
def gather(tile: Memory, table: Memory, places: Memory, columns: Value, rows: Value) -> None:
    """tile = table[places].T, where the table is (any, columns) and the places are int64."""
    whole = columns & -LANES
    for row in loop(0, rows, LANES):
        lines = [table + _index(places + row + at) * columns for at in range(LANES)]
        for column in loop(0, whole, LANES):
            for at, vector in enumerate(_transposed([line[column] for line in lines])):
                tile[(column + at) * STRIDE + row] = vector
        for column in loop(whole, columns):
            for at, line in enumerate(lines):
                tile.in_vectors_of(1)[column * STRIDE + row + at] = line.in_vectors_of(1)[column]


@vectorised
def project(
    sums: Memory,
    weight: Memory,
    bias: Memory,
    features: Memory,
    count: Value,
    inputs: Value,
    rows: Value,
) -> None:
    """sums = bias + weight @ features, where weight is (count, inputs)."""

    def store(row: Value, column: Value, total: Value) -> None:
        sums[row * STRIDE + column] = total + bias.spread(row)

    def left(row: Value, at: Value) -> Value:
        return weight.spread(row * inputs + at)

    _multiply(left, features, STRIDE, store, count, inputs, rows, _TILE_WIDTHS)


@vectorised
def propagate(
    slopes: Memory, weight: Memory, sums: Memory, count: Value, inputs: Value, rows: Value
) -> None:
    """The slopes by a layer's features, from those by its sums: weight.T @ sums."""

    def store(row: Value, column: Value, total: Value) -> None:
        slopes[row * STRIDE + column] = total

    def left(row: Value, at: Value) -> Value:
        return weight.spread(at * inputs + row)

    _multiply(left, sums, STRIDE, store, inputs, count, rows, _TILE_WIDTHS)


@vectorised
def correlate(
    gradient: Memory,
    sums: Memory,
    features: Memory,
    turned: Memory,
    count: Value,
    inputs: Value,
    rows: Value,
) -> None:
    """gradient += sums @ features.T, which is (count, inputs). `turned` is room for features.T.

    Features of 0 follow the last, up to a whole vector. So a row of the gradient runs over into
    the next, but adds nothing there.
    """
    padded = (inputs + (LANES - 1)) & -LANES
    stride = ((padded + 15) & -32) + 16  # an odd number of cache lines
    for feature in loop(0, padded, LANES):
        for row in loop(0, rows, LANES):
            square = [features[(feature + at) * STRIDE + row] for at in range(LANES)]
            for at, vector in enumerate(_transposed(square)):
                turned[(row + at) * stride + feature] = vector

    def store(row: Value, column: Value, total: Value) -> None:
        gradient[row * inputs + column] += total

    def left(row: Value, at: Value) -> Value:
        return sums.spread(row * STRIDE + at)

    _multiply(left, turned, stride, store, count, rows, padded, _WIDTHS)


def _multiply(
    left: Callable[[Value, Value], Value],
    right: Memory,
    stride: Value | int,
    store: Callable[[Value, Value, Value], None],
    rows: Value,
    depth: Value,
    columns: Value,
    widths: Sequence[int],
) -> None:
    """(rows, depth) @ (depth, columns), in blocks whose totals fill the registers."""
    for column, width in blocks(columns, widths):
        vectors = range(0, width, LANES)
        tallest = min((REGISTERS - 1) // len(vectors) - 1, 8)
        for row, height in blocks(rows, (tallest, 4, 2, 1)):
            zero = right[column].like(0)
            totals = [[Total(zero) for _ in vectors] for _ in range(height)]
            for at in loop(0, depth):
                line = [right[at * stride + column + offset] for offset in vectors]
                for down, across in enumerate(totals):
                    factor = left(row + down, at)
                    for total, vector in zip(across, line, strict=True):
                        total.add(factor * vector)
            for down, across in enumerate(totals):
                for total, offset in zip(across, vectors, strict=True):
                    store(row + down, column + offset, total.value)


def _index(place: Memory) -> Value:
    return Value(place.builder, place.builder.load(place.start))


def _transposed(square: list[Value]) -> list[Value]:
    """LANES vectors, with rows for columns."""
    size = LANES
    while size := size // 2:
        for at in range(LANES):
            if not at & size:
                square[at], square[at + size] = _swap(square[at], square[at + size], size)
    return square


def _swap(a: Value, b: Value, size: int) -> tuple[Value, Value]:
    """Exchange a's odd runs of `size` lanes for b's even ones."""

    def shuffled(offset: int) -> Value:
        lanes = [at + offset + (LANES - size if at & size else 0) for at in range(LANES)]
        mask = ir.VectorType(ir.IntType(32), LANES)(lanes)
        return Value(a.builder, a.builder.shuffle_vector(a.code, b.code, mask))

    return shuffled(0), shuffled(size)
