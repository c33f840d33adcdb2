"""From a dataset's features to a network's inputs, by rules learnt from training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sp_core.rows.selection import Selection
from spgrow.data.dataset import Dataset, Floats, Indices


@dataclass(frozen=True, eq=False)
class Encoder:
    """Imputes numbers, turns categories into indicators, and leaves constant features out.

    Scaling is the network's own work, so the inputs keep their units and all their digits.
    """

    numbers: Indices  # (numbers,) the features that are passed on
    fill: Floats  # (numbers,) what stands in for a missing one
    hot: Indices  # (indicators,) the feature that each indicator reads
    codes: Floats  # (indicators,) the category that switches it on
    # The rest is empty unless a series' change is predicted.
    last: Indices  # (1,) the feature that holds the target's last value
    latest: Indices  # (numbers,) for each lag, the place in `numbers` of its column's newest lag
    low: Floats  # (numbers,) that newest lag's range in training
    high: Floats

    @classmethod
    def fit(cls, train: Dataset) -> Self:
        x, features, series = train.x, train.schema.features, train.schema.series
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        newest = np.array([i + lag for i, (_, lag) in enumerate(features)])
        is_category = np.array([column.kind == "category" for column, _ in features])
        # A column's lags stay or go together.
        varies = np.isin(newest, newest[low < high]) & ~np.isnan(low[newest])
        numbers = np.flatnonzero(varies & ~is_category)

        fill = x.mean(axis=0)[numbers]
        for i in np.flatnonzero(np.isnan(fill)):
            fill[i] = np.nanmean(x[:, newest[numbers[i]]])

        hot: list[int] = []
        codes: list[float] = []
        for feature in np.flatnonzero(varies & is_category):
            seen = np.unique(x[:, feature])
            seen = seen[1:] if len(seen) == 2 else seen
            hot += [int(feature)] * len(seen)
            codes += list(seen)

        change = series is not None and series.change
        anchors = newest[numbers] if change else numbers[:0]
        return cls(
            numbers=numbers,
            fill=fill,
            hot=np.array(hot, np.int64),
            codes=np.array(codes, np.float64),
            last=newest[: int(change)],
            latest=np.searchsorted(numbers, anchors),
            low=low[anchors],
            high=high[anchors],
        )

    def inputs(self, dataset: Dataset) -> Floats:
        """(rows, inputs), finite. May be the dataset's own array: do not write to it."""
        return self.encode(dataset.x)

    def base(self, dataset: Dataset) -> Floats:
        """(rows,) what a network's output is added to."""
        return self.offset(dataset.x)

    def pair(self, dataset: Dataset, rows: Indices | None = None) -> tuple[Selection, Floats]:
        """What a network is trained on: inputs and their target, of those rows or of all."""
        rows = np.arange(dataset.rows) if rows is None else rows
        return Selection(dataset.x, rows, self.encode), (dataset.y - self.base(dataset))[rows]

    def encode(self, x: Floats) -> Floats:
        """x: (rows, features)."""
        inputs = x if len(self.numbers) == x.shape[1] else x.take(self.numbers, axis=1)
        if (missing := np.isnan(inputs)).any():
            inputs = np.where(missing, self.fill, inputs)
        if len(self.latest):
            # A trend leads to levels that training never saw, where a network's output is
            # arbitrary. Such a window slides, shape intact, back to the edge of the known range.
            level = inputs[:, self.latest]
            inputs = inputs - (level - np.clip(level, self.low, self.high))
        if len(self.hot):
            inputs = np.hstack([inputs, x[:, self.hot] == self.codes])
        # A network needs an input even where a few training rows agree in every feature.
        return inputs if inputs.shape[1] else np.zeros((len(x), 1))

    def offset(self, x: Floats) -> Floats:
        """x: (rows, features)."""
        return np.asarray(x[:, self.last].sum(axis=1))
