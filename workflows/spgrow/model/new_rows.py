"""Opens new rows as a model's training rows were read, and says what is amiss in them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spgrow.data.columns import read_column, stacked
from spgrow.data.dataset import Floats
from spgrow.data.schema import UNKNOWN_CATEGORY, Schema, listed_names
from spgrow.data.series import is_blank
from spgrow.data.source import Spelling
from spgrow.data.tables.dates import is_dated
from spgrow.data.tables.opening import open_table
from spgrow.data.tables.table import Request, Table


@dataclass(frozen=True, eq=False)
class Prediction:
    frame: pl.DataFrame  # row and prediction; for a series: step, time and prediction
    notes: tuple[str, ...]


def open_rows(schema: Schema, given: Any, spelling: Spelling) -> Table:
    """The user's keys come first, then the table's own evidence, then the training table's."""
    habits, series = schema.habits, schema.series
    times = listed_names(series.clock.column) if series and series.clock else []
    spelling = spelling.model_copy(update={"missing": (*spelling.missing, *habits.missing)})
    expected = [*(column.name for column in schema.columns), *times]
    table = open_table(given, Request(spelling, expected))

    # Another separator means another program, whose decimal mark may differ too.
    decimal = habits.decimal if table.separator in (None, habits.separator) else None
    table = replace(table, usual=Spelling(decimal=decimal, day_first=habits.day_first))
    if habits.date_format and not spelling.date_format:
        update = {"date_format": habits.date_format}
        formatted = replace(table, spelling=spelling.model_copy(update=update))
        dates = [*times, *(column.name for column in schema.columns if column.kind == "date")]
        if any(is_dated(formatted, table.find(name)) for name in dates if table.has(name)):
            return formatted
    return table


def read_values(schema: Schema, table: Table) -> Floats:
    """(rows, columns)."""
    return stacked([read_column(table, column) for column in schema.columns])


def doubts(schema: Schema, values: Floats) -> list[str]:
    """Counts of the cells that a model has to make do without. values: (rows, columns)."""
    notes = []
    blanks = np.count_nonzero(is_blank(schema, values), axis=0)
    for column, cells, blank in zip(schema.columns, values.T, blanks, strict=True):
        counts = {"missing values, now imputed": blank}
        if column.kind == "category":
            counts = {
                "unknown categories": np.count_nonzero(cells == UNKNOWN_CATEGORY),
                "missing values, unlike in training": 0 if column.has_blanks else blank,
            }
        notes += [f"column {column.name!r} has {what}: {n:,}" for what, n in counts.items() if n]
    return notes


def out_of_range(schema: Schema, held: NDArray[np.bool_], unit: str) -> list[str]:
    """held: (rows, features), as `Encoder.held` gives it."""
    if not held.any():
        return []
    features = schema.features
    names = dict.fromkeys(features[i].column.name for i in np.flatnonzero(held.any(axis=0)))
    return [
        f"{unit} with an input out of range, which is held near the range of training: "
        f"{np.count_nonzero(held.any(axis=1)):,} (in {', '.join(map(repr, names))})"
    ]
