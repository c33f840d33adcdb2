"""One of the report's tables, before it is given a format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from spgrow.comparison.wording import number, printable, ratio


class Ratio(float):
    """A number that is shown with the digits that tell it from 1."""


@dataclass(frozen=True)
class Phrase:
    """A quantity in words, such as "51 or more", and the number that it sorts by."""

    text: str
    value: float | None


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error. The `best` of a row is set in bold."""

    mean: float
    error: float | None
    best: bool


Cell = str | float | Phrase | Estimate | None


@dataclass(frozen=True)
class Sheet:
    """`name` is that of its files. The first `keys` columns say what a row is about."""

    name: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    keys: int = 1

    @cached_property
    def numeric(self) -> list[bool]:
        return [
            not any(isinstance(row[at], str) for row in self.rows)
            for at in range(len(self.columns))
        ]

    @cached_property
    def texts(self) -> list[list[str]]:
        return [[text(cell) for cell in row] for row in self.rows]


def text(cell: Cell) -> str:
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, Phrase):
        return cell.text
    if isinstance(cell, Estimate):
        return _plus_minus(cell)
    return ratio(cell) if isinstance(cell, Ratio) else number(cell)


def is_best(cell: Cell) -> bool:
    return isinstance(cell, Estimate) and cell.best


def _plus_minus(cell: Estimate) -> str:
    """Both to the same decimal place: the mean's third digit, or the error's first if later."""
    if not cell.error or not math.isfinite(cell.mean + cell.error):
        return number(cell.mean)
    if not 1e-4 <= abs(cell.mean) < 1e7:
        return f"{cell.mean:.2e} ± {cell.error:.0e}"
    magnitude = math.floor(math.log10(abs(cell.mean)))
    needed = -math.floor(math.log10(cell.error))
    places = max(0, 2 - magnitude, min(needed, 4 - magnitude))
    return f"{cell.mean:,.{places}f} ± {cell.error:,.{places}f}"
