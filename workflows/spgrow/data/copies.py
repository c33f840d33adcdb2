"""Rows that would give a held-out row away: its copies, and other rows of the same subject.

A copy has the same inputs and the same target. Where columns take few values, rows also agree by
chance, as new rows will: holding those out together would hide from a model what it may well know.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from spgrow.data.dataset import Dataset, Floats, Indices
from spgrow.data.splits import PARTS, Split

CHANCE = 0.1  # the equal rows to expect, from which on more are no surprise: columns go together
COMMON_SHARE = 0.02  # a row that fills more of a table than this, and more rows than
COMMON_ROWS = 5  # this, is one of its usual cases
FEWEST_BLOCKS = 8  # fewer are more likely the levels of a factor that the table is sorted by

_BLOCK_CELLS = 1 << 16
_found: WeakKeyDictionary[Dataset, Indices] = WeakKeyDictionary()


def grouped(dataset: Dataset) -> Dataset:
    """With copies in one group, which joins any groups that they were in."""
    originals = _originals(dataset)
    copies = np.count_nonzero(originals != np.arange(dataset.rows))
    if not copies:
        return dataset
    groups = originals if dataset.groups is None else _joined(dataset.groups, originals)
    note = f"rows that are copies of others: {copies:,}; "
    before = dataset.rows if dataset.groups is None else len(np.unique(dataset.groups))
    if len(np.unique(groups)) < min(before, PARTS):
        note += "keeping them together would leave too few groups to split, so remove them"
        return replace(dataset, notes=(*dataset.notes, note))
    splits = "fold, but the published splits part them" if dataset.standard_splits else "split"
    note += f"they stay on one side of every {splits}"
    return replace(dataset, groups=groups, notes=(*dataset.notes, note))


def copied_share(dataset: Dataset, split: Split) -> float:
    """The share of a split's test rows that have a copy among its training rows."""
    originals = _originals(dataset)
    is_trained = np.zeros(dataset.rows, bool)
    is_trained[originals[split.train]] = True
    return float(is_trained[originals[split.test]].mean())


def block_notes(dataset: Dataset) -> tuple[str, ...]:
    """Points out the feature, if there is one, whose every value fills one run of rows."""
    if dataset.is_series:
        return ()
    x = dataset.x
    changes = np.count_nonzero(x[1:] != x[:-1], axis=0)
    for feature in np.argsort(-changes, kind="stable"):
        values, blocks = x[:, feature], changes[feature] + 1
        if not FEWEST_BLOCKS <= blocks <= dataset.rows / 2:
            continue
        firsts = values[np.r_[True, values[1:] != values[:-1]]]
        if len(np.unique(firsts)) == blocks and (firsts % 1 == 0).all():
            name = dataset.schema.columns[feature].name
            return (
                f"column {name!r} runs in {blocks:,} blocks, like a subject's number; if it is "
                f'one, set group = "{name}", or a subject\'s other rows give its test rows away',
            )
    return ()


def _originals(dataset: Dataset) -> Indices:
    """(rows,) the first row that each is a copy of, or else itself."""
    if dataset not in _found:
        _found[dataset] = np.arange(dataset.rows) if dataset.is_series else _search(dataset)
    return _found[dataset]


def _search(dataset: Dataset) -> Indices:
    inputs = _fingerprints(dataset.x)
    whole = _mixed(inputs) + _fingerprints(dataset.y[:, None])
    itself = np.arange(dataset.rows)
    if np.diff(np.sort(whole)).all():
        return itself
    _, first, which, counts = np.unique(
        whole, return_index=True, return_inverse=True, return_counts=True
    )
    is_copied = (counts > 1) & (counts <= max(COMMON_ROWS, COMMON_SHARE * dataset.rows))
    if np.gcd.reduce(counts) == 1:  # else the whole table is repeated, which chance never does
        is_copied[is_copied] = ~_by_chance(dataset, inputs, first[is_copied], counts[is_copied])
    return np.where(is_copied[which], first[which], itself)


def _by_chance(
    dataset: Dataset, inputs: NDArray[np.uint64], rows: Indices, counts: Indices
) -> NDArray[np.bool_]:
    """Whether the table's other rows lead one to expect each of `rows`, there `counts` times."""
    others = np.maximum(dataset.rows - counts, 1)

    def share(values: NDArray[np.uint64]) -> Floats:
        """Of the other rows, those that have each row's value."""
        _, which, totals = np.unique(values, return_inverse=True, return_counts=True)
        return np.asarray((totals[which[rows]] - counts) / others)

    with_target = others * share(_bits(dataset.y))
    if_independent = with_target
    for place in range(dataset.features):
        if (if_independent >= CHANCE).any():
            if_independent = if_independent * share(_bits(dataset.feature(place)))
    # Inputs that also come with other targets recur in their own right, as in a designed study.
    return np.maximum(if_independent, with_target * share(inputs)) >= CHANCE


def _joined(groups: Indices, originals: Indices) -> Indices:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    labels, groups = np.unique(groups, return_inverse=True)
    links = coo_array((np.ones(len(groups)), (groups, groups[originals])), (len(labels),) * 2)
    return np.asarray(connected_components(links, directed=False)[1][groups], np.int64)


def _fingerprints(x: Floats) -> NDArray[np.uint64]:
    """(rows,) equal for equal rows of x, and for two others once in 2^64 times."""
    salts = _mixed(np.arange(1, x.shape[1] + 1, dtype=np.uint64))
    step = max(1, _BLOCK_CELLS // x.shape[1])
    blocks = (x[start : start + step] for start in range(0, len(x), step))
    return np.concatenate([_mixed(_bits(block) + salts).sum(axis=1) for block in blocks])


def _bits(values: Floats) -> NDArray[np.uint64]:
    """The same for every NaN, and for 0 and -0."""
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)


def _mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The last step of SplitMix64, after which each bit depends on all."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31), np.uint64)
