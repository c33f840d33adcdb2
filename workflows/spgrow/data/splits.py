"""Which rows train, and which are held out to validate or to test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import overload

import numpy as np

from spgrow.data.dataset import Dataset, Indices
from spgrow.errors import InputError
from spgrow.names import seed_for

PARTS = 5  # a hold-out is one part in five
FEWEST_TO_FIT = 6
FEWEST_TO_TRAIN = 8  # leaves two rows to validate on
FEWEST_GROUPS = 3  # to train, to validate and to test

_NEVER_HELD_OUT = -1


@dataclass(frozen=True, eq=False)
class Split:
    train: Indices
    test: Indices


@dataclass(frozen=True, eq=False)
class _Lazy(Sequence[Split]):
    """Makes a split each time that it is asked for: a thousand may not fit in memory."""

    numbers: range
    make: Callable[[int], Split]

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, index: int) -> Split: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Split]: ...
    def __getitem__(self, index: int | slice) -> Split | Sequence[Split]:
        if isinstance(index, slice):
            return _Lazy(self.numbers[index], self.make)
        return self.make(self.numbers[index])


def splits(dataset: Dataset, count: int, seed: int) -> Sequence[Split]:
    """Up to `count` train/test splits, each of which `folds` can part again."""
    if reason := too_short(dataset):
        raise InputError(f"{dataset.name}: {reason}.")
    count = min(count, dataset.max_splits or count)
    if dataset.standard_splits:
        return _Lazy(range(min(count, dataset.standard_splits)), partial(_standard, dataset.rows))
    if dataset.is_series:
        return _rolling(dataset, count, FEWEST_TO_TRAIN + _gap(dataset))
    return _Lazy(range(count), partial(_shuffled, dataset, _units(dataset), seed))


def folds(dataset: Dataset, count: int, seed: int) -> list[Split]:
    """Up to `count` validation folds of a split's training rows. One fold is a hold-out."""
    count = min(count, dataset.max_folds or count)
    if dataset.is_series:
        return list(_rolling(dataset, count, FEWEST_TO_FIT))
    units = _units(dataset)
    parts = min(PARTS if count == 1 else count, int(units.max()) + 1)
    dealt = _dealt(dataset, units, parts, seed_for("folds", seed))
    return [_holding_out(dealt, part) for part in range(min(count, parts))]


def too_short(dataset: Dataset) -> str | None:
    """Why the dataset cannot be split into training, validation and test rows, if it cannot."""
    needed = FEWEST_TO_TRAIN + 2 + 2 * _gap(dataset)
    if dataset.rows < needed:
        series = dataset.schema.series
        unit = "rows with a target"
        if series:
            unit = f"unbroken windows of {series.lags} lags and horizon {series.horizon}"
        return f"too short: it has {dataset.rows} {unit}, and needs {needed}"
    units = _units(dataset)
    if (groups := units.max() + 1) < FEWEST_GROUPS:
        return (
            f"too few groups: it has {groups}, and needs {FEWEST_GROUPS} to train, validate "
            "and test"
        )
    return _rare_classes(dataset, units) if dataset.schema.classes else None


def _rare_classes(dataset: Dataset, units: Indices) -> str | None:
    classes = dataset.schema.classes
    pairs = np.unique(units * len(classes) + dataset.y.astype(np.int64))
    counts = np.bincount(pairs % len(classes), minlength=len(classes))
    if len(classes) < 2 or np.count_nonzero(counts >= FEWEST_GROUPS) >= 2:
        return None
    second = np.argsort(-counts, kind="stable")[1]
    unit = "rows" if dataset.groups is None else "groups"
    return (
        f"too few {unit} of each class: two classes need {FEWEST_GROUPS} each, to train, "
        f"validate and test, and {classes[second]!r} has {counts[second]}"
    )


def _gap(dataset: Dataset) -> int:
    """The most windows that are lost between training rows and the rows held out after them."""
    return dataset.schema.series.horizon - 1 if dataset.schema.series else 0


def _standard(rows: int, number: int) -> Split:
    """Hernández-Lobato and Gal's splits of the UCI tables, which one generator makes in turn."""
    random, cut = np.random.RandomState(1), round(0.9 * rows)
    for _ in range(number + 1):
        order = random.permutation(rows)
    return Split(order[:cut], order[cut:])


def _rolling(dataset: Dataset, count: int, fewest: int) -> Sequence[Split]:
    """Consecutive blocks at the end, at most half of the rows, each trained on its past alone."""
    rows = dataset.rows
    room = max(1, min(rows // 2, rows - fewest - _gap(dataset)))
    count = max(1, min(count, room // 2))
    size = min(room // count, max(2, rows // PARTS))
    return _Lazy(range(rows - count * size, rows, size), partial(_block, dataset, size))


def _block(dataset: Dataset, size: int, start: int) -> Split:
    origins = dataset.origins
    assert origins is not None
    known = origins + _gap(dataset) < origins[start]  # the target is at or before that origin
    return Split(np.flatnonzero(known), np.arange(start, start + size))


def _shuffled(dataset: Dataset, units: Indices, seed: int, number: int) -> Split:
    """Each part is held out in turn, and then the rows are dealt anew."""
    parts = min(PARTS, int(units.max()) + 1)
    deal, part = divmod(number, parts)
    return _holding_out(_dealt(dataset, units, parts, seed_for("splits", seed, deal)), part)


def _holding_out(dealt: Indices, part: int) -> Split:
    return Split(np.flatnonzero(dealt != part), np.flatnonzero(dealt == part))


def _units(dataset: Dataset) -> Indices:
    """(rows,) numbers from 0 for what is dealt as one: a group, or else a row."""
    if dataset.groups is None:
        return np.arange(dataset.rows)
    return np.unique(dataset.groups, return_inverse=True)[1]


def _dealt(dataset: Dataset, units: Indices, parts: int, seed: int) -> Indices:
    """(rows,) the part that each falls in."""
    turns = np.random.RandomState(seed).permutation(int(units.max()) + 1)
    if not dataset.schema.classes:
        return (turns % parts)[units]
    labels = dataset.y.astype(np.int64)
    # Like units are dealt one after another, and so spread evenly over the parts.
    order = turns[np.argsort(_strata(labels, units)[turns], kind="stable")]
    turns[order] = np.arange(len(order))
    return _with_every_class_trained((turns % parts)[units], labels, units)


def _strata(labels: Indices, units: Indices) -> Indices:
    """(units,) equal for those with the same rarest class, and about as many rows of it."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels]
    rarest = np.full(int(units.max()) + 1, rarity.max())
    np.minimum.at(rarest, units, rarity)
    doublings = np.frexp(np.bincount(units[rarity == rarest[units]]))[1]
    return np.asarray(rarest * (doublings.max() + 1) + doublings)


def _with_every_class_trained(dealt: Indices, labels: Indices, units: Indices) -> Indices:
    """No model can predict a class that it never saw, so one unit of a class in one part stays."""
    is_in = np.zeros((labels.max() + 1, dealt.max() + 1), bool)
    is_in[labels, dealt] = True
    for label in np.flatnonzero(is_in.sum(axis=1) == 1):
        row = np.argmax(labels == label)
        unit = units == units[row]
        if np.count_nonzero(dealt == dealt[row]) > np.count_nonzero(unit):  # some are left to test
            dealt[unit] = _NEVER_HELD_OUT
    return dealt
