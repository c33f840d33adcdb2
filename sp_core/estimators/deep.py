"""Deep networks as a scikit-learn regressor and classifier."""

from __future__ import annotations

from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from sp_core.deep import DeepProblem, train
from sp_core.estimators.data import group_numbers, predict_by_blocks, readable
from sp_core.networks.weights import Array
from sp_core.neurons import Neuron
from sp_core.settings.deep import DeepSettings

_ACCEPTED = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
_CURVE = [("epoch", int), ("train_loss", float), ("val_loss", float)]
_REFERENCE = """

    Each member holds out other rows, on which its checkpoint is chosen. In `fit`, rows with one
    label in `groups` are held out together.

    Attributes
    ----------
    curve_ : record array of epoch, train_loss and val_loss, one record per checkpoint
    network_ : the `DeepNetwork` that predicts

    Parameters
    ----------
    random_state : Seed of the starts, the batches and the held-out rows.""" + "".join(
    f"\n    {setting.name} : {setting.metadata['help']}" for setting in fields(DeepSettings)
)


class _DeepEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        neuron: str | Neuron = DeepSettings.neuron,
        *,
        layers: int = DeepSettings.layers,
        width: int = DeepSettings.width,
        members: int = DeepSettings.members,
        k: float = DeepSettings.k,
        scalar: float | None = DeepSettings.scalar,
        learning_rate: float = DeepSettings.learning_rate,
        weight_decay: float = DeepSettings.weight_decay,
        epochs: int = DeepSettings.epochs,
        batch_size: int = DeepSettings.batch_size,
        inputs: str = DeepSettings.inputs,
        engine: str = DeepSettings.engine,
        device: str = DeepSettings.device,
        random_state: Any = None,
    ) -> None:
        self.neuron = neuron
        self.layers = layers
        self.width = width
        self.members = members
        self.k = k
        self.scalar = scalar
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.epochs = epochs
        self.batch_size = batch_size
        self.inputs = inputs
        self.engine = engine
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _train(self, x: Any, y: Array, classes: int, groups: ArrayLike | None) -> None:
        settings = DeepSettings(
            **{each.name: getattr(self, each.name) for each in fields(DeepSettings)}
        )
        numbers = None if groups is None else group_numbers(groups, len(y))
        problem = DeepProblem(readable(x), y, classes=classes, groups=numbers)
        seed, records = check_random_state(self.random_state).randint(2**31), []
        for (epoch,) in train([problem], settings, [seed]):
            records.append((epoch.epoch, epoch.train_loss, epoch.val_loss))
        self.curve_, self.network_ = np.rec.fromrecords(records, dtype=_CURVE), epoch.network

    def _outputs(self, x: ArrayLike) -> Array:
        check_is_fitted(self, "network_")
        checked = validate_data(self, x, reset=False, **_ACCEPTED)
        return predict_by_blocks(self.network_.predict, checked)


class DeepRegressor(RegressorMixin, _DeepEstimator):  # type: ignore[misc]
    __doc__ = "The mean of a few deep networks. It scales x and y itself." + _REFERENCE

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        x, target = validate_data(self, X, y, y_numeric=True, **_ACCEPTED)
        self._train(x, target, 0, groups)
        return self

    def predict(self, X: ArrayLike) -> Array:
        return self._outputs(X)


class DeepClassifier(ClassifierMixin, _DeepEstimator):  # type: ignore[misc]
    __doc__ = "A few deep networks, trained on log loss. It scales x itself." + _REFERENCE

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        x, labels = validate_data(self, X, y, **_ACCEPTED)
        check_classification_targets(labels)
        classes, places = np.unique(labels, return_inverse=True)
        self._train(x, places, len(classes), groups)
        self.classes_: Array = classes
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """(rows, classes), in the order of `classes_`."""
        return self._outputs(X)

    def predict(self, X: ArrayLike) -> Array:
        likeliest = self._outputs(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return labels
