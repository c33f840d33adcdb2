"""What a search may try for each setting: one value, a choice or a range."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from spgrow.learners.learner import Learner
from spgrow.names import suggest

Value: TypeAlias = bool | int | float | str | tuple[Any, ...]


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

GRID_POINTS = 4  # of a range
LARGEST_GRID = 100_000  # it is listed whole, to be shuffled


def parse_domain(learner: Learner, setting: str, written: Any) -> Domain:
    """The domain as a study file writes it: a value fixes, a list chooses, a table is a range."""
    if isinstance(written, Mapping):
        domain: Domain = _parse_range(learner, setting, written)
    elif isinstance(written, list | tuple) and not learner.is_one_value(setting, written):
        if not written:
            raise ValueError("has nothing to choose from")
        options = tuple(dict.fromkeys(learner.check(setting, option) for option in written))
        domain = Choice(options) if len(options) > 1 else options[0]
    else:
        domain = learner.check(setting, written)
    if setting in learner.never_searched and isinstance(domain, Choice | Range):
        raise ValueError("takes one value; compare several as variants, each under [model.LABEL]")
    return domain


def write_domain(learner: Learner, setting: str, domain: Domain) -> Any:
    """The inverse of `parse_domain`, in JSON's types."""
    if isinstance(domain, Range):
        return dataclasses.asdict(domain)
    if isinstance(domain, Choice):
        return [_as_json(option) for option in domain.options]
    if isinstance(domain, tuple) and not learner.is_one_value(setting, domain):
        return [_as_json(domain)]  # or it would be read as a choice
    return _as_json(domain)


def as_text(value: Any) -> Any:
    """A list as text, so that a setting's values fit one column or one MLflow param."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def searched(space: Space) -> dict[str, Choice | Range]:
    return {name: domain for name, domain in space.items() if isinstance(domain, Choice | Range)}


def grid_size(space: Space) -> int:
    domains = searched(space).values()
    return math.prod(len(d.options) if isinstance(d, Choice) else GRID_POINTS for d in domains)


def fixed(space: Space) -> dict[str, Value]:
    return {name: value for name, value in space.items() if not isinstance(value, Choice | Range)}


def _as_json(value: Value) -> Any:
    return [_as_json(item) for item in value] if isinstance(value, tuple) else value


def _parse_range(learner: Learner, setting: str, written: Mapping[str, Any]) -> Domain:
    for key in written:
        if key not in ("low", "high", "log"):
            raise ValueError(f"a range has no key {key!r}. {suggest(key, ['low', 'high', 'log'])}")
    bounds = [written.get("low"), written.get("high")]
    if not all(type(bound) in (int, float) and math.isfinite(bound or 0) for bound in bounds):
        raise ValueError("a range needs two numbers, as in { low = 1, high = 50 }")
    low, high = (learner.check(setting, bound) for bound in bounds)
    if isinstance(low, bool | str | tuple) or isinstance(high, bool | str | tuple):
        raise ValueError("is not a number, so it has no range")
    if type(low) is not type(high):
        low, high = float(low), float(high)
    log = written.get("log", False)
    if not isinstance(log, bool):
        raise ValueError("log must be true or false")
    if low > high:
        raise ValueError(f"low ({low}) is above high ({high})")
    if log and low <= 0:
        raise ValueError("a range with log = true needs low above 0")
    return Range(low, high, log) if low < high else low
