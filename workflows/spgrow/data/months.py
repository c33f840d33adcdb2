"""Calendars that are tied to the month: the 28th, the last working day, the 1st and the 15th."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spgrow.data.schema import Months

MONTH = 365.25 / 12

_LAST = 31
_RECENT = 60  # observations that a calendar is judged by
_AGREEING = 0.8  # of them, since holidays move a few

Days = NDArray[np.datetime64]


def find_months(days: Days, spacing: float) -> Months | None:
    """The calendar of these ascending days, which lie `spacing` apart on average, if any."""
    days = days[-_RECENT:]
    every, per_month = round(spacing / MONTH), round(MONTH / spacing)
    if every and abs(spacing / MONTH - every) < max(0.05 * every, 0.12):
        per_month = 1
    elif per_month in (2, 3):
        every = 1
    else:
        return None
    best, share = None, 0.0
    for months in _candidates(days, every, per_month):
        if (found := _agreement(months, days)) > share:
            best, share = months, found
        if share == 1:
            break
    if share >= _AGREEING:
        return best
    return Months((_days_of_month(days)[-1],), every) if per_month == 1 else None


def fits(months: Months, days: Days) -> bool:
    return _agreement(months, days[-_RECENT:]) >= _AGREEING


def days_after(months: Months, last: np.datetime64, count: int) -> Days:
    """(count,) the days that follow the one of this calendar which is nearest to `last`."""
    around = last.astype("M8[M]") + np.arange(-1, 2)
    month, place = divmod(int(np.abs(_dates(months, around) - last).argmin()), len(months.days))
    ahead = around[month] + months.every * np.arange(count + 1)
    return _dates(months, ahead)[place + 1 : place + 1 + count]


def _candidates(days: Days, every: int, per_month: int) -> Iterator[Months]:
    """The plainest first."""
    plain = _days_of_month(days)
    is_last = (days + 1).astype("M8[M]") != days.astype("M8[M]")
    with_last = np.where(is_last, _LAST, plain).tolist()
    anchors = [
        tuple(sorted(day for day, _ in Counter(found).most_common(per_month)))
        for found in (with_last, plain)
    ]
    yield from (Months(anchor, every) for anchor in anchors)
    if per_month == 1:
        anchors += [(day,) for day in (1, _LAST, *range(2, _LAST))]
    else:
        anchors += [(1, 15), (15, _LAST), (1, 16)]
    weekday = int(days[-1].astype(np.int64) + 3) % 7
    for weekdays in ("1111111", "1111100", "0" * weekday + "1" + "0" * (6 - weekday)):
        for anchor in anchors:
            yield Months(anchor, every, weekdays, "backward")
            yield Months(anchor, every, weekdays, "forward")


def _agreement(months: Months, days: Days) -> float:
    first, last = days[[0, -1]].astype("M8[M]")
    return float(np.isin(days, _dates(months, np.arange(first - 1, last + 2))).mean())


def _dates(months: Months, within: Days) -> Days:
    """The calendar's days in these months, in order."""
    starts, ends = (month.astype("M8[D]")[:, None] for month in (within, within + 1))
    days = np.minimum(starts + (np.array(months.days) - 1), ends - 1).ravel()
    return np.asarray(np.busday_offset(days, 0, roll=months.roll, weekmask=months.weekdays))


def _days_of_month(days: Days) -> list[int]:
    found: list[int] = ((days - days.astype("M8[M]")).astype(np.int64) + 1).tolist()
    return found
