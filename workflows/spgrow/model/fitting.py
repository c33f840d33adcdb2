"""What `Model.fit` needs: a user's table as a dataset, and an estimator as a way to train."""

import os
from pathlib import Path
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from sp_core.rows.selection import Selection
from spgrow.data.dataset import Dataset, Floats
from spgrow.data.loading import load
from spgrow.data.source import Source, validated
from spgrow.errors import InputError
from spgrow.model.steps import AnyNetwork, Train


def one_dataset(table: Any, keys: dict[str, Any]) -> Dataset:
    where = (
        {"file": os.fspath(table)} if isinstance(table, str | os.PathLike) else {"frame": "rows"}
    )
    datasets = load([validated(Source, keys | where)], Path(), {"rows": table}).datasets
    if len(datasets) > 1:
        raise InputError(f"A model is of one dataset, not {len(datasets):,}: choose one by names.")
    return datasets[0]


def trainer(estimator: Any) -> Train:
    name = type(estimator).__name__
    if not any(kind.__module__.startswith("sp_core.") for kind in type(estimator).__mro__):
        raise InputError(f"A model holds no code, so it needs an estimator of sp_core, not {name}.")

    def train(x: Selection, y: Floats, dataset: Dataset) -> AnyNetwork:
        if dataset.schema.classes and not is_classifier(estimator):
            raise InputError(
                f"{dataset.schema.target!r} holds classes, which {name} cannot learn. "
                'Use DeepClassifier, or set task="regression".'
            )
        if is_classifier(estimator) and not dataset.schema.classes:
            raise InputError(f'{name} learns classes: set task="classification".')
        is_grouped = dataset.groups is not None and has_fit_parameter(estimator, "groups")
        groups = {"groups": dataset.groups} if is_grouped else {}
        network: AnyNetwork = clone(estimator).fit(x[:], y, **groups).network_
        return network

    return train
