"""Networks in training, on scaled rows: add neurons, train them on the residual, refit."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from sp_core import engines
from sp_core.engines import Descent, Run, Start
from sp_core.growth.refit import Refit
from sp_core.networks.weights import Architecture, Array, Weights
from sp_core.neurons import resolve
from sp_core.rows.tiles import Tiled
from sp_core.settings.grown import Settings

_BIAS = 0.5  # spread of a new neuron's biases: its hyperplanes start out through the rows
# Not 0: the first gradient by the output bias would be pure rounding, which Adam makes a full step.
_OUTPUT = 0.01


class Diverged(ArithmeticError):
    """Training met a number that is not finite."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Weights, and what they leave unexplained of the scaled target."""

    weights: Weights
    residuals: list[Array]  # (rows,) for the training rows, then for any validation rows
    errors: list[float]  # the MSE of each

    @classmethod
    def of(cls, weights: Weights, residuals: list[Array], tables: list[Tiled]) -> Fit:
        return cls(weights, residuals, list(map(Tiled.mse, tables, residuals)))

    @property
    def train_error(self) -> float:
        return self.errors[0]

    def or_earlier(self, earlier: Fit) -> Fit:
        """This fit or, if its training error rose, the earlier one with silent neurons added."""
        if not self.train_error > earlier.train_error:
            return self
        hidden = self.weights.hidden[len(earlier.weights.output) :]
        silent = Weights(hidden, np.zeros(hidden.shape[-1]), np.zeros(len(hidden)))
        return replace(earlier, weights=earlier.weights + silent)


class Trainer:
    """Widens many networks at once, so that an engine can train their new neurons as a batch."""

    def __init__(self, settings: Settings, table: Tiled) -> None:
        neuron = resolve(settings.neuron)
        rise = settings.k_growth if neuron.has_k else 1.0
        ks = (settings.k * rise ** np.linspace(0, 1, settings.steps + 1)).astype(np.float32)
        unit_gate = neuron.has_gate and settings.gate == "unit"
        self.architecture = Architecture(neuron, float(ks[-1]), settings.skip, unit_gate)
        # A residual is scaled to unit variance before it is fitted, so the noise is taken as 1.
        self.descent = Descent(ks, settings.learning_rate, settings.weight_decay)
        kind, device = engines.choose(settings, table)
        self.make = partial(kind, device=device)
        self.engine = self.make(self.architecture)

    def widen(self, widths: dict[Member, int]) -> None:
        """One stage."""
        starts = {member: member.starts(width) for member, width in widths.items()}
        runs = iter(self.engine.train([*chain(*starts.values())], self.descent))
        for member, own in starts.items():
            if own:
                member.add_best([*islice(runs, len(own))])


class Member:
    """`tables` holds the training rows, then any validation rows."""

    def __init__(
        self, settings: Settings, trainer: Trainer, tables: list[Tiled], rng: np.random.Generator
    ) -> None:
        self.settings, self.tables, self.train, self.rng = settings, tables, tables[0], rng
        self.architecture, self.engine = trainer.architecture, trainer.engine
        self.refit = Refit(settings, self.engine, trainer.make, self.train)
        nothing = Weights.zeros(0, self.architecture.neuron.sums, self.train.tiles.shape[1])
        self.fit = self.unfitted = Fit.of(nothing, [table.y for table in tables], tables)

    def starts(self, width: int) -> list[Start]:
        """The candidates for the neurons that it lacks of `width`, if any."""
        if not (added := width - len(self.fit.weights.output)):
            return []
        target = self.train.tiled(self.fit.residuals[0] / (math.sqrt(self.fit.train_error) or 1))
        return [
            Start(self._random(added), self.train, target) for _ in range(self.settings.candidates)
        ]

    def add_best(self, runs: list[Run]) -> None:
        """Take the best of the trained `starts`."""
        if not (finite := [run for run in runs if math.isfinite(run.objective)]):
            raise Diverged("the loss is not finite: lower learning_rate")
        before = self.fit
        best = min(finite, key=lambda run: run.objective)
        new = best.weights.times(math.sqrt(before.train_error))
        if self.settings.refit == "none":
            self.fit = self._measured(before.weights + new, new, before)
        else:
            weights = self.refit(before.weights + new, before.train_error)
            self.fit = self._measured(weights, weights, self.unfitted)
        # A full refit goes on from its own weights, or it could never trade error for smoothness.
        if self.settings.refit != "all":
            self.fit = self.fit.or_earlier(before)

    def _random(self, neurons: int) -> Weights:
        """Random neurons whose output weights are so small that the gradient picks their sign."""
        neuron, columns = self.architecture.neuron, self.train.tiles.shape[1]
        spread = np.full(columns, (columns - 1) ** -0.5)
        spread[-1] = _BIAS
        hidden = self.rng.standard_normal((neurons, neuron.sums, columns)) * spread
        if neuron.scalars:
            hidden[:, -neuron.scalars :, :-1] = 0
            hidden[:, -neuron.scalars :, -1] = neuron.scalar_start(self.settings.scalar)
        start = Weights(hidden, np.zeros(columns), np.full(neurons, _OUTPUT))
        self.architecture.constrain(start)
        return start

    def _measured(self, weights: Weights, change: Weights, before: Fit) -> Fit:
        """The fit of `weights`, which are `before` and `change` together."""
        pairs = zip(before.residuals, self.tables, strict=True)
        residuals = [left - self.engine.predict(change, table) for left, table in pairs]
        return Fit.of(weights, residuals, self.tables)
