"""Which rows train, and which are held out to validate or to test."""

from dataclasses import dataclass

import numpy as np

from spgrow.data.dataset import Dataset, Indices
from spgrow.errors import InputError
from spgrow.names import seed_for

PARTS = 5  # a hold-out is one part in five
FEWEST_TO_FIT = 6
FEWEST_TO_TRAIN = 8  # leaves two rows to validate on


@dataclass(frozen=True, eq=False)
class Split:
    train: Indices
    test: Indices


def splits(dataset: Dataset, count: int, seed: int) -> list[Split]:
    """Up to `count` train/test splits, each of which `folds` can part again."""
    if reason := too_short(dataset):
        raise InputError(f"{dataset.name}: {reason}.")
    count = min(count, dataset.max_splits or count)
    if dataset.standard_splits:
        return _standard(dataset.rows, min(count, dataset.standard_splits))
    if dataset.is_series:
        return _rolling(dataset, count, FEWEST_TO_TRAIN + _gap(dataset))
    found: list[Split] = []
    for repeat in range(count):
        if len(found) < count:
            found += _parted(dataset, PARTS, seed_for("splits", seed, repeat))
    return found[:count]


def folds(dataset: Dataset, count: int, seed: int) -> list[Split]:
    """Up to `count` validation folds of a split's training rows. One fold is a hold-out."""
    count = min(count, dataset.max_folds or count)
    if dataset.is_series:
        return _rolling(dataset, count, FEWEST_TO_FIT)
    return _parted(dataset, PARTS if count == 1 else count, seed_for("folds", seed))[:count]


def too_short(dataset: Dataset) -> str | None:
    """Why the dataset cannot be split into training, validation and test rows, if it cannot."""
    needed = FEWEST_TO_TRAIN + 2 + 2 * _gap(dataset)
    if dataset.rows < needed:
        series = dataset.schema.series
        unit = "rows with a target"
        if series:
            unit = f"unbroken windows of {series.lags} lags and horizon {series.horizon}"
        return f"too short: it has {dataset.rows} {unit}, and needs {needed}"
    if dataset.groups is not None:
        sizes = np.unique(dataset.groups, return_counts=True)[1]
        if len(sizes) < 3:
            return f"too few groups: it has {len(sizes)}, and needs 3 to train, validate and test"
    return None


def _gap(dataset: Dataset) -> int:
    """The most windows that are lost between training rows and the rows held out after them."""
    return dataset.schema.series.horizon - 1 if dataset.schema.series else 0


def _standard(rows: int, count: int) -> list[Split]:
    """Hernández-Lobato and Gal's splits of the UCI tables."""
    random, cut = np.random.RandomState(1), round(0.9 * rows)
    orders = (random.permutation(rows) for _ in range(count))
    return [Split(order[:cut], order[cut:]) for order in orders]


def _rolling(dataset: Dataset, count: int, fewest: int) -> list[Split]:
    """Consecutive blocks at the end, at most half of the rows, each trained on its past alone."""
    assert dataset.origins is not None
    rows, origins, gap = dataset.rows, dataset.origins, _gap(dataset)
    room = max(1, min(rows // 2, rows - fewest - gap))
    count = max(1, min(count, room // 2))
    size = min(room // count, max(2, rows // PARTS))
    found = []
    for start in range(rows - count * size, rows, size):
        known = origins + gap < origins[start]  # the target is at or before that origin
        found.append(Split(np.flatnonzero(known), np.arange(start, start + size)))
    return found


def _parted(dataset: Dataset, parts: int, seed: int) -> list[Split]:
    """Deals shuffled rows, or whole groups, into parts, and holds each part out in turn."""
    groups = np.arange(dataset.rows)
    if dataset.groups is not None:
        groups = np.unique(dataset.groups, return_inverse=True)[1]
    units = int(groups.max()) + 1
    parts = min(parts, units)
    dealt = (np.random.RandomState(seed).permutation(units) % parts)[groups]
    return [Split(np.flatnonzero(dealt != p), np.flatnonzero(dealt == p)) for p in range(parts)]
