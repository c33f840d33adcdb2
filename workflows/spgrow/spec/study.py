"""The keys of a study file, and the study that they describe once defaults are filled in."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from spgrow.data.source import Source
from spgrow.names import seed_for
from spgrow.spec.space import Space, parse_domain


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
    trials: int = Field(40, ge=1, le=100_000, description="Trials per dataset, split and model.")
    splits: int = Field(5, ge=1, le=1000, description="Outer train/test splits.")
    folds: int = Field(
        3, ge=1, le=100, description="Validation folds in a trial; 1 is a single hold-out."
    )
    seeds: int = Field(3, ge=1, le=1000, description="Retrainings of each winner.")
    sampler: Literal["tpe", "random", "qmc", "grid"] = Field(
        "tpe", description="Optuna's sampler. A grid takes four points of each range."
    )
    wave: int = Field(
        10,
        ge=1,
        description="Trials of one search that are proposed from the same history, and so can"
        " run at once. The first 10 trials are random.",
    )
    prune: bool = Field(
        False, description="Stop a trial whose curve trails three quarters of the earlier waves'."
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


class Study(Plan):
    """A checked study. It holds all that it needs, so a stored one reads no file of the user's."""

    model_config = ConfigDict(strict=False)

    data: list[Source]
    spaces: dict[str, dict[str, Any]]  # by model, then setting, as a study file writes a domain
    neuron_sources: dict[str, str]  # the text of the file of each "file.py:name"
    text: str  # the study file
    base: Path = Field(Path(), exclude=True)  # the folder that its paths are relative to

    def space(self, model: str) -> Space:
        return {name: parse_domain(name, domain) for name, domain in self.spaces[model].items()}

    def neuron(self, model: str) -> str:
        return str(self.spaces[model]["neuron"])

    @property
    def max_neurons(self) -> int:
        return max(int(space["max_neurons"]) for space in self.spaces.values())

    @property
    def winner_basis(self) -> str:
        """Differs when a study has been extended in a way that its winners depend on."""
        spaces = json.dumps(self.spaces, sort_keys=True)
        return f"{seed_for(self.trials, self.seeds, self.models[0], spaces):08x}"
