"""Columns that name rows and say nothing about them, and the groups that those names make."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from spgrow.data.dataset import Floats, Indices
from spgrow.data.rules import Rules
from spgrow.data.splits import PARTS
from spgrow.data.tables.table import Table

BY_NAME = "an identifier, by its name"
FREE_TEXT = "an identifier or free text"
ROW_NUMBER = "a row number"

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]I[dD]$")
_PERSON = re.compile(
    r"(?i)(patient|subject|participant|respondent|customer|client|user)[\W_]*(id|no|nr|number|#)\.?"
)
# These also name real inputs, so they count only where no two rows share a value.
_SERIAL = re.compile(
    r"(?i)^(unnamed: \d+|__index_level_\d+__|#|№)$|id$"
    r"|(^|[\W_])(index|idx|row|key|code|serial|number|num|no|nr)\.?$"
)
_FEW = 20  # distinct texts that are always taken for categories, unless each row has its own


@dataclass(frozen=True, eq=False)
class Grouping:
    column: str
    groups: Indices  # (rows,) from 0


def is_named_as_identifier(name: str, rules: Rules) -> bool:
    return bool(_IDENTIFIER.search(name) or (rules.infer_group and _PERSON.fullmatch(name)))


def is_free_text(counts: pl.DataFrame) -> bool:
    """counts: each distinct `label`, and its `count`."""
    distinct, rows = len(counts), counts["count"].sum()
    if distinct <= _FEW:
        return distinct == rows > 2
    words = counts["label"].str.count_matches(r"\S+").sum() / distinct
    return distinct > rows / 2 or words > 6


def counts_rows(name: str, values: Floats, span: float) -> str | None:
    """Whole numbers that never repeat, and that lie close together or are named like a serial."""
    is_dense = span < 1.5 * len(values)
    if span < len(values) - 1 or not (is_dense or _SERIAL.search(name)) or (values % 1).any():
        return None
    if len(np.unique(values)) < len(values):
        return None
    return ROW_NUMBER if is_dense and not _SERIAL.search(name) else "an identifier"


def inferred_grouping(table: Table, identifiers: Sequence[str], y: Floats) -> Grouping | None:
    """Of the identifiers that repeat and can be split by, the one that gives most of y away."""
    usable = []
    for name in identifiers:
        cells = table.frame[name]
        if cells.dtype.is_nested() or cells.dtype == pl.Object or cells.n_unique() == len(y):
            continue
        ranks = (
            (cells if cells.dtype == pl.Binary else table.text(name))
            .rank("dense")
            .cast(pl.Float64)
            .to_numpy()
        )
        keys = np.where(np.isnan(ranks), -1 - np.arange(len(y)), ranks)  # a blank stands alone
        _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        if PARTS <= len(sizes) < len(y) and sizes.max() <= len(y) / 2:
            usable.append(Grouping(name, groups))
    return max(usable, key=lambda grouping: _given_away(grouping.groups, y), default=None)


def _given_away(groups: Indices, y: Floats) -> float:
    """The squared error that is saved by knowing the other rows of each row's group."""
    sizes = np.bincount(groups)
    within = np.sum((y - (np.bincount(groups, y) / sizes)[groups]) ** 2)
    return float((len(y) - len(sizes)) * y.var() - within)
