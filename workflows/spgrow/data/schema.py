"""What a dataset's columns mean: all that is needed to read new rows for its model."""

from dataclasses import dataclass
from typing import Literal

# A category's code is its place in `Column.categories`, or one of these.
MISSING_CATEGORY = -1.0
UNKNOWN_CATEGORY = -2.0

Kind = Literal["number", "category", "date"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Clock:
    """The spacing of a series' observations. Dates count days from 1970."""

    column: str
    kind: Kind
    step: float
    weekdays: str | None = None  # for business days: the open ones from Monday, as in "1111100"


@dataclass(frozen=True)
class Series:
    lags: int
    horizon: int
    change: bool = True
    season: int = 1
    clock: Clock | None = None  # None: one step a row
    member: tuple[str, str] | None = None  # a long table's id column, and this series' id


@dataclass(frozen=True)
class Schema:
    target: str
    columns: tuple[Column, ...]  # the inputs; in a series, the first is the target's own past
    series: Series | None = None
    classes: tuple[str, ...] = ()  # the target's labels, as the user spelt them; () for numbers

    def width(self, column: Column) -> int:
        """How many features a column gives: a series lags its numbers, not its categories."""
        return self.series.lags if self.series and column.kind != "category" else 1

    @property
    def features(self) -> list[tuple[Column, int]]:
        """Each feature's column, and how many steps before the forecast's origin it is read."""
        return [(c, lag) for c in self.columns for lag in reversed(range(self.width(c)))]
