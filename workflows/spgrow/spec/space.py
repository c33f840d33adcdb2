"""What a search may try for each setting: one value, a choice or a range."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from sp_core.settings.grown import Settings
from spgrow.names import suggest

Value: TypeAlias = bool | int | float | str | tuple[int, ...]


@dataclass(frozen=True)
class Choice:
    options: tuple[Value, ...]


@dataclass(frozen=True)
class Range:
    """Whole numbers if the bounds are `int`."""

    low: float
    high: float
    log: bool = False


Domain: TypeAlias = Value | Choice | Range
Space: TypeAlias = Mapping[str, Domain]

SETTINGS = {field.name: field for field in dataclasses.fields(Settings)}

# What makes models comparable, or says where they train, is never left to the sampler.
NEVER_SEARCHED = ("neuron", "max_neurons", "max_parameters", "engine", "device")

GRID_POINTS = 4  # of a range
LARGEST_GRID = 100_000  # Optuna lists a whole grid before it takes a point

# docs/findings.md has the evidence for these.
DEFAULT_SEARCH: dict[str, Any] = {
    "k": {"low": 1.0, "high": 20.0, "log": True},
    "learning_rate": {"low": 0.01, "high": 0.3, "log": True},
    "schedule": ["block", "double"],
    "steps": 100,
    "refit": ["none", "output", "all"],
    "refit_steps": 2,
}
# Searched too when the goal is to generalise and refit may be "all", which is what they help.
# Otherwise they are off, so that refit = "none" is exactly the paper's method.
REFIT_SEARCH: dict[str, Any] = {
    "weight_decay": {"low": 0.3, "high": 100.0, "log": True},
    "members": [1, 4],
    "whiten": [False, True],
}


def parse_domain(setting: str, written: Any) -> Domain:
    """The domain as a study file writes it: a value fixes, a list chooses, a table is a range."""
    if setting not in SETTINGS:
        raise ValueError(f"is not a setting. {suggest(setting, SETTINGS)}")
    if isinstance(written, Mapping):
        domain: Domain = _parse_range(setting, written)
    elif isinstance(written, list | tuple) and not _is_widths(setting, written):
        if not written:
            raise ValueError("has nothing to choose from")
        options = tuple(dict.fromkeys(_parse_value(setting, option) for option in written))
        domain = Choice(options) if len(options) > 1 else options[0]
    else:
        domain = _parse_value(setting, written)
    if setting in NEVER_SEARCHED and isinstance(domain, Choice | Range):
        raise ValueError("takes one value; compare several as variants, each under [model.LABEL]")
    return domain


def write_domain(domain: Domain) -> Any:
    """The inverse of `parse_domain`, in JSON's types."""
    if isinstance(domain, Range):
        return dataclasses.asdict(domain)
    if isinstance(domain, Choice):
        return [write_domain(option) for option in domain.options]
    return list(domain) if isinstance(domain, tuple) else domain


def as_text(value: Any) -> Any:
    """A list of widths as text, so that a setting's values fit one column or one MLflow param."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def searched(space: Space) -> dict[str, Choice | Range]:
    return {name: domain for name, domain in space.items() if isinstance(domain, Choice | Range)}


def grid_size(space: Space) -> int:
    domains = searched(space).values()
    return math.prod(len(d.options) if isinstance(d, Choice) else GRID_POINTS for d in domains)


def fixed(space: Space) -> dict[str, Value]:
    return {name: value for name, value in space.items() if not isinstance(value, Choice | Range)}


def _is_widths(setting: str, written: list[Any] | tuple[Any, ...]) -> bool:
    return setting == "schedule" and bool(written) and all(type(item) is int for item in written)


def _parse_value(setting: str, written: Any) -> Value:
    try:
        value: Value = getattr(Settings(**{setting: written}), setting)
    except ValueError as error:
        choices = SETTINGS[setting].metadata.get("choices")
        hint = f". {suggest(written, choices)}" if choices and isinstance(written, str) else ""
        raise ValueError(f"{str(error).removeprefix(f'{setting} ')}{hint}") from None
    return value


def _parse_range(setting: str, written: Mapping[str, Any]) -> Domain:
    for key in written:
        if key not in ("low", "high", "log"):
            raise ValueError(f"a range has no key {key!r}. {suggest(key, ['low', 'high', 'log'])}")
    bounds = [written.get("low"), written.get("high")]
    if not all(type(bound) in (int, float) and math.isfinite(bound or 0) for bound in bounds):
        raise ValueError("a range needs two numbers, as in { low = 1, high = 50 }")
    low, high = (_parse_value(setting, bound) for bound in bounds)
    if isinstance(low, bool | str | tuple) or isinstance(high, bool | str | tuple):
        raise ValueError("is not a number, so it has no range")
    log = written.get("log", False)
    if not isinstance(log, bool):
        raise ValueError("log must be true or false")
    if low > high:
        raise ValueError(f"low ({low}) is above high ({high})")
    if log and low <= 0:
        raise ValueError("a range with log = true needs low above 0")
    return Range(low, high, log) if low < high else low
