"""The target column: numbers to regress on, or labels to tell apart."""

from dataclasses import dataclass

import numpy as np

from spgrow.data.columns import examine
from spgrow.data.dataset import Floats
from spgrow.data.rules import Rules
from spgrow.data.source import Source
from spgrow.data.tables.numbers import is_numeric, read_numbers
from spgrow.data.tables.table import Table
from spgrow.errors import InputError


@dataclass(frozen=True, eq=False)
class Target:
    values: Floats  # (rows,) NaN where missing; of classes, each row's place among them
    classes: tuple[str, ...] = ()


def read_target(table: Table, name: str, source: Source, rules: Rules) -> Target:
    may_infer = source.task is None and rules.infer_task
    if is_numeric(table, name):
        values = read_numbers(table, name)
        distinct = np.unique(values[~np.isnan(values)])
        is_binary = may_infer and not source.is_series and len(distinct) == 2
        if source.task != "classification" and not is_binary:
            return Target(values)
        places = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
        return Target(places, tuple(f"{value:.15g}" for value in distinct))
    if source.task != "classification" and not may_infer:
        return Target(read_numbers(table, name))
    if source.is_series:
        raise InputError(f"{table.label}: only numbers can be forecast, and {name!r} holds text.")
    found = examine(table, name, chosen=True, categorical=True)
    assert found.values is not None
    return Target(np.where(found.values < 0, np.nan, found.values), found.column.categories)
