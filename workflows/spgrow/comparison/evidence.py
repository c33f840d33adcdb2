"""The verdict and its evidence, as `verdict.json` holds them."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, computed_field, field_validator

WIDEST_EQUAL = 10  # percent; an interval that reaches further from 1 shows no equality


def steady(value: Any) -> Any:
    """Floats to ten digits. Polars adds in any order, so the last ones differ between runs."""
    if isinstance(value, dict):
        return {key: steady(item) for key, item in value.items()}
    return float(f"{value:.10g}") if isinstance(value, float) else value


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    _steady = field_validator("*")(steady)


class Standing(Record):
    """A model or a baseline over all datasets. Errors are geometric means of loss / naive loss."""

    model: str
    baseline: bool
    datasets: int = 0
    train: float | None = None
    test: float | None = None
    metrics: dict[str, float] = {}  # the task's further scores on test rows, as means
    costs: dict[str, float] = {}  # those that it reports, as medians
    capped: float | None = None  # the share of its winners that end at the largest size allowed
    mean_rank: float | None = None
    trials: int = 0
    pruned_trials: int = 0
    failed_trials: int = 0
    failed_searches: int = 0
    search_seconds: float = 0.0


class Comparison(Record):
    """`model`'s loss over `against`'s, as is typical of the datasets. Below 1 favours `model`."""

    model: str
    against: str
    cost: str  # what is equal between them, or "tuned" where nothing is
    error: Literal["train", "test"]
    datasets: int
    ratio: float
    low: float | None
    high: float | None
    confidence: float  # of this interval, so that the planned ones together have 95%
    test: str
    p: float  # corrected likewise
    wins: int
    ties: int
    losses: int
    geometric_mean: float
    drivers: list[str]  # the datasets that pull the geometric mean off the typical ratio
    without_drivers: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def better(self) -> str | None:
        """A label exactly when the interval excludes 1."""
        if self.high is not None and self.high < 1:
            return self.model
        if self.low is not None and self.low > 1:
            return self.against
        return None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def equal_within(self) -> int | None:
        """The whole percentage by which neither loss exceeds the other, if it is a small one."""
        if self.low is None or self.high is None:
            return None
        percent = math.ceil(round(100 * (max(self.high, 1 / self.low) - 1), 6))
        return max(1, percent) if percent <= WIDEST_EQUAL else None

    def seen_from(self, model: str) -> "Comparison":
        """The same comparison, with `model` on top of the ratio."""
        if model == self.model:
            return self
        turned = {
            "model": self.against,
            "against": self.model,
            "ratio": 1 / self.ratio,
            "low": self.high and 1 / self.high,
            "high": self.low and 1 / self.low,
            "wins": self.losses,
            "losses": self.wins,
            "geometric_mean": 1 / self.geometric_mean,
            "without_drivers": 1 / self.without_drivers,
        }
        return self.model_copy(update=steady(turned))


class Bounds(Record):
    """A value that censoring may leave inexact. `at_most` is None where nothing bounds it."""

    at_least: float
    at_most: float | None


class Reach(Record):
    """What `against` needs to reach an error, over what `model` needs. Above 1 favours `model`."""

    dataset: str | None  # None: over all datasets
    model: str
    against: str
    cost: str
    error: Literal["train", "test"]
    level: float | None  # as a share of the naive loss; None where it differs between runs
    target: bool  # whether the level was given, not derived from the models' errors
    needs: Bounds
    against_needs: Bounds
    ratio: Bounds
    interval: Bounds | None
    runs: int
    never: int
    against_runs: int
    against_never: int


class Finding(Record):
    """What one set of datasets shows."""

    name: str
    task: str
    loss_name: str
    goal: str
    error: Literal["train", "test"]
    budget: str
    datasets: int
    winner: str | None
    sentence: str = ""
    evidence: list[str] = []  # sentences that go beneath it
    reference: str
    leader: str | None  # the model that is ahead, significantly or not
    beats_naive: bool
    headline: Comparison | None  # the one that the sentence states
    runner_up: Comparison | None  # the leader against the closest model but for the reference
    against_baseline: Comparison | None  # the leader against the best baseline
    datasets_lost_to_baselines: int
    standings: list[Standing]
    comparisons: list[Comparison]  # each model against the reference, first at the deciding cost
    baselines: list[Comparison]  # each model against each baseline
    reach: list[Reach]

    @property
    def deciding(self) -> list[Comparison]:
        """The planned comparisons: one for each model but the reference."""
        first: dict[str, Comparison] = {}
        for each in self.comparisons:
            first.setdefault(each.model, each)
        return list(first.values())


class Claim(Record):
    """One of the paper's claims, beside our result."""

    dataset: str
    claim: str
    result: str
    outcome: str


class Verdict(Record):
    """The answer. `winner` is a model's label, or None where the evidence names none.

    `ratio`, `low` and `high` are those that the sentence states: `model`'s loss over `against`'s.
    """

    winner: str | None
    sentence: str
    model: str | None = None
    against: str | None = None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    evidence: list[str]
    notes: list[str]
    studies: list[str]
    finished: bool
    overall: Finding
    suites: list[Finding]  # empty where there is one suite in one pool
    errors: dict[str, dict[str, float]]  # loss / naive loss by dataset and model
    paper: list[Claim]
