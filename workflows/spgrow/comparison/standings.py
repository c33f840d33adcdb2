"""Each model's errors, costs, rank and search budget."""

import polars as pl

from spgrow.comparison.evidence import Standing
from spgrow.comparison.inference import TIE
from spgrow.comparison.pool import ERROR_WORDS, Pool, geometric_mean

_SEARCH = ["dataset", "split", "model"]


def by_dataset(pool: Pool) -> pl.DataFrame:
    """A row for each dataset and model, with means over splits and seeds.

    `train` and `test` are the mean loss over the mean naive loss on the same splits.
    `standard_error` is that of the deciding loss, and ignores the overlap of splits.
    """
    means = [*map(pool.column, ERROR_WORDS), *_metrics(pool), *_costs(pool)]
    unmeasured = {error: pl.lit(None, pl.Float64) for error in ERROR_WORDS}
    shares = {error: pl.mean(error) / pl.mean(f"naive_{error}") for error in pool.errors}
    deciding = pl.col(pool.column(pool.error))
    return (
        pool.scores.group_by("dataset", "model", pool.replicate, maintain_order=True)
        .agg(pl.mean(*means, *pool.errors, *(f"naive_{error}" for error in pool.errors)))
        .group_by("dataset", "model", maintain_order=True)
        .agg(
            pl.mean(*means), standard_error=deciding.std() / pl.len().sqrt(), **unmeasured | shares
        )
    )


def standings(pool: Pool, errors: pl.DataFrame) -> list[Standing]:
    """`errors` is `by_dataset(pool)`."""
    scored = errors.group_by("model").agg(
        geometric_mean("train"),
        geometric_mean("test"),
        *(pl.median(cost) for cost in _costs(pool)),
        *(pl.col(metric).fill_nan(None).mean() for metric in _metrics(pool)),
        datasets=pl.len(),
    )
    ranks = (
        ranked(pool, errors)
        .with_columns(mean_rank=pl.col(pool.error).round_sig_figs(10).rank().over("dataset"))
        .group_by("model")
        .agg(pl.mean("mean_rank"))
    )
    capped = pool.scores.group_by("model").agg(pl.mean("capped"))
    table = pl.DataFrame({"model": [*pool.labels, *pool.baselines]})
    for part in (scored, ranks, capped, _searches(pool)):
        table = table.join(part, on="model", how="left", maintain_order="left")
    found = []
    for row in table.iter_rows(named=True):
        known = {name: value for name, value in row.items() if value is not None}
        learner = pool.learners.get(row["model"])
        costs = {cost: known.pop(cost) for cost in _costs(pool) if cost in known}
        if learner is None:  # a size of 0 says only that a baseline has no such thing
            costs = {cost: value for cost, value in costs.items() if value}
        metrics = {name: known.pop(key) for key, name in _metrics(pool).items() if key in known}
        found.append(Standing(baseline=learner is None, costs=costs, metrics=metrics, **known))
    return found


def ranked(pool: Pool, errors: pl.DataFrame) -> pl.DataFrame:
    """The models' rows of `errors`, on the datasets where every one of them has a result."""
    models = errors.filter(pl.col("model").is_in(pool.models))
    return models.filter(pl.len().over("dataset") == len(pool.models))


def lost_to_baselines(pool: Pool, errors: pl.DataFrame) -> int:
    """The number of datasets on which no model is 1% ahead of the best baseline."""
    error, baseline = pl.col(pool.error).log(), pl.col("model").is_in(pool.baselines)
    lead = error.filter(baseline).min() - error.filter(~baseline).min()
    return errors.group_by("dataset").agg(lead=lead).filter(pl.col("lead") <= TIE).height


def _costs(pool: Pool) -> list[str]:
    return list(dict.fromkeys(cost for each in pool.learners.values() for cost in each.costs))


def _metrics(pool: Pool) -> dict[str, str]:
    """By column."""
    return {f"test_{metric}": metric for metric in pool.task.metrics}


def _searches(pool: Pool) -> pl.DataFrame:
    """What each model's searches were given, and how much of it failed."""
    failed = (pl.col("state") == "failed").sum()
    over = pl.col("finished") | (pl.col("failed_trials") >= pl.col("asked"))
    return (
        pool.trials.group_by(_SEARCH)
        .agg(
            trials=pl.len(),
            failed_trials=failed,
            pruned_trials=(pl.col("state") == "pruned").sum(),
            search_seconds=pl.sum("seconds"),
        )
        .join(pool.sources.rename({"trials": "asked"}), on=["dataset", "model"])
        .join(pool.scores.select(_SEARCH).unique().with_columns(scored=True), _SEARCH, "left")
        .with_columns(failed_searches=pl.col("scored").is_null() & over)
        .group_by("model")
        .agg(pl.col("^.*trials$", "search_seconds", "failed_searches").sum())
    )
