"""A user's table becomes datasets, with an account of what each column was taken for."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spgrow.data.columns import ROW_NUMBER, Examined, examine, read_keys, stacked
from spgrow.data.dataset import Dataset, Floats, Indices
from spgrow.data.limits import check_size
from spgrow.data.rules import Rules
from spgrow.data.schema import MISSING_CATEGORY, Column, Schema
from spgrow.data.series import embed
from spgrow.data.source import Source
from spgrow.data.tables.dates import is_dated, read_dates
from spgrow.data.tables.numbers import read_numbers
from spgrow.data.tables.opening import open_table
from spgrow.data.tables.table import Request, Table
from spgrow.data.targets import read_target
from spgrow.errors import InputError

Role = Literal["target", "time", "id", "group", "feature", "dropped"]


@dataclass(frozen=True)
class ColumnUse:
    name: str
    role: Role
    type: str | None = None  # None if the column was not read
    missing: int | None = None
    categories: int | None = None
    reason: str | None = None  # why it was dropped


@dataclass(frozen=True, eq=False)
class Reading:
    datasets: dict[str, Dataset]  # by id in a long table; else one, by its name
    columns: list[ColumnUse]
    target: Floats  # (rows,) of every row that has one
    rows_without_target: int
    notes: tuple[str, ...]


def read_datasets(given: Any, name: str, source: Source, rules: Rules | None = None) -> Reading:
    """`given` is a path or a frame."""
    assert source.target is not None
    rules = rules or Rules()
    keys = [key for key in (source.id, source.group) if key is not None]
    expected = [source.target, *keys, *(source.features or ()), *filter(None, [source.time])]
    table = open_table(given, Request(source, expected, [*keys, *source.categorical]), name)
    roles = _roles(table, source)
    target = roles["target"]

    outcome = read_target(table, target, source, rules)
    y = outcome.values
    has_target = ~np.isnan(y)
    if not has_target.any():
        raise InputError(f"{table.label}: the target {target!r} is empty.")
    # In a series, a row without a target marks a gap.
    wanted = has_target | (source.is_series and source.time is None)
    if "time" in roles and not wanted.all():
        wanted |= timed(table, roles["time"])
    table, y = table.keep(wanted), y[wanted]
    features, uses = _features(table, source, roles)
    columns = tuple(feature.column for feature in features)
    values = [feature.values for feature in features]

    blank = int(np.count_nonzero(~has_target))
    notes = [*table.notes, *([f"rows left out for want of a target: {blank:,}"] if blank else [])]
    notes += [f"column {use.name!r} left out: {use.reason}" for use in uses if _is_news(use)]
    notes += [
        f"column {found.column.name!r} looks like {found.objection}, but is all there is to use"
        for found in features
        if found.objection
    ]
    uses.append(ColumnUse(target, "target", "number", blank))
    uses += [ColumnUse(roles[key], key, "category") for key in ("id", "group") if key in roles]

    if source.is_series:
        time, times = read_times(table, roles["time"]) if "time" in roles else (None, None)
        uses += [ColumnUse(time.name, "time", time.kind)] if time else []
        columns, observed, datasets = (Column(target), *columns), stacked([y, *values]), {}
        for key, rows in series_rows(table, roles.get("id"), time, times).items():
            datasets[key or name] = embed(
                f"{name}/{key}" if key else name,
                columns,
                observed[rows],
                source,
                time,
                None if times is None else times[rows],
                (roles["id"], key) if key else None,
            )
    else:
        groups = None
        if "group" in roles:
            groups = read_keys(table, roles["group"]).rank("dense").cast(pl.Int64).to_numpy()
        datasets = {
            name: Dataset(
                name, Schema(target, columns, classes=outcome.classes), stacked(values), y, groups
            )
        }

    for key, dataset in datasets.items():
        inputs = sum(len(column.categories) or 1 for column, _ in dataset.schema.features)
        check_size(f"{table.label}, with its categories encoded,", dataset.rows, inputs)
        datasets[key] = replace(
            dataset,
            rules=rules,
            notes=(*notes, *dataset.notes),
            target_ratio=source.target_ratio,
            max_splits=source.splits,
            max_folds=source.folds,
        )
    uses.sort(key=lambda use: table.frame.get_column_index(use.name))
    return Reading(datasets, uses, y[~np.isnan(y)], blank, tuple(notes))


def timed(table: Table, name: str) -> NDArray[np.bool_]:
    """(rows,) whether each has a time."""
    return table.text(name).is_not_null().to_numpy()


def read_times(table: Table, name: str) -> tuple[Column, Floats]:
    if table.spelling.date_format or is_dated(table, name, digits=True):
        column, times = Column(name, "date"), read_dates(table, name)
    else:
        advice = ". If it is a date, set date_format"
        column, times = Column(name), read_numbers(table, name, advice)
    table.refuse(name, np.isnan(times), "leaves this row without a time.")
    return column, times


def series_rows(
    table: Table, id_column: str | None, time: Column | None, times: Floats | None
) -> dict[str, Indices]:
    """Each series' rows, oldest first, by its id; without an id column, the one is under ""."""
    series = {"": np.arange(len(table.frame))}
    if id_column is not None:
        keys = read_keys(table, id_column).to_frame("key").with_row_index()
        series = {key: np.array(rows) for key, rows in keys.group_by("key").agg("index").rows()}
    if time is None or times is None:
        return dict(sorted(series.items()))
    for key, rows in series.items():
        series[key] = rows = rows[np.argsort(times[rows], kind="stable")]
        for i in np.flatnonzero(np.diff(times[rows]) == 0)[:1]:
            advice = "" if id_column else " If the table holds several series, set id."
            problem = f"is repeated from row {table.rows[rows[i]]}.{advice}"
            table.refuse(time.name, np.arange(len(times)) == rows[i + 1], problem)
    return dict(sorted(series.items()))


def _roles(table: Table, source: Source) -> dict[str, str]:
    """The columns that have a role other than feature, by that role."""
    given = source.model_dump(include={"target", "time", "id", "group"}, exclude_none=True)
    roles = {role: table.find(name) for role, name in given.items()}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"{table.label}: {', '.join(roles)} must be different columns.")
    listed = {table.find(name) for name in (*source.drop, *source.categorical)}
    if not source.is_series:  # a series always learns from its own past
        listed |= {table.find(name) for name in source.features or ()}
    if roles["target"] in listed:
        raise InputError(
            f"{table.label}: the target {roles['target']!r} cannot be under features, drop or "
            "categorical too."
        )
    return roles


def _features(
    table: Table, source: Source, roles: dict[str, str]
) -> tuple[list[Examined], list[ColumnUse]]:
    chosen = None if source.features is None else set(map(table.find, source.features))
    dropped, categorical = (set(map(table.find, n)) for n in (source.drop, source.categorical))
    uses, examined = [], []
    for name in table.frame.columns:
        if name in roles.values():
            continue
        if name in dropped or (chosen is not None and name not in chosen):
            reason = "under drop" if name in dropped else "not under features"
            uses.append(ColumnUse(name, "dropped", reason=reason))
        else:
            examined.append(examine(table, name, chosen is not None, name in categorical))
    if source.is_series and "time" not in roles:
        for dates in (found.column.name for found in examined if found.column.kind == "date"):
            raise InputError(
                f"{table.label}: {dates!r} holds dates. Name it as time, or list it under drop "
                "to take the rows as they stand, oldest first."
            )

    features = [found for found in examined if not found.objection]
    if not features and not source.is_series:
        features = [found for found in examined if found.objection == ROW_NUMBER]
        if not features:
            reasons = "".join(f" {f.column.name!r} is {f.objection}." for f in examined[:5])
            raise InputError(
                f"{table.label} has no column to learn from.{reasons} Name some under features, "
                "or give time or lags to forecast the target from its own past."
            )
    return features, uses + [_use(found, found in features) for found in examined]


def _use(found: Examined, is_feature: bool) -> ColumnUse:
    column, missing = found.column, None
    if found.values is not None:
        is_category = column.kind == "category"
        blank = found.values == MISSING_CATEGORY if is_category else np.isnan(found.values)
        missing = int(np.count_nonzero(blank))
    return ColumnUse(
        column.name,
        "feature" if is_feature else "dropped",
        column.kind,
        missing,
        len(column.categories) or None,
        None if is_feature else found.objection,
    )


def _is_news(use: ColumnUse) -> bool:
    """Whether a column was dropped without the user's asking."""
    return use.role == "dropped" and use.type is not None
