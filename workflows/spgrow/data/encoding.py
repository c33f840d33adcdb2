"""From a dataset's features to a network's inputs, by rules learnt from training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sp_core.rows.selection import Selection, blocks
from spgrow.data.dataset import Dataset, Floats, Indices


@dataclass(frozen=True, eq=False)
class Encoder:
    """Imputes and bounds numbers, turns categories into indicators, and leaves constants out.

    Scaling is the network's own work, so the inputs keep their units and all their digits.
    """

    numbers: Indices  # (numbers,) the features that are passed on
    fill: Floats  # (numbers,) what stands in for a missing one
    floor: Floats  # (numbers,) what each is held above; -inf without a margin
    ceiling: Floats
    hot: Indices  # (indicators,) the feature that each indicator reads
    codes: Floats  # (indicators,) the category that switches it on
    # The rest is empty unless a series' change is predicted.
    last: Indices  # (1,) the feature that holds the target's last value
    latest: Indices  # (numbers,) for each lag, the place in `numbers` of its column's newest lag
    low: Floats  # (numbers,) that newest lag's range in training
    high: Floats

    @classmethod
    def fit(cls, train: Dataset) -> Self:
        features, series = train.schema.features, train.schema.series
        low, high, mean = _summary(train)
        # A value known ahead follows its column's newest lag.
        newest = np.array([i + max(lag, -1) for i, (_, lag) in enumerate(features)])
        is_category = np.array([column.kind == "category" for column, _ in features])
        # A column's lags stay or go together.
        varies = np.isin(newest, newest[low < high]) & ~np.isnan(low[newest])
        numbers = np.flatnonzero(varies & ~is_category)

        fill = mean[numbers]
        for i in np.flatnonzero(np.isnan(fill)):
            fill[i] = np.nanmean(train.feature(newest[numbers[i]]))
        floor, ceiling = _bounds(low[numbers], high[numbers], newest[numbers], train.rules.margin)

        hot: list[int] = []
        codes: list[float] = []
        for feature in np.flatnonzero(varies & is_category).tolist():
            seen = np.unique(train.feature(feature))
            seen = seen[1:] if len(seen) == 2 else seen
            hot += [feature] * len(seen)
            codes += list(seen)

        change = series is not None and series.change
        anchors = newest[numbers] if change else numbers[:0]
        return cls(
            numbers=numbers,
            fill=fill,
            floor=floor,
            ceiling=ceiling,
            hot=np.array(hot, np.int64),
            codes=np.array(codes, np.float64),
            last=newest[: int(change)],
            latest=np.searchsorted(numbers, anchors),
            low=low[anchors],
            high=high[anchors],
        )

    def inputs(self, dataset: Dataset) -> Floats:
        """(rows, inputs), finite, all at once. `pair` gives the same a block at a time."""
        return self.encode(dataset.x)

    def base(self, dataset: Dataset) -> Floats:
        """(rows,) what a network's output is added to."""
        return dataset.feature(self.last[0]) if len(self.last) else np.zeros(dataset.rows)

    def pair(self, dataset: Dataset, rows: Indices | None = None) -> tuple[Selection, Floats]:
        """What a network is trained on: inputs and their target, of those rows or of all."""
        table, places = dataset.located(np.arange(dataset.rows) if rows is None else rows)
        target = dataset.y - self.base(dataset)
        return Selection(table, places, self.encode), target if rows is None else target[rows]

    def encode(self, x: Floats) -> Floats:
        """x: (rows, features)."""
        inputs = np.minimum(np.maximum(self._unbounded(x), self.floor), self.ceiling)
        if len(self.hot):
            inputs = np.hstack([inputs, x[:, self.hot] == self.codes])
        # A network needs an input even where a few training rows agree in every feature.
        return inputs if inputs.shape[1] else np.zeros((len(x), 1))

    def offset(self, x: Floats) -> Floats:
        """x: (rows, features)."""
        return np.asarray(x[:, self.last].sum(axis=1))

    def held(self, x: Floats) -> NDArray[np.bool_]:
        """(rows, features) whether a value is out of bounds, and so is held at their edge."""
        inputs, held = self._unbounded(x), np.zeros(x.shape, bool)
        held[:, self.numbers] = (inputs < self.floor) | (inputs > self.ceiling)
        return held

    def _unbounded(self, x: Floats) -> Floats:
        inputs = x if len(self.numbers) == x.shape[1] else x.take(self.numbers, axis=1)
        if (missing := np.isnan(inputs)).any():
            inputs = np.where(missing, self.fill, inputs)
        if len(self.latest):
            # A trend leads to levels that training never saw, where a network's output is
            # arbitrary. Such a window slides, shape intact, back to the edge of the known range.
            level = inputs[:, self.latest]
            inputs = inputs - (level - np.clip(level, self.low, self.high))
        return inputs


def _summary(dataset: Dataset) -> tuple[Floats, Floats, Floats]:
    """(features,) the least, the greatest and the mean; the mean is NaN if any is missing."""
    low = high = np.full(dataset.features, np.nan)
    total = np.empty((0, dataset.features))
    for at in blocks(dataset.rows):
        block = dataset.cells[at]
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
        # Added row after row, so that the size of a block leaves no trace in the last digit.
        total = np.vstack([total, block]).sum(axis=0, keepdims=True)
    return low, high, total[0] / dataset.rows


def _bounds(
    low: Floats, high: Floats, column: Indices, margin: float | None
) -> tuple[Floats, Floats]:
    """(numbers,) floors and ceilings. Lags of one `column` share theirs."""
    if margin is None:
        return np.full(len(low), -np.inf), np.full(len(low), np.inf)
    _, starts, which = np.unique(column, return_index=True, return_inverse=True)
    low, high = np.fmin.reduceat(low, starts)[which], np.fmax.reduceat(high, starts)[which]
    return low - margin * (high - low), high + margin * (high - low)
