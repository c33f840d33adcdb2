"""Rows as a model trains on them: encoded by rules learnt from the training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from sp_core.rows.selection import Selection, blocks
from spgrow.data.dataset import Dataset, Floats, Indices
from spgrow.data.encoding import Encoder
from spgrow.data.splits import Split

_Derived = TypeVar("_Derived")
_STRETCHES = 20  # of a series; neighbouring windows overlap, so they are held out together


class Examples(NamedTuple):
    x: Selection  # (rows, inputs)
    y: Floats  # (rows,); of a series whose change is predicted, that change

    @classmethod
    def of(cls, dataset: Dataset, encoder: Encoder, rows: Indices | None = None) -> Self:
        return cls(*encoder.pair(dataset, rows))

    def predicted(self, predict: Callable[[Floats], Floats]) -> Floats:
        return np.concatenate([predict(self.x[block]) for block in blocks(len(self.y))])


@dataclass(frozen=True, eq=False)
class Fold:
    train: Examples
    validation: Examples | None
    classes: int  # 0 for a target that is a number
    groups: Indices | None  # (training rows,) those that agree are to be held out together
    _derived: dict[object, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def parted(cls, dataset: Dataset, split: Split) -> Self:
        """Trains on one part of the dataset's rows, and validates on the other."""
        train = dataset.take(split.train)
        encoder = Encoder.fit(train)
        parts = [Examples.of(dataset, encoder, rows) for rows in (split.train, split.test)]
        return cls(parts[0], parts[1], len(dataset.schema.classes), _groups(train))

    @classmethod
    def whole(cls, train: Examples, dataset: Dataset) -> Self:
        """Trains on these examples, which are all the dataset's rows."""
        return cls(train, None, len(dataset.schema.classes), _groups(dataset))

    def derived(self, make: Callable[[Self], _Derived]) -> _Derived:
        """What `make` gives for this fold. It is kept, since the fold's trials all need it."""
        if make not in self._derived:
            self.forget()
            self._derived[make] = make(self)
        made: _Derived = self._derived[make]
        return made

    def forget(self) -> None:
        """Let go of what was derived, which may be as large as the rows."""
        self._derived.clear()

    def toy(self) -> Self:
        """A few made-up rows of the same task."""
        x = np.random.default_rng(0).normal(size=(16, 2))
        y = np.arange(16.0) % self.classes if self.classes else np.sin(x[:, 0])
        rows = Examples(Selection(x, np.arange(16)), y)
        return type(self)(rows, rows, self.classes, None)

    @cached_property
    def seen_classes(self) -> Indices:
        return np.unique(self.train.y).astype(np.int64)

    @property
    def labels(self) -> Indices:
        """(training rows,) each row's place in `seen_classes`, for a model that wants no gaps."""
        return np.searchsorted(self.seen_classes, self.train.y)

    def every_class(self, probabilities: Floats) -> Floats:
        """(rows, seen classes) -> (rows, classes). An unseen class gets about one row's share."""
        unseen = 1 / (len(self.train.y) + self.classes)
        every = np.full((len(probabilities), self.classes), unseen)
        every[:, self.seen_classes] = probabilities
        return np.asarray(every / every.sum(axis=1, keepdims=True))


def _groups(dataset: Dataset) -> Indices | None:
    if dataset.is_series:
        return np.arange(dataset.rows) * _STRETCHES // dataset.rows
    return dataset.groups
