"""A formula's operations as vector code."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir

from sp_core.engines.lanes import Value
from sp_core.formula import Formula

# Polynomials for 2 ** f where |f| <= 1/2, highest power first, each good to its type's last bits.
_SINGLE = (1.326472e-3, 9.671513e-3, 5.550734e-2, 2.402224e-1, 6.931470e-1, 1.0)
_DOUBLE = tuple(math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1))
# sin(r) / r as a polynomial in r * r, where |r| <= pi / 2, and log((1 + t) / (1 - t)) / t in t * t.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(5, -1, -1))
_LOG = tuple(2 / (2 * n + 1) for n in range(4, -1, -1))
_PI_HEAD = 3.140625  # so few bits that its whole multiples are exact


def _is_single(x: Value) -> bool:
    return bool(x.code.type.element == ir.FloatType())


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    series = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        series = series * x + coefficient
    return series


def _held(x: Value, limit: float) -> Value:
    """x within ±limit. A NaN stays NaN."""
    x = x.compare(limit, ">").where(x.like(limit), x)
    return x.compare(-limit, "<").where(x.like(-limit), x)


def _bits(x: Value) -> Any:
    """The same bits, as LLVM's vector of integers."""
    width = 32 if _is_single(x) else 64
    return x.builder.bitcast(x.code, ir.VectorType(ir.IntType(width), x.code.type.count))


def _each(bits: Any, number: int) -> Any:
    """A whole number in every lane of a vector like `bits`."""
    return bits.type([number] * bits.type.count)


def _exp2(x: Value, single_limit: float) -> Value:
    """2 ** x, with x held within what the type can hold, or the limit given."""
    mantissa, bias, limit = (23, 127, single_limit) if _is_single(x) else (52, 1023, 1022)
    x = _held(x, limit)
    # Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
    rounder = 1.5 * 2**mantissa + bias
    rounded, builder = x + rounder, x.builder
    series = _polynomial(x - (rounded - rounder), _SINGLE if _is_single(x) else _DOUBLE)
    bits = _bits(rounded)
    exponent = builder.shl(bits, _each(bits, mantissa))
    return series * Value(builder, builder.bitcast(exponent, x.code.type))


def _wave(x: Value, name: str) -> Value:
    """The "sin" or "cos". LLVM's own call the C library once a lane, too slowly for training."""
    if not _is_single(x):
        return x.call(name)
    lead = 0.5 if name == "cos" else 0.0  # half turns by which it is ahead of the sine
    rounder, builder = 1.5 * 2**23, x.builder
    rounded = x * (1 / math.pi) + lead + rounder
    half_turns = rounded - rounder - lead
    rest = _held(x - half_turns * _PI_HEAD - half_turns * (math.pi - _PI_HEAD), math.pi / 2)
    sine, bits = rest * _polynomial(rest * rest, _SINE), _bits(rounded)
    sign = builder.shl(bits, _each(bits, 31))  # each half turn flips it
    return Value(builder, builder.bitcast(builder.xor(_bits(sine), sign), x.code.type))


def _log(x: Value) -> Value:
    if not _is_single(x):
        return x.call("log")
    # x = 2 ** exponent * rest, where rest is within a factor of sqrt(2) of 1.
    builder, bits = x.builder, _bits(x)
    exponent = builder.ashr(builder.sub(bits, _bits(x.like(math.sqrt(0.5)))), _each(bits, 23))
    rest_bits = builder.sub(bits, builder.shl(exponent, _each(bits, 23)))
    rest = Value(builder, builder.bitcast(rest_bits, x.code.type))
    t = (rest - 1) / (rest + 1)
    whole = Value(builder, builder.sitofp(exponent, x.code.type)) * math.log(2)
    positive = x.compare(math.inf, "<").where(whole + t * _polynomial(t * t, _LOG), x)
    other = x.compare(0, "==").where(x.like(-math.inf), x.like(math.nan))
    return x.compare(0, ">").where(positive, other)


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
    "sqrt": partial(Value.call, name="sqrt"),
    "log": _log,
    "sin": partial(_wave, name="sin"),
    "cos": partial(_wave, name="cos"),
}


def evaluate(formula: Formula, inputs: Sequence[Value]) -> list[Value]:
    """Emit a formula's arithmetic."""
    return formula.run({**_OPERATIONS, "constant": inputs[0].like}, inputs)
