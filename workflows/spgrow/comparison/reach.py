"""The paper's statistic: the size that a model needs to reach an error.

A run that never gets there needs more than it was given. It is kept, as the range from there to
infinity, and every median and ratio is worked out at both ends of such ranges.
"""

import math
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from spgrow.comparison.evidence import Bounds, Reach
from spgrow.comparison.inference import ALPHA, SUITE, Floats
from spgrow.comparison.pairs import Pair
from spgrow.comparison.pool import RUN, Error, Pool

# Without a target, the level is this much above the error of the worse of the two models: one
# that both can reach, short of the flat end of a curve, where the crossing is mostly noise.
SLACK = 1.05

_RESAMPLES = 2000
_MOST_DRAWS = 400_000  # large suites get fewer resamples, down to a tenth


def reach(pool: Pool, pair: Pair, error: Error, level: float | None = None) -> list[Reach]:
    """The ratio for each dataset, or one for all where they are enough for a suite."""
    if not _sizes(pool, pair):
        return []
    runs = needs(pool, pair, error, level)
    if runs["dataset"].n_unique() >= SUITE:
        groups = [(None, runs)]
    else:
        groups = [(name, group) for (name,), group in runs.group_by("dataset", maintain_order=True)]
    return [
        _summary(
            dataset, group, pair, error, cost, "dataset" if dataset is None else pool.replicate
        )
        for dataset, group in groups
        for cost in _sizes(pool, pair)
    ]


def needs(pool: Pool, pair: Pair, error: Error, level: float | None = None) -> pl.DataFrame:
    """For each run: the level, whether it was `reached`, and the size there or at the run's end."""
    paired = pl.col("model").is_in(pair)
    given = pl.coalesce(level, "target_ratio")
    levels = (
        pool.scores.lazy()
        .filter(paired)
        .group_by("dataset", "split", "model")
        .agg(pl.median(error), naive=pl.first(f"naive_{error}"))
        .group_by("dataset", "split")
        .agg(common=pl.max(error) * SLACK / pl.first("naive"), models=pl.len())
        .filter(models=2)
        .join(pool.datasets.lazy().select("dataset", "target_ratio"), on="dataset")
        .select("dataset", "split", level=pl.coalesce(given, "common"), target=given.is_not_null())
    )
    reached = pl.col(error) / pl.col(f"naive_{error}") <= pl.col("level")
    if error == "test":
        reached &= pl.col("favoured")
    return (
        pool.stages.lazy()
        .filter(paired)
        .join(levels, on=["dataset", "split"], maintain_order="left")
        .with_columns(reached=reached)
        .filter(pl.col("reached") | pl.col("last"))
        .filter(pl.col("run").is_first_distinct())
        .select(*RUN, *_sizes(pool, pair), "level", "target", "reached")
        .sort(RUN)
        .collect()
    )


def medians(runs: pl.DataFrame, cost: str, by: list[str]) -> pl.DataFrame:
    """The bounds on the median need in each group: at_least, at_most."""
    at_most = pl.when("reached").then(pl.col(cost).cast(pl.Float64)).otherwise(math.inf)
    return runs.group_by(by, maintain_order=True).agg(
        at_least=pl.median(cost), at_most=at_most.median().fill_nan(math.inf)
    )


def bounds(at_least: float, at_most: float) -> Bounds:
    return Bounds(at_least=at_least, at_most=at_most if math.isfinite(at_most) else None)


def _sizes(pool: Pool, pair: Pair) -> list[str]:
    """The costs of both that are sizes. A time is not one: it differs from run to run."""
    return [cost for cost in pool.shared_costs(*pair) if cost != "seconds"]


@lru_cache(maxsize=4)
def _resamples(count: int) -> NDArray[np.int64]:
    """(resamples, count) indices for a bootstrap."""
    resamples = min(_RESAMPLES, max(_RESAMPLES // 10, _MOST_DRAWS // count))
    return np.random.default_rng(0).integers(count, size=(resamples, count))


def _tail(count: int) -> float:
    """The share of bootstrap samples to cut off at each end of a 95% interval.

    Plain percentiles are too narrow for few units; this is Hesterberg's expansion of them.
    """
    return float(ndtr(stdtrit(count - 1, ALPHA / 2) * math.sqrt(count / (count - 1))))


def _summary(
    dataset: str | None, runs: pl.DataFrame, pair: Pair, error: Error, cost: str, unit: str
) -> Reach:
    sides = [runs.filter(model=model) for model in pair]
    first, second = (medians(side, cost, [unit]) for side in sides)
    table = first.join(second, on=unit, maintain_order="left").drop(unit).to_numpy()
    model, against = table[:, :2], table[:, 2:]  # (units, 2)

    def ratio(picks: NDArray[np.int64]) -> Floats:
        """(samples, units) indices -> (samples, 2) bounds."""
        ours, theirs = (np.median(side.T[:, picks], axis=2).T for side in (model, against))
        return np.asarray(theirs / ours[:, ::-1])

    count, interval = len(table), None
    if count > 2:
        samples, cut = ratio(_resamples(count)), _tail(count)
        interval = bounds(
            np.quantile(samples[:, 0], cut, method="lower"),
            np.quantile(samples[:, 1], 1 - cut, method="higher"),
        )
    return Reach(
        dataset=dataset,
        model=pair[0],
        against=pair[1],
        cost=cost,
        error=error,
        level=runs["level"][0] if runs["level"].n_unique() == 1 else None,
        target=runs["target"].all(),
        needs=bounds(*np.median(model, axis=0)),
        against_needs=bounds(*np.median(against, axis=0)),
        ratio=bounds(*ratio(np.arange(count)[None])[0]),
        interval=interval,
        runs=sides[0].height,
        never=sides[0].filter(reached=False).height,
        against_runs=sides[1].height,
        against_never=sides[1].filter(reached=False).height,
    )
