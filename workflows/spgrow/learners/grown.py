"""Networks of one hidden layer, grown a stage at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from sp_core.neurons import resolve
from sp_core.settings.fields import INPUTS
from sp_core.settings.grown import WIDEST, Settings
from sp_core.settings.schedules import widths
from spgrow.learners.learner import Checkpoint, Values
from spgrow.learners.networks import NetworkLearner, mean

if TYPE_CHECKING:
    from sp_core.growth import Stage
    from sp_core.rows.problem import Problem
    from spgrow.data.folds import Fold

_SEARCH: dict[str, Any] = {
    "k": {"low": 1.0, "high": 20.0, "log": True},
    "learning_rate": {"low": 0.01, "high": 0.3, "log": True},
    "schedule": ["block", "double"],
    "steps": 100,
    "refit": ["none", "output", "all"],
    "refit_steps": 2,
}
# Searched too when the goal is to generalise and refit may be "all", which is what they help.
# Otherwise they are off, so that refit = "none" is exactly the paper's method.
_REFIT_SEARCH: dict[str, Any] = {
    "weight_decay": {"low": 0.3, "high": 100.0, "log": True},
    "members": [1, 4],
    "whiten": [False, True],
    "inputs": list(INPUTS),
    "refit_steps": 4,  # at 2, ReLU loses more than SP does
    "refit_matrix": 300,
}


class Grown(NetworkLearner):
    name = "grown"
    axis = "neurons"
    losses = ("mse",)
    targets = ("regression",)
    declared = {field.name: field for field in fields(Settings)}  # noqa: RUF012
    brief = {  # noqa: RUF012
        "steps": 1,
        "refit_steps": 1,
        "candidates": 1,
        "max_parameters": None,
        "schedule": "one",
    }
    compiled_for = ("neuron", "refit", "engine", "device", "gate")

    def typed(self, settings: Values) -> Settings:
        return Settings(**settings)

    def defaults(self, goal: str, given: Values) -> dict[str, Any]:
        space = {name: field.default for name, field in self.declared.items()} | _SEARCH
        refit = given.get("refit", _SEARCH["refit"])
        if goal == "generalise" and "all" in (refit if isinstance(refit, list) else [refit]):
            space |= _REFIT_SEARCH
        return space

    def is_one_value(self, setting: str, items: Sequence[Any]) -> bool:
        return setting == "schedule" and bool(items) and all(type(item) is int for item in items)

    def fit(
        self, folds: Sequence[Fold], settings: Values, seeds: Sequence[int]
    ) -> Iterator[Checkpoint]:
        from sp_core.growth import grow_together

        typed = self.typed(settings)
        if folds[0].validation is None:
            typed = replace(typed, patience=None)
        problems = [fold.derived(_problem) for fold in folds]
        return map(_checkpoint, grow_together(problems, typed, seeds))

    def by_size(self, fold: Fold, settings: Values, seed: int) -> Iterator[Checkpoint]:
        return self.fit([fold], settings, [seed])

    def sized(self, settings: Values, rivals: Sequence[Values], folds: Sequence[Fold]) -> Values:
        """Growth passes through its own widths, and goes on while it has parameters to spare.

        A rival whose inputs are searched counts with standard ones, so bins cost a model neurons.
        """

        def columns(typed: Settings) -> int:
            return max(fold.derived(_problem).columns(typed.inputs) for fold in folds)

        budget = max(_parameters(rival, columns(rival)) for rival in map(self.typed, rivals))
        typed = self.typed(settings)
        onward = typed.schedule if isinstance(typed.schedule, str) else "double"
        within = replace(typed, schedule=onward, max_neurons=WIDEST, max_parameters=budget)
        own, allowed = _widths(typed, columns(typed)), _widths(within, columns(typed))
        if allowed[-1] == own[-1]:
            return settings
        kept = [width for width in own if width < allowed[-1]]
        further = [width for width in allowed if width > max(kept, default=0)]
        if onward == "block":  # as many parameters a stage as the heaviest adds, not more stages
            stride = max(1, round(allowed[-1] / own[-1]))
            further = sorted(further[::-stride])
        return self.ending_at(settings, kept + further)

    def ending_at(self, settings: Values, steps: Sequence[int]) -> Values:
        end = {"schedule": tuple(steps), "max_neurons": steps[-1], "max_parameters": None}
        return {**settings, **end}


def _problem(fold: Fold) -> Problem:
    from sp_core.rows.problem import Problem

    return Problem(*fold.train, validation=fold.validation)


def _checkpoint(stages: Sequence[Stage]) -> Checkpoint:
    return Checkpoint(
        step=stages[0].neurons,
        predictors=lambda: [stage.network for stage in stages],
        neurons=stages[0].neurons,
        parameters=max(stage.parameters for stage in stages),
        train_loss=mean([stage.train_mse for stage in stages]),
        val_loss=mean([stage.val_mse for stage in stages]),
    )


def _widths(settings: Settings, columns: int) -> list[int]:
    from sp_core.growth import widest

    return widths(settings.schedule, max(1, widest(settings, columns)))


def _parameters(settings: Settings, columns: int) -> int:
    neurons = _widths(settings, columns)[-1]
    return resolve(settings.neuron).parameters(columns, neurons, settings.skip)
