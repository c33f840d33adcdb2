"""A formula's operations as vector code."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from llvmlite import ir

from sp_core.engines.lanes import Value
from sp_core.formula import Formula

# Polynomials for 2 ** f where |f| <= 1/2, highest power first, each good to its type's last bits.
_SINGLE = (1.326472e-3, 9.671513e-3, 5.550734e-2, 2.402224e-1, 6.931470e-1, 1.0)
_DOUBLE = tuple(math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1))


def _exp2(x: Value, single_limit: float) -> Value:
    """2 ** x, with x held within what the type can hold, or the limit given. A NaN stays NaN."""
    single = x.code.type.element == ir.FloatType()
    bits, mantissa, bias, limit = (32, 23, 127, single_limit) if single else (64, 52, 1023, 1022)
    x = x.compare(limit, ">").where(x.like(limit), x)
    x = x.compare(-limit, "<").where(x.like(-limit), x)
    # Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
    rounder = 1.5 * 2**mantissa + bias
    rounded, builder = x + rounder, x.builder
    highest, *others = _SINGLE if single else _DOUBLE
    fraction, series = x - (rounded - rounder), x.like(highest)
    for coefficient in others:
        series = series * fraction + coefficient
    integers = ir.VectorType(ir.IntType(bits), x.code.type.count)
    shift = integers([mantissa] * integers.count)
    exponent = builder.shl(builder.bitcast(rounded.code, integers), shift)
    return series * Value(builder, builder.bitcast(exponent, x.code.type))


def _sigmoid(x: Value, gain: float = 1) -> Value:
    # The limit keeps products of a shut gate clear of subnormal numbers, which are slow.
    return x.like(1) / (_exp2(x * (-gain / math.log(2)), 40) + 1)


_OPERATIONS: dict[str, Callable[..., Value]] = {
    "add": Value.__add__,
    "sub": Value.__sub__,
    "mul": Value.__mul__,
    "div": Value.__truediv__,
    "ge": partial(Value.compare, sign=">="),
    "gt": partial(Value.compare, sign=">"),
    "where": Value.where,
    "relu": lambda x: x.compare(0, "<").where(x.like(0), x),
    "sigmoid": _sigmoid,
    "tanh": lambda x: _sigmoid(x, 2) * 2 - 1,
    "exp": lambda x: _exp2(x * (1 / math.log(2)), 126),
    "abs": partial(Value.call, name="fabs"),
    **{name: partial(Value.call, name=name) for name in ("log", "sqrt", "sin", "cos")},
}


def evaluate(formula: Formula, inputs: Sequence[Value]) -> list[Value]:
    """Emit a formula's arithmetic."""
    return formula.run({**_OPERATIONS, "constant": inputs[0].like}, inputs)
