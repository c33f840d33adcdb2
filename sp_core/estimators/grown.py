"""Growth as a scikit-learn regressor."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from sp_core.growth import Stage, grow
from sp_core.networks.grown import Network
from sp_core.networks.weights import Array, Weights
from sp_core.neurons import Neuron, resolve
from sp_core.rows.problem import Problem
from sp_core.rows.selection import Selection, blocks, checked_weights
from sp_core.settings.grown import Settings

# What "auto" means under refit = "all". Otherwise it is the paper's method, as in Settings.
_AUTO = {"weight_decay": 1.0, "members": 4}
_ENOUGH = 100  # validation rows; a small table is held out several times over to reach this many
_MANY = 50_000  # rows from which prediction is worth compiling
_CLEAR = 1.5  # standard errors by which a network must beat linear regression
_CURVE = [("neurons", int), ("parameters", int), ("train_mse", float), ("val_mse", float)]

_Part = tuple[Selection, Array, Array]  # x, y and weights


class GrownRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A network with one hidden layer, grown a stage at a time. It scales x and y itself.

    The width is chosen on held-out rows, and the network is then grown to it again on all rows.
    If no width clearly beats linear regression there, the result is that regression: 0 neurons.

    Attributes
    ----------
    curve_ : record array of neurons, parameters, train_mse and val_mse, one record per stage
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
        refit_steps: int = 6,
        weight_decay: float | str = "auto",
        members: int | str = "auto",
        whiten: bool = False,
        max_neurons: int = 64,
        max_parameters: int | None = None,
        target_mse: float | None = None,
        patience: int | None = None,
        engine: str = "auto",
        device: str = "cpu",
        inputs: str = "standard",
        scalar: float | None = None,
        refit_matrix: int = 1500,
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

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        settings = self._settings()
        x, target = validate_data(self, X, y, y_numeric=True, dtype=[np.float64, np.float32])
        target = target.astype(float)
        weight = (
            np.ones(len(x)) if sample_weight is None else checked_weights(sample_weight, len(x))
        )
        rows, weight = _distinct(x, target, weight)
        random = check_random_state(self.random_state)
        seed, held_out = random.randint(2**31), self._held_out(random.permutation(len(rows)))

        def part(chosen: Any) -> _Part:
            return Selection(x, rows[chosen]), target[rows[chosen]], weight[chosen]

        curve = None
        if held_out:
            curve, width = _validate(
                ((part(~held), part(held)) for held in held_out), settings, seed
            )
            # The stopping rules have had their say; the width alone ends the second growth.
            settings = replace(settings, patience=None, target_mse=None, max_neurons=width or 1)
        inputs, outputs, weights = part(slice(None))
        problem = Problem(inputs, outputs, sample_weight=weights)
        stages = list(grow(problem, settings, seed)) if curve is None or width else []
        networks = [stage.network for stage in stages] or [_linear(problem, settings)]
        self.curve_ = _curve([stages]) if curve is None else curve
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
        x: Any = X if plain else validate_data(self, X, reset=False)
        return network.predict(x, compiled=len(x) >= _MANY)

    def staged_predict(self, X: ArrayLike) -> Iterator[Array]:
        """The prediction at each width in turn."""
        check_is_fitted(self)
        return (self.predict(X, neurons) for neurons in self.networks_)

    def _settings(self) -> Settings:
        values = {setting.name: getattr(self, setting.name) for setting in fields(Settings)}
        for name, tuned in _AUTO.items():
            if values[name] == "auto":
                values[name] = tuned if self.refit == "all" else getattr(Settings, name)
        settings = Settings(**values)
        return replace(settings, neuron=resolve(settings.neuron))

    def _held_out(self, places: Array) -> list[Array]:
        """(rows,) masks of validation rows that do not overlap, from each row's shuffled place."""
        share = self.validation_fraction
        if not (isinstance(share, Real) and 0 <= float(share) < 1):
            raise ValueError(f"validation_fraction must be from 0 to below 1, not {share!r}")
        size = min(math.ceil(share * len(places)), len(places) - 1)
        folds = size and min(math.ceil(_ENOUGH / size), len(places) // size)
        return [places // size == fold for fold in range(folds)]


GrownRegressor.__doc__ = (GrownRegressor.__doc__ or "").rstrip() + "".join(
    f"\n    {setting.name} : {setting.metadata['help']}" for setting in fields(Settings)
)


def _distinct(x: Array, y: Array, weight: Array) -> tuple[Array, Array]:
    """The distinct rows of positive weight, in an order set by their values, and their weights.

    So a repeated row is the same as a weighted one, and cannot be both trained on and held out.
    """
    key = np.zeros(len(x))
    for place, column in enumerate(x.T):
        key += column * np.float64(math.sin(place + 1))
    order = np.lexsort((key, y))
    order = order[weight[order] > 0]
    repeat = np.r_[False, (np.diff(y[order]) == 0) & (np.diff(key[order]) == 0)]
    at = np.flatnonzero(repeat)
    repeat[at] = (x[order[at]] == x[order[at - 1]]).all(axis=1)
    return order[~repeat], np.add.reduceat(weight[order], np.flatnonzero(~repeat))


def _validate(
    folds: Iterator[tuple[_Part, _Part]], settings: Settings, seed: int
) -> tuple[Any, int]:
    """The curve, and the best width: 0 unless it clearly beats linear regression."""
    runs: list[list[Stage]] = []
    held: list[tuple[Network, _Part]] = []
    for (x, y, weight), validation in folds:
        problem = Problem(x, y, sample_weight=weight, validation=validation)
        runs.append(list(grow(problem, settings, seed)))
        held.append((_linear(problem, settings), validation))
    curve = _curve(runs)
    best = int(curve.val_mse.argmin())
    gains = [
        weight[at] * (_squares(linear, x[at], y[at]) - _squares(run[best].network, x[at], y[at]))
        for run, (linear, (x, y, weight)) in zip(runs, held, strict=True)
        for at in blocks(len(y))
    ]
    gain = np.concatenate(gains)
    gain /= np.abs(gain).max() or 1
    clear = gain.mean() * math.sqrt(len(gain) - 1) > _CLEAR * gain.std()
    return curve, int(curve.neurons[best]) if clear else 0


def _squares(network: Network, x: Array, y: Array) -> Array:
    squares: Array = (network.predict(x) - y) ** 2
    return squares


def _curve(runs: list[list[Stage]]) -> Any:
    """The mean over runs, as far as all of them went."""
    records = [
        (
            same[0].neurons,
            same[0].parameters,
            *np.array([(stage.train_mse, stage.val_mse) for stage in same], float).mean(axis=0),
        )
        for same in zip(*runs, strict=False)
    ]
    return np.rec.fromrecords(records, dtype=_CURVE)


def _linear(problem: Problem, settings: Settings) -> Network:
    """Linear regression, as a network of no neurons."""
    neuron = resolve(settings.neuron)
    weights = Weights.zeros(0, neuron.sums, problem.inputs + 1)
    weights.linear[:] = *problem.slopes(), problem.y_moments[0]
    return Network(neuron, settings.k, True, problem.x_moments[0], weights)
