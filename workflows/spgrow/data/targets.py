"""The target column: numbers to regress on, or labels to tell apart."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from spgrow.data import categories
from spgrow.data.dataset import Floats
from spgrow.data.identifiers import is_free_text
from spgrow.data.limits import MAX_CATEGORIES
from spgrow.data.rules import Rules
from spgrow.data.schema import Column
from spgrow.data.source import Source
from spgrow.data.splits import PARTS
from spgrow.data.tables.numbers import is_numeric, read_numbers
from spgrow.data.tables.table import Table
from spgrow.errors import InputError


@dataclass(frozen=True, eq=False)
class Target:
    values: Floats  # (rows,) NaN where missing; of classes, each row's place among them
    classes: tuple[str, ...] = ()

    @property
    def notes(self) -> list[str]:
        if not self.classes:
            return []
        counts = np.bincount(self.values[~np.isnan(self.values)].astype(np.int64))
        rare = [label for label, count in zip(self.classes, counts, strict=True) if count < PARTS]
        shown = ", ".join(map(repr, rare[:5])) + ("..." if len(rare) > 5 else "")
        return [f"classes with under {PARTS} rows, too few to learn: {shown}"] if rare else []


def read_target(table: Table, name: str, source: Source, rules: Rules) -> Target:
    if source.task == "classification":
        return _classes(table, name)
    may_infer = source.task is None and rules.infer_task and not source.is_series
    if may_infer and table.frame[name].dtype in (pl.Categorical, pl.Enum):
        return _classes(table, name)
    if is_numeric(table, name):
        values = read_numbers(table, name)
        return _numbered(table, name, values) if may_infer and _has_two(values) else Target(values)
    if may_infer:
        return _classes(table, name)
    if (truths := categories.truths(table, name)) is not None:
        return Target(truths)
    if source.is_series:
        raise InputError(
            f"{table.label}: the target {name!r} holds text, such as "
            f"{table.text(name).drop_nulls()[0][:60]!r}, and a series forecasts numbers. "
            "To predict it as classes, leave out time, lags and horizon."
        )
    return Target(read_numbers(table, name, ', or set task to "classification"'))


def _has_two(values: Floats) -> bool:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return bool(low < high and not ((low < values) & (values < high)).any())


def _classes(table: Table, name: str) -> Target:
    labels = categories.read_labels(table, name)
    counts = categories.present(labels)
    if is_free_text(counts) or len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"{table.label}: the target {name!r} has {len(counts):,} different values in "
            f"{counts['count'].sum():,} rows, so it looks like an identifier, free text or an "
            f"amount. Classes must repeat, and number {MAX_CATEGORIES:,} at most."
        )
    if counts["label"].cast(pl.Float64, strict=False).count() == len(counts):
        return _numbered(table, name, read_numbers(table, name))
    # "None" is a class, as beside "mild" and "severe": to take it for a blank would lose its rows.
    classes = tuple(categories.commonest_spellings(categories.counted(labels, keeps_none=True)))
    places = categories.codes(labels, Column(name, "category", classes))
    return Target(np.where(places < 0, np.nan, places), classes)


def _numbered(table: Table, name: str, values: Floats) -> Target:
    """Classes in the order of their values, each spelt as in its first row."""
    distinct, first = np.unique(values, return_index=True)
    classes = table.text(name)[first[~np.isnan(distinct)]]
    places = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    return Target(places, tuple(classes))
