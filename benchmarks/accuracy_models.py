"""The models of the accuracy benchmark, all untuned and on one thread.

Each takes a `Case` and returns its predictions for the test rows: numbers, or class probabilities.
The peers get categories as categories, and ours get them as indicators.
"""

import logging
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import sp_core

MOST_ROWS, FOLDS = 10_000, 5


@dataclass(frozen=True)
class Case:
    """One split of one table."""

    x: pd.DataFrame
    y: np.ndarray
    test_x: pd.DataFrame
    test_y: np.ndarray
    classes: bool

    @classmethod
    def of(cls, x, y, categories, classes, fold=0):
        """A fifth of each class is held out, by a rule that depends on the rows alone."""
        rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        x, y = pd.DataFrame(x[rows]).add_prefix("x"), y[rows]
        place = pd.Series(y).groupby(y if classes else np.zeros(len(y))).cumcount().to_numpy()
        test = place % FOLDS == FOLDS - 1 - fold
        x = x.fillna(x[~test].mean())
        for column in x.columns[categories]:
            x[column] = x[column].astype(int).astype("category")
        y = np.unique(y, return_inverse=True)[1] if classes else y
        return cls(x[~test], y[~test], x[test], y[test], classes)

    def predictions(self, model, convert=lambda x: x):
        predict = model.predict_proba if self.classes else model.predict
        return predict(convert(self.test_x))

    def error(self, predictions):
        """RMSE, or log loss."""
        if not self.classes:
            return float(np.sqrt(np.mean((predictions - self.test_y) ** 2)))
        right = predictions[np.arange(len(self.test_y)), self.test_y]
        return float(-np.log(np.maximum(right, 1e-15)).mean())


def lightgbm(case):
    """Stopped early on a fifth of the training rows."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    x, held_x, y, held_y = train_test_split(
        case.x, case.y, test_size=0.2, random_state=0, stratify=case.y if case.classes else None
    )
    kind = LGBMClassifier if case.classes else LGBMRegressor
    model = kind(n_estimators=3000, learning_rate=0.05, n_jobs=1, random_state=0, verbose=-1)
    model.fit(x, y, eval_X=held_x, eval_y=held_y, callbacks=[early_stopping(100, verbose=False)])
    return case.predictions(model)


def catboost(case):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if case.classes else CatBoostRegressor
    model = kind(thread_count=1, random_seed=0, verbose=0, allow_writing_files=False)
    model.fit(case.x, case.y, cat_features=list(case.x.select_dtypes("category")))
    return case.predictions(model)


def realmlp(case):
    """RealMLP-TD; for classes, with the two settings that its authors advise for log loss."""
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    logging.disable(logging.INFO)
    common = {"device": "cpu", "n_threads": 1, "random_state": 0}
    if case.classes:
        model = RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **common)
    else:
        model = RealMLP_TD_Regressor(**common)
    with warnings.catch_warnings(action="ignore"):
        return case.predictions(model.fit(case.x, case.y))


def grown(case, **settings):
    return _ours(case, sp_core.GrownRegressor(random_state=0, **settings))


def deep(case, **settings):
    kind = sp_core.DeepClassifier if case.classes else sp_core.DeepRegressor
    return _ours(case, kind(random_state=0, **settings))


def indicators(x):
    return pd.get_dummies(x).to_numpy(float)


def _ours(case, model):
    return case.predictions(model.fit(indicators(case.x), case.y), indicators)


PEERS = {"lightgbm": lightgbm, "catboost": catboost, "realmlp": realmlp}
OURS = {"grown": grown, "deep": deep}
