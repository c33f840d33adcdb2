"""A split's training and test rows. Only here do models meet test rows."""

from typing import Self

import numpy as np

from spgrow.data.dataset import Dataset, Floats
from spgrow.data.encoding import Encoder
from spgrow.data.folds import Examples, Fold
from spgrow.data.splits import Split
from spgrow.learners.learner import Predictor
from spgrow.spec import Study
from spgrow.tasks.task import Task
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

    @classmethod
    def of(cls, study: Study, dataset: Dataset, split: Split) -> Self:
        test = dataset.take(split.test) if len(split.test) else None
        return cls(study.scoring, dataset.take(split.train), test)

    def test_scores(self, predictor: Predictor) -> dict[str, float]:
        if self._test is None:
            return {}
        return self.scores_of(self._test.y, self._test.predicted(predictor.predict))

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
        found = Examples.of(rows, self._encoder).predicted(predictor.predict)
        if rows.is_series:
            found = self._encoder.base(rows) + found
        columns = {"row": kept, "truth": rows.y, **self.task.shown(rows.y, found)}
        return np.rec.fromarrays(list(columns.values()), layout(tuple(columns))).view(np.ndarray)
