"""The calendar of a series: its usual step, its gaps, and the times that come next."""

import numpy as np
from numpy.typing import NDArray

from spgrow.data.dataset import Floats
from spgrow.data.schema import Clock, Kind

LONGEST_HOLIDAY = 4  # open days in a row; a longer silence is a gap
MONTH = 365.25 / 12
_SEASONS = {MONTH: 12, 3 * MONTH: 4, 6 * MONTH: 2, 7.0: 52, 1.0: 7}  # by the step in days


def find_clock(column: str, kind: Kind, times: Floats) -> Clock:
    """times: (observations,) ascending."""
    if len(times) < 2:
        return Clock(column, kind, 1.0)
    # The lower quartile is the true step even where most neighbours have a gap between them.
    step = float(np.quantile(np.diff(times), 0.25, method="lower"))
    if kind != "date" or abs(step - 1) > 0.1:
        return Clock(column, kind, step)
    counts = np.bincount((_days(times).astype(np.int64) + 3) % 7, minlength=7)  # from Monday
    is_open = counts > counts.max() / 10
    weekdays = "".join("01"[int(day)] for day in is_open)
    return Clock(column, kind, 1.0, None if is_open.all() else weekdays)


def gaps(clock: Clock, times: Floats) -> NDArray[np.bool_]:
    """(observations - 1,) whether an observation is missing between neighbouring times."""
    if clock.weekdays:
        days = _days(times)
        return np.busday_count(days[:-1], days[1:], clock.weekdays) > 1 + LONGEST_HOLIDAY
    return np.diff(times) > 1.5 * clock.step


def is_open(clock: Clock, times: Floats) -> NDArray[np.bool_]:
    """(times,) whether an observation is due at all: none is on a business series' weekend."""
    if clock.weekdays:
        return np.is_busday(_days(times), clock.weekdays)
    return np.ones(len(times), bool)


def season(clock: Clock) -> int:
    """Steps in a year, a week or a day; 1 where the calendar suggests no season."""
    if clock.kind != "date" or clock.weekdays:
        return 1
    for step, steps in _SEASONS.items():
        if abs(clock.step / step - 1) < 0.05:
            return steps
    return round(1 / clock.step) if clock.step < 0.6 else 1


def following(clock: Clock, times: Floats, steps: int) -> Floats:
    """(steps,) the times after the last of `times`. Future holidays are not known."""
    ahead, last = np.arange(1, steps + 1), times[-1]
    day, time_of_day = _days(times)[-1], last % 1
    if clock.weekdays:
        days = np.busday_offset(day, ahead, roll="backward", weekmask=clock.weekdays)
        return np.asarray(days.astype(np.float64) + time_of_day)
    months = round(clock.step / MONTH)
    if clock.kind != "date" or not months or abs(clock.step / (months * MONTH) - 1) > 0.05:
        return np.asarray(last + clock.step * ahead)
    month = day.astype("M8[M]")
    starts = month + months * ahead
    days = (starts + 1).astype("M8[D]") - 1
    if (day + 1).astype("M8[M]") == month:  # else the series is dated at the months' ends
        days = np.minimum(days, starts.astype("M8[D]") + (day - month.astype("M8[D]")))
    return np.asarray(days.astype(np.float64) + time_of_day)


def _days(times: Floats) -> NDArray[np.datetime64]:
    return np.floor(times).astype(np.int64).astype("M8[D]")
