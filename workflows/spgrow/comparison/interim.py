"""Today's results in the shape that tasks and learners give them, until those exist."""

from types import SimpleNamespace
from typing import Any

import polars as pl

from spgrow.spec.reading import BASELINES

Task = Learner = Any

_TASK = SimpleNamespace(name="regression", loss="mse", loss_name="MSE", metrics=())
_GROWN = SimpleNamespace(name="grown", axis="neurons", costs=("neurons", "parameters", "seconds"))


class _With:
    def __init__(self, inner: Any, **more: Any) -> None:
        vars(self).update(more, inner=inner)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)


def adapted(results: Any) -> Any:
    if hasattr(results, "task"):
        return results
    study = _With(results.study, budget="neurons", baselines=BASELINES, learner=lambda _: _GROWN)
    scores = results.scores.with_columns(capped=pl.col("neurons") >= results.study.max_neurons)
    budgets = scores.with_columns(budget=pl.lit("neurons"))
    return _With(results, task=_TASK, study=study, scores=scores, budget_scores=budgets)
