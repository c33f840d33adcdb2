"""A series carried on past its last observation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from spgrow.data import categories
from spgrow.data import clock as calendar
from spgrow.data.columns import read_keys
from spgrow.data.dataset import Floats, Indices
from spgrow.data.schema import Clock, Column, Schema, Series
from spgrow.data.series import History, carried_forward, unused_future, windows
from spgrow.data.tables.table import Table
from spgrow.data.times import Timeline, Times, as_cells, read_times, refuse_repeats, timed, timeline
from spgrow.data.zones import to_local
from spgrow.errors import InputError
from spgrow.model.new_rows import Prediction, doubts, out_of_range, read_values
from spgrow.model.steps import Step

_JUDGED = 8  # the fewest observations whose spacing is checked, where there are as many


@dataclass(frozen=True, eq=False)
class Observed:
    """A table's rows, read once for all the series in it."""

    table: Table
    values: Floats  # (rows, columns)
    times: Times | None

    @classmethod
    def read(cls, schema: Schema, table: Table) -> Self:
        assert schema.series is not None
        values, clock = read_values(schema, table), schema.series.clock
        if clock is None:
            return cls(table, values, None)
        wanted = timed(table, clock.column) | ~np.isnan(values[:, 0])
        if not wanted.any():
            raise InputError(f"{table.label} has no row with a time or a target.")
        table = table.keep(wanted)
        return cls(table, values[wanted], read_times(table, clock.column, True, clock))

    def ordered(self, rows: Indices, clock: Clock | None) -> Timeline:
        if self.times is None:
            return Timeline(rows, np.arange(len(rows), dtype=np.float64))
        line = timeline(self.times, rows, True, clock)
        refuse_repeats(self.table, self.times, line, " A model forecasts one series.")
        return line


def own_rows(series: Series, table: Table) -> Table:
    """A model of one series of a long table picks its rows by their id."""
    if series.member is None or not table.has(series.member[0]):
        return table
    column, key = series.member
    keys = read_keys(table, table.find(column))
    is_own = (keys == key).to_numpy()
    if not is_own.any():  # a frame may have turned 007 into 7
        is_own = member_places(keys, [key]) == 0
    if not is_own.any():
        raise InputError(f"{table.label} has no row whose {column!r} is {key!r}.")
    return table.keep(is_own)


def member_places(keys: pl.Series, members: Iterable[str]) -> Floats:
    """(rows,) each key's place among the members, matched as a category is; negative if none."""
    return categories.codes(keys, Column(keys.name, "category", tuple(members)))


def forecast(
    schema: Schema, steps: Sequence[Step], observed: Observed, rows: Indices
) -> Prediction:
    """Carries on the series in those rows."""
    series = schema.series
    assert series is not None
    clock, table, line = series.clock, observed.table, observed.ordered(rows, series.clock)
    values = observed.values[line.rows]
    history = History.of(values, line.times, clock, holidays=True)
    _check(schema, series, table, history)
    seen = np.flatnonzero(~np.isnan(values[:, 0]))

    if any(column.known_ahead for column in schema.columns):
        coming = _coming(schema, series, table, line, seen[-1])
        future, times = carried_forward(values)[coming], line.times[coming]
        # Whatever else those rows hold is not known ahead.
        is_ahead = [column.known_ahead for column in schema.columns]
        future = np.where(is_ahead, future, history.values[-1])
        given = np.where(is_ahead, values[coming], 0)
    else:
        future, given = np.repeat(history.values[-1:], series.horizon, axis=0), values[:0]
        times = calendar.following(clock, history.times, series.horizon) if clock else line.times

    # A model without nearer steps reads older observations for them, as far as there are any.
    needed = series.lags if len(steps) > 1 else series.lags + series.horizon - 1
    past = min(needed, int(history.run[-1]))
    frame, held_notes = _run(schema, steps, np.vstack([history.values[-past:], future]), past)
    if clock:
        cells = as_cells(times, clock, line)[frame["step"] - 1]
        frame = frame.select("step", cells.alias("time"), "prediction")
    notes = [*doubts(schema, np.vstack([values[seen[-past:]], given])), *held_notes]
    if clock and _is_elsewhere(clock, line):
        notes.append("the times are in another zone than the training rows', and are given in it")
    if len(future) < series.horizon:
        notes.append(f"the inputs known ahead reach {len(future):,} of {series.horizon:,} steps")
    return Prediction(frame, (*notes, *unused_future(schema, values)))


def _run(
    schema: Schema, steps: Sequence[Step], values: Floats, past: int
) -> tuple[pl.DataFrame, list[str]]:
    """values: (observations, columns), of which all after the first `past` get their target."""
    assert schema.series is not None
    horizon, nearer, made, held = schema.series.horizon, len(steps) - 1, [], []
    for step in range(1, len(values) - past + 1):
        if step == horizon or not nearer:
            ahead, model = horizon, steps[-1]
        else:  # past the nearer steps, their forecasts stand in for observations
            ahead = (step - 1) % nearer + 1
            model = steps[ahead - 1]
        place = past - 1 + step
        if place - ahead >= schema.series.lags - 1:
            x = windows(values, schema.at(ahead), np.array([place - ahead]))
            values[place, 0] = model.predict(x)[0]
            made.append(step)
            held.append(model.encoder.held(x)[0])
    frame = pl.DataFrame({"step": made, "prediction": values[len(values) - len(made) :, 0]})
    return frame, out_of_range(schema, np.array(held), "steps")


def _is_elsewhere(clock: Clock, line: Timeline) -> bool:
    """Whether the rows' clocks differ from the model's by more than summer time does."""
    if not (clock.zone and line.zone):
        return False
    here, there = (to_local(line.times[-1:], zone.name)[0] for zone in (line.zone, clock.zone))
    return bool(abs(here - there) > 1.1 / 24)


def _check(schema: Schema, series: Series, table: Table, history: History) -> None:
    recent = history.times[-max(series.lags, _JUDGED) :]
    if series.clock and (misfit := calendar.misfit(series.clock, recent)):
        raise InputError(f"{table.label}: its rows {misfit}.")
    unbroken = int(history.run[-1]) if len(history.run) else 0
    if unbroken < series.lags:
        raise InputError(
            f"{table.label}: a forecast needs the last {series.lags} values of "
            f"{schema.target!r} without a gap, at the spacing of the training rows. "
            f"The table ends on {unbroken}."
        )


def _coming(schema: Schema, series: Series, table: Table, line: Timeline, last: int) -> Indices:
    """The rows that carry on without a gap from the `last` observation, up to the horizon."""
    rows = np.arange(last + 1, len(line.times))
    if clock := series.clock:
        rows = rows[calendar.is_open(clock, line.times[rows])]
        is_gap = calendar.gaps(clock, line.times[np.r_[last, rows]])
        rows = rows[np.cumsum(is_gap) == 0][: series.horizon]
        if len(rows) and (misfit := calendar.misfit(clock, line.times[np.r_[last, rows]])):
            raise InputError(f"{table.label}: its future rows {misfit}.")
    if not len(rows):
        names = ", ".join(repr(column.name) for column in schema.columns if column.known_ahead)
        raise InputError(
            f"{table.label}: the model needs {names} ahead. Add a row for each step to forecast, "
            f"with {schema.target!r} left empty."
        )
    return rows[: series.horizon]
