"""A table's cells before their meaning is known, and errors that point at one of them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spgrow.data.dataset import Indices
from spgrow.data.source import Spelling
from spgrow.errors import InputError
from spgrow.names import suggest

MISSING = (
    *("", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "none", "nil"),
    *("missing", "\\n", "?", ".", "..", "...", "-", "--", "\N{EN DASH}", "\N{EM DASH}"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)


@dataclass(frozen=True)
class Request:
    """What a reader is told beforehand."""

    spelling: Spelling
    expected: Sequence[str]  # columns that must be there, the target first; they show the header


@dataclass(frozen=True, eq=False)
class Table:
    label: str
    frame: pl.DataFrame
    rows: Indices  # (rows,) their numbers, as a spreadsheet would show them
    spelling: Spelling
    separator: str | None = None  # of a text file
    notes: tuple[str, ...] = ()
    usual: Spelling = field(default_factory=Spelling.model_construct)  # settles any doubt

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.frame.columns)

    def find(self, name: str) -> str:
        """The column that `name` means, letter case and spacing aside."""
        columns = self.frame.columns
        if name in columns:
            return name
        found = [column for column in columns if name_key(column) == name_key(name)]
        if len(found) > 1:
            raise InputError(f"{self.label}: {name!r} could be {found[0]!r} or {found[1]!r}.")
        if not found:
            raise InputError(f"{self.label} has no column {name!r}. {suggest(name, columns)}")
        return found[0]

    def text(self, column: str, missing: Sequence[str] = MISSING) -> pl.Series:
        """The column as trimmed text, null where missing."""
        cells = self.frame[column]
        if cells.dtype.is_float():  # a frame holds the category 7 as 7.0 once one is missing
            cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if cells.dtype.is_nested() or isinstance(cells.dtype, pl.Object | pl.Binary | pl.Extension):
            raise InputError(f"{self.label}: {column!r} holds {cells.dtype}. List it under drop.")
        words = [*missing, *(word.strip().lower() for word in self.spelling.missing)]
        text = pl.first().cast(pl.String).str.strip_chars()
        present = pl.when(~text.str.to_lowercase().is_in(words)).then(text)
        return cells.to_frame().select(present).to_series()

    def only(self, column: str) -> Self:
        return replace(self, frame=self.frame[column].to_frame())

    def keep(self, wanted: NDArray[np.bool_]) -> Self:
        """wanted: (rows,)."""
        if wanted.all():
            return self
        return replace(self, frame=self.frame.filter(pl.Series(wanted)), rows=self.rows[wanted])

    def refuse(self, column: str, wrong: NDArray[np.bool_] | pl.Series, problem: str) -> None:
        """Raises for the first of the `wrong` cells, if there is one. wrong: (rows,)."""
        if (at := pl.Series(wrong).arg_true()).len():
            cell = self.frame[column][at[0]]
            shown = "the empty cell" if cell is None else repr(str(cell)[:60])
            raise InputError(
                f"{self.label}, row {self.rows[at[0]]}, column {column!r}: {shown} {problem}"
            )


def name_key(name: str) -> str:
    """What two spellings of a column's name have in common. NumPy puts # before a header."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\u200b\ufeff]+", "", name.removeprefix("# "))
