"""A table's times, from one column or several, and each series' rows in the order of time."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spgrow.data import zones
from spgrow.data.dataset import Floats, Indices
from spgrow.data.schema import Clock, Column, Zone, listed_names
from spgrow.data.tables.dates import Moments, is_dated, read_moments
from spgrow.data.tables.numbers import is_numeric, read_numbers
from spgrow.data.tables.table import Table
from spgrow.errors import InputError

_SERIAL_EPOCH = 25_569  # a spreadsheet's number for 1 January 1970
_SERIALS = (18_264, 73_051)  # and for 1950 and 2100
_DATE_NAME = re.compile(r"(?i)dat[eau]|fecha|дата|day|week|month")
_PER_DAY = (24, 1440, 86_400, 86_400e3, 86_400e6)  # of the columns that follow a date


@dataclass(frozen=True, eq=False)
class Times:
    column: Column  # several are named as in "date,hour"
    moments: Moments  # step numbers are held as its local times
    has_hours: bool = False
    note: str | None = None


@dataclass(frozen=True, eq=False)
class Timeline:
    """One series, oldest first."""

    rows: Indices  # (rows,) of the table
    times: Floats  # (rows,)
    zone: Zone | None = None
    is_universal: bool = False  # else the times are on the wall clock


def time_columns(table: Table, time: str) -> list[str]:
    return [table.find(name) for name in ([time] if table.has(time) else listed_names(time))]


def timed(table: Table, time: str) -> NDArray[np.bool_]:
    """(rows,) whether each has a time."""
    return table.text(time_columns(table, time)[0]).is_not_null().to_numpy()


def read_times(table: Table, time: str, calendars: bool, clock: Clock | None = None) -> Times:
    """With a model's `clock`, the times must be of its kind."""
    names = time_columns(table, time)
    found = _one(table, names[0], calendars, clock) if len(names) == 1 else _joined(table, names)
    table.refuse(names[0], np.isnan(found.moments.local), "leaves this row without a time.")
    if clock and found.column.kind != clock.kind:
        raise InputError(f"{table.label}: the model's {time!r} holds {clock.kind}s.")
    is_date = found.column.kind == "date"
    return replace(found, has_hours=is_date and zones.has_hours(found.moments.local))


def timeline(times: Times, rows: Indices, calendars: bool, clock: Clock | None = None) -> Timeline:
    """Daily data keeps its local dates; finer data goes by UTC, which never jumps."""
    local, universal, zone = times.moments.local[rows], None, None
    usual = clock.zone if clock else None
    usual_name = usual.name if usual else None
    is_fine = clock.is_finer_than_days if clock else times.has_hours
    if times.moments.universal is not None:
        universal = times.moments.universal[rows]
        zone = Zone(zones.named(Moments(local, universal, times.moments.zone), usual_name))
        if zone.name == usual_name:
            local = zones.to_local(universal, zone.name)
    elif not is_fine:
        zone = usual
    elif calendars and (found := zones.unfolded(local, usual_name)):
        name, universal = found
        zone = usual if name == usual_name else Zone(name, is_written=False)
    axis = universal if is_fine and universal is not None else local
    order = np.argsort(axis, kind="stable")
    return Timeline(rows[order], axis[order], zone, axis is universal)


def refuse_repeats(table: Table, times: Times, line: Timeline, advice: str = "") -> None:
    for i in np.flatnonzero(np.diff(line.times) == 0)[:1]:
        table.refuse(
            time_columns(table, times.column.name)[0],
            np.arange(len(table.frame)) == line.rows[i + 1],
            f"is repeated from row {table.rows[line.rows[i]]}.{advice}",
        )


def as_cells(times: Floats, clock: Clock, line: Timeline) -> pl.Series:
    """Times on that timeline, as its table would have them."""
    is_whole = not (times % 1).any()
    if clock.kind != "date":
        return pl.Series(times).cast(pl.Int64 if is_whole else pl.Float64)
    moments, zone = zones.as_moments(times), line.zone
    if is_whole and not clock.is_finer_than_days:
        return moments.cast(pl.Date)
    if zone is None:
        return moments
    if not line.is_universal:
        moments = zones.as_moments(zones.to_universal(times, zone.name))
    moments = moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone.name)
    return moments if zone.is_written else moments.dt.replace_time_zone(None)


def serial_dates(numbers: Floats) -> Moments | None:
    """The dates that these are to a spreadsheet, if all are likely ones."""
    if not _SERIALS[0] <= np.fmin.reduce(numbers) <= np.fmax.reduce(numbers) <= _SERIALS[1]:
        return None
    return Moments(np.round((numbers - _SERIAL_EPOCH) * 86_400) / 86_400)


def _one(table: Table, name: str, calendars: bool, clock: Clock | None) -> Times:
    if table.spelling.date_format or is_dated(table, name, digits=True):
        return Times(Column(name, "date"), read_moments(table, name))
    numbers = read_numbers(table, name, ". If it is a date, set date_format")
    is_meant = clock.kind == "date" if clock else calendars and _DATE_NAME.search(name)
    if not is_meant or (moments := serial_dates(numbers)) is None:
        return Times(Column(name), Moments(numbers))
    note = f"column {name!r} is read as a spreadsheet's numbers for dates"
    return Times(Column(name, "date"), moments, note=None if clock else note)


def _joined(table: Table, names: list[str]) -> Times:
    """A date and its time of day. Either may be in parts: year, month, day; hour, minute."""
    column, parts = Column(",".join(names), "date"), 1
    if table.text(names[0]).str.contains(r"^\d{4}$").all():
        parts = min(3, len(names))
        text = pl.concat_str([pl.lit(table.text(name)) for name in names[:parts]], separator="-")
        dates = _read_text(table, names[0], pl.select(text).to_series())
    else:
        as_dates = Clock(names[0], "date", 1.0)
        dates = read_times(table, names[0], True, as_dates).moments
    for name, per_day in zip(names[parts:], _PER_DAY, strict=False):
        part = _time_of_day(table, name, per_day)
        table.refuse(name, np.isnan(part.local), "leaves this row without a time.")
        universal = None if dates.universal is None else dates.universal + part.local
        if part.universal is not None:
            universal = dates.local + part.universal
        dates = replace(dates, local=dates.local + part.local, universal=universal)
    return Times(column, dates)


def _time_of_day(table: Table, name: str, per_day: float) -> Moments:
    """As a share of the day."""
    if table.frame[name].dtype == pl.Datetime:  # a workbook gives a time some day of 1899
        return Moments(read_moments(table, name).local % 1)
    if not is_numeric(table, name):
        return _read_text(table, name, "1970-01-01 " + table.text(name))
    numbers = read_numbers(table, name)
    most = 24 if per_day == _PER_DAY[0] else 60
    table.refuse(name, (numbers < 0) | (numbers > most), f"is not a time from 0 to {most}.")
    is_share = np.fmax.reduce(numbers) < 1  # as a spreadsheet keeps a time
    return Moments(numbers if is_share else numbers / per_day)


def _read_text(table: Table, name: str, text: pl.Series) -> Moments:
    spelling = table.spelling.model_copy(update={"date_format": None})
    return read_moments(replace(table, frame=text.to_frame(name), spelling=spelling), name)
