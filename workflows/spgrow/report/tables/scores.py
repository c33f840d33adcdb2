"""The table for a paper: datasets by models, each cell a mean and its standard error."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from spgrow.comparison.evidence import steady
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.report.tables.sheet import Estimate, Sheet

_ROOTS = {"mse": "RMSE"}  # by loss: those whose square root is what papers print
_METRIC_WORDS = {"auc": "AUC"}


class ScoreSheet(NamedTuple):
    score: str  # in words
    sheet: Sheet


def metric_words(metric: str) -> str:
    return _METRIC_WORDS.get(metric, metric)


def score_sheets(pool: Pool, errors: pl.DataFrame, name: str) -> Iterator[ScoreSheet]:
    """First the loss, then each further score. `errors` is `by_dataset(pool)`."""
    loss = pl.col(pool.column(pool.error))
    means = errors.select("dataset", "model", mean=loss, error="standard_error")
    yield _sheet(pool, name, pool.task.loss_name, means, lowest=True)
    if root := _ROOTS.get(pool.task.loss):
        yield _sheet(pool, f"{name}-{root.lower()}", root, _means(pool, loss.sqrt()), lowest=True)
    for metric in pool.task.metrics if pool.error == "test" else ():
        means = _means(pool, pl.col(f"test_{metric}"))
        yield _sheet(pool, f"{name}-{metric}", metric_words(metric), means, lowest=False)


def _means(pool: Pool, score: pl.Expr) -> pl.DataFrame:
    each = pl.col("score")
    return (
        pool.scores.group_by("dataset", "model", pool.replicate)
        .agg(score=score.fill_nan(None).mean())
        .group_by("dataset", "model")
        .agg(mean=each.mean(), error=each.std() / each.count().sqrt())
    )


def _sheet(pool: Pool, name: str, score: str, means: pl.DataFrame, *, lowest: bool) -> ScoreSheet:
    mean = pl.col("mean").round_sig_figs(10)  # so that equal results are all in bold
    best = mean == (mean.min() if lowest else mean.max()).over("dataset")
    cells = {
        (dataset, model): Estimate(steady(value), _known(error), is_best)
        for dataset, model, value, error, is_best in means.filter(pl.col("mean").is_not_nan())
        .select("dataset", "model", "mean", "error", best.alias("best"))
        .iter_rows()
    }
    models, scored = [*pool.models, *reversed(pool.baselines)], {dataset for dataset, _ in cells}
    overlap = ", which ignores their overlap" if pool.replicate == "split" else ""
    caption = (
        f"{ERROR_WORDS[pool.error].capitalize()} {score}: mean ± standard error over"
        f" {pool.replicate}s{overlap}. The {'lowest' if lowest else 'highest'} mean of each"
        " dataset is in bold; that is no test of significance."
    )
    rows = [
        [dataset, *(cells.get((dataset, model)) for model in models)]
        for dataset in pool.datasets["dataset"]
        if dataset in scored
    ]
    return ScoreSheet(score, Sheet(name, caption, ["dataset", *models], rows))


def _known(error: float | None) -> float | None:
    return None if error is None or math.isnan(error) else float(steady(error))
