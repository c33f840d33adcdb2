"""Reads new rows as a model's training rows were read, and predicts from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from spgrow.data import clock as calendar
from spgrow.data.columns import read_column, read_keys, stacked
from spgrow.data.dataset import Floats
from spgrow.data.reading import read_times, series_rows, timed
from spgrow.data.schema import UNKNOWN_CATEGORY, Clock, Schema, Series
from spgrow.data.series import History
from spgrow.data.source import Spelling
from spgrow.data.tables.opening import open_table
from spgrow.data.tables.table import Request, Table
from spgrow.errors import InputError

Predictor = Callable[[Floats], Floats]  # (rows, features) -> (rows,)


@dataclass(frozen=True, eq=False)
class Prediction:
    frame: pl.DataFrame  # row and prediction; for a series: step, time and prediction
    notes: tuple[str, ...]


def predict(schema: Schema, predictor: Predictor, given: Any, spelling: Spelling) -> Prediction:
    series = schema.series
    verbatim = [column.name for column in schema.columns if column.kind == "category"]
    verbatim += series.member[:1] if series and series.member else []
    names = [column.name for column in schema.columns]
    table = open_table(given, Request(spelling, names, verbatim))
    if series:
        return _forecast(schema, series, predictor, table)
    x = _values(schema, table)
    frame = pl.DataFrame({"row": table.rows, "prediction": predictor(x)})
    return Prediction(frame, (*table.notes, *_doubts(schema, x)))


def _forecast(schema: Schema, series: Series, predictor: Predictor, table: Table) -> Prediction:
    """The last `horizon` observations are the origins of the next `horizon` steps."""
    clock = series.clock
    if series.member:
        column, key = series.member
        if table.has(column):
            table = table.keep((read_keys(table, table.find(column)) == key).to_numpy())
            if table.frame.is_empty():
                raise InputError(f"{table.label} has no row whose {column!r} is {key!r}.")
    values, times = _values(schema, table), None
    if clock:
        name = table.find(clock.column)
        wanted = timed(table, name) | ~np.isnan(values[:, 0])
        table, values = table.keep(wanted), values[wanted]
        time, times = read_times(table, name)
        if time.kind != clock.kind:
            raise InputError(f"{table.label}: the model's {name!r} holds {clock.kind}s.")
        order = series_rows(table, None, time, times)[""]
        values, times = values[order], times[order]

    history = History.of(values, times, clock)
    unbroken = int(history.run[-1]) if len(history.run) else 0
    if unbroken < series.lags:
        raise InputError(
            f"{table.label}: a forecast needs the last {series.lags} values of "
            f"{schema.target!r} without a gap, at the spacing of the training rows. "
            f"The table ends on {unbroken}."
        )
    count = min(series.horizon, unbroken - series.lags + 1)
    origins = np.arange(len(history.run) - count, len(history.run))
    frame = pl.DataFrame({"step": np.arange(1, series.horizon + 1)})
    if clock:
        frame = frame.with_columns(time=_times(clock, history.times, series.horizon))
    frame = frame.tail(count).with_columns(prediction=predictor(history.windows(schema, origins)))
    used = values[~np.isnan(values[:, 0])][origins[0] - series.lags + 1 :]
    return Prediction(frame, (*table.notes, *_doubts(schema, used)))


def _values(schema: Schema, table: Table) -> Floats:
    """(rows, columns)."""
    return stacked([read_column(table, column) for column in schema.columns])


def _times(clock: Clock, past: Floats, steps: int) -> pl.Series:
    times = calendar.following(clock, past, steps)
    is_whole = not (times % 1).any()
    if clock.kind != "date":
        return pl.Series(times).cast(pl.Int64 if is_whole else pl.Float64)
    moments = pl.Series(np.round(times * 86_400_000).astype("M8[ms]"))
    return moments.cast(pl.Date) if is_whole else moments


def _doubts(schema: Schema, values: Floats) -> list[str]:
    """values: (rows, columns)."""
    notes = []
    for column, cells in zip(schema.columns, values.T, strict=True):
        if column.kind == "category":
            count, what = np.count_nonzero(cells == UNKNOWN_CATEGORY), "unknown categories"
        else:
            count, what = np.count_nonzero(np.isnan(cells)), "missing values, now imputed"
        notes += [f"column {column.name!r} has {what}: {count:,}"] if count else []
    return notes
