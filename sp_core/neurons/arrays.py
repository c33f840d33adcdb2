"""A neuron's value on NumPy arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sp_core.neurons.neuron import Neuron


def _sigmoid(x: NDArray[Any]) -> NDArray[Any]:
    result: NDArray[Any] = np.negative(np.atleast_1d(x))
    np.exp(result, out=result)
    result += 1
    np.reciprocal(result, out=result)
    return result


NUMPY: dict[str, Callable[..., Any]] = {
    "constant": np.float64,
    "sigmoid": _sigmoid,
    "relu": lambda x: np.maximum(x, np.zeros_like(x)),
    "div": operator.truediv,
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "ge", "gt", "abs")},
    **{name: getattr(np, name) for name in ("where", "tanh", "exp", "log", "sqrt", "sin", "cos")},
}


def values(neuron: Neuron, sums: Iterable[NDArray[Any]], k: float) -> Any:
    """(sums, ...) -> (...)."""
    if neuron.formula is not None:
        return neuron.formula.run(NUMPY, [*sums, k])[0]
    import torch

    return neuron([torch.tensor(each) for each in sums], k).numpy(force=True)
