"""Rows ready to be split, before anything has been learnt from them."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sp_core.rows.selection import Selection
from spgrow.data.rules import Rules
from spgrow.data.schema import Schema
from spgrow.data.source import TaskName

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

_COPIED_CELLS = 1 << 20  # `take` points into the table for a part that is larger


@dataclass(frozen=True, eq=False)
class Dataset:
    """In a series a row is a window: the lags up to an origin, and the value `horizon` later."""

    name: str
    schema: Schema
    cells: Floats | Selection  # `x`, or the rows of a larger table that make it up
    y: Floats  # (rows,); of classes, each row's place in `schema.classes`
    groups: Indices | None = None  # (rows,)
    origins: Indices | None = None  # (rows,) ascending: each window's last observation
    seasonal: Floats | None = None  # (rows,) the seasonal-naive forecast
    standard_splits: int = 0
    max_splits: int | None = None
    max_folds: int | None = None
    target_ratio: float | None = None
    suite: str = "files"
    origin: str = ""
    credit: str = ""
    notes: tuple[str, ...] = ()  # what was left out in reading, and why
    rules: Rules = field(default_factory=Rules)
    hash: str = ""  # of the whole dataset, also after `take`

    @property
    def x(self) -> Floats:
        """(rows, features), as in `schema.features`; NaN where missing, categories as codes.

        Of a large part this is a copy, which `feature` and `cells[rows]` do without.
        """
        return self.cells[:] if isinstance(self.cells, Selection) else self.cells

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def features(self) -> int:
        return int(self.cells.shape[1])

    @property
    def is_series(self) -> bool:
        return self.schema.series is not None

    @property
    def task(self) -> TaskName:
        return "classification" if self.schema.classes else "regression"

    def take(self, indices: Indices) -> Self:
        """A dataset of these rows alone."""
        taken: dict[str, Any] = {key: rows[indices] for key, rows in self._by_row().items()}
        part = Selection(*self.located(indices))
        is_large = len(part.rows) * self.features > _COPIED_CELLS
        return replace(self, cells=part if is_large else part[:], **taken)

    def feature(self, place: int) -> Floats:
        """(rows,) one column of `x`."""
        table, rows = self.located(np.arange(self.rows))
        return np.asarray(table[rows, place])

    def located(self, indices: Indices) -> tuple[Floats, Indices]:
        """The array that holds these rows' features, and their places in it."""
        if isinstance(self.cells, Selection):
            return np.asarray(self.cells.table), self.cells.rows[indices]
        return self.cells, indices

    def hashed(self) -> Self:
        """With the hash of all that affects results. Names and spelling do not."""
        series, arrays = self.schema.series, {"x": self.x, **self._by_row()}
        settings = (
            [column.kind for column in self.schema.columns],
            series and (series.lags, series.horizon, series.change),
            self.standard_splits,
            *([self.max_splits, self.max_folds] if self.max_splits or self.max_folds else []),
            self.target_ratio,
            {key: rows.shape for key, rows in arrays.items()},
            *([len(self.schema.classes)] if self.schema.classes else []),
        )
        digest = hashlib.sha256(repr(settings).encode())
        for rows in arrays.values():
            digest.update(np.ascontiguousarray(rows).data)
        return replace(self, cells=arrays["x"], hash=digest.hexdigest())

    def _by_row(self) -> dict[str, NDArray[Any]]:
        arrays = {key: getattr(self, key) for key in ("y", "groups", "origins", "seasonal")}
        return {key: rows for key, rows in arrays.items() if rows is not None}
