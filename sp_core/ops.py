"""The functions that a neuron is written with, beside + - * / ** abs and comparisons.

They take torch tensors, and import torch only when given one.
"""

from collections.abc import Callable
from typing import Any

from sp_core.formula import Symbol


def _operation(name: str) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        for operand in operands:
            if isinstance(operand, Symbol):
                return operand.record(name, *operands)
        import torch

        return getattr(torch, name)(*operands)

    return apply


relu = _operation("relu")
sigmoid = _operation("sigmoid")
tanh = _operation("tanh")
exp = _operation("exp")
log = _operation("log")
sqrt = _operation("sqrt")
sin = _operation("sin")
cos = _operation("cos")
where = _operation("where")
