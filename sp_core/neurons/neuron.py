"""What a neuron is: a function of its weighted sums and, optionally, its partial derivatives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sp_core.formula import Formula, Symbol, trace


@dataclass(frozen=True, repr=False)
class Neuron:
    """A kind of neuron.

    `value` takes one argument per weighted sum, then `k` if it has a parameter of that name.
    `derivatives` takes the same and returns the partial derivative by each sum; without it the
    neuron trains on torch autograd.
    """

    name: str
    value: Callable[..., Any]
    derivatives: Callable[..., Any] | None = None
    has_gate: bool = False
    """The first sum is a free gate, which `gate = "unit"` keeps at unit length."""
    scalars: int = 0
    """How many of the last sums are a learnt number each, with no weights on the inputs."""
    merged: Neuron | None = None
    """For a neuron of (h, plus, minus) that equals minus + merged(h, plus - minus)."""
    start: float = 0.25
    """Where its learnt scalars start, unless the setting `scalar` says otherwise."""

    def __post_init__(self) -> None:
        if not 0 <= self.scalars < self.sums:
            raise ValueError(f"neuron {self.name!r} needs at least one weighted sum as an argument")
        if "k" in self._arguments[:-1]:
            raise ValueError(f"neuron {self.name!r} must take k as its last argument")

    def __repr__(self) -> str:
        return f"Neuron({self.name!r})"

    @cached_property
    def _arguments(self) -> list[str]:
        return list(inspect.signature(self.value).parameters)

    @cached_property
    def has_k(self) -> bool:
        return "k" in self._arguments

    @cached_property
    def sums(self) -> int:
        return len(self._arguments) - self.has_k

    def parameters(self, inputs: int, neurons: int, skip: bool = False) -> int:
        """The parameters of a whole network: weights, biases, output weights and output bias."""
        each = (self.sums - self.scalars) * (inputs + 1) + self.scalars + 1
        return neurons * each + 1 + (inputs if skip else 0)

    def describe(self) -> str:
        """One line that says what each argument was taken for, and what will train the neuron."""
        roles = ["a weighted sum"] * (self.sums - self.scalars)
        if self.has_gate:
            roles[0] = "a weighted sum (the gate)"
        roles += [f"a learnt scalar that starts at {self.start:g}"] * self.scalars
        if self.has_k:
            roles.append("the setting k")
        parts = [f"{name} is {role}" for name, role in zip(self._arguments, roles, strict=True)]
        engine = "on torch autograd" if self.fused_formula is None else "in compiled code"
        return f"{self.name}({', '.join(self._arguments)}): {', '.join(parts)}; it trains {engine}"

    def scalar_start(self, scalar: float | None) -> float:
        """Where the learnt scalars start, under this value of the setting `scalar`."""
        return self.start if scalar is None else scalar

    def __call__(self, sums: Sequence[Any], k: Any) -> Any:
        """The neuron's value, whether or not it takes k."""
        return self.value(*self._operands(sums, k))

    def partials(self, sums: Sequence[Any], k: Any) -> tuple[Any, ...]:
        """The derivative by each sum, as its author wrote it."""
        if self.derivatives is None:
            raise ValueError(f"neuron {self.name!r} has no derivatives")
        found = self.derivatives(*self._operands(sums, k))
        found = tuple(found) if isinstance(found, tuple | list) else (found,)
        if len(found) != self.sums:
            raise ValueError(
                f"neuron {self.name!r} has {self.sums} sums but {len(found)} derivatives"
            )
        return found

    def _operands(self, sums: Sequence[Any], k: Any) -> Sequence[Any]:
        if not self.has_k:
            return sums
        # Beside tensors k is a tensor too, so that sqrt(k) works.
        return *sums, k if isinstance(k, Symbol) else sums[0].new_full((), k)

    @cached_property
    def formula(self) -> Formula | None:
        """(*sums, k) -> value. None if the neuron uses operations that only torch has."""
        return self._trace(lambda *x: [self(x[:-1], x[-1])])

    @cached_property
    def fused_formula(self) -> Formula | None:
        """(*sums, k) -> (value, *partials). None if the neuron cannot be compiled."""
        if self.derivatives is None:
            return None
        return self._trace(lambda *x: [self(x[:-1], x[-1]), *self.partials(x[:-1], x[-1])])

    def _trace(self, function: Callable[..., Sequence[Any]]) -> Formula | None:
        try:
            return trace(function, self.sums + 1)
        except (TypeError, AttributeError):
            return None
