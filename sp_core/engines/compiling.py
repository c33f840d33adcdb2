"""Compiling with Numba, through a disk cache that is safe to share between processes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.codegen import get_host_cpu_features
from numba.core.registry import cpu_target
from numba.extending import intrinsic

# No kernel allocates, so none needs Numba's reference counting.
OPTIONS = {"error_model": "numpy", "_nrt": False}


@cache
def _build() -> str:
    """All that compiled code depends on, beside its neuron."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    processor = cpu_target.target_context.codegen().magic_tuple()
    return repr((sources, numba.__version__, processor, get_host_cpu_features()))


def named_by_content(function: Any, key: object = None, **names: Any) -> FunctionType:
    """A copy of `function` with a cache file of its own for this build and key.

    `names` become its globals: as closure variables, Numba would pickle them into its own key.

    Numba notices no change to code that it inlines from another file, and two processes that add
    different entries to one function's cache can pick the same file for them. With one entry per
    name, neither can happen: whoever writes a file writes the same code.
    """
    digest = sha256(repr((_build(), key)).encode()).hexdigest()[:24]
    copy = FunctionType(function.__code__, function.__globals__ | names)
    copy.__qualname__ = f"{function.__name__}_{digest}"
    return copy


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use. Call it with one set of argument types only."""
    return numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)(
        named_by_content(function)
    )


@intrinsic  # type: ignore[untyped-decorator]
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of arguments, arrays as pointers."""

    def generate(context: Any, builder: Any, signature: Any, codes: Any) -> None:
        values = []
        for at, kind in enumerate(arguments):
            code = builder.extract_value(codes[1], at)
            is_array = isinstance(kind, types.Array)
            values.append(
                context.make_array(kind)(context, builder, code).data if is_array else code
            )
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(codes[0], function.as_pointer()), values)

    return types.void(address, arguments), generate
