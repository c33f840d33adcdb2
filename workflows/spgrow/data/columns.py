"""What kind of thing a column holds, whether to learn from it, and its values as numbers."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from spgrow.data import categories, identifiers, zones
from spgrow.data.dataset import Floats
from spgrow.data.limits import MAX_CATEGORIES
from spgrow.data.rules import Rules
from spgrow.data.schema import Column
from spgrow.data.tables.dates import Moments, is_dated, read_moments
from spgrow.data.tables.numbers import is_numeric, read_numbers
from spgrow.data.tables.table import Table
from spgrow.data.times import serial_dates
from spgrow.errors import InputError

_DATE = re.compile(r"(?i:(^|[\W_])date($|[\W_]))|[a-z]Date$")


@dataclass(frozen=True, eq=False)
class Examined:
    column: Column
    values: Floats | None = None  # (rows,), if they were read
    objection: str | None = None  # why not to learn from it
    note: str | None = None
    day_first: bool | None = None  # of dates, if that had to be settled


def examine(table: Table, name: str, chosen: bool, categorical: bool, rules: Rules) -> Examined:
    """A column that the user has `chosen` is learnt from even if it looks like an identifier."""
    chosen = chosen or categorical
    if not chosen and identifiers.is_named_as_identifier(name, rules):
        return Examined(Column(name, "category"), objection=identifiers.BY_NAME)
    if categorical or (rules.tidy_categories and _holds_codes(table, name, chosen)):
        found = _categories(table, name, chosen, categorical, rules)
    elif is_numeric(table, name):
        found = _numbers(table, name, chosen)
        if rules.calendars and _DATE.search(name) and serial_dates(read_numbers(table, name)):
            found = _dates(table, name, chosen)
    elif is_dated(table, name):
        found = _dates(table, name, chosen)
    else:
        found = _categories(table, name, chosen, False, rules)
    if found.values is None:
        return found
    low, high = np.fmin.reduce(found.values), np.fmax.reduce(found.values)
    if low < high:
        return found
    is_empty = np.isnan(low) or (found.column.kind == "category" and not found.column.categories)
    return replace(found, objection="empty" if is_empty else "constant")


def read_column(table: Table, column: Column) -> Floats:
    """(rows,) as a dataset holds them."""
    name = table.find(column.name)
    if column.kind == "category":
        return categories.codes(categories.read_labels(table, name), column)
    if column.kind == "date":
        return _days(_moments(table, name), column)
    may_be_words = column.is_flag and not is_numeric(table, name)
    if may_be_words and (truths := categories.truths(table, name)) is not None:
        return truths
    return read_numbers(table, name)


def number_column(name: str, values: Floats) -> Column:
    return Column(name, is_flag=bool(((values == 0) | (values == 1) | np.isnan(values)).all()))


def read_keys(table: Table, name: str) -> pl.Series:
    """An id or a group for every row. NA is Namibia here, not a missing value."""
    keys = table.text(name, missing=[""])
    table.refuse(name, keys.is_null(), "leaves unsaid which rows this one belongs with.")
    return keys


def stacked(columns: list[Any]) -> Floats:
    """(rows, columns). Polars transposes in blocks, several times faster than NumPy."""
    frame = pl.DataFrame({str(i): values for i, values in enumerate(columns)})
    return np.asarray(frame.to_numpy(order="c"), np.float64)


def _numbers(table: Table, name: str, chosen: bool) -> Examined:
    values = read_numbers(table, name, ", or list the column under categorical or drop")
    span = np.fmax.reduce(values) - np.fmin.reduce(values)
    objection = None if chosen or not span > 0 else identifiers.counts_rows(name, values, span)
    return Examined(number_column(name, values) if span == 1 else Column(name), values, objection)


def _dates(table: Table, name: str, chosen: bool) -> Examined:
    column = Column(name, "date")
    if not chosen:
        return Examined(column, objection="dates; to forecast, name it as time")
    moments = _moments(table, name)
    if moments.universal is not None and zones.has_hours(moments.local):
        column = replace(column, zone=zones.named(moments))
    return Examined(column, _days(moments, column), day_first=moments.day_first)


def _moments(table: Table, name: str) -> Moments:
    """Of a column of dates, which a spreadsheet may have left as its numbers for them."""
    may_be_serials = not is_dated(table, name, digits=True) and is_numeric(table, name)
    serials = serial_dates(read_numbers(table, name)) if may_be_serials else None
    return serials or read_moments(table, name)


def _days(moments: Moments, column: Column) -> Floats:
    """(rows,) daily data keeps its local dates; finer data needs UTC, which never jumps."""
    if moments.universal is None:
        return zones.to_universal(moments.local, column.zone) if column.zone else moments.local
    return moments.universal if column.zone or zones.has_hours(moments.local) else moments.local


def _categories(table: Table, name: str, chosen: bool, declared: bool, rules: Rules) -> Examined:
    labels = categories.read_labels(table, name)
    counts = categories.present(labels)
    if not chosen and identifiers.is_free_text(counts):
        return Examined(Column(name, "category"), objection=identifiers.FREE_TEXT)
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"{table.label}: {name!r} has {len(counts):,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. List it under drop, or merge the rare ones."
        )
    column, note = categories.plain_column(name, labels), None
    if rules.tidy_categories:
        spellings = column.categories
        column = categories.tidy_column(name, labels, keeps_case=declared)
        if merged := sorted(set(spellings) - set(column.categories)):
            note = (
                f"column {name!r}: letter case is ignored, as in {merged[0]!r}; "
                "list it under categorical if case matters"
            )
    return Examined(column, categories.codes(labels, column), note=note)


def _holds_codes(table: Table, name: str, chosen: bool) -> bool:
    """Whether it is digits padded with zeros to one width, as no amount is written."""
    cells = table.frame[name]
    if cells.dtype != pl.String or not cells.str.contains(r"^\s*0[0-9]+\s*$").any():
        return False
    counts = categories.present(categories.read_labels(table, name))
    labels = counts["label"]
    is_padded = labels.str.contains("^[0-9]+$").all() and labels.str.len_bytes().n_unique() == 1
    return is_padded and not (chosen and identifiers.is_free_text(counts))
