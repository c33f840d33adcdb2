"""Dates as people write them, as days from 1970. One order of day and month fits a whole column."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats
from spgrow.data.tables.table import Table

LAST_SHORT_YEAR = 2039  # 39 is 2039, and 40 is 1940

_MOMENT = (
    r"^(?<day>.+?)(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?<zone>(?:z|utc|gmt)?(?:(?<hours>[+-]\d\d):?(?<minutes>\d\d)?)?))?$"
)
# In this order, these leave a day's numbers and its month's name, parted by hyphens.
_TIDYING = {
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\bof\b|(\d)(st|nd|rd|th)\b": "${2}",
    r"^((?:1[6-9]|2[01])\d\d)(\d\d)(\d\d)?$": "${1}-${2}-${3}",
    r"[\s.,/'-]*([a-z]+)[\s.,/'-]*|[\s.,/'-]+": "-${1}-",
    r"^-+|-+$|(-)-+": "${1}",
    r"\bsept\b": "sep",
    r"^(?:([qwm])-(\d+)|(\d+)-([qwm]))-(\d{4})$": "${5}-${1}${4}-${2}${3}",
    **{f"q-0?{quarter}$": f"m-{3 * quarter - 2}" for quarter in (1, 2, 3, 4)},
}
_NAMED = ("%d-%B-%Y", "%B-%d-%Y", "%B-%Y")
_LONG_YEAR = ("%Y-%m-%d", "%Y-%B-%d", "%Y-%m", "%Y-%B", "%Y-m-%m", "%m-%Y", "%G-w-%V", *_NAMED)
_ORDERS = {True: "%d-%m-%Y", False: "%m-%d-%Y", None: "%y-%m-%d"}  # by `day_first`
_NOT_A_DATE = "is not a date. Correct it, or set date_format."
_AMBIGUOUS = (
    "is ambiguous, as is the whole column: the day or the month may come first. "
    "Set day_first to true or false (--day-first, --month-first), or set date_format."
)
_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Moments:
    local: Floats  # (rows,) days on the wall clock, NaN where missing
    universal: Floats | None = None  # (rows,) days in UTC, if a zone is written
    zone: str | None = None  # the name of a frame's zone
    day_first: bool | None = None  # if the order of day and month had to be settled


def is_dated(table: Table, column: str, digits: bool = False) -> bool:
    """Whether most of the first cells are dates; with `digits`, 20240131 and 202401 count."""
    if table.frame[column].dtype in (pl.Date, pl.Datetime):
        return True
    first = table.frame[column].drop_nulls().head(1000).to_frame()
    text = replace(table, frame=first).text(column).drop_nulls().head(50)
    if spelt := table.spelling.date_format:
        return _by_format(text, spelt).count() > len(text) / 2
    days = text.str.to_lowercase().str.extract(_MOMENT)
    is_number = days.str.contains(r"^\d+[.,]\d+$" if digits else r"^\d+[.,]?\d*$")
    dated = _days(days.filter(~is_number), *_ORDERS.values()).count()
    return dated > (0.9 if digits and days.str.contains(r"^\d+$").all() else 0.5) * len(days)


def read_moments(table: Table, column: str) -> Moments:
    cells = table.frame[column]
    if cells.dtype not in (pl.Date, pl.Datetime):
        text = table.text(column)
        if not table.spelling.date_format:
            return _parse(table, column, text)
        cells = _by_format(text, table.spelling.date_format)
        table.refuse(column, cells.is_null() & text.is_not_null(), _NOT_A_DATE)
    moments = cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells
    wall = moments.dt.replace_time_zone(None)
    local, universal = (m.dt.epoch("us").to_numpy() / 1e6 / _DAY for m in (wall, moments))
    zone = moments.dtype.time_zone if isinstance(moments.dtype, pl.Datetime) else None
    return Moments(local, universal if zone else None, zone)


def _by_format(text: pl.Series, spelt: str) -> pl.Series:
    try:
        return text.str.to_datetime(spelt, strict=False)
    except pl.exceptions.PolarsError:
        return pl.Series([None] * len(text), dtype=pl.Datetime)


def _parse(table: Table, column: str, text: pl.Series) -> Moments:
    parts = text.str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    days, day_first = _settled(table, column, parts["day"])
    hour, minute, second, hours, minutes = (
        parts[part].cast(pl.Float64, strict=False).fill_null(0).to_numpy()
        for part in ("hour", "minute", "second", "hours", "minutes")
    )
    is_unread = np.isnan(days) & text.is_not_null().to_numpy()
    table.refuse(column, is_unread | (hour > 24), _NOT_A_DATE)
    half = parts["half"].replace_strict({"am": 0, "pm": 12}, default=None).to_numpy()
    hour = np.where(np.isnan(half), hour, hour % 12 + half)
    local = days * _DAY + hour * 3600 + minute * 60 + second
    universal = local - (hours * 3600 + np.copysign(minutes, hours) * 60)
    has_zone = (parts["zone"] != "").any()
    return Moments(local / _DAY, universal / _DAY if has_zone else None, None, day_first)


def _settled(table: Table, column: str, written: pl.Series) -> tuple[Floats, bool | None]:
    """The days by the one order that reads the most of them, and whether it has the day first."""
    first, given = "".join(written.drop_nulls().head(1)), table.spelling.day_first
    orders: list[bool | None] = [True, False] if given is None else [given]
    if given is None and re.fullmatch(r"\d\d-\d\d-\d\d", first):
        orders.append(None)
    days = {order: _days(written, _ORDERS[order]) for order in orders}
    best = [o for o in orders if days[o].count() == max(found.count() for found in days.values())]
    if table.usual.day_first is not None and table.usual.day_first in best:
        best = [table.usual.day_first]
    if None in orders:  # years pass for days here, so only the order of the rows can tell
        best = [o for o in best if abs(days[o].diff().sign().sum()) == len(written) - 1] or best
    differ = days[best[0]].ne_missing(days[best[-1]])
    if not re.match(r"\d+\.", first):  # with dots, the day always comes first
        table.refuse(column, differ, _AMBIGUOUS)
    return days[best[0]].to_numpy(), best[0] if len(best) == 1 or differ.any() else None


def _days(written: pl.Series, *orders: str) -> pl.Series:
    """Days from 1970. An order applies only where neither a long year nor a name settles it."""
    distinct = text = written.drop_nulls().unique()
    for pattern, replacement in _TIDYING.items():
        text = text.str.replace_all(pattern, replacement)
    long = pl.coalesce(_day(spelt) for spelt in (*_LONG_YEAR, *orders))
    short = pl.coalesce(_day(spelt.replace("%Y", "%y")) for spelt in (*_NAMED, *orders))
    is_past = short.dt.year() > LAST_SHORT_YEAR
    short = pl.when(is_past).then(short.dt.offset_by("-100y")).otherwise(short)
    is_long, is_short = (pl.first().str.contains(year) for year in (r"\b\d{4}\b", r"-\d\d$"))
    days = pl.when(is_long).then(long).when(is_short).then(short)
    found = text.to_frame().select(days.cast(pl.Int32)).to_series()
    return written.replace_strict(distinct, found, default=None, return_dtype=pl.Float64)


def _day(spelt: str) -> pl.Expr:
    """A month is its first day, and a week its Monday."""
    first_day = "" if "%d" in spelt else "|%u" if "%V" in spelt else "|%d"
    text = pl.first() + "|1" if first_day else pl.first()
    return text.str.to_date(spelt + first_day, strict=False)
