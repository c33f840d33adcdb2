"""The verdict and its evidence, as `verdict.json` holds them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator

Cost = Literal["neurons", "parameters", "seconds"]
COST_WORDS: dict[Cost, str] = {
    "neurons": "neurons",
    "parameters": "parameters",
    "seconds": "training time",
}


def steady(value: Any) -> Any:
    """Floats to ten digits. Polars adds in any order, so the last ones differ between runs."""
    if isinstance(value, dict):
        return {key: steady(item) for key, item in value.items()}
    return float(f"{value:.10g}") if isinstance(value, float) else value


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    _steady = field_validator("*")(steady)


class Standing(Record):
    """A model or a baseline over all datasets. Errors are geometric means of MSE / naive MSE."""

    model: str
    baseline: bool
    datasets: int = 0
    train: float | None = None
    test: float | None = None
    neurons: float | None = None
    parameters: float | None = None
    seconds: float | None = None
    mean_rank: float | None = None
    trials: int = 0
    pruned_trials: int = 0
    failed_trials: int = 0
    failed_searches: int = 0
    search_seconds: float = 0.0


class Comparison(Record):
    """`model`'s MSE over `against`'s, at an equal `cost`. Below 1 favours `model`.

    `low` and `high` bound the 95% interval. `better` is set where the gap is significant.
    """

    model: str
    against: str
    cost: Cost
    error: Literal["train", "test"]
    datasets: int
    ratio: float
    low: float | None
    high: float | None
    wins: int
    ties: int
    losses: int
    test: Literal["wilcoxon", "t on each dataset"]
    p: float
    p_holm: float
    better: str | None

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
        }
        return self.model_copy(update=turned)


class Bounds(Record):
    """A value that censoring may leave inexact. `at_most` is None where nothing bounds it."""

    at_least: float
    at_most: float | None


class Reach(Record):
    """What `against` needs to reach an error, over what `model` needs. Above 1 favours `model`."""

    dataset: str | None  # None: the median over datasets
    model: str
    against: str
    cost: Cost
    error: Literal["train", "test"]
    level: float | None  # as a share of the naive MSE; None where it differs between runs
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
    goal: str
    error: Literal["train", "test"]
    datasets: int
    winner: str | None
    sentence: str
    reference: str
    equal_caps: bool  # whether all models have the same max_neurons on each dataset
    leader: str | None  # the model that is ahead, significantly or not
    unbeaten_baselines: list[str]
    datasets_lost_to_baselines: int
    standings: list[Standing]
    comparisons: list[Comparison]  # between models
    baselines: list[Comparison]  # each model against each baseline
    reach: list[Reach]
    critical_difference: float | None


class Claim(Record):
    """One of the paper's claims, beside our result."""

    dataset: str
    claim: str
    result: str
    outcome: str


class Verdict(Record):
    """The answer. `winner` is a model's label, or None where the evidence is inconclusive."""

    winner: str | None
    sentence: str
    studies: list[str]
    finished: bool
    overall: Finding
    suites: list[Finding]  # empty where there is one suite and one goal
    errors: dict[str, dict[str, float]]  # MSE / naive MSE by dataset and model, of `overall.error`
    paper: list[Claim]
    notes: list[str]
