"""A neuron's own passes as C functions, so that one compiled loop can serve every neuron."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numba
from numba import types

from sp_core.engines import neuron_passes
from sp_core.engines.compiling import OPTIONS, named_by_content
from sp_core.formula import Formula
from sp_core.neurons import Neuron

_MEMORY, _NUMBER, _INDEX = types.CPointer(types.float32), types.float32, types.int64
emitted: Any = None  # in each compiled copy of the two functions below, the neuron's vector code


class Addresses(NamedTuple):
    """Of the compiled `neuron_passes.activation` and `neuron_passes.alone`."""

    activation: int
    alone: int


def addresses(neuron: Neuron) -> Addresses:
    activation, alone = _compiled(neuron.fused_formula)
    return Addresses(activation.address, alone.address)


@cache  # which also keeps the code at those addresses alive
def _compiled(formula: Formula) -> tuple[Any, Any]:
    def compiled(function: Any, code: Any, arguments: list[Any]) -> Any:
        copy = named_by_content(function, formula, emitted=code)
        return numba.cfunc(types.void(*arguments), cache=True, **OPTIONS)(copy)

    activation = [_MEMORY] * 6 + [_NUMBER] * 3 + [_INDEX] * 3
    alone = [_MEMORY] * 5 + [_NUMBER] + [_INDEX] * 3
    return (
        compiled(_activation, neuron_passes.activation(formula), activation),
        compiled(_alone, neuron_passes.alone(formula), alone),
    )


def _activation(
    sums: Any,
    values: Any,
    before: Any,
    after: Any,
    weight: Any,
    totals: Any,
    shift: Any,
    output: Any,
    k: Any,
    open_rows: Any,
    closed_rows: Any,
    height: Any,
) -> None:
    emitted(
        sums,
        values,
        before,
        after,
        weight,
        totals,
        shift,
        output,
        k,
        open_rows,
        closed_rows,
        height,
    )


def _alone(
    theta: Any,
    tiles: Any,
    target: Any,
    weight: Any,
    partial: Any,
    k: Any,
    columns: Any,
    rows: Any,
    height: Any,
) -> None:
    emitted(theta, tiles, target, weight, partial, k, columns, rows, height)
