"""`max_rows`: a part of a large dataset that stands for the whole."""

from dataclasses import replace

import numpy as np

from spgrow.data.dataset import Dataset, Floats, Indices
from spgrow.data.splits import FEWEST_GROUPS
from spgrow.names import seed_for


def capped(dataset: Dataset, max_rows: int | None) -> Dataset:
    """A series' latest rows, or a sample of a table's. A larger cap holds every smaller one."""
    if max_rows is None or dataset.rows <= max_rows:
        return dataset
    if dataset.is_series:
        rows, which = np.arange(dataset.rows - max_rows, dataset.rows), "the latest"
    else:
        rows, which = np.sort(_drawing_order(dataset)[:max_rows]), "a sample of"
    note = f"max_rows keeps {which} {max_rows:,} of its {dataset.rows:,} rows"
    # Published splits are of the whole table.
    return replace(dataset.take(rows), standard_splits=0, notes=(*dataset.notes, note))


def _drawing_order(dataset: Dataset) -> Indices:
    order = np.random.RandomState(seed_for("max_rows")).permutation(dataset.rows)
    if not dataset.schema.classes:
        return order
    return order[np.argsort(_turns(dataset.y[order]), kind="stable")]


def _turns(y: Floats) -> Floats:
    """(rows,) when each is drawn: first a few of every class, then the classes in proportion."""
    turns = np.empty(len(y))
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        place = np.arange(len(rows))
        in_proportion = (place + 0.5) / len(rows)
        turns[rows] = np.where(place < FEWEST_GROUPS, place - FEWEST_GROUPS, in_proportion)
    return turns
