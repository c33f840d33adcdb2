"""What stays the same of a study while it runs, and the names that its metrics have in MLflow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spgrow.colours import colours
from spgrow.results import reader
from spgrow.results.store import meta, reading
from spgrow.spec.space import as_text, fixed

_LONGEST_PARAM = 6000
# Shown in a search's table even where they are fixed, if the model has them.
_ALWAYS_SHOWN = ("k", "learning_rate", "schedule")


class Outline:
    def __init__(self, folder: Path) -> None:
        with reading(folder) as db:
            self.study = study = reader.study_of(db)
            self.study_id: str = meta(db, "id")
            self.datasets = {row.dataset: row for row in reader.datasets_of(db)}
        self.task, self.models = study.scoring, study.models
        self.colours = colours(study.models)
        self.logs_trials = study.track != "winners"
        self.has_neurons = any("neurons" in study.learner(model).costs for model in self.models)
        self._fixed = {model: fixed(study.space(model)) for model in self.models}
        self._fixed_params = {model: _as_params(self._fixed[model]) for model in self.models}
        self.shown_settings = {model: self._shown(model) for model in self.models}

        # The rows whose loss is the score, and then any others.
        self.parts = ("train",) if study.goal == "fit" else ("test", "train")
        self.score = f"winner_{self.task.column(self.parts[0])}"
        # MLflow's table shows a metric's last point, so a trial's best needs a name of its own.
        self.best = f"best_{self.task.column('train' if study.goal == 'fit' else 'val')}"
        others = [*(f"test_{metric}" for metric in self.task.metrics), "neurons", "parameters"]
        self.headline_scores = [self.score, *(f"winner_{name}" for name in others)]

    def metric(self, column: str) -> str:
        """A stored column under the name that the tables give it: val_loss is val_mse."""
        part = column.removesuffix("_loss")
        return column if part == column else self.task.column(part)

    def curve(self, part: str) -> str:
        return f"by_neurons/{self.task.column(part)}"

    def split_curve(self, split: int) -> str:
        return f"by_split/{self.task.column(self.parts[0])}_{split}"

    def params(self, model: str, proposal: Mapping[str, Any]) -> dict[str, str]:
        return self._fixed_params[model] | _as_params(proposal)

    def shown(self, model: str, proposal: Mapping[str, Any]) -> list[Any]:
        """The values of the model's `shown_settings`."""
        settings = {**self._fixed[model], **proposal}
        return [as_text(settings.get(name)) for name in self.shown_settings[model]]

    def _shown(self, model: str) -> list[str]:
        space = self.study.spaces[model]
        searched = [name for name in space if name not in self._fixed[model]]
        return list(dict.fromkeys([*(name for name in _ALWAYS_SHOWN if name in space), *searched]))


def _as_params(settings: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(as_text(value))[:_LONGEST_PARAM] for name, value in settings.items()}
