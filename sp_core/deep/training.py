"""Minibatch AdamW, with each member's checkpoint chosen on rows that it does not train on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from sp_core.deep import engine, recipe
from sp_core.deep.problem import CELLS, DeepProblem, MappedRows
from sp_core.deep.sampling import Shuffled, held_out
from sp_core.growth import Diverged
from sp_core.networks.deep import DeepNetwork
from sp_core.networks.weights import Array
from sp_core.settings.deep import DeepSettings
from sp_core.settings.fields import Refused

CHECKPOINTS = 24  # at most; closer together at first, when a small table is soon overfitted
LEAST_STEPS = 8  # in an epoch
MOST_PARAMETERS = 10**8  # of all members together; training keeps a few numbers for each
# A few held-out rows are a noisy judge, so a member's checkpoint goes by all members' losses too.
_POOLED = 0.6
# Averaging the members undoes some overfitting, so a later checkpoint this near the best is taken.
_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Epoch:
    """A checkpoint. Losses are the MSE in the target's units, or the log loss, of a mean member."""

    epoch: int
    parameters: int  # as `parameters` counts them
    train_loss: float  # over the batches since the last checkpoint
    val_loss: float  # at this checkpoint
    _network: Callable[[], DeepNetwork] = field(repr=False)

    @cached_property
    def network(self) -> DeepNetwork:
        """Each member at its best checkpoint so far."""
        return self._network()


def parameters(problem: DeepProblem, settings: DeepSettings) -> int:
    """Those of all `settings.members`, even for a problem on which one member stands for them."""
    return settings.members * recipe.shape_of(problem, settings).size


def train(
    problems: Sequence[DeepProblem], settings: DeepSettings, seeds: Sequence[int]
) -> Iterator[list[Epoch]]:
    """Train on each problem with its seed, and yield an Epoch for each at every checkpoint.

    A problem with validation rows trains one member, on all its training rows. One without trains
    `settings.members`, each holding out another part. Raises Diverged if a loss is not finite.
    """
    runs = [_Run(problem, settings, seed) for problem, seed in zip(problems, seeds, strict=True)]
    squares = [(at + 1) ** 2 for at in range(CHECKPOINTS)]
    for epoch in sorted({math.ceil(settings.epochs * each / squares[-1]) for each in squares}):
        yield [run.train_to(epoch) for run in runs]


class _Run:
    """The members in training on one problem."""

    def __init__(self, problem: DeepProblem, settings: DeepSettings, seed: int) -> None:
        self._problem, self._settings = problem, settings
        self._shape = recipe.shape_of(problem, settings)
        self._parameters = parameters(problem, settings)
        if self._parameters > MOST_PARAMETERS:
            raise Refused(
                f"these layers, width and members make {self._parameters:,} parameters, "
                f"and the most is {MOST_PARAMETERS:,}"
            )
        holding, starting, shuffling = np.random.default_rng(seed).spawn(3)
        self._train = problem.mapped(problem.train, settings.inputs)
        self._validation = problem.mapped(problem.validation or problem.train, settings.inputs)
        if problem.validation is None:
            self._held = held_out(problem, settings.members, holding)
            # A table of one row has none to spare.
            trained = [held if held.all() else ~held for held in self._held]
        else:
            self._held = [np.ones(len(problem.validation.y), bool)]
            trained = [np.ones(len(problem.train.y), bool)]
        members = len(trained)
        self._orders = list(map(Shuffled, trained, shuffling.spawn(members)))
        rows = max(map(len, self._orders))
        self._batch = min(settings.batch_size, rows)
        self._epoch_steps = max(math.ceil(rows / self._batch), LEAST_STEPS)
        self._steps, self._all_steps = 0, settings.epochs * self._epoch_steps
        self._best = recipe.first_weights(self._shape, problem, settings.scalar, members, starting)
        self._least_scores = np.full(members, math.inf)
        optimiser = recipe.Optimiser.of(self._shape, settings.weight_decay, self._all_steps)
        self._engine = engine.start(self._shape, self._best, optimiser, settings)
        # The rows that an engine is given at a time: their inputs and their sums take CELLS each.
        widest = max(self._shape.columns, *(layer.bias.shape[0] for layer in self._shape.dense))
        self._block = max(CELLS // widest, 1)

    def train_to(self, epoch: int) -> Epoch:
        train_loss = self._descend(epoch * self._epoch_steps)
        losses = np.array(
            [self._loss(member, self._validation, held) for member, held in enumerate(self._held)]
        )
        if not np.isfinite([train_loss, *losses]).all():
            where = "validation" if math.isfinite(train_loss) else "training"
            raise Diverged(
                f"the {where} loss is not finite at epoch {epoch}: "
                "lower learning_rate, or look for extreme values in the rows"
            )
        self._keep_best(losses)
        problem, settings = self._problem, self._settings
        network = partial(
            DeepNetwork,
            self._shape,
            settings.k,
            problem.input_map(settings.inputs),
            self._best,
            problem.centre,
            problem.spread,
        )
        units = problem.spread**2
        val_loss = float(losses.mean())
        return Epoch(epoch, self._parameters, train_loss * units, val_loss * units, network)

    def _keep_best(self, losses: Array) -> None:
        scores = losses + _POOLED * (losses.mean() - losses)
        tolerance = _TOLERANCE if len(losses) > 1 else 0
        better = scores <= self._least_scores * (1 + tolerance)
        self._least_scores = np.minimum(scores, self._least_scores)
        self._best = np.where(better[:, None], self._engine.weights(), self._best)

    def _descend(self, last_step: int) -> float:
        """Returns the mean loss of the rows met."""
        members, total = len(self._orders), 0.0
        rows = (last_step - self._steps) * self._batch * members
        most = max(self._block // (self._batch * members), 1)
        while self._steps < last_step:
            steps = min(most, last_step - self._steps)
            places = np.stack([order.next(steps * self._batch) for order in self._orders])
            table, places = self._train.take(places.reshape(members, steps, self._batch))
            done = (self._steps + np.arange(steps) + 0.5) / self._all_steps
            rates = self._settings.learning_rate * recipe.rate_shares(done)
            total += float(self._engine.descend(table, places, rates).sum())
            self._steps += steps
        return total / rows

    def _loss(self, member: int, rows: MappedRows, chosen: Array) -> float:
        places = np.flatnonzero(chosen)
        total = sum(
            self._engine.loss(member, *rows.take(places[start : start + self._block]))
            for start in range(0, len(places), self._block)
        )
        return total / float(rows.rows.weight[places].sum(dtype=float))
