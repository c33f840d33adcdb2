"""Delay embedding: a series becomes rows of lags, none of which spans a missing observation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sp_core.rows.selection import blocks
from spgrow.data import clock as calendar
from spgrow.data.dataset import Dataset, Floats, Indices
from spgrow.data.limits import check_size
from spgrow.data.rules import Rules
from spgrow.data.schema import MISSING_CATEGORY, Clock, Column, Schema, Series, Zone
from spgrow.data.source import DEFAULT_HORIZON, DEFAULT_LAGS, Source
from spgrow.data.splits import FEWEST_TO_TRAIN

LONGEST_SEASON = 400  # that the default lags cover: a day of five-minute steps, but not of minutes


@dataclass(frozen=True, eq=False)
class History:
    """A series' observations, oldest first."""

    values: Floats  # (observations, columns), the target first and never missing
    times: Floats  # (observations,)
    run: Indices  # (observations,) how many observations lead up to each without a gap, itself too

    @classmethod
    def of(cls, values: Floats, times: Floats | None, clock: Clock | None, holidays: bool) -> Self:
        """values: (rows, columns), NaN where missing. times: (rows,) ascending.

        With `holidays`, a business day without a target is like one without a row.
        """
        times = np.arange(len(values), dtype=np.float64) if times is None else times
        clock = clock or Clock("", "number", 1.0)
        seen = ~np.isnan(values[:, 0])
        index = np.arange(np.count_nonzero(seen))
        is_break = calendar.gaps(clock, times[seen])
        if not (holidays and clock.weekdays):
            is_break |= np.diff(np.cumsum(~seen & calendar.is_open(clock, times))[seen]) > 0
        starts = index.copy()
        starts[1:] *= is_break
        run = index - np.maximum.accumulate(starts) + 1
        return cls(carried_forward(values)[seen], times[seen], run)


def carried_forward(values: Floats) -> Floats:
    """(rows, columns). The last known value is a better guess than the mean, and as causal."""
    known = np.maximum.accumulate(np.arange(len(values))[:, None] * ~np.isnan(values))
    return np.take_along_axis(values, known, axis=0)


def windows(values: Floats, schema: Schema, origins: Indices) -> Floats:
    """(origins, features) what is known at each origin. values: (observations, columns)."""
    places = {column.name: place for place, column in enumerate(schema.columns)}
    columns, lags = np.array([(places[column.name], lag) for column, lag in schema.features]).T
    found = np.empty((len(origins), len(lags)))
    for at in blocks(len(origins)):  # an index of every cell would be larger than the result
        found[at] = values[origins[at, None] - lags, columns]
    return found


def is_blank(schema: Schema, values: Floats) -> NDArray[np.bool_]:
    """values: (rows, columns)."""
    is_category = np.array([column.kind == "category" for column in schema.columns])
    return np.where(is_category, values == MISSING_CATEGORY, np.isnan(values))


def unused_future(schema: Schema, values: Floats) -> list[str]:
    """A note if there are inputs past the last target and none is named as known ahead.

    values: (rows, columns), oldest first.
    """
    seen = np.flatnonzero(~np.isnan(values[:, 0]))
    if not len(seen) or any(column.known_ahead for column in schema.columns):
        return []
    count = np.count_nonzero((~is_blank(schema, values[seen[-1] + 1 :])).any(axis=1))
    note = (
        f"rows past the last target, whose inputs are not used: {count:,}; "
        "train with known_ahead to use inputs at the target's time"
    )
    return [note] if count else []


def embed(
    name: str,
    columns: tuple[Column, ...],
    values: Floats,
    source: Source,
    time: Column | None = None,
    times: Floats | None = None,
    *,
    zone: Zone | None = None,
    member: tuple[str, str] | None = None,
    rules: Rules | None = None,
) -> Dataset:
    """values: (rows, columns), oldest first, the target first. times: (rows,) of column `time`."""
    rules, clock = rules or Rules(), None
    if time is not None and times is not None:
        clock = calendar.find_clock(time.name, time.kind, times[~np.isnan(values[:, 0])])
        clock = replace(clock, zone=zone)
    history = History.of(values, times, clock, rules.calendars)
    target, horizon = history.values[:, 0], source.horizon or DEFAULT_HORIZON
    season = source.season or (calendar.season(clock, rules.calendars) if clock else 1)
    if source.season is None and len(target) < 2 * season:
        season = 1
    lags, notes = source.lags or DEFAULT_LAGS, []
    if source.lags is None and rules.seasonal_lags and season >= lags:
        if _can_cover(season, horizon, history.run):
            lags = season + 1  # one more, for the change over a whole season
        else:
            notes.append(f"the default of {lags} lags falls short of the season, {season:,} steps")
    if breaks := np.count_nonzero(history.run[1:] == 1):
        notes.append(f"gaps in the series, which no window spans: {breaks:,}")

    series = Series(lags, horizon, source.predict != "level", season, clock, member)
    schema = Schema(columns[0].name, columns, series)
    ends = np.flatnonzero(history.run >= lags + horizon)
    origins = ends - horizon
    check_size(name, len(ends), len(schema.features))
    seasonal = None
    if season > 1:
        back = season * -(-horizon // season)  # whole seasons, to the past
        seasonal = target[np.where(history.run[ends] > back, ends - back, origins)]
    x = windows(history.values, schema, origins)
    return Dataset(
        name, schema, x, target[ends], origins=origins, seasonal=seasonal, notes=tuple(notes)
    )


def _can_cover(season: int, horizon: int, run: Indices) -> bool:
    """Whether lags of a whole season keep half of the windows, and enough of them to split."""
    usual, left = (np.count_nonzero(run >= lags + horizon) for lags in (DEFAULT_LAGS, season + 1))
    return bool(season <= LONGEST_SEASON and left >= max(usual / 2, FEWEST_TO_TRAIN + 2 * horizon))
