"""A built-in dataset before it is loaded, and the two shapes that one can take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spgrow.data.dataset import Dataset, Floats
from spgrow.data.downloads import Download
from spgrow.data.schema import Column, Schema
from spgrow.data.series import embed
from spgrow.data.source import SERIES_KEYS, Source


@dataclass(frozen=True)
class Entry:
    name: str
    origin: str
    credit: str
    build: Callable[[Source], Dataset]  # the source may override a series' lags and the like
    target_ratio: float | None = None
    download: Download | None = None


def table(x: Floats, y: Floats, names: Sequence[str] = (), target: str = "y") -> Dataset:
    """x: (rows, features), called x1, x2... unless named. y: (rows,)."""
    names = names or [f"x{i + 1}" for i in range(x.shape[1])]
    schema = Schema(target, tuple(Column(name) for name in names))
    return Dataset("", schema, np.ascontiguousarray(x), np.ascontiguousarray(y))


def series(
    values: ArrayLike, source: Source, dates: ArrayLike | None = None, **defaults: Any
) -> Dataset:
    """A series whose columns are called `value` and `date`. Both are (rows,), oldest first."""
    given = source.model_dump(include=set(SERIES_KEYS), exclude_none=True)
    return embed(
        "",
        (Column("value"),),
        np.asarray(values, np.float64)[:, None],
        source.model_copy(update=defaults | given),
        Column("date", "date"),
        None if dates is None else np.asarray(dates, "M8[D]").astype(np.float64),
    )
