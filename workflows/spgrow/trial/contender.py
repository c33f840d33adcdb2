"""One of a study's models, with all that its trials share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sp_core.growth import Diverged
from spgrow.data.folds import Examples, Fold
from spgrow.learners.learner import Checkpoint, Learner, Predictor, Values
from spgrow.spec import Study
from spgrow.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Contender:
    learner: Learner
    task: Task
    shared: Values  # the settings that are not searched
    rivals: Sequence[Values] = ()  # the same, of the models whose size it is given
    tuned_at_their_size: bool = False

    @classmethod
    def of(cls, study: Study, model: str) -> Self:
        rivals = [_shared(study, rival) for rival in study.rivals(model)]
        shared, at_size = _shared(study, model), study.budget == "parameters"
        return cls(study.learner(model), study.scoring, shared, rivals, at_size)

    def settings(self, proposal: Mapping[str, Any], folds: Sequence[Fold]) -> Values:
        """What a trial of this proposal trains with."""
        settings = {**self.shared, **proposal}
        return self.at_their_size(settings, folds) if self.tuned_at_their_size else settings

    def at_their_size(self, settings: Values, folds: Sequence[Fold]) -> Values:
        """A rival's size is taken in this model's `shape`, unless it fixes its own."""
        if not self.rivals:
            return settings
        shape = {name: settings[name] for name in self.learner.shape}
        return self.learner.sized(settings, [{**shape, **rival} for rival in self.rivals], folds)

    def scored(self, checkpoint: Checkpoint, folds: Sequence[Fold]) -> Checkpoint:
        """With its losses in the task's terms."""
        knows_loss = self.task.loss in self.learner.losses
        if not knows_loss:
            held_out = self._mean_loss(checkpoint.predictors(), [fold.validation for fold in folds])
            checkpoint = replace(checkpoint, val_loss=held_out)
        if not knows_loss or checkpoint.train_loss is None:
            train = self._mean_loss(checkpoint.predictors(), [fold.train for fold in folds])
            checkpoint = replace(checkpoint, train_loss=train)
        if not math.isfinite((checkpoint.train_loss or 0) + (checkpoint.val_loss or 0)):
            raise Diverged("an error is not finite")
        return checkpoint

    def _mean_loss(
        self, predictors: Sequence[Predictor], parts: Sequence[Examples | None]
    ) -> float | None:
        found = [
            self.task.loss_of(rows.y, rows.predicted(predictor.predict))
            for predictor, rows in zip(predictors, parts, strict=True)
            if rows is not None
        ]
        return sum(found) / len(found) if found else None


def _shared(study: Study, model: str) -> Values:
    settings = study.loaded_settings(model)
    if settings.get("device") == "auto" and not study.gpus:  # Ray hides no GPU from such a job
        return {**settings, "device": "cpu"}
    return settings
