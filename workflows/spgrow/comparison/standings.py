"""Each model's errors, size, rank and search budget."""

import polars as pl

from spgrow.comparison.evidence import Standing
from spgrow.comparison.inference import TIE
from spgrow.comparison.pool import Pool, geometric_mean
from spgrow.spec.reading import BASELINES

_SEARCH = ["dataset", "split", "model"]
_SIZES = ("neurons", "parameters", "seconds")


def by_dataset(pool: Pool) -> pl.DataFrame:
    """A row for each dataset and model. Errors are averaged as the comparisons average them."""
    rmse = pl.col(f"{pool.error}_rmse")
    return (
        pool.scores.group_by("dataset", "model", pool.replicate, maintain_order=True)
        .agg(
            pl.mean("train", "test", "train_mse", "test_mse", *_SIZES),
            pl.col(f"{pool.error}_mse").sqrt().mean().alias(f"{pool.error}_rmse"),
        )
        .group_by("dataset", "model", maintain_order=True)
        .agg(
            geometric_mean("train"),
            geometric_mean("test"),
            pl.mean("train_mse", "test_mse", *_SIZES),
            rmse=rmse.mean(),
            rmse_error=rmse.std() / pl.len().sqrt(),
        )
    )


def standings(pool: Pool, errors: pl.DataFrame) -> list[Standing]:
    """`errors` is `by_dataset(pool)`."""
    scored = errors.group_by("model").agg(
        geometric_mean("train"), geometric_mean("test"), pl.median(*_SIZES), datasets=pl.len()
    )
    ranks = (
        ranked(pool, errors)
        .with_columns(mean_rank=pl.col(pool.error).round_sig_figs(10).rank().over("dataset"))
        .group_by("model")
        .agg(pl.mean("mean_rank"))
    )
    failed = (pl.col("state") == "failed").sum()
    over = pl.col("finished") | (pl.col("failed_trials") >= pl.col("asked"))
    budgets = (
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
    table = pl.DataFrame({"model": [*pool.neurons, *pool.baselines]})
    for part in (scored, ranks, budgets):
        table = table.join(part, on="model", how="left", maintain_order="left")
    return [
        Standing(
            baseline=row["model"] in BASELINES,
            **{name: value for name, value in row.items() if value is not None},
        )
        for row in table.iter_rows(named=True)
    ]


def ranked(pool: Pool, errors: pl.DataFrame) -> pl.DataFrame:
    """The networks' rows of `errors`, on the datasets where every one of them has a result."""
    networks = errors.filter(pl.col("model").is_in(pool.models))
    return networks.filter(pl.len().over("dataset") == len(pool.models))


def lost_to_baselines(pool: Pool, errors: pl.DataFrame) -> int:
    """The number of datasets on which no network beats the best baseline."""
    error, baseline = pl.col(pool.error).log(), pl.col("model").is_in(BASELINES)
    lead = error.filter(baseline).min() - error.filter(~baseline).min()
    return errors.group_by("dataset").agg(lead=lead).filter(pl.col("lead") <= TIE).height
