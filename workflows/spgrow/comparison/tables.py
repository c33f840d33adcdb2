"""What the report's tables hold."""

import math
from collections.abc import Iterable, Sequence

import polars as pl

from spgrow.comparison.evidence import Comparison, Finding, Verdict
from spgrow.comparison.formats import Cell, Table
from spgrow.comparison.pairs import dataset_ratios
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.comparison.standings import by_dataset
from spgrow.comparison.wording import at, bounded

_GAP = ("MSE ratio", "95% low", "95% high", "wins", "ties", "losses", "p", "better")
_REASONS_SHOWN = 20


def tables(every: Sequence[Pool], verdict: Verdict) -> dict[str, Table]:
    """By name, leaving out those that would be empty."""
    pool, overall = every[0], verdict.overall
    found = [
        _models(pool, overall),
        _comparisons("comparisons", overall, overall.comparisons),
        _comparisons("baselines", overall, overall.baselines),
        _reach(overall),
        _suites(verdict.suites),
        _suite_errors(verdict.suites),
        _budgets(overall),
        _datasets(pool),
        _errors(every),
        _failures(every),
        _data(every),
        Table(
            "paper",
            "Ratios are ReLU's median need over SP's. The outcome rests on the 95% interval.",
            ["series", "the paper's claim", "our result", "outcome"],
            [[c.dataset, c.claim, c.result, c.outcome] for c in verdict.paper],
        ),
        Table(
            "skipped",
            "Datasets that were left out before any training.",
            ["dataset", "reason"],
            [item for each in every for study in each.studies for item in study.skipped.items()],
        ),
    ]
    return {table.name: table for table in found if table.rows}


def _table(name: str, caption: str, frame: pl.DataFrame) -> Table:
    return Table(name, caption, frame.columns, frame.rows())


def _models(pool: Pool, finding: Finding) -> Table:
    errors = [f"{ERROR_WORDS[error]} MSE / naive" for error in pool.errors]
    return Table(
        "models",
        "Errors are geometric means over datasets; the naive forecast scores 1. Sizes and CPU"
        " seconds are medians, at the width that was scored.",
        ["model", *errors, "mean rank", "neurons", "parameters", "seconds", "datasets"],
        [
            [
                each.model,
                *(getattr(each, error) for error in pool.errors),
                *(each.mean_rank, *map(each.costs.get, ("neurons", "parameters", "seconds"))),
                each.datasets,
            ]
            for each in finding.standings
        ],
    )


def _gap(each: Comparison) -> list[Cell]:
    record = each.wins, each.ties, each.losses
    return [each.ratio, each.low, each.high, *record, each.p, each.better or "inconclusive"]


def _comparisons(name: str, finding: Finding, comparisons: Iterable[Comparison]) -> Table:
    costs = name == "comparisons"
    return Table(
        name,
        f"The first model's {ERROR_WORDS[finding.error]} MSE over the second's, as a geometric"
        " mean over datasets: below 1 favours the first. A dataset within 1% is a tie.",
        ["model", "against", *["at equal"] * costs, *_GAP],
        [[c.model, c.against, *[at(c.cost)] * costs, *_gap(c)] for c in comparisons],
    )


def _suites(suites: Sequence[Finding]) -> Table:
    return Table(
        "suites",
        "The model that leads each suite against its closest rival, at equal neurons.",
        ["suite", "datasets", "model", "against", *_GAP],
        [
            [suite.name, suite.datasets, each.model, each.against, *_gap(each)]
            for suite in suites
            for each in suite.deciding[:1]
        ],
    )


def _suite_errors(suites: Sequence[Finding]) -> Table:
    errors = [{each.model: getattr(each, s.error) for each in s.standings} for s in suites]
    models = dict.fromkeys(model for suite in errors for model in suite)
    return Table(
        "suite-errors",
        "The MSE that each suite is judged by, over the naive MSE: a geometric mean of datasets.",
        ["model", *(suite.name for suite in suites)],
        [[model, *(suite.get(model) for suite in errors)] for model in models],
    )


def _reach(finding: Finding) -> Table:
    reference = finding.reference
    return Table(
        "reach",
        f"The median size at which each model first reaches an error. The ratio is the need of"
        f" {reference} over the model's: above 1 favours the model. A run that never gets there"
        " counts as needing more than it was given, which may leave only a bound.",
        [
            *("dataset", "error", "level / naive", "model", "size in", "needs"),
            *(f"{reference} needs", "ratio", "95% interval", "never", f"{reference} never"),
        ],
        [
            [
                each.dataset or "median of all",
                *(ERROR_WORDS[each.error], each.level, each.model, each.cost),
                *map(bounded, (each.needs, each.against_needs, each.ratio)),
                bounded(each.interval) if each.interval else None,
                f"{each.never} of {each.runs}",
                f"{each.against_never} of {each.against_runs}",
            ]
            for each in finding.reach
        ],
    )


def _budgets(finding: Finding) -> Table:
    return Table(
        "budgets",
        "What each model's searches were given, and how much of it failed.",
        ["model", "trials", "pruned", "failed", "failed searches", "seconds"],
        [
            [
                s.model,
                s.trials,
                s.pruned_trials,
                s.failed_trials,
                s.failed_searches,
                s.search_seconds,
            ]
            for s in finding.standings
            if not s.baseline
        ],
    )


def _datasets(pool: Pool) -> Table:
    errors = by_dataset(pool)
    frame = pool.datasets.select("dataset", "suite", "rows")

    def add(part: pl.DataFrame) -> pl.DataFrame:
        return frame.join(part, on="dataset", how="left", maintain_order="left")

    others = [model for model in pool.models if model != pool.reference]
    for model in others:
        ratios = dataset_ratios(pool, model, pool.reference)
        frame = add(ratios.select("dataset", pl.col("ratio").alias(f"{model} / {pool.reference}")))
    for error in pool.errors:
        shown = pool.models + [b for b in pool.baselines if b != "naive" and error == pool.error]
        for model in shown:
            column = pl.col(error).alias(f"{model}, {ERROR_WORDS[error]}")
            frame = add(errors.filter(model=model).select("dataset", column))
    best = pl.col("model").get(pl.col(pool.error).fill_null(math.inf).arg_min())
    return _table(
        "datasets",
        f"Ratios are of {ERROR_WORDS[pool.error]} MSE. The other columns are a model's MSE over"
        " the naive MSE on the same rows.",
        add(errors.group_by("dataset").agg(best.alias("lowest error"))),
    )


def _errors(every: Sequence[Pool]) -> Table:
    frames = [
        by_dataset(pool).select(
            "dataset",
            "model",
            pl.lit(pool.goal).alias("goal"),
            *(pl.col(f"{e}_mse").alias(f"{words} MSE") for e, words in ERROR_WORDS.items()),
            pl.col("standard_error").alias("standard error"),
            *("neurons", "parameters", "seconds"),
        )
        for pool in every
    ]
    caption = (
        "Means over splits and seeds, in the target's own units. The RMSE is the held-out one"
        " unless the goal is to fit; its standard error ignores the overlap between splits."
    )
    return _table("errors", caption, pl.concat(frames))


def _failures(every: Sequence[Pool]) -> Table:
    failed = pl.concat(pool.trials.filter(state="failed")["model", "reason"] for pool in every)
    counts = failed.group_by("model", "reason").len("trials")
    commonest = counts.sort("trials", "model", "reason", descending=[True, False, False])
    return _table("failures", "Why trials failed.", commonest.head(_REASONS_SHOWN))


def _data(every: Sequence[Pool]) -> Table:
    columns = ["dataset", "rows", "features", "splits", "origin", "credit", "hash"]
    frame = pl.concat(pool.datasets.select(columns) for pool in every).unique(maintain_order=True)
    return _table("data", "Each dataset's origin, and the SHA-256 of its content.", frame)
