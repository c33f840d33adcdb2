"""Compiled prediction in float64, for many rows."""

from __future__ import annotations

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from sp_core.engines.compiling import OPTIONS, named_by_content
from sp_core.engines.functions import evaluate
from sp_core.engines.lanes import Memory, Value, loop, vectorised
from sp_core.engines.passes import project
from sp_core.formula import Formula
from sp_core.networks.weights import Array, Weights

_HEIGHT = 256  # rows in a tile


def predict(formula: Formula, k: float, centre: Array, weights: Weights, x: Array) -> Array:
    """(rows, inputs) -> (rows,)."""
    x = x if x.dtype == np.float32 else x.astype(float, copy=False)
    vectors = np.vstack([weights.hidden.reshape(-1, len(weights.linear)), weights.linear])
    tile, sums, out = (
        np.zeros((len(centre), _HEIGHT)),
        np.zeros((len(vectors), _HEIGHT)),
        np.empty(len(x)),
    )
    kernel = _kernel(formula, weights.hidden.shape[1], x.dtype)
    kernel(x, centre.copy(), vectors, weights.output.copy(), k, tile, sums, out)
    return out


def _loop(
    x: Array,
    centre: Array,
    vectors: Array,
    output: Array,
    k: float,
    tile: Array,
    sums: Array,
    out: Array,
) -> None:
    total = sums[len(sums) - 1]  # starts as the linear term
    for start in range(0, len(x), _HEIGHT):
        rows = _HEIGHT if start + _HEIGHT < len(x) else len(x) - start
        for column in range(len(centre)):
            source, target, shift = x[start:, column], tile[column], centre[column]
            for row in range(rows):
                target[row] = source[row] - shift
        project(sums, vectors, tile, tile, len(vectors), len(centre) + 1, _HEIGHT, _HEIGHT)
        for i in range(len(output)):
            add_neuron(total, sums, i, output[i], k)  # type: ignore[name-defined]  # noqa: F821
        for row in range(rows):
            out[start + row] = total[row]


@cache
def _kernel(formula: Formula, count: int, dtype: Any) -> Any:
    def add_neuron(total: Memory, sums: Memory, neuron: Value, output: Value, k: Value) -> None:
        length = 4 * total.length
        total, sums = (
            total.in_vectors_of(length),
            sums.in_vectors_of(length) + neuron * count * _HEIGHT,
        )
        output, k = output.pick([0] * length), k.pick([0] * length)
        for row in loop(0, neuron.like(_HEIGHT), length):
            (value,) = evaluate(formula, [*(sums[row + j * _HEIGHT] for j in range(count)), k])
            total[row] = total[row] + output * value

    function = named_by_content(_loop, (formula, count, dtype), add_neuron=vectorised(add_neuron))
    x = types.Array(numba.from_dtype(dtype), 2, "A", readonly=True)
    number, vector, matrix = types.float64, types.float64[::1], types.float64[:, ::1]
    signature = types.void(x, vector, matrix, vector, number, matrix, matrix, vector)
    return numba.njit(signature, cache=True, nogil=True, **OPTIONS)(function)
