"""How a setting is declared and checked, for every kind of network.

A field's metadata holds its `help`, and either its `choices`, or its `kind` (int, float or bool)
with the inclusive bounds `low` and `high`. A default of None means "not given".
"""

from __future__ import annotations

import math
from dataclasses import Field, field, fields
from numbers import Integral, Real
from typing import Any, Protocol

from sp_core.neurons import Neuron

INPUTS = ("standard", "robust", "bins")  # the kinds of `rows.inputs.InputMap`
NEURON = {"help": 'A neuron\'s name, or "file.py:name" for your own.'}  # its field's metadata


class Refused(ValueError):
    """Settings that are valid, but that this model cannot take on these rows."""


class AnySettings(Protocol):
    """What the settings of every kind of network have."""

    @property
    def neuron(self) -> str | Neuron: ...
    @property
    def engine(self) -> str: ...
    @property
    def device(self) -> str: ...


def setting(default: Any, text: str, **rules: Any) -> Any:
    """A dataclass field. The rule `otherwise` is a function that checks values that are no name."""
    return field(default=default, metadata={"help": text, **rules})


def scalar_setting() -> Any:
    text = "Where a neuron's learnt scalar starts, if not at the neuron's own start."
    return setting(None, text, kind=float, low=-1e6, high=1e6)


def engine_setting() -> Any:
    text = "What trains the neurons: compiled code on the CPU (fused), or torch autograd."
    return setting("auto", text, choices=("auto", "fused", "torch"))


def device_setting() -> Any:
    return setting("cpu", 'Where to train: "cpu", "auto", or a torch device such as "cuda".')


def check(settings: Any) -> None:
    """For `__post_init__` of frozen settings that have a neuron, an engine and a device.

    Raises ValueError for a value that its field does not allow, and makes the others plain Python.
    """
    for each in fields(settings):
        object.__setattr__(settings, each.name, _checked(each, getattr(settings, each.name)))
    if not isinstance(settings.neuron, str | Neuron):
        raise ValueError(f"neuron must be a name or a Neuron, not {settings.neuron!r}")
    if not isinstance(settings.device, str):
        raise ValueError(f'device must be a name such as "cpu" or "cuda", not {settings.device!r}')
    if settings.engine == "fused" and settings.device not in ("cpu", "auto"):
        raise ValueError(f'engine "fused" runs on the CPU, but device is {settings.device!r}')


def within(value: Any, kind: type, low: float, high: float = math.inf) -> bool:
    """Whether a value is a number of this kind, from low to high. True and False are not."""
    if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real):
        return False
    return low <= (int(value) if isinstance(value, Integral) else float(value)) <= high


def _checked(declared: Field[Any], value: Any) -> Any:
    name, rules = declared.name, declared.metadata
    if value is declared.default:
        return value
    if "otherwise" in rules and not isinstance(value, str):
        return rules["otherwise"](value)
    if "choices" in rules and value not in rules["choices"]:
        raise ValueError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
    kind = rules.get("kind")
    if kind is bool and value not in (True, False):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    if kind in (int, float) and not within(value, kind, rules["low"], rules["high"]):
        noun = "a whole number" if kind is int else "a number"
        raise ValueError(
            f"{name} must be {noun} from {rules['low']:,} to {rules['high']:,}, not {value!r}"
        )
    return kind(value) if kind else value
