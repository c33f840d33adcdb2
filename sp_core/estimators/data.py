"""What the estimators take as X and as groups. A sparse X is made dense a block at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sp_core.networks.weights import Array
from sp_core.rows.selection import Selection, blocks

_CELLS = 2**22  # of a sparse X, made dense at a time for prediction


def readable(x: Any) -> Array | Selection:
    """An array or a CSR matrix, as something whose rows come as arrays."""
    if sparse.issparse(x):
        return Selection(x, np.arange(x.shape[0]), lambda rows: rows.toarray())  # type: ignore[attr-defined]
    return np.asarray(x)


def predict_by_blocks(predict: Callable[[Array], Array], x: Any) -> Array:
    """`predict(x)`, for an array or a CSR matrix."""
    if not sparse.issparse(x):
        return predict(x)
    size = max(1, _CELLS // x.shape[1])
    return np.concatenate([predict(x[block].toarray()) for block in blocks(x.shape[0], size)])


def group_numbers(groups: ArrayLike, rows: int) -> Array:
    """(rows,) labels of any kind as numbers from 0."""
    labels = np.asarray(groups)
    if labels.shape != (rows,):
        raise ValueError(f"groups must have shape {(rows,)}, not {labels.shape}")
    # As text, labels of mixed kinds and missing ones can be sorted too.
    return np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)[
        1
    ]
