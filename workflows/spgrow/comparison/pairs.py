"""Two models set against each other on the same splits, dataset by dataset."""

import math
from collections.abc import Mapping, Sequence

import polars as pl
from statsmodels.stats.multitest import multipletests

from spgrow.comparison.costs import within_budget
from spgrow.comparison.evidence import Comparison, Cost
from spgrow.comparison.inference import ALPHA, TIE, Gaps, infer
from spgrow.comparison.pool import Error, Pool
from spgrow.spec.reading import BASELINES

Pair = tuple[str, str]


def compare(pool: Pool, pairs: Sequence[Pair], cost: Cost) -> list[Comparison]:
    """Each pair that has results in common, with Holm's correction over all of them."""
    return conclude({pair: gaps(pool, pair, cost)[1] for pair in pairs}, cost, pool.error)


def conclude(measured: Mapping[Pair, Gaps], cost: Cost, error: Error) -> list[Comparison]:
    measured = {pair: each for pair, each in measured.items() if len(each.mean)}
    inferred = [infer(each, len(measured)) for each in measured.values()]
    corrected = [each.p for each in inferred]
    if len(corrected) > 1:  # the call collects garbage, which takes longer than all the rest
        corrected = multipletests(corrected, ALPHA, "holm")[1]
    comparisons = []
    for (pair, each), found, p_holm in zip(measured.items(), inferred, corrected, strict=True):
        decided = p_holm <= ALPHA and abs(found.mean) > TIE
        comparisons.append(
            Comparison(
                model=pair[0],
                against=pair[1],
                cost=cost,
                error=error,
                datasets=len(each.mean),
                ratio=math.exp(found.mean),
                low=as_ratio(found.low),
                high=as_ratio(found.high),
                wins=int((each.mean < -TIE).sum()),
                ties=int((abs(each.mean) <= TIE).sum()),
                losses=int((each.mean > TIE).sum()),
                test="wilcoxon" if found.wilcoxon else "t on each dataset",
                p=found.p,
                p_holm=p_holm,
                better=pair[found.mean > 0] if decided else None,
            )
        )
    return comparisons


def gaps(pool: Pool, pair: Pair, cost: Cost) -> tuple[list[str], Gaps]:
    """The datasets on which both have results, and the first's log error less the second's."""
    runs = within_budget(pool, cost, pair).lazy()
    # A baseline has one result on a split, which stands beside every seed.
    keys = ["dataset", "split" if pair[1] in BASELINES else pool.replicate]
    first, second = (
        runs.filter(model=model).group_by(by).agg(pl.mean(pool.error).log().alias(name))
        for model, by, name in (
            (pair[0], sorted({*keys, pool.replicate}), "first"),
            (pair[1], keys, "second"),
        )
    )
    gap = (pl.col("first") - pl.col("second")).round(10)  # so that equal errors give exactly 0
    share = pl.lit(0.0) if pool.goal == "fit" else pl.col("test_share")
    table = (
        first.join(second, on=keys)
        .sort("dataset", pool.replicate)
        .group_by("dataset", maintain_order=True)
        .agg(mean=gap.mean(), spread=gap.var(), count=pl.len())
        .join(pool.datasets.lazy().select("dataset", share=share), on="dataset")
        .join(_luck(pool, pair), on="dataset", how="left")
        .with_columns(pl.col("luck").fill_null(0.0))
        .sort("dataset")
        .collect()
    )
    columns = table.select("mean", "spread", "count", "share", "luck").cast(pl.Float64)
    return table["dataset"].to_list(), Gaps.of(*(column.to_numpy() for column in columns))


def as_ratio(gap: float) -> float | None:
    """None for the end of an interval that is missing, or too far out to mean anything."""
    return math.exp(gap) if abs(gap) < 100 else None


def _luck(pool: Pool, pair: Pair) -> pl.LazyFrame:
    """How much the gap on each dataset would vary if both searches were made again.

    Splits have a search each, so their spread holds this already. Seeds all share one search.
    Among trials resampled with replacement, the best is the kth best with a known probability.
    """
    trials = pool.trials.lazy().filter(
        pl.lit(pool.goal == "fit"),
        pl.col("model").is_in(pair),
        pl.col("value") > 0,
        state="complete",
    )
    value = pl.col("value").log().sort()
    left = (pl.len() - pl.int_range(pl.len())) / pl.len()
    chance = left ** pl.len() - (left - 1 / pl.len()).clip(0) ** pl.len()
    return (
        trials.group_by("dataset", "model")
        .agg(luck=(chance * (value - value.min()) ** 2).sum())
        .group_by("dataset")
        .agg(pl.sum("luck"))
    )
