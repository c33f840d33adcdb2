"""Growth as a scikit-learn regressor."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from sp_core.estimators.choosing import Growth, HoldOut, Part, beats_linear, best_growth, linear
from sp_core.estimators.data import group_numbers, predict_by_blocks, readable
from sp_core.growth import grow
from sp_core.networks.weights import Array
from sp_core.neurons import Neuron, resolve
from sp_core.rows.problem import Problem
from sp_core.rows.selection import Selection, blocks, checked_weights
from sp_core.settings.grown import Settings

# What "auto" means under refit = "all". Otherwise it is the paper's method, as in Settings.
# Each kind of inputs is tried with a decay of its own, so the choice suits noisy targets too.
_DECAYS = {"standard": 1.0, "robust": 4.0, "bins": 5.0}
_MEMBERS = 4
_ENOUGH = 100  # held-out groups; a small table is held out several times over to reach this many
_PLENTY = 10_000  # held-out rows, beyond which no further part is held out
_MANY = 50_000  # rows from which prediction is worth compiling


class GrownRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A network with one hidden layer, grown a stage at a time. It scales x and y itself.

    The kind of inputs and the width are chosen on held-out rows, and that network is then grown
    again on all rows.
    If no width clearly beats linear regression there, the result is that regression: 0 neurons.

    Attributes
    ----------
    curve_ : record array of neurons, parameters, train_mse and val_mse, one record per stage
    inputs_ : the kind of inputs that `predict` uses
    neurons_ : the width that `predict` uses
    network_ : the `Network` of that width
    networks_ : the `Network` at each width up to it

    Parameters
    ----------
    validation_fraction : Share of rows held out; 0 grows to max_neurons on all rows.
    random_state : Seed of the starts and of the held-out rows.
    """

    def __init__(
        self,
        neuron: str | Neuron = "sp",
        *,
        skip: bool = False,
        k: float = 4.0,
        k_growth: float = 1.0,
        gate: str = "free",
        learning_rate: float = 0.03,
        schedule: str | tuple[int, ...] = "double",
        steps: int = 100,
        candidates: int = 1,
        refit: str = "all",
        refit_steps: int = 4,
        weight_decay: float | str = "auto",
        members: int | str = "auto",
        whiten: bool = False,
        max_neurons: int = 64,
        max_parameters: int | None = None,
        target_mse: float | None = None,
        patience: int | None = None,
        engine: str = "auto",
        device: str = "cpu",
        inputs: str = "auto",
        scalar: float | None = None,
        refit_matrix: int = 300,
        validation_fraction: float = 0.2,
        random_state: Any = None,
    ) -> None:
        self.neuron = neuron
        self.skip = skip
        self.k = k
        self.k_growth = k_growth
        self.gate = gate
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.steps = steps
        self.candidates = candidates
        self.refit = refit
        self.refit_steps = refit_steps
        self.weight_decay = weight_decay
        self.members = members
        self.whiten = whiten
        self.max_neurons = max_neurons
        self.max_parameters = max_parameters
        self.target_mse = target_mse
        self.patience = patience
        self.engine = engine
        self.device = device
        self.inputs = inputs
        self.scalar = scalar
        self.refit_matrix = refit_matrix
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Rows with the same label in `groups` are held out together."""
        candidates = self._candidates()
        table, target = validate_data(
            self, X, y, accept_sparse="csr", y_numeric=True, dtype=[np.float64, np.float32]
        )
        x, target, count = readable(table), target.astype(float), len(target)
        weight = np.ones(count) if sample_weight is None else checked_weights(sample_weight, count)
        rows, weight = _distinct(x, target, weight)
        group = np.arange(len(rows))
        if groups is not None:
            group = np.unique(group_numbers(groups, count)[rows], return_inverse=True)[1]
            if self.validation_fraction and not group.any():
                raise ValueError("groups must have two labels or more, for one to be held out")
        random = check_random_state(self.random_state)
        seed, held_out = random.randint(2**31), self._held_out(group, random)

        def part(chosen: Array | slice) -> Part:
            return Part(Selection(x, rows[chosen]), target[rows[chosen]], weight[chosen])

        def fold(held: Array) -> HoldOut:
            validation = part(held)
            return HoldOut(_problem(part(~held), validation), validation, group[held])

        if held_out:
            settings = self._choose(candidates, [*map(fold, held_out)], seed)
        else:
            settings = candidates[0]
        problem = _problem(part(slice(None)))
        if settings is None:
            self.inputs_, networks = "standard", [linear(problem, candidates[0])]
        else:
            stages = list(grow(problem, settings, seed))
            self.inputs_, networks = settings.inputs, [stage.network for stage in stages]
            if not held_out:
                self.curve_ = Growth(settings, [[stage] for stage in stages]).curve
        self.networks_ = {network.neurons: network for network in networks}
        self.network_, self.neurons_ = networks[-1], networks[-1].neurons
        return self

    def predict(self, X: ArrayLike, neurons: int | None = None) -> Array:
        """Predict at the chosen width, or at the earlier width `neurons`."""
        check_is_fitted(self)
        if neurons is not None and neurons not in self.networks_:
            raise ValueError(f"neurons must be one of {list(self.networks_)}, not {neurons!r}")
        network = self.network_ if neurons is None else self.networks_[neurons]
        # scikit-learn's checks take longer than predicting a few rows, so a plain array skips them.
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == (network.inputs,)
        plain = plain and not hasattr(self, "feature_names_in_") and bool(np.isfinite(np.sum(X)))
        x: Any = X if plain else validate_data(self, X, accept_sparse="csr", reset=False)
        return predict_by_blocks(partial(network.predict, compiled=x.shape[0] >= _MANY), x)

    def staged_predict(self, X: ArrayLike) -> Iterator[Array]:
        """The prediction at each width in turn."""
        check_is_fitted(self)
        return (self.predict(X, neurons) for neurons in self.networks_)

    def _candidates(self) -> list[Settings]:
        """The settings for each kind of inputs that is to be tried."""
        given = {setting.name: getattr(self, setting.name) for setting in fields(Settings)}
        full, kinds = self.refit == "all", [given.pop("inputs")]
        if self.inputs == "auto":
            kinds = list(_DECAYS) if full else [Settings.inputs]
        if self.members == "auto":
            given["members"] = _MEMBERS if full else Settings.members
        if self.weight_decay == "auto":
            given["weight_decay"] = Settings.weight_decay
        candidates = [Settings(**given, inputs=kind) for kind in kinds]
        if self.weight_decay == "auto" and full:
            candidates = [replace(each, weight_decay=_DECAYS[each.inputs]) for each in candidates]
        neuron = resolve(self.neuron)
        return [replace(each, neuron=neuron) for each in candidates]

    def _choose(
        self, candidates: list[Settings], folds: list[HoldOut], seed: int
    ) -> Settings | None:
        """Sets `curve_`. Returns what to grow on all rows: None for linear regression."""
        growth = best_growth(candidates, folds, seed)
        self.curve_ = growth.curve
        if not beats_linear(growth, folds):
            return None
        # The stopping rules have had their say; the width alone ends the second growth.
        width = growth.best[0].neurons
        return replace(growth.settings, patience=None, target_mse=None, max_neurons=width)

    def _held_out(self, group: Array, random: np.random.RandomState) -> list[Array]:
        """(rows,) masks of validation rows that do not overlap. Groups are numbered from 0."""
        share, count = self.validation_fraction, int(group.max()) + 1
        if not (isinstance(share, Real) and 0 <= float(share) < 1):
            raise ValueError(f"validation_fraction must be from 0 to below 1, not {share!r}")
        size = min(math.ceil(share * count), count - 1)
        if size == 0:
            return []
        wanted = min(_ENOUGH / size, _PLENTY / (share * len(group)))
        part = random.permutation(count)[group] // size
        return [part == fold for fold in range(min(math.ceil(wanted), count // size))]


GrownRegressor.__doc__ = (GrownRegressor.__doc__ or "").rstrip() + "".join(
    f"\n    {setting.name} : {setting.metadata['help']}" for setting in fields(Settings)
)


def _problem(train: Part, validation: Part | None = None) -> Problem:
    return Problem(train.x, train.y, sample_weight=train.weight, validation=validation)


def _distinct(x: Array | Selection, y: Array, weight: Array) -> tuple[Array, Array]:
    """The distinct rows of positive weight, in an order set by their values, and their weights.

    So a repeated row is the same as a weighted one, and cannot be both trained on and held out.
    """
    key = np.zeros(len(y))
    for block in blocks(len(y)):
        for place, column in enumerate(x[block].T):
            key[block] += column * np.float64(math.sin(place + 1))
    order = np.lexsort((key, y))
    order = order[weight[order] > 0]
    repeat = np.r_[False, (np.diff(y[order]) == 0) & (np.diff(key[order]) == 0)]
    suspects = np.flatnonzero(repeat)
    for block in blocks(len(suspects)):
        at = suspects[block]
        repeat[at] = (x[order[at]] == x[order[at - 1]]).all(axis=1)
    return order[~repeat], np.add.reduceat(weight[order], np.flatnonzero(~repeat))
