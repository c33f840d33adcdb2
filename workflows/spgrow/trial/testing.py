"""A split's training and test rows. Only here do models meet test rows."""

import numpy as np

from spgrow.data.dataset import Dataset, Floats
from spgrow.data.encoding import Encoder
from spgrow.data.folds import Examples, Fold
from spgrow.learners.learner import Predictor
from spgrow.tasks.task import Task
from spgrow.trial.contender import predicted
from spgrow.trial.records import SCORE_COLUMNS, Points, layout

_PREDICTIONS_KEPT = 200


class Bench:
    """Models train on `fold`, and are scored on the test rows, if the goal leaves any."""

    def __init__(self, task: Task, train: Dataset, test: Dataset | None) -> None:
        self.task, self.train, self.test = task, train, test
        self.columns = (*SCORE_COLUMNS, *(f"test_{metric}" for metric in task.metrics))
        self._encoder = Encoder.fit(train)
        self.fold = Fold.whole(Examples.of(train, self._encoder), train)
        self._test = None if test is None else Examples.of(test, self._encoder)

    def test_scores(self, predictor: Predictor) -> dict[str, float]:
        if self._test is None:
            return {}
        return self.scores_of(self._test.y, predicted(predictor, self._test))

    def scores_of(self, truth: Floats, predictions: Floats) -> dict[str, float]:
        with np.errstate(over="ignore", invalid="ignore"):  # the comparison takes that as a loss
            scores = {"loss": self.task.loss_of(truth, predictions)}
        scores |= self.task.metrics_of(truth, predictions)
        return {f"test_{name}": score for name, score in scores.items()}

    def predictions(self, predictor: Predictor) -> Points:
        """For an even sample of the test rows, or else of the training rows."""
        rows = self.test or self.train
        kept = np.linspace(0, rows.rows - 1, min(rows.rows, _PREDICTIONS_KEPT)).astype(np.int64)
        rows = rows.take(kept)
        found = predicted(predictor, Examples.of(rows, self._encoder))
        if rows.is_series:
            found = self._encoder.base(rows) + found
        columns = {"row": kept, "truth": rows.y, **self.task.shown(rows.y, found)}
        return np.rec.fromarrays(list(columns.values()), layout(tuple(columns))).view(np.ndarray)
