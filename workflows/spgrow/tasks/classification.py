"""Predicting a class, judged by the log loss."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from spgrow.tasks.task import Task

if TYPE_CHECKING:
    from spgrow.data.dataset import Dataset, Floats
    from spgrow.data.folds import Fold
    from spgrow.learners.learner import Predictor

_LEAST_PROBABILITY = 1e-15  # a sure answer that is wrong costs 34.5, not infinity


class Classification(Task):
    name = "classification"
    target = "classification"
    loss = "log_loss"
    loss_name = "log loss"
    metrics = ("accuracy", "auc")

    def loss_of(self, truth: Floats, predicted: Floats) -> float:
        import numpy as np

        return float(-np.log(_of_truth(truth, predicted).clip(_LEAST_PROBABILITY, 1)).mean())

    def metrics_of(self, truth: Floats, predicted: Floats) -> dict[str, float]:
        """The AUC is the mean, over the classes of these rows, of each against the rest."""
        present = sorted({int(label) for label in truth.tolist()})
        areas = [_auc(truth == label, predicted[:, label]) for label in present]
        accuracy = float((predicted.argmax(axis=1) == truth).mean())
        return {"accuracy": accuracy, "auc": sum(areas) / len(areas)}

    def shown(self, truth: Floats, predicted: Floats) -> dict[str, Floats]:
        likeliest = predicted.argmax(axis=1).astype(float)
        return {"prediction": likeliest, "probability": _of_truth(truth, predicted)}

    def naive(self, train: Dataset, rows: Dataset) -> Floats:
        """The classes' shares. One that training lacks counts as one row."""
        import numpy as np

        counts = np.bincount(train.y.astype(int), minlength=len(train.schema.classes)).clip(1)
        return np.broadcast_to(counts / counts.sum(), (rows.rows, len(counts)))

    def linear(self, fold: Fold, train: Dataset) -> Predictor:
        from spgrow.tasks.logistic import logistic

        return logistic(fold, train, self)


def _of_truth(truth: Floats, predicted: Floats) -> Floats:
    import numpy as np

    return np.take_along_axis(predicted, truth.astype(int)[:, None], axis=1)[:, 0]


def _auc(positive: Floats, scores: Floats) -> float:
    from sklearn.metrics import roc_auc_score

    return math.nan if positive.all() else float(roc_auc_score(positive, scores))
