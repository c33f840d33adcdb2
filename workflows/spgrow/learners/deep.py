"""Networks of several hidden layers, trained on minibatches."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from sp_core.settings.deep import DeepSettings
from sp_core.settings.fields import Refused, setting
from sp_core.settings.grown import Settings
from spgrow.learners.learner import Checkpoint, Pruning, Values
from spgrow.learners.networks import NetworkLearner, mean

if TYPE_CHECKING:
    from sp_core.deep import DeepProblem, Epoch
    from spgrow.data.folds import Fold

_SEARCH: dict[str, Any] = {
    "k": {"low": 1.0, "high": 10.0, "log": True},
    "learning_rate": {"low": 0.005, "high": 0.06, "log": True},
    "layers": [1, 2, 3],
    "members": 4,  # half the estimators', since a winner is retrained at every seed and width
    "weight_decay": {"low": 0.005, "high": 0.5, "log": True},
    "inputs": ["robust", "bins", "embeddings"],
}
# A study gives the size as it does for grown networks, and the width follows from it.
_SIZE = {
    "max_neurons": setting(32, "The width of a layer."),
    "max_parameters": setting(None, "Narrow the layers until there are no more parameters."),
}
_FIELDS = {field.name: field for field in fields(DeepSettings)}
_WIDTH = _FIELDS.pop("width")
_NARROWER = (8, 4, 2)  # a winner is also retrained at max_neurons over these


class Deep(NetworkLearner):
    name = "deep"
    axis = "epochs"
    losses = ("mse", "log_loss")
    goals = ("generalise",)
    # Until then the step size is still high, and a curve says little of where it will end.
    pruning = Pruning(after=0.3, quantile=0.25, unpruned=4, by_default=True)
    shape = ("inputs", "layers", "members")
    declared = _FIELDS | _SIZE
    brief = {"epochs": 1, "max_parameters": None}  # noqa: RUF012
    compiled_for = ("neuron", "engine", "device")

    def typed(self, settings: Values) -> DeepSettings:
        """`width` is there once `sized` has set it."""
        width = settings.get("width", settings.get("max_neurons", 1))
        return DeepSettings(
            **{k: v for k, v in settings.items() if k not in _SIZE} | {"width": width}
        )

    def value_of(self, setting: str, value: Any) -> Any:
        if setting in _SIZE:
            return getattr(Settings(**{setting: value}), setting)
        return super().value_of(setting, value)

    def defaults(self, goal: str, given: Values) -> dict[str, Any]:
        return {name: field.default for name, field in self.declared.items()} | _SEARCH

    def fit(
        self, folds: Sequence[Fold], settings: Values, seeds: Sequence[int]
    ) -> Iterator[Checkpoint]:
        from sp_core.deep import train

        typed = self._within_limit(settings, folds)
        for epochs in train([fold.derived(_problem) for fold in folds], typed, seeds):
            yield _checkpoint(epochs, typed.width)

    def last(self, fold: Fold, settings: Values, seed: int) -> Checkpoint:
        """Its members are those of their best epochs, so the last epoch's losses are not its."""
        least = math.inf
        for checkpoint in self.fit([fold], settings, [seed]):
            assert checkpoint.val_loss is not None
            least = min(least, checkpoint.val_loss)
        return replace(checkpoint, train_loss=None, val_loss=least)

    def by_size(self, fold: Fold, settings: Values, seed: int) -> Iterator[Checkpoint]:
        own, most = self._within_limit(settings, [fold]).width, settings["max_neurons"]
        widths = {own, most, *(max(1, most // share) for share in _NARROWER)}
        for width in sorted(width for width in widths if width <= own):
            yield self.last(fold, {**settings, "width": width}, seed)

    def sized(self, settings: Values, rivals: Sequence[Values], folds: Sequence[Fold]) -> Values:
        budget = max(_parameters(self._within_limit(rival, folds), folds) for rival in rivals)
        return {**settings, "width": max(1, _widest(self.typed(settings), budget, folds))}

    def _within_limit(self, settings: Values, folds: Sequence[Fold]) -> DeepSettings:
        typed, limit = self.typed(settings), settings.get("max_parameters")
        if limit is None or "width" in settings:
            return typed
        if not (widest := _widest(typed, limit, folds)):
            one = _parameters(replace(typed, width=1), folds)
            raise Refused(f"max_parameters is {limit}, but layers of one neuron take {one}")
        return replace(typed, width=min(typed.width, widest))


def _problem(fold: Fold) -> DeepProblem:
    from sp_core.deep import DeepProblem

    x, y = fold.train
    return DeepProblem(x, y, classes=fold.classes, validation=fold.validation, groups=fold.groups)


def _checkpoint(epochs: Sequence[Epoch], width: int) -> Checkpoint:
    return Checkpoint(
        step=epochs[0].epoch,
        predictors=lambda: [epoch.network for epoch in epochs],
        neurons=width,
        parameters=max(epoch.parameters for epoch in epochs),
        train_loss=mean([epoch.train_loss for epoch in epochs]),
        val_loss=mean([epoch.val_loss for epoch in epochs]),
    )


def _parameters(settings: DeepSettings, folds: Sequence[Fold]) -> int:
    from sp_core.deep import parameters

    return max(parameters(fold.derived(_problem), settings) for fold in folds)


def _widest(settings: DeepSettings, budget: int, folds: Sequence[Fold]) -> int:
    """0 if even one neuron a layer has too many parameters."""
    widths = range(1, _WIDTH.metadata["high"] + 1)
    return bisect_right(
        widths, budget, key=lambda w: _parameters(replace(settings, width=w), folds)
    )
