"""A search's best trials, retrained on fresh seeds: to be scored, and to be taken away."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sp_core.growth import Diverged
from sp_core.rows.selection import Selection
from sp_core.settings.fields import Refused
from spgrow.data.dataset import Dataset, Floats
from spgrow.data.folds import Examples, Fold
from spgrow.learners.learner import Checkpoint, Predictor, Values
from spgrow.model import Model
from spgrow.names import seed_for
from spgrow.trial.contender import Contender
from spgrow.trial.evaluation import cross_validated, explain, row_of
from spgrow.trial.records import (
    PREDICTION_COLUMNS,
    Pick,
    Points,
    Rescore,
    Winner,
    at_size,
    points,
)
from spgrow.trial.testing import Bench


@dataclass(frozen=True)
class Retraining:
    contender: Contender
    bench: Bench
    folds: Callable[[], Sequence[Fold]]  # the trials'; they are not held while models train
    seeds: int
    seed_name: tuple[str | int, ...]  # that every seed of the search follows from

    def winner(self, best: Pick, others: Mapping[str, Pick], whole: Dataset | None) -> Winner:
        """`others` are by budget. `whole`, every row, comes with the split that saves a model."""
        try:
            return self._winner(best, others, whole)
        except (Diverged, Refused) as error:
            return Winner.missing(f"retraining failed; {explain(error)}")

    def _winner(self, best: Pick, others: Mapping[str, Pick], whole: Dataset | None) -> Winner:
        contender, learner = self.contender, self.contender.learner
        settings = widest = self._settings(best)
        learner.warm_up(settings, self.bench.fold)
        if not learner.grows:  # a grown model's later steps are its curve by size
            widest = self._ending_at(best, settings)
        if not contender.tuned_at_their_size:
            widest = contender.at_their_size(widest, [self.bench.fold])
        curves, chosen = self._curves(best, widest, self._validation(best, settings, widest))

        rescores = {}
        for budget, pick in others.items():
            if pick.trial.number == best.trial.number:
                rescores[budget] = Rescore(pick.trial.number, at_size(curves, pick.neurons))
            else:
                with suppress(Diverged, Refused):  # that costs this row, and not the winner
                    rescores[budget] = Rescore(pick.trial.number, self._scores(pick))
        predictions, saved = points([], PREDICTION_COLUMNS), None
        if whole is not None:
            predictions = self.bench.predictions(chosen)
            self.bench.fold.forget()
            saved = self._saved(whole, best, settings) if learner.saves else None
        capped = learner.grows and best.step == best.trial.curve["step"][-1]
        return Winner(
            best.trial.number, best.neurons, curves, predictions, bool(capped), rescores, saved
        )

    def _settings(self, pick: Pick) -> Values:
        folds = self.folds() if self.contender.tuned_at_their_size else ()
        return self.contender.settings(pick.trial.proposal, folds)

    def _validation(self, best: Pick, settings: Values, widest: Values) -> dict[int, float]:
        """The trial's loss by step, and on to the sizes that only its retraining reaches."""
        if not self.contender.learner.grows:
            return {}
        curve = best.trial.curve
        known = dict(
            zip(curve["step"].astype(int).tolist(), curve["val_loss"].tolist(), strict=True)
        )
        if self.bench.test is not None and widest != settings:
            seed = seed_for(*self.seed_name, best.trial.number)
            for point in cross_validated(self.contender, self.folds(), widest, seed):
                if point.val_loss is not None:
                    known.setdefault(point.step, point.val_loss)
        return known

    def _curves(
        self, best: Pick, settings: Values, validation: Mapping[int, float]
    ) -> tuple[Points, Predictor]:
        """Every seed at every size, and the first seed's model at the chosen one."""
        rows, chosen = [], None
        for seed in range(self.seeds):
            sizes = self.contender.learner.by_size(self.bench.fold, settings, self._seed(seed))
            for checkpoint, row in self._tested(sizes, seed):
                rows.append(row | {"val_loss": validation.get(checkpoint.step, row["val_loss"])})
                fits = best.neurons is None or (checkpoint.neurons or 0) <= best.neurons
                if seed == 0 and (fits or chosen is None):
                    [chosen] = checkpoint.predictors()
        assert chosen is not None
        return points(rows, self.bench.columns), chosen

    def _scores(self, pick: Pick) -> Points:
        settings = self._ending_at(pick, self._settings(pick))
        self.contender.learner.warm_up(settings, self.bench.fold)
        rows = []
        for seed in range(self.seeds):
            rows += [row for _, row in self._tested(self._finished(settings, seed), seed)]
        return points(rows, self.bench.columns)

    def _finished(self, settings: Values, seed: int) -> Iterator[Checkpoint]:
        yield self.contender.learner.last(self.bench.fold, settings, self._seed(seed))

    def _tested(
        self, checkpoints: Iterator[Checkpoint], seed: int
    ) -> Iterator[tuple[Checkpoint, dict[str, float | None]]]:
        """Each with its row. A grown model's seconds include those of the sizes before it."""
        seconds, clock = 0.0, time.process_time()
        for trained in checkpoints:
            earlier = seconds if self.contender.learner.grows else 0.0
            seconds = earlier + time.process_time() - clock
            checkpoint = self.contender.scored(trained, [self.bench.fold])
            scores = self.bench.test_scores(checkpoint.predictors()[0])
            yield checkpoint, {"seed": seed, **row_of(checkpoint, seconds), **scores}
            clock = time.process_time()

    def _saved(self, whole: Dataset, best: Pick, settings: Values) -> bytes:
        """The winner's settings and size, trained on every row."""
        settings, seed = self._ending_at(best, settings), seed_for(*self.seed_name, "saved")

        def train(x: Selection, y: Floats, dataset: Dataset) -> Any:
            fold = Fold.whole(Examples(x, y), dataset)
            return self.contender.learner.last(fold, settings, seed).predictors()[0]

        return Model.trained(whole, train).to_bytes()

    def _ending_at(self, pick: Pick, settings: Values) -> Values:
        steps = pick.trial.up_to(pick.step)["step"].astype(int).tolist()
        return self.contender.learner.ending_at(settings, steps)

    def _seed(self, number: int) -> int:
        return seed_for(*self.seed_name, "retraining", number)
