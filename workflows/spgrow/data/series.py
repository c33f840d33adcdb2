"""Delay embedding: a series becomes rows of lags, none of which spans a missing observation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spgrow.data import clock as calendar
from spgrow.data.dataset import Dataset, Floats, Indices
from spgrow.data.limits import check_size
from spgrow.data.schema import Clock, Column, Schema, Series
from spgrow.data.source import DEFAULT_HORIZON, DEFAULT_LAGS, Source


@dataclass(frozen=True, eq=False)
class History:
    """A series' observations, oldest first."""

    values: Floats  # (observations, columns), the target first and never missing
    times: Floats  # (observations,)
    run: Indices  # (observations,) how many observations lead up to each without a gap, itself too

    @classmethod
    def of(cls, values: Floats, times: Floats | None, clock: Clock | None) -> Self:
        """values: (rows, columns), NaN where missing. times: (rows,) ascending."""
        times = np.arange(len(values), dtype=np.float64) if times is None else times
        clock = clock or Clock("", "number", 1.0)
        seen = ~np.isnan(values[:, 0])
        # Another column's last known value is a better guess than its mean, and as causal.
        known = np.maximum.accumulate(np.arange(len(values))[:, None] * ~np.isnan(values))
        values = np.take_along_axis(values, known, axis=0)
        blanks = np.cumsum(~seen & calendar.is_open(clock, times))[seen]
        index = np.arange(len(blanks))
        starts = index.copy()
        starts[1:] *= calendar.gaps(clock, times[seen]) | (np.diff(blanks) > 0)
        return cls(values[seen], times[seen], index - np.maximum.accumulate(starts) + 1)

    def windows(self, schema: Schema, origins: Indices) -> Floats:
        """(origins, features) what is known at each origin."""
        widths = [schema.width(column) for column in schema.columns]
        columns = np.repeat(np.arange(len(widths)), widths)
        lags = np.array([lag for _, lag in schema.features])
        return np.asarray(self.values[origins[:, None] - lags, columns])


def embed(
    name: str,
    columns: tuple[Column, ...],
    values: Floats,
    source: Source,
    time: Column | None = None,
    times: Floats | None = None,
    member: tuple[str, str] | None = None,
) -> Dataset:
    """values: (rows, columns), oldest first, the target first. times: (rows,) of column `time`."""
    clock = None
    if time is not None and times is not None:
        clock = calendar.find_clock(time.name, time.kind, times[~np.isnan(values[:, 0])])
    history = History.of(values, times, clock)
    target = history.values[:, 0]
    series = Series(
        lags=source.lags or DEFAULT_LAGS,
        horizon=source.horizon or DEFAULT_HORIZON,
        change=source.predict != "level",
        season=source.season or (calendar.season(clock) if clock else 1),
        clock=clock,
        member=member,
    )
    if source.season is None and len(target) < 2 * series.season:
        series = replace(series, season=1)
    schema = Schema(columns[0].name, columns, series)
    ends = np.flatnonzero(history.run >= series.lags + series.horizon)
    origins = ends - series.horizon
    check_size(name, len(ends), len(schema.features))

    seasonal = None
    if series.season > 1:
        back = series.season * -(-series.horizon // series.season)  # whole seasons, to the past
        seasonal = target[np.where(history.run[ends] > back, ends - back, origins)]
    breaks = int(np.count_nonzero(history.run[1:] == 1))
    return Dataset(
        name,
        schema,
        history.windows(schema, origins),
        target[ends],
        origins=origins,
        seasonal=seasonal,
        notes=(f"gaps in the series, which no window spans: {breaks:,}",) if breaks else (),
    )
