"""Explicit vector code for Numba, written as ordinary Python.

A function marked `@vectorised` runs once, at compile time, and each operation in it emits an
instruction on a vector register. `loop` and `blocks` emit control flow; any other Python loop
is unrolled. Numba's own vectoriser neither keeps blocks of sums in registers nor promises an order
of summation, and both speed and bit-identical results depend on those.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

LANES = 16 if "+avx512f" in get_host_cpu_features() else 8
REGISTERS = 2 * LANES  # AVX-512 has 32, and AVX2 16
_INDEX, _INT32 = ir.IntType(64), ir.IntType(32)


class Value:
    """An index, or a vector of floats, in the code being emitted."""

    def __init__(self, builder: Any, code: Any) -> None:
        self.builder, self.code = builder, code

    def like(self, other: Value | float) -> Value:
        """A Python number as a constant of this value's type."""
        if isinstance(other, Value):
            return other
        kind = self.code.type
        return Value(self.builder, kind(other if kind == _INDEX else [float(other)] * kind.count))

    def _emit(self, name: str, other: Value | float) -> Value:
        operands = self.code, self.like(other).code
        if self.code.type == _INDEX:
            return Value(self.builder, getattr(self.builder, name)(*operands))
        # "contract" allows fused multiply-add; unlike fastmath, it keeps NaN and the order of sums.
        return Value(self.builder, getattr(self.builder, "f" + name)(*operands, flags=["contract"]))

    def __add__(self, other: Value | float) -> Value:
        return self._emit("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self._emit("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self._emit("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self._emit("div", other)

    def __mod__(self, other: int) -> Value:
        return self._emit("srem", other)

    def __and__(self, other: Value | int) -> Value:
        return self._emit("and_", other)

    def compare(self, other: Value | float, sign: str) -> Value:
        return Value(
            self.builder, self.builder.fcmp_ordered(sign, self.code, self.like(other).code)
        )

    def where(self, yes: Value, no: Value) -> Value:
        return Value(self.builder, self.builder.select(self.code, yes.code, no.code))

    def call(self, name: str) -> Value:
        """One of LLVM's functions of a vector."""
        vector = self.code.type
        kind, symbol = (
            ir.FunctionType(vector, [vector]),
            f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}",
        )
        function = cgutils.get_or_insert_function(self.builder.module, kind, symbol)
        return Value(self.builder, self.builder.call(function, [self.code]))

    def pick(self, lanes: Sequence[int]) -> Value:
        """The vector of these lanes."""
        mask = ir.VectorType(_INT32, len(lanes))(list(lanes))
        return Value(self.builder, self.builder.shuffle_vector(self.code, self.code, mask))

    def fold(self, *onto: Value) -> Value:
        """A long vector's runs of LANES numbers, added up, or added one by one `onto` a sum."""
        runs = [self.pick(range(at, at + LANES)) for at in range(0, self.code.type.count, LANES)]
        return reduce(add, [*onto, *runs])

    def total(self) -> Value:
        """The sum of the lanes, as a vector of one."""
        if not (half := self.code.type.count // 2):
            return self
        return (self.pick(range(half)) + self.pick(range(half, 2 * half))).total()


class Memory:
    """Contiguous floats. `memory[at]` is the vector that starts at index `at`."""

    def __init__(self, builder: Any, start: Any, number: Any, length: int = 0) -> None:
        self.builder, self.start, self.number = builder, start, number
        self.length = length or _lanes(number)

    def in_vectors_of(self, length: int) -> Memory:
        return Memory(self.builder, self.start, self.number, length)

    def _address(self, at: Value | int) -> Any:
        return self.builder.gep(self.start, [at.code if isinstance(at, Value) else _INDEX(at)])

    def __add__(self, at: Value | int) -> Memory:
        return Memory(self.builder, self._address(at), self.number, self.length)

    def _vector(self, at: Value | int) -> Any:
        kind = ir.VectorType(self.number, self.length)
        return self.builder.bitcast(self._address(at), kind.as_pointer())

    def __getitem__(self, at: Value | int) -> Value:
        return Value(self.builder, self.builder.load(self._vector(at), align=4))

    def __setitem__(self, at: Value | int, value: Value) -> None:
        self.builder.store(value.code, self._vector(at), align=4)

    def spread(self, at: Value | int) -> Value:
        """The number at an index, in every lane."""
        return _spread(self.builder, self.builder.load(self._address(at)), self.length)

    def prefetch(self, at: Value | int) -> None:
        """Start bringing the cache line at an index from main memory."""
        address = self._address(at)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        self.builder.call(function, [address, _INT32(0), _INT32(2), _INT32(1)])


class Total:
    """A running sum, kept in a register."""

    def __init__(self, start: Value) -> None:
        self.builder = start.builder
        self.slot = cgutils.alloca_once_value(self.builder, start.code)

    @property
    def value(self) -> Value:
        return Value(self.builder, self.builder.load(self.slot))

    def add(self, term: Value) -> None:
        self.builder.store((self.value + term).code, self.slot)


def _lanes(number: Any) -> int:
    return LANES if number == ir.FloatType() else LANES // 2


def _spread(builder: Any, number: Any, lanes: int) -> Value:
    empty = ir.VectorType(number.type, lanes)(ir.Undefined)
    return Value(builder, builder.insert_element(empty, number, _INT32(0))).pick([0] * lanes)


def loop(start: Value | int, stop: Value, step: Value | int = 1) -> Iterator[Value]:
    """`for index in loop(...)` emits its body once, inside a loop."""
    bounds = (stop.like(bound).code for bound in (start, stop, step))
    with cgutils.for_range_slice(stop.builder, *bounds) as (index, _):
        yield Value(stop.builder, index)
        # The bodies are unrolled by hand already; more would only slow compiling.
        body = stop.builder.block
    module = stop.builder.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    node = module.add_metadata([ir.MetaDataString(module, body.name + body.parent.name), hint])
    node.operands = (node, hint)
    body.terminator.set_metadata("llvm.loop", node)


def blocks(count: Value, sizes: Sequence[int]) -> Iterator[tuple[Value, int]]:
    """Cover `count` items with blocks (first item, size), the largest sizes first."""
    start = count.like(0)
    for size in sizes:
        stop = count - (count - start) % size
        for first in loop(start, stop, size):
            yield first, size
        start = stop


def vectorised(emit: Callable[..., None]) -> Any:
    """Make `emit` callable from Numba. Arrays arrive as Memory, numbers as Value."""

    def argument(context: Any, builder: Any, kind: Any, code: Any) -> Memory | Value:
        if isinstance(kind, types.Array):
            return Memory(
                builder,
                context.make_array(kind)(context, builder, code).data,
                context.get_data_type(kind.dtype),
            )
        if isinstance(kind, types.CPointer):
            return Memory(builder, code, context.get_data_type(kind.dtype))
        if isinstance(kind, types.Float):
            return _spread(builder, code, _lanes(code.type))
        return Value(builder, context.cast(builder, code, kind, types.int64))

    def generate(context: Any, builder: Any, signature: Any, codes: Any) -> None:
        emit(*map(partial(argument, context, builder), signature.args, codes))

    def typed(typing_context: Any, *kinds: Any) -> Any:
        return types.void(*kinds), generate

    context = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    named = [context, *inspect.signature(emit).parameters.values()]
    typed.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    return intrinsic(typed)
