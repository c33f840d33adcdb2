"""What a study needs to know of what it predicts. Like a learner, a task is light to import."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spgrow.data.dataset import Dataset, Floats
    from spgrow.data.folds import Fold
    from spgrow.data.source import TaskName
    from spgrow.learners.learner import Predictor

BASELINES = ("naive", "linear", "seasonal-naive", "boosting")


class Task(ABC):
    """`truth` is (rows,), and `predicted` is (rows,) or, for classes, (rows, classes).

    Of a series, both may be changes from the last value: a score must depend on their gap alone.
    """

    name: str
    target: TaskName  # how the target is read, and so whether splits are stratified
    loss: str  # as in the tables' columns: test_mse
    loss_name: str  # as in a sentence
    metrics: tuple[str, ...] = ()  # scores that are shown, but decide nothing

    @abstractmethod
    def loss_of(self, truth: Floats, predicted: Floats) -> float:
        """What searches minimise, and verdicts compare. It is not negative."""

    def metrics_of(self, truth: Floats, predicted: Floats) -> dict[str, float]:
        return {}

    @abstractmethod
    def shown(self, truth: Floats, predicted: Floats) -> dict[str, Floats]:
        """The (rows,) columns that stand for predictions in a table."""

    @abstractmethod
    def naive(self, train: Dataset, rows: Dataset) -> Floats:
        """What one would predict for `rows` with no model."""

    @abstractmethod
    def linear(self, fold: Fold, train: Dataset) -> Predictor:
        """The linear baseline on a fold of all the rows of `train`, as a network to save."""

    def column(self, part: str) -> str:
        """The name in the tables of the loss on the "train", "val" or "test" rows."""
        return f"{part}_{self.loss}"
