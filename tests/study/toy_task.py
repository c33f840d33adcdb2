"""A task that spgrow knows nothing of: a number, judged by the mean absolute error."""

import numpy as np

from spgrow.tasks.regression import Regression


class Absolute(Regression):
    name = "absolute"
    loss = "mae"
    loss_name = "absolute error"
    metrics = ("worst",)

    def loss_of(self, truth, predicted):
        return float(np.abs(truth - predicted).mean())

    def metrics_of(self, truth, predicted):
        return {"worst": float(np.abs(truth - predicted).max())}

    def naive(self, train, rows):
        return np.full(rows.rows, np.median(train.y))
