"""The error of each model within an equal budget of neurons, parameters or training time."""

import polars as pl

from spgrow.comparison.evidence import Cost
from spgrow.comparison.pool import Pool

RUN = ["dataset", "split", "model", "seed"]  # one retraining of a search's winner
_SPLIT = ["dataset", "split"]


def within_budget(pool: Pool, cost: Cost, pair: tuple[str, str]) -> pl.DataFrame:
    """A row for each run of the two models: its best stage within their common budget."""
    paired = pl.col("model").is_in(pair)
    if cost == "neurons":
        return pool.scores.filter(paired)
    curves = pool.winner_curves.lazy().filter(paired)
    if cost == "parameters":
        # What the heavier model has at the cap. The lighter one may pass it by part of a neuron.
        budgets = (
            curves.join(pool.sources.lazy(), on=["dataset", "model"])
            .filter(pl.col("neurons") <= pl.col("max_neurons"))
            .group_by(_SPLIT)
            .agg(budget=pl.max("parameters"))
        )
        affordable = pl.col("parameters") * (1 - 1 / pl.col("neurons")) < pl.col("budget")
    else:
        # The time by which one model has finished, if both have a first stage by then.
        budgets = (
            curves.group_by(RUN)
            .agg(first=pl.min("seconds"), last=pl.max("seconds"))
            .group_by(*_SPLIT, "model")
            .agg(pl.max("first"), pl.median("last"))
            .group_by(_SPLIT)
            .agg(budget=pl.max_horizontal(pl.max("first"), pl.min("last")))
        )
        affordable = pl.col("seconds") <= pl.col("budget")
    return (
        curves.join(budgets, on=_SPLIT, maintain_order="left")
        .filter(affordable)
        .group_by(RUN)
        .agg(pl.col("neurons", "train", "test").get(guide(pool).arg_min()))
        .sort(RUN)
        .collect()
    )


def guide(pool: Pool) -> pl.Expr:
    """What a width is chosen by. It is never the held-out error that is then reported."""
    column = "train_mse" if pool.goal == "fit" else "val_mse"
    return pl.col(column).fill_nan(None).fill_null(float("inf"))
