"""Every setting of growth: its name, default, bounds and help text, written once."""

from __future__ import annotations

import math
from dataclasses import Field, dataclass, field, fields
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from sp_core.neurons import Neuron
from sp_core.settings.schedules import SCHEDULES

WIDEST = 100_000


def _setting(default: Any, text: str, **rules: Any) -> Any:
    return field(default=default, metadata={"help": text, **rules})


@dataclass(frozen=True)
class Settings:
    """How a network is grown. The defaults are the paper's method.

    A field's metadata holds its `help`, and either its `choices`, or its `kind` (int, float or
    bool) with the inclusive bounds `low` and `high`. A default of None means "not used".
    """

    neuron: str | Neuron = field(
        default="sp", metadata={"help": 'A neuron\'s name, or "file.py:name" for your own.'}
    )
    skip: bool = _setting(False, "Add a linear term from the inputs to the output.", kind=bool)
    k: float = _setting(10.0, "Sharpness of the gate.", kind=float, low=1e-6, high=1e6)
    k_growth: float = _setting(
        1.0,
        "Factor by which k rises during a stage; 1 keeps it fixed.",
        kind=float,
        low=1,
        high=1e6,
    )
    gate: str = _setting(
        "free",
        'Whether the gate\'s weights are free, or kept at unit length ("unit").',
        choices=("free", "unit"),
    )
    learning_rate: float = _setting(
        0.03, "Adam's step size for new neurons.", kind=float, low=1e-12, high=1e30
    )
    schedule: str | tuple[int, ...] = _setting(
        "one",
        "Neurons added per stage: one, a block of 4, as many as there are, or a list of widths.",
        choices=tuple(SCHEDULES),
    )
    steps: int = _setting(200, "Adam steps per stage.", kind=int, low=1, high=10_000_000)
    candidates: int = _setting(
        1, "Starts tried per stage; the best is kept.", kind=int, low=1, high=10_000
    )
    refit: str = _setting(
        "none",
        "What is retrained after a stage: nothing (the paper), the output weights, or all weights.",
        choices=("none", "output", "all"),
    )
    refit_steps: int = _setting(
        10, 'Second-order steps per stage, for refit = "all".', kind=int, low=1, high=1_000_000
    )
    weight_decay: float = _setting(
        0.0,
        "Penalty on squared weights, relative to the noise: 1 is a standard normal prior.",
        kind=float,
        low=0,
        high=1e9,
    )
    members: int = _setting(
        1,
        "Parts that share the neurons, are trained apart, and are averaged into one network.",
        kind=int,
        low=1,
        high=1000,
    )
    whiten: bool = _setting(False, "Decorrelate the inputs, besides scaling them.", kind=bool)
    max_neurons: int = _setting(32, "Stop at this many neurons.", kind=int, low=1, high=WIDEST)
    max_parameters: int | None = _setting(
        None, "Stop before the network has more parameters than this.", kind=int, low=1, high=10**12
    )
    target_mse: float | None = _setting(
        None, "Stop once the training MSE is at most this.", kind=float, low=0, high=1e300
    )
    patience: int | None = _setting(
        None,
        "Stop after this many stages without a better validation error.",
        kind=int,
        low=1,
        high=WIDEST,
    )
    engine: str = _setting(
        "auto",
        "What trains the neurons: compiled code on the CPU (fused), or torch autograd.",
        choices=("auto", "fused", "torch"),
    )
    device: str = _setting(
        "cpu", 'Where to train: "cpu", "auto", or a torch device such as "cuda".'
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))
        if not isinstance(self.neuron, str | Neuron):
            raise ValueError(f"neuron must be a name or a Neuron, not {self.neuron!r}")
        if not isinstance(self.device, str):
            raise ValueError(f'device must be a name such as "cpu" or "cuda", not {self.device!r}')
        if self.engine == "fused" and self.device not in ("cpu", "auto"):
            raise ValueError(f'engine "fused" runs on the CPU, but device is {self.device!r}')


def _checked(setting: Field[Any], value: Any) -> Any:
    """The value as a plain Python one, if the setting allows it."""
    name, rules = setting.name, setting.metadata
    if value is None and setting.default is None:
        return None
    if name == "schedule" and not isinstance(value, str):
        return _widths(value)
    if "choices" in rules and value not in rules["choices"]:
        raise ValueError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
    kind = rules.get("kind")
    if kind is bool and value not in (True, False):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    if kind in (int, float) and not _within(value, kind, rules["low"], rules["high"]):
        noun = "a whole number" if kind is int else "a number"
        raise ValueError(
            f"{name} must be {noun} from {rules['low']:,} to {rules['high']:,}, not {value!r}"
        )
    return kind(value) if kind else value


def _within(value: Any, kind: type, low: float, high: float = math.inf) -> bool:
    if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real):
        return False
    return low <= (int(value) if isinstance(value, Integral) else float(value)) <= high


def _widths(value: Any) -> tuple[int, ...]:
    widths = tuple(value) if hasattr(value, "__iter__") else ()
    whole = widths and all(_within(width, int, 1) for width in widths)
    if not whole or any(a >= b for a, b in pairwise(widths)):
        raise ValueError(f"schedule must be a name or a list of rising widths, not {value!r}")
    return tuple(map(int, widths))
