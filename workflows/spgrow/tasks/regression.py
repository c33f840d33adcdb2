"""Predicting a number, judged by the mean squared error."""

from __future__ import annotations

from typing import TYPE_CHECKING

from spgrow.tasks.task import Task

if TYPE_CHECKING:
    from spgrow.data.dataset import Dataset, Floats
    from spgrow.data.folds import Fold
    from spgrow.learners.learner import Predictor


class Regression(Task):
    name = "regression"
    target = "regression"
    loss = "mse"
    loss_name = "MSE"

    def loss_of(self, truth: Floats, predicted: Floats) -> float:
        return float(((predicted - truth) ** 2).mean())

    def shown(self, truth: Floats, predicted: Floats) -> dict[str, Floats]:
        return {"prediction": predicted}

    def naive(self, train: Dataset, rows: Dataset) -> Floats:
        """A series' last value, or a table's mean."""
        import numpy as np

        if series := train.schema.series:
            return rows.feature(series.lags - 1)
        return np.full(rows.rows, train.y.mean())

    def linear(self, fold: Fold, train: Dataset) -> Predictor:
        from spgrow.tasks.ridge import ridge

        return ridge(fold.train, penalised=train.rules.ridge)
