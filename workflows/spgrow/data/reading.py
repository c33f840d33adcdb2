"""A user's table becomes datasets, with an account of what each column was taken for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from spgrow.data.columns import Examined, number_column, read_keys, stacked
from spgrow.data.dataset import Dataset, Floats, Indices
from spgrow.data.identifiers import Grouping, inferred_grouping
from spgrow.data.limits import check_size
from spgrow.data.roles import ColumnUse, Inputs, Roles, find_inputs, find_roles
from spgrow.data.rules import Rules
from spgrow.data.schema import Habits, Schema, listed_names
from spgrow.data.series import embed, unused_future
from spgrow.data.source import NO_GROUP, Source
from spgrow.data.tables.numbers import decimal_mark
from spgrow.data.tables.opening import open_table
from spgrow.data.tables.table import Request, Table
from spgrow.data.targets import read_target
from spgrow.data.times import Times, read_times, refuse_repeats, timed, timeline
from spgrow.errors import InputError


@dataclass(frozen=True, eq=False)
class Reading:
    datasets: dict[str, Dataset]  # by id in a long table; else one, by its name
    columns: list[ColumnUse]
    target: Floats  # (rows,) of every row that has one
    rows_without_target: int
    notes: tuple[str, ...]


def read_datasets(given: Any, name: str, source: Source, rules: Rules | None = None) -> Reading:
    """`given` is a path or a frame."""
    rules = rules or Rules()
    table = open_table(given, _request(source), name)
    roles = find_roles(table, source)
    target = read_target(table, roles.target, source, rules)
    has_target = ~np.isnan(target.values)
    if not has_target.any():
        raise InputError(f"{table.label}: the target {roles.target!r} is empty.")
    # In a series, a row without a target marks a gap.
    wanted = has_target | (source.is_series and source.time is None)
    if source.time is not None and not wanted.all():
        wanted |= timed(table, source.time)
    table, y = table.keep(wanted), target.values[wanted]

    inputs = find_inputs(table, source, roles, rules)
    blank = int(np.count_nonzero(~has_target))
    notes = [*table.notes, *([f"rows left out for want of a target: {blank:,}"] if blank else [])]
    kind = "category" if target.classes else "number"
    uses = [
        *inputs.uses,
        ColumnUse(roles.target, "target", kind, blank, len(target.classes) or None),
    ]
    times = None if source.time is None else read_times(table, source.time, rules.calendars)
    if source.is_series:
        datasets = _series(table, name, source, rules, roles, inputs.features, y, times)
        uses += [ColumnUse(roles.id, "id", "category")] if roles.id else []
        if times:
            uses += [ColumnUse(column, "time", times.column.kind) for column in roles.time]
            notes += filter(None, [times.note])
    else:
        grouping = _grouping(table, source, rules, roles, inputs, y)
        if grouping:
            uses = [use for use in uses if use.name != grouping.column]
            uses.append(ColumnUse(grouping.column, "group", "category"))
        if grouping and not roles.group:
            notes.append(
                f"column {grouping.column!r} is an identifier that repeats, so its rows stay on "
                f'one side of every split; group = "{NO_GROUP}" would part them'
            )
        schema = Schema(
            roles.target, tuple(f.column for f in inputs.features), None, target.classes
        )
        x = stacked([feature.values for feature in inputs.features])
        datasets = {name: Dataset(name, schema, x, y, grouping.groups if grouping else None)}
    notes += [*target.notes, *_column_notes(uses, inputs.features)]

    habits = _habits(table, inputs.features, times)
    for key, dataset in datasets.items():
        width = sum(len(column.categories) or 1 for column, _ in dataset.schema.features)
        check_size(f"{table.label}, with its categories encoded,", dataset.rows, width)
        datasets[key] = replace(
            dataset,
            schema=replace(dataset.schema, habits=habits),
            rules=rules,
            notes=(*notes, *dataset.notes),
            target_ratio=source.target_ratio,
            max_splits=source.splits,
            max_folds=source.folds,
        )
    uses.sort(key=lambda use: table.frame.get_column_index(use.name))
    return Reading(datasets, uses, target.values[has_target], blank, tuple(notes))


def rows_by_id(table: Table, id_column: str) -> dict[str, Indices]:
    """The rows of each series of a long table, in the table's order."""
    keys = read_keys(table, id_column).to_frame("key").with_row_index()
    return {key: np.array(rows) for key, rows in sorted(keys.group_by("key").agg("index").rows())}


def _request(source: Source) -> Request:
    assert source.target is not None
    keys = [key for key in (source.id, source.group) if key not in (None, NO_GROUP) and key]
    times = [] if source.time is None else listed_names(source.time)
    expected = [source.target, *keys, *(source.features or ()), *source.known_ahead, *times]
    return Request(source, expected)


def _grouping(
    table: Table, source: Source, rules: Rules, roles: Roles, inputs: Inputs, y: Floats
) -> Grouping | None:
    if roles.group:
        ranks = read_keys(table, roles.group).rank("dense")
        return Grouping(roles.group, ranks.cast(pl.Int64).to_numpy())
    if source.group is None and rules.infer_group:
        return inferred_grouping(table, inputs.identifiers, y)
    return None


def _series(
    table: Table,
    name: str,
    source: Source,
    rules: Rules,
    roles: Roles,
    features: list[Examined],
    y: Floats,
    times: Times | None,
) -> dict[str, Dataset]:
    columns = (number_column(roles.target, y), *(feature.column for feature in features))
    observed = stacked([y, *(feature.values for feature in features)])
    members = rows_by_id(table, roles.id) if roles.id else {name: np.arange(len(y))}
    advice = " If the table holds several series, set id; if hours stand apart, set time to both."
    datasets = {}
    for key, rows in members.items():
        line = None
        if times:
            line = timeline(times, rows, rules.calendars)
            refuse_repeats(table, times, line, "" if roles.id else advice)
        values = observed[line.rows if line else rows]
        dataset = embed(
            f"{name}/{key}" if roles.id else name,
            columns,
            values,
            source,
            times.column if times else None,
            line.times if line else None,
            zone=line.zone if line else None,
            member=(roles.id, key) if roles.id else None,
            rules=rules,
        )
        notes = [*dataset.notes, *unused_future(dataset.schema, values)]
        if line and line.zone and not line.zone.is_written:
            notes.append(f"the times are local, with clock changes as in {line.zone.name}")
        datasets[key] = replace(dataset, notes=tuple(notes))
    return datasets


def _column_notes(uses: list[ColumnUse], features: list[Examined]) -> list[str]:
    """What was done to columns without the user's asking."""
    unasked = (use for use in uses if use.role == "dropped" and use.type is not None)
    notes = [f"column {use.name!r} left out: {use.reason}" for use in unasked]
    for found in features:
        notes += filter(None, [found.note])
        if found.objection:
            name = found.column.name
            notes.append(
                f"column {name!r} looks like {found.objection}, but is all there is to use"
            )
    return notes


def _habits(table: Table, features: list[Examined], times: Times | None) -> Habits:
    spelling = table.spelling
    orders = [spelling.day_first, times and times.moments.day_first]
    orders += [feature.day_first for feature in features]
    return Habits(
        separator=table.separator,
        decimal=decimal_mark(table) if table.separator else spelling.decimal,
        day_first=next((order for order in orders if isinstance(order, bool)), None),
        date_format=spelling.date_format,
        missing=spelling.missing,
    )
