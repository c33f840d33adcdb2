"""A learner that spgrow knows nothing of: the mean target of the nearest rows."""

import numpy as np

from spgrow.learners.learner import Checkpoint, Learner


class Nearest:
    def __init__(self, rows, count, power):
        self.x, self.y, self.count, self.power = rows.x[:], rows.y, count, power

    def predict(self, x):
        distances = (np.abs(x[:, None] - self.x) ** self.power).sum(axis=2)
        return self.y[distances.argsort(axis=1)[:, : self.count]].mean(axis=1)


class Neighbours(Learner):
    name = "neighbours"
    axis = "neighbours"
    targets = ("regression",)

    def defaults(self, goal, given):
        return {"power": {"low": 1.0, "high": 3.0}, "most": 3}

    def fit(self, folds, settings, seeds):
        for count in range(1, settings["most"] + 1):
            models = [Nearest(fold.train, count, settings["power"]) for fold in folds]
            yield Checkpoint(step=count, predictors=models.copy)

    def ending_at(self, settings, steps):
        return {**settings, "most": steps[-1]}
