"""The calendar of a series: its usual step, its gaps, and the times that come next."""

import numpy as np
from numpy.typing import NDArray

from spgrow.data.dataset import Floats
from spgrow.data.months import MONTH, days_after, find_months, fits
from spgrow.data.schema import Clock, Kind, Months

LONGEST_HOLIDAY = 4  # open days in a row; a longer silence is a gap

_SEASONS = {MONTH: 12, 3 * MONTH: 4, 6 * MONTH: 2, 7.0: 52, 1.0: 7}  # by the step in days
_SLACK = 1.5  # a spacing is the usual step within this factor
_UNITS = {"year": 12 * MONTH, "month": MONTH, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}


def find_clock(column: str, kind: Kind, times: Floats) -> Clock:
    """times: (observations,) ascending."""
    if len(times) < 2:
        return Clock(column, kind, 1.0)
    # The lower quartile is the true step even where most neighbours have a gap between them.
    step = float(np.quantile(np.diff(times), 0.25, method="lower"))
    if kind != "date":
        return Clock(column, kind, step)
    if abs(step - 1) > 0.1:
        return Clock(column, kind, step, months=_months(times, step))
    counts = np.bincount((_days(times).astype(np.int64) + 3) % 7, minlength=7)  # from Monday
    is_open = counts > counts.max() / 10
    weekdays = "".join("01"[int(day)] for day in is_open)
    return Clock(column, kind, 1.0, None if is_open.all() else weekdays)


def gaps(clock: Clock, times: Floats) -> NDArray[np.bool_]:
    """(observations - 1,) whether an observation is missing between neighbouring times."""
    return _steps(clock, times) > (1 + LONGEST_HOLIDAY if clock.weekdays else _SLACK)


def is_open(clock: Clock, times: Floats) -> NDArray[np.bool_]:
    """(times,) whether an observation is due at all: none is on a business series' weekend."""
    if clock.weekdays:
        return np.is_busday(_days(times), clock.weekdays)
    return np.ones(len(times), bool)


def season(clock: Clock, by_months: bool) -> int:
    """Steps in a year, a week or a day; 1 where the calendar suggests no season."""
    if clock.kind != "date" or clock.weekdays:
        return 1
    if by_months and clock.months and 12 % clock.months.every == 0:
        return 12 // clock.months.every * len(clock.months.days)
    for step, steps in _SEASONS.items():
        if abs(clock.step / step - 1) < 0.05:
            return steps
    return round(1 / clock.step) if clock.step < 0.6 else 1


def misfit(clock: Clock, times: Floats) -> str | None:
    """How these observations keep another calendar than the clock's, if they do."""
    if len(times) < 2:
        return None
    spacings = np.diff(times)
    is_finer = np.median(spacings) < clock.step / _SLACK
    # One long step of a business series is a holiday.
    is_coarser = _steps(clock, times).min() > _SLACK and (len(times) > 2 or not clock.weekdays)
    if is_finer or is_coarser:
        found = _in_words(clock.kind, float(np.median(spacings)))
        return f"are {found} apart, but the model's were {_in_words(clock.kind, clock.step)} apart"
    if np.count_nonzero(~is_open(clock, times)) > max(1, len(times) / 10):
        return "fall on days of the week that the model's did not"
    return None


def following(clock: Clock, times: Floats, steps: int) -> Floats:
    """(steps,) the times after the last of `times`. Future holidays are not known."""
    ahead, last, days = np.arange(1, steps + 1), times[-1], _days(times)
    if clock.weekdays:
        found = np.busday_offset(days[-1], ahead, roll="backward", weekmask=clock.weekdays)
        return np.asarray(found.astype(np.float64) + last % 1)
    months = clock.months
    if months and not fits(months, days):  # these rows date their months otherwise
        months = _months(times, clock.step)
    if months:
        return np.asarray(days_after(months, days[-1], steps).astype(np.float64) + last % 1)
    return np.asarray(last + clock.step * ahead)


def _months(times: Floats, step: float) -> Months | None:
    if step < 8 or step > 100 * 366:
        return None
    spacings = np.diff(times)
    usual = spacings[spacings <= _SLACK * step]
    if (usual == step).all() and (step % 7 == 0 or len(usual) > 3):  # months are not so even
        return None
    return find_months(_days(times), float(usual.mean()) if len(usual) else step)


def _steps(clock: Clock, times: Floats) -> Floats:
    """(observations - 1,) how many steps lie between neighbours."""
    if clock.weekdays:
        days = _days(times)
        return np.busday_count(days[:-1], days[1:], clock.weekdays).astype(np.float64)
    return np.diff(times) / clock.step


def _in_words(kind: Kind, spacing: float) -> str:
    if kind != "date":
        return f"{spacing:g}"
    units = (*_UNITS.items(), ("second", 1 / 86_400))
    name, length = next((unit for unit in units if spacing > 0.9 * unit[1]), units[-1])
    count = round(spacing / length) or float(f"{spacing / length:.2g}")
    return f"{count:g} {name}{'' if count == 1 else 's'}"


def _days(times: Floats) -> NDArray[np.datetime64]:
    return np.floor(times).astype(np.int64).astype("M8[D]")
