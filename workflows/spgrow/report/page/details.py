"""What the page knows of each dataset: a line of JSON each, which is parsed when it is chosen."""

from typing import Any

import polars as pl

from spgrow.comparison.pool import Pool
from spgrow.comparison.wording import count, printable
from spgrow.report.figures.figure import rounded
from spgrow.report.figures.front import SEARCH, front_rows, trial_rows, tuned_on
from spgrow.report.figures.labels import short_labels
from spgrow.report.figures.predictions import points
from spgrow.report.figures.ratios import LABEL
from spgrow.report.importance import searched_by_any, setting_column
from spgrow.report.subject import Subject
from spgrow.report.tables.datasets import own_errors

# Over all datasets, so that the page stays small. Few datasets keep all of theirs.
_POINTS, _TRIALS = 150_000, 120_000
_MOST_TRIALS = 200  # of one search


def listing(subject: Subject) -> list[dict[str, Any]]:
    """The datasets to choose from, in the order of `details`."""
    datasets = subject.pool.datasets
    labels = short_labels(datasets["dataset"], LABEL)
    return [
        {
            "name": printable(row["dataset"]),
            "label": labels[row["dataset"]],
            "suite": row["suite"],
            "about": _about(row),
        }
        for row in datasets.iter_rows(named=True)
    ]


def details(subject: Subject) -> str:
    """A line for each dataset, of frames by name, each of them as columns."""
    pool = subject.pool
    curves = max(pool.sources.height, 1)
    searches = max(pool.trials.n_unique(SEARCH), 1)
    frames = {
        "curves": rounded(subject.curves, 4),
        "levels": rounded(subject.levels, 4),
        "points": rounded(points(pool.predictions, max(_POINTS // curves, 10))),
        "front": rounded(front_rows(pool), 4),
        "trials": rounded(trial_rows(pool, min(max(_TRIALS // searches, 1), _MOST_TRIALS)), 4),
        "errors": rounded(own_errors(pool, subject.errors), 6),
        "winners": rounded(_winners(pool), 6),
    }
    lines = pool.datasets.select("dataset")
    for name, frame in frames.items():
        columns = frame.group_by("dataset").agg(pl.all())
        nested = columns.select("dataset", pl.struct(pl.exclude("dataset")).alias(name))
        lines = lines.join(nested, on="dataset", how="left", maintain_order="left")
    return lines.write_ndjson()


def _about(row: dict[str, Any]) -> str:
    sizes = [count(row[noun + "s"], noun) for noun in ("row", "feature", "split")]
    copied = row["copied_share"]
    if copied:
        sizes.append(f"{copied:.0%} of the test rows have a copy in training")
    return ", ".join(sizes)


def _winners(pool: Pool) -> pl.DataFrame:
    """A row for each search: its winning trial, that trial's settings, and what it then scored."""
    loss = pool.column(pool.error)
    scored = (
        pool.scores.filter(pl.col("model").is_in(pool.labels))
        .group_by(SEARCH)
        .agg(pl.first("trial"), pl.mean(loss, "neurons", "parameters"))
    )
    searched = searched_by_any(pool)
    # A setting may have any name, so the settings join under names that none can have.
    chosen = pool.trials.select(
        *SEARCH,
        "trial",
        "value",
        *(pl.col(setting_column(pool, name)).alias(f" {name}") for name in searched),
    )
    order = {model: place for place, model in enumerate(pool.labels)}
    return (
        scored.join(chosen, on=[*SEARCH, "trial"], how="left")
        .sort("dataset", "split", pl.col("model").replace_strict(order))
        .select(
            *SEARCH,
            "trial",
            pl.col("value").alias(f"trial's {tuned_on(pool)}"),
            pl.col(loss).alias(pool.measure),
            "neurons",
            "parameters",
            *(f" {name}" for name in searched),
        )
    )
