"""What a dataset's columns mean: all that is needed to read new rows for its model."""

import re
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

# A category's code is its place in `Column.categories`, or one of these.
MISSING_CATEGORY = -1.0
UNKNOWN_CATEGORY = -2.0

Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] = ()
    has_blanks: bool = True  # of categories: whether any was missing in training
    is_flag: bool = False  # numbers that were all 0 or 1, for which True and False may stand
    zone: str | None = None  # of dates with hours, which are then held in UTC
    known_ahead: bool = False  # in a series: also read at the target's time


class Feature(NamedTuple):
    column: Column
    lag: int  # steps before the forecast's origin; negative for a value known ahead


@dataclass(frozen=True)
class Months:
    """A calendar that is tied to the month, such as its last working day."""

    days: tuple[int, ...]  # of the month; 31 is the last of any month
    every: int = 1  # 3 for quarters
    weekdays: str = "1111111"  # those that a date may fall on, from Monday
    roll: Literal["forward", "backward"] = "forward"  # where it moves from any other


@dataclass(frozen=True)
class Zone:
    name: str  # as in Europe/Berlin
    is_written: bool = True  # else the times were local, and their clock changes gave it away


@dataclass(frozen=True)
class Clock:
    """The spacing of a series' observations. Dates count days from 1970."""

    column: str  # or several, as in "date,hour"
    kind: Kind
    step: float
    weekdays: str | None = None  # for business days: the open ones from Monday, as in "1111100"
    months: Months | None = None
    zone: Zone | None = None

    @property
    def is_finer_than_days(self) -> bool:
        return self.kind == "date" and self.step < 0.9


@dataclass(frozen=True)
class Series:
    lags: int
    horizon: int
    change: bool = True
    season: int = 1
    clock: Clock | None = None  # None: one step a row
    member: tuple[str, str] | None = None  # a long table's id column, and this series' id


@dataclass(frozen=True)
class Habits:
    """How the training table was written. It settles what new rows leave in doubt."""

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    date_format: str | None = None
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    target: str
    columns: tuple[Column, ...]  # the inputs; in a series, the first is the target's own past
    series: Series | None = None
    classes: tuple[str, ...] = ()  # the target's labels, as the user spelt them; () for numbers
    habits: Habits = Habits()

    def width(self, column: Column) -> int:
        """How many past values of a column are read: a series lags all but its categories."""
        return self.series.lags if self.series and column.kind != "category" else 1

    def at(self, step: int) -> Self:
        """The same series, forecast so many steps ahead."""
        assert self.series is not None
        return replace(self, series=replace(self.series, horizon=step))

    @property
    def features(self) -> list[Feature]:
        """Column by column, oldest first."""
        features = []
        for column in self.columns:
            features += [Feature(column, lag) for lag in reversed(range(self.width(column)))]
            if self.series and column.known_ahead:
                features.append(Feature(column, -self.series.horizon))
        return features


def listed_names(text: str) -> list[str]:
    """`date,hour` is two names, and `time, s` is one."""
    return re.split(r",(?! )", text)
