"""Every pair of models, in every suite and at every budget, for the page to choose from.

The page computes no statistic: it shows what is worked out here by the verdict's own code.
"""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import polars as pl

from spgrow.comparison import wording
from spgrow.comparison.evidence import Comparison
from spgrow.comparison.pairs import compare, dataset_ratios
from spgrow.comparison.pool import Pool
from spgrow.report.figures.figure import rounded
from spgrow.report.figures.ratios import MOST_INTERVALS, axis_title
from spgrow.report.subject import Subject
from spgrow.report.tables.findings import budget, confidence

_TESTS = {
    "wilcoxon": "Wilcoxon's signed-rank test over datasets",
    "t over datasets": "a t-test over datasets",
    "t on each dataset": "a t-test on each dataset",
}


def suites(subject: Subject) -> list[dict[str, Any]]:
    """For all the datasets, and for each suite of several: its name and its comparisons."""
    pool, parts = subject.pool, subject.pool.suites()
    chosen: dict[str | None, Pool] = {None: pool}
    if len(parts) > 1:
        chosen |= parts.items()
    return [
        {
            "suite": suite,
            "name": ("all datasets" if suite is None else suite) + subject.suffix,
            "comparisons": comparisons,
        }
        for suite, part in chosen.items()
        if (comparisons := [_shown(part, each) for each in _comparisons(part)])
    ]


def ratios(pool: Pool) -> list[dict[str, Any]]:
    """Each pair's ratios in the order of `pool.datasets`, with intervals where they are drawn."""
    few = pl.len().over("suite") <= MOST_INTERVALS
    datasets = pool.datasets.select("dataset", few=few)
    ends = ["low", "high"] if datasets["few"].any() else []
    found = []
    for model, against, cost in _choices(pool):
        own = dataset_ratios(pool, model, against, cost)
        placed = datasets.join(own, on="dataset", how="left", maintain_order="left")
        columns = rounded(placed.select("ratio", *(pl.when("few").then(end) for end in ends)), 4)
        pair = {"model": model, "against": against, "budget": budget(cost)}
        found.append(pair | columns.to_dict(as_series=False))
    return found


def test_words(comparison: Comparison) -> str:
    return _TESTS.get(comparison.test, comparison.test)


def _choices(pool: Pool) -> Iterator[tuple[str, str, str]]:
    """Each pair once, with the reference under the line as the verdict has it."""
    models = sorted(pool.models, key=lambda model: model == pool.reference)
    for model, against in (*combinations(models, 2), *product(models, pool.baselines)):
        for cost in pool.costs(model, against):
            yield model, against, cost


def _comparisons(pool: Pool) -> Iterator[Comparison]:
    for model, against, cost in _choices(pool):
        if found := compare(pool, model, against, cost):
            yield found
            if against not in pool.baselines:
                yield found.seen_from(against)


def _shown(pool: Pool, each: Comparison) -> dict[str, str]:
    """In the words and digits of the tables."""
    datasets = wording.count(each.datasets, "dataset")
    detail = f"On {datasets}"
    if each.low is not None:
        detail += f", p = {wording.number(each.p)} by {test_words(each)}"
    detail += "."
    if each.datasets > 1:
        detail += f" The geometric mean is {wording.ratio(each.geometric_mean)}"
        if each.drivers:
            without = wording.ratio(each.without_drivers)
            detail += f", and {without} without {wording.listed(each.drivers)}"
        detail += "."
    if pool.reference not in (each.model, each.against):
        detail += " This pair was not planned: of many such looks, some differ by chance."
    return {
        "model": each.model,
        "against": each.against,
        "budget": budget(each.cost),
        "measure": f"ratio of {pool.measure}",
        "axis": axis_title(pool, each.against),
        "ratio": wording.ratio(each.ratio),
        "confidence": f"{confidence(each)} interval",
        "interval": wording.interval(each.low, each.high),
        "record": f"{each.wins:,} / {each.ties:,} / {each.losses:,}",
        "outcome": wording.outcome(each),
        "detail": detail,
    }
