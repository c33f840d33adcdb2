"""scikit-learn's histogram boosting, with as many rounds as held-out training rows favour."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from spgrow.data.dataset import Dataset, Floats
from spgrow.data.folds import Fold
from spgrow.data.splits import folds

_MOST_ROUNDS = 1000
_PATIENCE = 20


@dataclass(frozen=True, eq=False)
class Boosted:
    fold: Fold
    model: Any
    scale: float  # of the target: the trees' thresholds on gain and loss are absolute

    def predict(self, x: Floats, /) -> Floats:
        if self.fold.classes:
            # With one class to learn from, scikit-learn still gives two columns.
            seen = self.model.predict_proba(x)[:, : len(self.fold.seen_classes)]
            return self.fold.every_class(seen)
        return np.asarray(self.model.predict(x) * self.scale)


def boosting(fold: Fold, train: Dataset) -> Boosted:
    """The hold-out is ours, not scikit-learn's, which would part groups and shuffle a series."""
    x = fold.train.x
    scale = 1.0 if fold.classes else float(fold.train.y.std()) or 1.0
    y = fold.labels if fold.classes else fold.train.y / scale
    kind = HistGradientBoostingClassifier if fold.classes else HistGradientBoostingRegressor
    # The usual 20 rows a leaf would leave a small table with no split at all.
    options = {"min_samples_leaf": min(max(len(y) // 20, 2), 20), "random_state": 0}
    if fold.classes:
        options["l2_regularization"] = 1  # or a rare class's leaves, of no weight, blow up

    [split] = folds(train, 1, 0)
    held = split.test[np.isin(y[split.test], y[split.train])] if fold.classes else split.test
    rounds = 1
    if len(held):
        probe = kind(
            max_iter=_MOST_ROUNDS, early_stopping=True, n_iter_no_change=_PATIENCE, **options
        )
        probe.fit(x[split.train], y[split.train], X_val=x[held], y_val=y[held])
        rounds = max(1, int(probe.validation_score_.argmax()))
    return Boosted(fold, kind(max_iter=rounds, early_stopping=False, **options).fit(x[:], y), scale)
