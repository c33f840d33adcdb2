"""Dates as people write them, as days from 1970. One order of day and month fits a whole column."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats
from spgrow.data.tables.table import Table

CENTURY_TURNS_AT = 40  # 39 is 2039, and 40 is 1940

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: i + 1 for i, name in enumerate(_MONTHS.split()) for n in (3, 4, 9)}
_DECORATION = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_MOMENT = (
    r"^(?<day>.+?)(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
_EPOCH = date(1970, 1, 1).toordinal()
_DAY = 86_400


def is_dated(table: Table, column: str, digits: bool = False) -> bool:
    """Whether most of the first cells are dates; with `digits`, 20240131 and 202401 count."""
    if table.frame[column].dtype in (pl.Date, pl.Datetime):
        return True
    first = table.frame[column].drop_nulls().head(1000).to_frame()
    text = replace(table, frame=first).text(column).drop_nulls().head(50)
    if spelt := table.spelling.date_format:
        return _by_format(text, spelt).count() > len(text) / 2
    days = [day or "" for day in text.str.to_lowercase().str.extract(_MOMENT)]
    dated = [
        any(_day(day, order) is not None for order in ("dmy", "mdy", "ymd"))
        and not re.fullmatch(r"\d+[.,]\d+" if digits else r"\d+[.,]?\d*", day)
        for day in days
    ]
    return sum(dated) > (0.9 if digits and "".join(days).isdigit() else 0.5) * len(days)


def read_dates(table: Table, column: str) -> Floats:
    """(rows,) NaN where missing."""
    cells, problem = table.frame[column], "is not a date. Correct it, or set date_format."
    if cells.dtype not in (pl.Date, pl.Datetime):
        text = table.text(column)
        if not table.spelling.date_format:
            return _parse(table, column, text, problem)
        cells = _by_format(text, table.spelling.date_format)
        table.refuse(column, cells.is_null() & text.is_not_null(), problem)
    moments = cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells
    local, universal = (m.dt.epoch("us") for m in (moments.dt.replace_time_zone(None), moments))
    return _days(local.to_numpy() / 1e6, universal.to_numpy() / 1e6)


def _days(local: Floats, universal: Floats) -> Floats:
    """From seconds. Daily data keeps its local dates; finer data needs UTC, which never jumps."""
    time_of_day = local[~np.isnan(local)] % _DAY
    return (local if (time_of_day == time_of_day[:1]).all() else universal) / _DAY


def _by_format(text: pl.Series, spelt: str) -> pl.Series:
    try:
        return text.str.to_datetime(spelt, strict=False)
    except pl.exceptions.PolarsError:
        return pl.Series([None] * len(text), dtype=pl.Datetime)


def _parse(table: Table, column: str, text: pl.Series, problem: str) -> Floats:
    parts = text.str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    days = _settled(table, column, parts["day"])
    table.refuse(column, np.isnan(days) & text.is_not_null().to_numpy(), problem)

    def number(part: str) -> Floats:
        return parts[part].cast(pl.Float64, strict=False).fill_null(0).to_numpy()

    def is_(part: str, value: str) -> Floats:
        return (parts[part] == value).fill_null(False).cast(pl.Float64).to_numpy()

    hour = number("hour")
    table.refuse(column, hour > 24, problem)
    hour = np.where(parts["half"].is_null().to_numpy(), hour, hour % 12 + 12 * is_("half", "pm"))
    local = days * _DAY + hour * 3600 + number("minute") * 60 + number("second")
    zone = (1 - 2 * is_("sign", "-")) * (number("hours") * 3600 + number("minutes") * 60)
    return _days(local, local - zone)


def _settled(table: Table, column: str, written: pl.Series) -> Floats:
    """The days by the one order that reads the most of them."""
    distinct = written.drop_nulls().unique(maintain_order=True)
    sample = "".join(distinct.head(1))
    orders = ["dmy", "mdy"]
    if table.spelling.day_first is not None:
        orders = ["dmy" if table.spelling.day_first else "mdy"]
    elif re.fullmatch(r"\d\d-\d\d-\d\d", sample):
        orders.append("ymd")

    readings = []
    for order in orders:
        days = pl.Series([_day(day, order) for day in distinct], dtype=pl.Float64)
        readings.append(written.replace_strict(distinct, days, default=None).to_numpy())
    unread = [np.isnan(days).sum() for days in readings]
    best = [days for days, count in zip(readings, unread, strict=True) if count == min(unread)]
    if "ymd" in orders:  # years pass for days here, so only the order of the rows can tell
        best = [days for days in best if abs(np.sign(np.diff(days)).mean()) == 1] or best
    if len(best) > 1 and not re.match(r"\d+\.", sample):  # with dots, the day always comes first
        table.refuse(
            column,
            np.nan_to_num(best[0]) != np.nan_to_num(best[1]),
            "is ambiguous, as is the whole column: the day or the month may come first. "
            "Set day_first to true or false (--day-first, --month-first), or set date_format.",
        )
    return np.asarray(best[0], np.float64)


def _day(text: str, order: str) -> int | None:
    """Days from 1970. `order` applies only where neither a long year nor a name settles it."""
    if re.fullmatch(r"(1[6-9]|2[01])\d\d(\d\d){1,2}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    words = re.findall(r"[0-9]+|[^\W\d]+|[^\s.,/'-]", _DECORATION.sub("", text))
    numbers = [word for word in words if word.isascii() and word.isdigit()]
    names = [word for word in words if word not in numbers]
    year_first = bool(numbers) and len(numbers[0]) == 4
    if len(names) > 1 or not numbers or max(map(len, numbers)) > 4:
        return None
    if len(numbers) == 3 and not names:
        order = "ymd" if year_first else order
        year, month, day = (numbers[order.index(part)] for part in "ymd")
        return _ordinal(year, int(month), int(day))
    year = numbers.pop(0 if year_first else -1)
    name = "".join(names)
    if name in _MONTH_NUMBERS and len(numbers) <= 1:
        return _ordinal(year, _MONTH_NUMBERS[name], int(numbers[0]) if numbers else 1)
    if len(year) == 4 and len(numbers) == 1 and name in ("", "m", "q"):
        return _ordinal(year, 3 * int(numbers[0]) - 2 if name == "q" else int(numbers[0]), 1)
    if len(year) == 4 and len(numbers) == 1 and name == "w" and int(year):
        first_monday = date.fromisocalendar(int(year), 1, 1).toordinal() - _EPOCH
        return first_monday + 7 * (int(numbers[0]) - 1) if 1 <= int(numbers[0]) <= 53 else None
    return None


def _ordinal(year: str, month: int, day: int) -> int | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < CENTURY_TURNS_AT else 1900
    try:
        return date(century + int(year), month, day).toordinal() - _EPOCH
    except ValueError:
        return None
