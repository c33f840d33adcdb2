"""The results of any number of studies as one set of frames, each dataset in it once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from spgrow.comparison.inference import Floats
from spgrow.comparison.merging import FRAMES, Merged, merge
from spgrow.comparison.scaling import over_naive
from spgrow.results.frames import Frames
from spgrow.tasks.task import Task

Error = Literal["train", "test"]
ERROR_WORDS: dict[Error, str] = {"train": "training", "test": "held-out"}

TUNED = "tuned"  # in place of a cost, where two models have none at which they are equal
RUN = ["dataset", "split", "model", "seed"]  # one retraining of a search's winner

_ERRORS: dict[str, list[Error]] = {"generalise": ["train", "test"], "fit": ["train"]}


@dataclass(frozen=True)
class Pool(Merged):
    """Studies that share a task, a goal and a budget.

    `scores`, `budget_scores` and `winner_curves` gain the columns of `over_naive`.
    """

    studies: Sequence[Frames]
    task: Task
    goal: str
    budget: str

    @property
    def error(self) -> Error:
        """The error that the verdict rests on."""
        return self.errors[-1]

    @property
    def errors(self) -> list[Error]:
        return _ERRORS[self.goal]

    @property
    def measure(self) -> str:
        """That error in words, such as "held-out MSE"."""
        return f"{ERROR_WORDS[self.error]} {self.task.loss_name}"

    def column(self, rows: str) -> str:
        """The column of the loss on the "train", "val" or "test" rows, in its own units."""
        return self.task.column(rows)

    @property
    def guide(self) -> pl.Expr:
        """What a size is chosen by. It is never the held-out error that is then reported."""
        column = self.column("train" if self.goal == "fit" else "val")
        return pl.col(column).fill_nan(None).fill_null(float("inf"))

    @property
    def replicate(self) -> str:
        """The column along which a dataset's result is repeated."""
        return "seed" if self.goal == "fit" else "split"

    @property
    def labels(self) -> list[str]:
        """The models that were asked for, scored or not."""
        return list(self.learners)

    @cached_property
    def models(self) -> list[str]:
        """The models that have a score."""
        return self._scored(self.labels)

    @cached_property
    def baselines(self) -> list[str]:
        asked = (label for results in self.studies for label in results.study.baselines)
        return self._scored(dict.fromkeys(asked))

    @property
    def reference(self) -> str:
        """The model that the others are set against: ReLU where there is one."""
        return self.model_of("relu") or (self.models or self.labels)[0]

    def model_of(self, neuron: str) -> str | None:
        """The scored model that stands for `neuron`: the one of that name, or else the first."""
        labels = [label for label in self.models if self.neurons[label] == neuron]
        return neuron if neuron in labels else next(iter(labels), None)

    def shared_costs(self, model: str, against: str) -> list[str]:
        """The costs that both report, and that mean the same: they have one learner."""
        first, second = self.learners.get(model), self.learners.get(against)
        return list(first.costs) if first and second and first.name == second.name else []

    def costs(self, model: str, against: str) -> list[str]:
        """The costs at which the two can be compared. The first is the one that decides."""
        shared = self.shared_costs(model, against)
        if self.budget not in shared:
            return [TUNED]
        first, second = (self.sources.filter(model=each) for each in (model, against))
        both = first.join(second, on="dataset", suffix="_2")
        if not both["study"].equals(both["study_2"]):
            # A study states its neurons, but its other budgets follow from the models that it has.
            one_cap = both["max_neurons"].equals(both["max_neurons_2"])
            return [self.budget if self.budget == "neurons" and one_cap else TUNED]
        pairs = both.select("study", "own_model", "own_model_2").unique().rows()
        if not all(self.studies[study].study.equal_sizes(*pair) for study, *pair in pairs):
            return [TUNED]
        further = [cost for cost in shared if cost != self.budget and cost in self._losses]
        return [self.budget, *further]

    def losses(self, model: str, cost: str) -> Floats:
        """(datasets, replicates): a model's deciding error at a cost, NaN where it has none."""
        by_model = self._losses[cost]
        return by_model.get(model, np.full((self.datasets.height, 1), np.nan))

    @cached_property
    def stages(self) -> pl.DataFrame:
        """`winner_curves` with each row's `run`, and whether it is that run's `last`.

        A size is `favoured` if it would have been chosen among those up to it.
        """
        guide = self.guide
        return self.winner_curves.with_columns(run=pl.struct(RUN).rle_id()).with_columns(
            last=pl.col("run").is_last_distinct(), favoured=guide == guide.cum_min().over("run")
        )

    def only(self, datasets: Collection[str]) -> "Pool":
        kept = pl.col("dataset").is_in(list(datasets))
        frames = {
            name: getattr(self, name).filter(kept) for name in ("datasets", "sources", *FRAMES)
        }
        asked = set(frames["sources"]["model"].unique())
        learners = {label: each for label, each in self.learners.items() if label in asked}
        neurons = {label: self.neurons[label] for label in learners}
        return replace(self, learners=learners, neurons=neurons, **frames)

    def suites(self) -> dict[str, "Pool"]:
        return self._suites

    @cached_property
    def _suites(self) -> dict[str, "Pool"]:
        groups = self.datasets.group_by("suite", maintain_order=True).agg("dataset")
        if groups.height == 1:
            return {groups["suite"].item(): self}
        return {suite: self.only(names) for suite, names in groups.iter_rows()}

    @cached_property
    def _losses(self) -> dict[str, dict[str, Floats]]:
        """By cost, then model. Arrays, since a report asks for hundreds of comparisons."""
        parts = self.budget_scores.partition_by("budget", as_dict=True)
        found = {str(cost): self._arrays(part) for (cost,), part in parts.items()}
        return found | dict.fromkeys((self.budget, TUNED), self._arrays(self.scores))

    def _arrays(self, scores: pl.DataFrame) -> dict[str, Floats]:
        means = (
            scores.group_by("model", "dataset", self.replicate)
            .agg(pl.mean(self.error))
            .join(self.datasets.select("dataset").with_row_index("place"), on="dataset")
        )
        replicates = int(self.scores[self.replicate].to_numpy().max(initial=0)) + 1
        arrays = {}
        for (model,), own in means.partition_by("model", as_dict=True).items():
            losses = np.full((self.datasets.height, replicates), np.nan)
            losses[own["place"].to_numpy(), own[self.replicate].to_numpy()] = own[self.error]
            if self.replicate == "seed" and model in self.baselines:
                losses[:] = losses[:, :1]  # its one result stands beside every seed
            arrays[str(model)] = losses
        return arrays

    def _scored(self, labels: Collection[str]) -> list[str]:
        scored = set(self.scores["model"].unique())
        return [label for label in labels if label in scored]


def pools(results: Sequence[Frames]) -> list[Pool]:
    """A pool for each task, goal and budget, since their errors do not mix.

    Held-out error comes first, and then the order is that of `results`.
    """
    alike: dict[tuple[str, str, str], list[Frames]] = {}
    for each in sorted(results, key=lambda each: each.study.goal == "fit"):
        alike.setdefault((each.task.name, each.study.goal, each.study.budget), []).append(each)
    return [_pool(studies) for studies in alike.values()]


def _pool(studies: Sequence[Frames]) -> Pool:
    task, study, merged = studies[0].task, studies[0].study, merge(studies)
    columns = {str(error): task.column(error) for error in _ERRORS[study.goal]}
    scaled = {
        name: over_naive(getattr(merged, name), merged.scores, columns)
        for name in ("scores", "budget_scores", "winner_curves")
    }
    parts: dict[str, Any] = vars(merged) | scaled
    return Pool(**parts, studies=studies, task=task, goal=study.goal, budget=study.budget)


def geometric_mean(column: str | pl.Expr) -> pl.Expr:
    return (pl.col(column) if isinstance(column, str) else column).log().mean().exp()
