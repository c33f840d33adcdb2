"""Two models set against each other on the same splits, dataset by dataset."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from spgrow.comparison.evidence import Comparison
from spgrow.comparison.inference import ALPHA, TIE, Floats, Gaps, infer
from spgrow.comparison.pool import Pool

Pair = tuple[str, str]

_MOST_DRIVERS = 3
_PULL_LEFT = 0.25  # no more drivers are named once the rest have only this share of the pull


def compare(pool: Pool, model: str, against: str, cost: str | None = None) -> Comparison | None:
    """Any two models or baselines, at one of `pool.costs`: by default the one that decides.

    It is None at any other cost, or where they have no results in common. Every pair is held to
    the level of the planned comparisons, so a pair has one interval wherever it is shown.
    """
    costs = pool.costs(model, against)
    cost = cost or costs[0]
    if cost not in costs:
        return None
    names, gaps = _gaps(pool, (model, against), cost)
    if not names:
        return None
    planned = max(1, len(pool.labels) - 1)  # each model against the reference; Bonferroni's rule
    found = infer(gaps, ALPHA / planned)
    drivers = _drivers(gaps.gap, found.typical)
    return Comparison(
        model=model,
        against=against,
        cost=cost,
        error=pool.error,
        datasets=len(names),
        ratio=math.exp(found.typical),
        low=_as_ratio(found.low),
        high=_as_ratio(found.high),
        confidence=1 - ALPHA / planned,
        test=found.test,
        p=min(1.0, found.p * planned),
        wins=int((gaps.gap < -TIE).sum()),
        ties=int((abs(gaps.gap) <= TIE).sum()),
        losses=int((gaps.gap > TIE).sum()),
        geometric_mean=math.exp(gaps.gap.mean()),
        drivers=[names[place] for place in drivers],
        without_drivers=math.exp(np.delete(gaps.gap, drivers).mean()),
    )


def dataset_ratios(pool: Pool, model: str, against: str, cost: str | None = None) -> pl.DataFrame:
    """dataset, ratio, low and high: each dataset's own 95% interval, with no correction."""
    names, gaps = _gaps(pool, (model, against), cost or pool.costs(model, against)[0])
    low, high = gaps.intervals(ALPHA / 2)
    logs = {"ratio": gaps.gap, "low": low, "high": high}
    return pl.DataFrame(
        {"dataset": names} | {name: list(map(_as_ratio, each)) for name, each in logs.items()},
        schema={"dataset": pl.String} | dict.fromkeys(logs, pl.Float64),
    )


def _gaps(pool: Pool, pair: Pair, cost: str) -> tuple[Sequence[str], Gaps]:
    """On the datasets where both have results."""
    first, second = (pool.losses(model, cost) for model in pair)
    shared = np.flatnonzero(~np.isnan(first + second).all(axis=1))
    none = np.zeros(pool.datasets.height)
    if pool.goal == "fit":
        share, luck = none, _luck(pool, pair)
    else:
        share, luck = pool.datasets["test_share"].to_numpy(), none
    gaps = Gaps.between(first[shared], second[shared], share[shared], luck[shared])
    return pool.datasets["dataset"].gather(shared).to_list(), gaps


def _as_ratio(gap: float) -> float | None:
    """None for the end of an interval that is missing. Further ones would overflow."""
    return None if math.isnan(gap) else math.exp(min(max(gap, -100), 100))


def _drivers(gaps: Floats, typical: float) -> list[int]:
    """The few datasets that pull the mean gap off the typical one, the strongest first."""
    pull = gaps.mean() - typical
    if abs(pull) <= 2 * TIE:
        return []
    furthest: list[int] = np.argsort(-gaps * pull, kind="stable").tolist()
    most = min(_MOST_DRIVERS, len(gaps) // 3)
    for count in range(1, most):
        if (gaps[furthest[count:]].mean() - typical) / pull <= _PULL_LEFT:
            return furthest[:count]
    return furthest[:most]


def _luck(pool: Pool, pair: Pair) -> Floats:
    """(datasets,): the variance of the gap if both searches were made again.

    Splits have a search each, so their spread holds this already. Seeds all share one search.
    Among trials resampled with replacement, the best is the kth best with a known probability.
    """
    trials = pool.trials.filter(pl.col("model").is_in(pair), pl.col("value") > 0, state="complete")
    value = pl.col("value").log().sort()
    left = (pl.len() - pl.int_range(pl.len())) / pl.len()
    chance = left ** pl.len() - (left - 1 / pl.len()).clip(0) ** pl.len()
    luck = (
        trials.group_by("dataset", "model")
        .agg(luck=(chance * (value - value.min()) ** 2).sum())
        .group_by("dataset")
        .agg(pl.sum("luck"))
    )
    by_dataset = pool.datasets.join(luck, on="dataset", how="left", maintain_order="left")
    return by_dataset["luck"].fill_null(0.0).to_numpy()
