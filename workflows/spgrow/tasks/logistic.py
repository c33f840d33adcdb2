"""Logistic regression, with its penalty chosen on folds of the training rows."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sp_core.networks.deep import DeepNetwork
from sp_core.rows.inputs import InputMap
from spgrow.data.dataset import Dataset
from spgrow.data.folds import Fold
from spgrow.data.splits import folds
from spgrow.tasks.task import Task

_STRENGTHS = (1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0)  # scikit-learn's C, on standardised inputs
_MANY_ROWS = 3000  # from here one hold-out is enough to choose by


def logistic(fold: Fold, train: Dataset, task: Task) -> DeepNetwork:
    """As a network with no hidden layer."""
    losses = np.zeros(len(_STRENGTHS))
    for split in folds(train, 1 if train.rows > _MANY_ROWS else 3, 0):
        part = Fold.parted(train, split)
        assert part.validation is not None
        x, y = part.validation.x[:], part.validation.y
        losses += [task.loss_of(y, network.predict(x)) for network in _path(part, _STRENGTHS)]
    return next(_path(fold, [_STRENGTHS[losses.argmin()]]))


def _path(fold: Fold, strengths: Sequence[float]) -> Iterator[DeepNetwork]:
    standard, seen = InputMap.fit("standard", fold.train.x), fold.seen_classes
    z = standard(fold.train.x[:])
    model = LogisticRegression(max_iter=300, warm_start=True)
    for strength in strengths:
        weights, bias = np.zeros((fold.classes, standard.columns)), np.zeros(fold.classes)
        if len(seen) > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # separable classes never do
                model.set_params(C=strength).fit(z, fold.labels)
            scored = seen[1:] if len(seen) == 2 else seen  # of two, the first has a score of 0
            weights[scored], bias[scored] = model.coef_, model.intercept_
        # The scores of the others have a mean of 0 or more, so an unseen class stays this rare.
        bias[np.setdiff1d(np.arange(fold.classes), seen)] = -np.log(len(z))
        yield DeepNetwork.linear(standard.centre, weights * standard.gain, bias, fold.classes)
