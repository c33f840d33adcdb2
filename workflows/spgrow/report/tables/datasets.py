"""The tables that list datasets and trials."""

import math
from collections.abc import Sequence

import polars as pl

from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.report.subject import Subject
from spgrow.report.tables.scores import metric_words
from spgrow.report.tables.sheet import Sheet

_REASONS_SHOWN = 20
_COSTS = ("neurons", "parameters", "seconds")


def dataset_sheets(subjects: Sequence[Subject]) -> list[Sheet]:
    every = [each.pool for each in subjects]
    errors = [own_errors(each.pool, each.errors) for each in subjects]
    return [
        _datasets(subjects[0]),
        _sheet(
            "errors",
            "Means over splits and seeds, in each dataset's own units. The standard error is that"
            " of the error that decides, and ignores the overlap between splits.",
            pl.concat(
                (
                    part.insert_column(2, pl.lit(pool.goal).alias("goal"))
                    for pool, part in zip(every, errors, strict=True)
                ),
                how="diagonal_relaxed",
            ),
            keys=2,
        ),
        _failures(every),
        _data(every),
        Sheet(
            "skipped",
            "Datasets that were left out before any training.",
            ["dataset", "reason"],
            [item for pool in every for study in pool.studies for item in study.skipped.items()],
        ),
    ]


def own_errors(pool: Pool, errors: pl.DataFrame) -> pl.DataFrame:
    """`by_dataset(pool)` under headings, with each dataset's models in the study's order."""
    order = {model: place for place, model in enumerate([*pool.labels, *pool.baselines])}
    loss = pool.task.loss_name
    metrics = pool.task.metrics if pool.error == "test" else ()
    return errors.sort(pl.col("dataset").rle_id(), pl.col("model").replace_strict(order)).select(
        "dataset",
        "model",
        *(pl.col(pool.column(e)).alias(f"{ERROR_WORDS[e]} {loss}") for e in pool.errors),
        pl.col("standard_error").alias("standard error"),
        pl.col(pool.error).alias("over naive"),
        *(pl.col(f"test_{metric}").alias(metric_words(metric)) for metric in metrics),
        *(pl.col(cost).replace(0, None) for cost in _COSTS if cost in errors.columns),
    )


def _sheet(name: str, caption: str, frame: pl.DataFrame, keys: int = 1) -> Sheet:
    return Sheet(name, caption, frame.columns, frame.rows(), keys)


def _datasets(subject: Subject) -> Sheet:
    pool, errors = subject.pool, subject.errors
    frame = pool.datasets.select("dataset", "suite", "rows")

    def add(part: pl.DataFrame) -> pl.DataFrame:
        return frame.join(part, on="dataset", how="left", maintain_order="left")

    for model, ratios in subject.against_reference.items():
        columns = {f"{model} / {pool.reference}": "ratio"}
        if len(subject.against_reference) == 1:
            columns |= {"95% low": "low", "95% high": "high"}
        frame = add(ratios.select("dataset", *(pl.col(c).alias(h) for h, c in columns.items())))
    for model in [*pool.models, *(name for name in pool.baselines if name != "naive")]:
        column = pl.col(pool.error).alias(f"{model} / naive")
        frame = add(errors.filter(model=model).select("dataset", column))
    best = pl.col("model").get(pl.col(pool.error).fill_null(math.inf).arg_min())
    return _sheet(
        "datasets",
        f"Ratios of {pool.measure}, on the same rows and at the budget that decides.",
        add(errors.group_by("dataset").agg(best.alias("lowest error"))),
    )


def _failures(every: Sequence[Pool]) -> Sheet:
    failed = pl.concat(pool.trials.filter(state="failed")["model", "reason"] for pool in every)
    counts = failed.group_by("model", "reason").len("trials")
    commonest = counts.sort("trials", "model", "reason", descending=[True, False, False])
    return _sheet("failures", "Why trials failed.", commonest.head(_REASONS_SHOWN))


def _data(every: Sequence[Pool]) -> Sheet:
    copied = pl.col("copied_share").alias("share of test rows copied")
    columns = ["dataset", "rows", "features", "splits", copied, "origin", "credit", "hash"]
    frame = pl.concat(pool.datasets.select(columns) for pool in every).unique(maintain_order=True)
    caption = (
        "Each dataset's origin, the share of its test rows that have a copy among the training"
        " rows, and the SHA-256 of its content."
    )
    return _sheet("data", caption, frame)
