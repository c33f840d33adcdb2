"""The keys of a study file, and the study that they describe once defaults are filled in."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from spgrow.data.rules import Rules
from spgrow.data.source import Source
from spgrow.learners import learner_named
from spgrow.learners.learner import Learner, Values
from spgrow.names import seed_for, suggest
from spgrow.spec.space import Space, fixed, parse_domain
from spgrow.tasks import task_named
from spgrow.tasks.task import BASELINES, Task

Budget = Literal["parameters", "neurons"]


class Plan(BaseModel):
    """The study's own keys: all but its data and its settings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    name: str = Field(
        min_length=1,
        max_length=200,
        description="Names the study's folder and MLflow experiment. Default: the file's name.",
    )
    seed: int = Field(0, description="Every split, proposal and weight follows from it.")
    models: list[str] = Field(
        ["relu", "sp"],
        min_length=1,
        description="Neurons' names, or labels defined under [model.LABEL].",
    )
    goal: Literal["generalise", "fit"] = Field(
        "generalise",
        description='"generalise" asks for held-out error, "fit" for training error on all rows.',
    )
    task: str | None = Field(
        None,
        description='"regression" or "classification", for every table that names none.'
        " Default: by the target.",
    )
    network: str | None = Field(
        None, description='"grown", of one hidden layer, or "deep". Default: deep for classes.'
    )
    budget: Budget | None = Field(
        None,
        description='"parameters" tunes every network at the size of the heaviest; "neurons" at'
        ' max_neurons. Default: parameters, or neurons for goal = "fit".',
    )
    baselines: list[str] = Field(
        list(BASELINES), description="What the models are set beside. naive is always there."
    )
    trials: int = Field(40, ge=1, le=100_000, description="Trials per dataset, split and model.")
    splits: int = Field(5, ge=1, le=1000, description="Outer train/test splits.")
    folds: int = Field(
        3, ge=1, le=100, description="Validation folds in a trial; 1 is a single hold-out."
    )
    seeds: int = Field(3, ge=1, le=1000, description="Retrainings of each winner.")
    sampler: Literal["tpe", "random", "qmc", "grid"] = Field(
        "tpe", description="How trials are proposed. A grid takes four points of each range."
    )
    wave: int = Field(
        10,
        ge=1,
        description="Trials of one search that are proposed from the same history, and so can"
        " run at once. The first 10 trials are random.",
    )
    prune: bool | None = Field(
        None,
        description="Stop a trial whose curve trails those of the earlier waves. Default: for deep"
        " networks.",
    )
    track: Literal["all", "winners", "none"] = Field(
        "all", description="What goes to MLflow: every trial, only summaries, or nothing."
    )
    cpus: float = Field(1, gt=0, description="CPUs that Ray reserves for a trial.")
    gpus: float = Field(0, ge=0, description="Share of a GPU that Ray reserves for a trial.")
    trial_seconds: float | None = Field(
        None, gt=0, description="A trial that runs longer than this fails."
    )

    @field_validator("cpus", "gpus")
    @classmethod
    def _reservable(cls, share: float) -> float:
        if share % 1 and not 0.001 <= share < 1:
            raise ValueError("must be a whole number, or a fraction from 0.001 to 1")
        return share

    @field_validator("baselines")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in BASELINES:
                raise ValueError(f"there is no baseline {name!r}. {suggest(name, BASELINES)}")
        return [name for name in BASELINES if name in names or name == "naive"]


class Study(Plan):
    """A checked study. It holds all that it needs, so a stored one reads no file of the user's."""

    model_config = ConfigDict(strict=False)

    task: str
    budget: Budget
    data: list[Source]
    rules: Rules = Rules()
    learners: dict[str, str]  # by model
    spaces: dict[str, dict[str, Any]]  # by model, then setting, as a study file writes a domain
    pruned: list[str]  # the models whose trials can be stopped early
    own_size: list[str]  # those whose own table gives their size
    sized_by: list[str]  # those of which the heaviest gives its size to all others of its learner
    user_files: dict[str, str]  # the text of the file of each "file.py:name"
    text: str  # the study file
    base: Path = Field(Path(), exclude=True)  # the folder that its paths are relative to

    @property
    def scoring(self) -> Task:
        return task_named(self.task)

    def learner(self, model: str) -> Learner:
        return learner_named(self.learners[model])

    def space(self, model: str) -> Space:
        learner = self.learner(model)
        written = self.spaces[model].items()
        return {name: parse_domain(learner, name, domain) for name, domain in written}

    def neuron(self, model: str) -> str | None:
        return self.spaces[model].get("neuron")

    def code(self, model: str) -> str | None:
        """The text of the user's file that the model runs, if any."""
        name = self.learner(model).code(self.spaces[model])
        return None if name is None else self.user_files[name]

    def loaded_settings(self, model: str) -> Values:
        """The settings that are not searched, ready to train with. It runs the user's file."""
        return self.learner(model).loaded(fixed(self.space(model)), self.code(model))

    def rivals(self, model: str) -> list[str]:
        """The models of which the heaviest sets this one's parameters."""
        if self.budget == "parameters" and model in self.own_size:
            return []
        return [rival for rival in self.sized_by if self.learners[rival] == self.learners[model]]

    def equal_sizes(self, one: str, other: str) -> bool:
        """Whether two models are tuned within one and the same budget."""
        if self.learners[one] != self.learners[other] or self.budget not in self.learner(one).costs:
            return False
        if self.budget == "neurons":
            return bool(self.spaces[one]["max_neurons"] == self.spaces[other]["max_neurons"])
        return not {one, other} & set(self.own_size)

    @property
    def winner_basis(self) -> str:
        """Differs when a study has been extended in a way that its winners depend on."""
        rest = json.dumps([self.spaces, self.baselines], sort_keys=True)
        return f"{seed_for(self.trials, self.seeds, self.models[0], rest):08x}"
