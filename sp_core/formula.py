"""A neuron's arithmetic, recorded once so that NumPy, compiled code and ONNX can all replay it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

# Each operation and its number of operands. The names are torch's. Stored networks use them.
OPERATIONS = {
    **dict.fromkeys(("relu", "sigmoid", "tanh", "exp", "log", "sqrt", "abs", "sin", "cos"), 1),
    **dict.fromkeys(("add", "sub", "mul", "div", "ge", "gt"), 2),
    "where": 3,
}

# (operation, positions of earlier steps...), ("input", position) or ("constant", number).
Step = tuple[Any, ...]


@dataclass(frozen=True)
class Formula:
    """Straight-line arithmetic: data, which can be stored and hashed, not code."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]

    def run(self, operations: Mapping[str, Callable[..., Any]], inputs: Sequence[Any]) -> list[Any]:
        """Replay the steps, with a function for each of OPERATIONS and for "constant"."""
        values: list[Any] = []
        for name, *operands in self.steps:
            if name == "input":
                values.append(inputs[operands[0]])
            elif name == "constant":
                values.append(operations[name](operands[0]))
            else:
                values.append(operations[name](*[values[at] for at in operands]))
        return [values[at] for at in self.results]


def trace(function: Callable[..., Sequence[Any]], inputs: int) -> Formula:
    """Record what `function` does. Raises TypeError or AttributeError if it leaves OPERATIONS."""
    steps: dict[Step, int] = {}
    results = function(*(Symbol(steps, ("input", at)) for at in range(inputs)))
    positions = tuple(_position(steps, result) for result in results)
    return Formula(tuple(steps), positions)


def _position(steps: dict[Step, int], value: Any) -> int:
    if isinstance(value, Symbol):
        return value.position
    if not isinstance(value, Real):
        raise TypeError(f"a formula holds sums and plain numbers, not {type(value).__name__}")
    return Symbol(steps, ("constant", float(value))).position


def _operator(name: str, *, swapped: bool = False) -> Callable[[Symbol, Any], Symbol]:
    return lambda a, b: a.record(name, *((b, a) if swapped else (a, b)))


class Symbol:
    """Stands for an array while a function is traced. Repeated steps are recorded once."""

    def __init__(self, steps: dict[Step, int], step: Step) -> None:
        self.steps = steps
        self.position = steps.setdefault(step, len(steps))

    def record(self, name: str, *operands: Any) -> Symbol:
        if OPERATIONS.get(name) != len(operands):
            raise TypeError(f"{name} is not among the operations: {', '.join(OPERATIONS)}")
        positions = [_position(self.steps, operand) for operand in operands]
        if name in ("add", "sub", "mul", "div"):
            positions = [self._as_number(at) for at in positions]
        return Symbol(self.steps, (name, *positions))

    def _as_number(self, position: int) -> int:
        """Arithmetic on a comparison, as in `x * (x > 0)`, counts it as 1 or 0."""
        step = list(self.steps)[position]
        if step[0] not in ("ge", "gt"):
            return position
        return self.record("where", Symbol(self.steps, step), 1, 0).position

    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    __ge__, __le__ = _operator("ge"), _operator("ge", swapped=True)
    __gt__, __lt__ = _operator("gt"), _operator("gt", swapped=True)

    def __neg__(self) -> Symbol:
        return self * -1

    def __abs__(self) -> Symbol:
        return self.record("abs", self)

    def __pow__(self, power: Any) -> Symbol:
        if power not in range(1, 17):
            raise TypeError("a formula takes whole powers from 1 to 16")
        return self if power == 1 else self * self ** (power - 1)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a value: use where(condition, a, b)")

    def __eq__(self, other: object) -> bool:
        raise TypeError("a formula compares with <, <=, > and >= only")

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Symbol:
        """Lets a neuron be written with torch.sigmoid, torch.where and their like."""
        if kwargs and kwargs != {"inplace": False}:
            raise TypeError(f"a formula cannot pass keywords to {function.__name__}")
        return next(arg for arg in args if isinstance(arg, cls)).record(function.__name__, *args)
