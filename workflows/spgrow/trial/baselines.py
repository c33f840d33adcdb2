"""The simple predictors that a model has to beat."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sp_core.rows.selection import Selection
from spgrow.data.dataset import Dataset, Floats
from spgrow.data.folds import Examples, Fold
from spgrow.data.splits import Split
from spgrow.learners.learner import Predictor
from spgrow.model import Model
from spgrow.tasks.task import Task
from spgrow.trial.records import Baseline, points
from spgrow.trial.testing import Bench


def baselines(
    names: Sequence[str], bench: Bench, folds: Sequence[Split], whole: Dataset | None
) -> list[Baseline]:
    """`linear` is validated on the trials' `folds`, and saved as a model of `whole`, if given."""
    task, train = bench.task, bench.train
    found = [_rule("naive", bench, lambda rows: task.naive(train, rows), int(not train.is_series))]
    if "seasonal-naive" in names and train.seasonal is not None:
        found.append(_rule("seasonal-naive", bench, lambda rows: np.asarray(rows.seasonal), 0))
    if "linear" in names:
        row = _trained(bench, task.linear)
        if folds:
            row["val_loss"] = float(np.mean([_validated(task, train, split) for split in folds]))
        saved = None if whole is None else _saved(task, whole)
        found.append(Baseline("linear", points([row], bench.columns), saved))
    if "boosting" in names:
        from spgrow.tasks.boosting import boosting  # scikit-learn takes a second to import

        found.append(Baseline("boosting", points([_trained(bench, boosting)], bench.columns)))
    return found


def _rule(name: str, bench: Bench, rule: Callable[[Dataset], Floats], parameters: int) -> Baseline:
    row: dict[str, float] = {"seed": 0, "neurons": 0, "parameters": parameters}
    row["train_loss"] = bench.task.loss_of(bench.train.y, rule(bench.train))
    if bench.test is not None:
        row |= bench.scores_of(bench.test.y, rule(bench.test))
    return Baseline(name, points([row], bench.columns))


def _trained(bench: Bench, train: Callable[[Fold, Dataset], Predictor]) -> dict[str, float | None]:
    clock = time.process_time()
    predictor = train(bench.fold, bench.train)
    seconds = time.process_time() - clock
    return {
        "seed": 0,
        "neurons": 0,
        "parameters": getattr(predictor, "parameters", None),
        "seconds": seconds,
        "train_loss": _loss(bench.task, predictor, bench.fold.train),
        **bench.test_scores(predictor),
    }


def _validated(task: Task, train: Dataset, split: Split) -> float:
    fold = Fold.parted(train, split)
    assert fold.validation is not None
    return _loss(task, task.linear(fold, train.take(split.train)), fold.validation)


def _loss(task: Task, predictor: Predictor, rows: Examples) -> float:
    return task.loss_of(rows.y, rows.predicted(predictor.predict))


def _saved(task: Task, whole: Dataset) -> bytes:
    def train(x: Selection, y: Floats, dataset: Dataset) -> Any:
        return task.linear(Fold.whole(Examples(x, y), dataset), dataset)

    return Model.trained(whole, train).to_bytes()
