"""Rows ready to be split, before anything has been learnt from them."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spgrow.data.rules import Rules
from spgrow.data.schema import Schema
from spgrow.data.source import TaskName

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Dataset:
    """In a series a row is a window: the lags up to an origin, and the value `horizon` later."""

    name: str
    schema: Schema
    x: Floats  # (rows, features), as in `schema.features`; NaN where missing, categories as codes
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
    def rows(self) -> int:
        return len(self.y)

    @property
    def features(self) -> int:
        return int(self.x.shape[1])

    @property
    def is_series(self) -> bool:
        return self.schema.series is not None

    @property
    def task(self) -> TaskName:
        return "classification" if self.schema.classes else "regression"

    def take(self, indices: Indices) -> Self:
        """A dataset that holds these rows and nothing of the others."""
        taken: dict[str, Any] = {key: rows[indices] for key, rows in self._arrays().items()}
        return replace(self, **taken)

    def hashed(self) -> Self:
        """With the hash of all that affects results. Names and spelling do not."""
        series = self.schema.series
        settings = (
            [column.kind for column in self.schema.columns],
            series and (series.lags, series.horizon, series.change),
            self.standard_splits,
            *([self.max_splits, self.max_folds] if self.max_splits or self.max_folds else []),
            self.target_ratio,
            {key: rows.shape for key, rows in self._arrays().items()},
            *([len(self.schema.classes)] if self.schema.classes else []),
        )
        digest = hashlib.sha256(repr(settings).encode())
        for rows in self._arrays().values():
            digest.update(np.ascontiguousarray(rows).data)
        return replace(self, hash=digest.hexdigest())

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
