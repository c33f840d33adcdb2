"""What kind of thing a column holds, whether to learn from it, and its values as numbers."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats
from spgrow.data.limits import MAX_CATEGORIES
from spgrow.data.schema import MISSING_CATEGORY, UNKNOWN_CATEGORY, Column
from spgrow.data.tables.dates import is_dated, read_dates
from spgrow.data.tables.numbers import is_numeric, read_numbers
from spgrow.data.tables.table import Table
from spgrow.errors import InputError

ROW_NUMBER = "a row number"

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]I[dD]$")
# These also name real inputs, so they count only where no two rows share a value.
_SERIAL = re.compile(
    r"(?i)^(unnamed: \d+|__index_level_\d+__|#|№)$|id$"
    r"|(^|[\W_])(index|idx|row|key|code|serial|number|num|no|nr)\.?$"
)
_FEW = 20  # distinct texts that are always taken for categories, unless each row has its own


@dataclass(frozen=True, eq=False)
class Examined:
    column: Column
    values: Floats | None = None  # (rows,), if they were read
    objection: str | None = None  # why not to learn from it


def examine(table: Table, name: str, chosen: bool, categorical: bool) -> Examined:
    """A column that the user has `chosen` is learnt from even if it looks like an identifier."""
    dtype = table.frame[name].dtype
    chosen = chosen or categorical
    if not chosen and _IDENTIFIER.search(name):
        kind = Column(name, "number" if dtype.is_numeric() else "category")
        return Examined(kind, objection="an identifier, by its name")
    if not categorical and is_numeric(table, name):
        column = Column(name)
    elif not categorical and is_dated(table, name):
        column = Column(name, "date")
        if not chosen:
            return Examined(column, objection="dates; to forecast, name it as time")
    else:
        labels = _labels(table, name).drop_nulls()
        distinct = labels.unique()
        if not chosen and _is_free_text(labels, distinct):
            return Examined(Column(name, "category"), objection="an identifier or free text")
        if len(distinct) > MAX_CATEGORIES:
            raise InputError(
                f"{table.label}: {name!r} has {len(distinct):,} categories, and the limit is "
                f"{MAX_CATEGORIES:,}. List it under drop, or merge the rare ones."
            )
        column = Column(name, "category", tuple(distinct.sort()))

    values = read_column(table, column)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not low < high:
        is_empty = np.isnan(low) or (column.kind == "category" and not column.categories)
        return Examined(column, values, "empty" if is_empty else "constant")
    if not chosen and column.kind == "number":
        return Examined(column, values, _counts_rows(name, values, high - low))
    return Examined(column, values)


def read_column(table: Table, column: Column) -> Floats:
    """(rows,) as a dataset holds them."""
    name = table.find(column.name)
    if column.kind == "number":
        return read_numbers(table, name, ", or list the column under categorical or drop")
    if column.kind == "date":
        return read_dates(table, name)
    labels = _labels(table, name)
    codes = labels.cast(pl.Enum(column.categories), strict=False).to_physical().cast(pl.Float64)
    known = codes.fill_null(UNKNOWN_CATEGORY).to_numpy()
    return np.where(labels.is_null().to_numpy(), MISSING_CATEGORY, known)


def read_keys(table: Table, name: str) -> pl.Series:
    """An id or a group for every row. NA is Namibia here, not a missing value."""
    keys = table.text(name, missing=[""])
    table.refuse(name, keys.is_null(), "leaves unsaid which rows this one belongs with.")
    return keys


def stacked(columns: list[Any]) -> Floats:
    """(rows, columns). Polars transposes in blocks, several times faster than NumPy."""
    frame = pl.DataFrame({str(i): values for i, values in enumerate(columns)})
    return np.asarray(frame.to_numpy(order="c"), np.float64)


def _labels(table: Table, name: str) -> pl.Series:
    """Each distinct spelling is tidied once, since a long column has few."""
    cells = table.frame[name]
    is_text = cells.dtype == pl.String
    distinct = cells.unique() if is_text else cells
    text = replace(table, frame=distinct.to_frame()).text(name)
    text = text.str.normalize("NFC").str.replace_all(r"\s+", " ")
    text = text.str.replace("(?i)^true$", "true").str.replace("(?i)^false$", "false")
    return cells.replace(distinct, text) if is_text else text


def _is_free_text(labels: pl.Series, distinct: pl.Series) -> bool:
    if len(distinct) <= _FEW:
        return len(distinct) == len(labels) > 2
    words = distinct.str.count_matches(r"\S+").sum() / len(distinct)
    return len(distinct) > len(labels) / 2 or words > 6


def _counts_rows(name: str, values: Floats, span: float) -> str | None:
    """Whole numbers that never repeat, and that lie close together or are named like a serial."""
    is_dense = span < 1.5 * len(values)
    if span < len(values) - 1 or not (is_dense or _SERIAL.search(name)) or (values % 1).any():
        return None
    if len(np.unique(values)) < len(values):
        return None
    return ROW_NUMBER if is_dense and not _SERIAL.search(name) else "an identifier"
