"""Any scikit-learn estimator. It is scored, not saved: a saved model holds no code."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any

from sp_core.settings.fields import INPUTS, Refused
from spgrow.learners.learner import Checkpoint, Learner, Values
from spgrow.names import seed_for, suggest

if TYPE_CHECKING:
    from sp_core.rows.inputs import InputMap
    from spgrow.data.dataset import Floats
    from spgrow.data.folds import Fold
    from spgrow.tasks.task import Task

_OURS = ("estimator", "inputs")
# Unless the study says otherwise, an estimator keeps to one core and writes no file, as trials do.
_CONTAINED = {"n_jobs": 1, "thread_count": 1, "allow_writing_files": False}


@dataclass(frozen=True, eq=False)
class _Fitted:
    estimator: Any
    inputs: InputMap
    fold: Fold

    def predict(self, x: Floats, /) -> Floats:
        import numpy as np

        mapped = self.inputs(x)
        if self.fold.classes:
            return self.fold.every_class(self.estimator.predict_proba(mapped))
        return np.asarray(self.estimator.predict(mapped), float).reshape(-1)


class Estimator(Learner):
    name = "estimator"
    axis = "fit"
    never_searched = ("estimator",)

    def defaults(self, goal: str, given: Values) -> dict[str, Any]:
        return {"estimator": None, "inputs": list(INPUTS)}

    def check(self, setting: str, value: Any) -> Any:
        if setting == "inputs" and value not in INPUTS:
            raise ValueError(f"must be one of {', '.join(INPUTS)}, not {value!r}")
        if setting == "estimator" and not isinstance(value, str):
            raise ValueError('must be an import path or "file.py:name"')
        if isinstance(value, list | tuple):
            return tuple(self.check(setting, item) for item in value)
        if not isinstance(value, bool | int | float | str) or value != value:  # NaN
            raise ValueError(f"must be a number, a text, true or false, or a list, not {value!r}")
        return value

    def code(self, settings: Values) -> str | None:
        return str(settings["estimator"]) if ".py:" in settings["estimator"] else None

    def loaded(self, settings: Values, text: str | None) -> Values:
        name = settings["estimator"]
        found = resolve_name(name) if text is None else _from_file(text, name.rpartition(":")[2])
        return {**settings, "estimator": found}

    def unused(self, settings: Values, task: Task) -> Sequence[str]:
        from sklearn.base import is_classifier

        estimator = _made(settings, 0)
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise ValueError("an estimator needs the methods fit and predict")
        if task.target == "classification" and not hasattr(estimator, "predict_proba"):
            raise ValueError("the target has classes, so the estimator needs predict_proba")
        tagged = hasattr(estimator, "__sklearn_tags__")
        if task.target == "regression" and tagged and is_classifier(estimator):
            raise ValueError("the estimator is a classifier, but the target is a number")
        return ()

    def fit(
        self, folds: Sequence[Fold], settings: Values, seeds: Sequence[int]
    ) -> Iterator[Checkpoint]:
        fitted = [_fit(fold, settings, seed) for fold, seed in zip(folds, seeds, strict=True)]
        yield Checkpoint(step=1, predictors=lambda: fitted)


def _fit(fold: Fold, settings: Values, seed: int) -> _Fitted:
    from sp_core.rows.inputs import InputMap

    inputs = InputMap.fit(settings["inputs"], fold.train.x)
    x, y = inputs(fold.train.x[:]), fold.labels if fold.classes else fold.train.y
    estimator = _made(settings, seed)
    try:
        estimator.fit(x, y)
        fitted = _Fitted(estimator, inputs, fold)
        fitted.predict(fold.train.x[:1])  # nearest neighbours refuse their settings only now
    except ValueError as error:  # how scikit-learn refuses a value
        raise Refused(str(error)) from error
    return fitted


def _made(settings: Values, seed: int) -> Any:
    """A new estimator, from a class, a function that makes one, or one to copy."""
    from sklearn.base import clone

    source = settings["estimator"]
    keywords = {name: value for name, value in settings.items() if name not in _OURS}
    if callable(source):
        known = inspect.signature(source).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in known.values())
        for name in keywords:
            if name not in known and not takes_any:
                raise ValueError(f"the estimator has no keyword {name!r}. {suggest(name, known)}")
        usual = {**_CONTAINED, "random_state": seed % 2**31}
        estimator = source(**{k: v for k, v in usual.items() if k in known} | keywords)
    else:
        estimator = clone(source).set_params(**keywords)
    nested = estimator.get_params() if hasattr(estimator, "get_params") else {}
    for name, value in nested.items():
        if name.endswith("random_state") and value is None:
            estimator.set_params(**{name: seed_for(seed, name) % 2**31})
    return estimator


@lru_cache(maxsize=64)
def _from_file(text: str, name: str) -> Any:
    module = ModuleType(f"user_estimator_{seed_for(text):08x}")
    sys.modules[module.__name__] = module  # a dataclass looks its module up
    exec(compile(text, f"<file of estimator {name}>", "exec"), vars(module))
    return getattr(module, name)
