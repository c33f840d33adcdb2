"""Which figures a report has as files, and the rows that each is given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from spgrow.comparison.evidence import Finding
from spgrow.comparison.wording import count, printable
from spgrow.names import file_name
from spgrow.report.figures import ratios
from spgrow.report.figures.bands import CEILING, mean_curves, mean_levels
from spgrow.report.figures.curves import BANDS, curves
from spgrow.report.figures.figure import Figure, layer, panel
from spgrow.report.figures.labels import short_labels
from spgrow.report.figures.legend import Legend
from spgrow.report.figures.paper import paper_figures
from spgrow.report.figures.predictions import points, predictions
from spgrow.report.figures.search import search
from spgrow.report.subject import Subject

_MOST_CURVES, _MOST_PREDICTIONS = 8, 4  # datasets
_MOST_POINTS = 200  # of a model in a panel


def figures(subjects: Sequence[Subject], finding: Finding, legend: Legend) -> dict[str, Figure]:
    """By name. All but the paper's are of the first subject, on which the verdict rests."""
    subject = subjects[0]
    found = [search(subject.pool, legend)]
    if finding.leader is None:
        found.append(_nothing())
    else:
        scored = _scored(subject, finding.leader)
        found += [
            *_curves(subject, scored, legend),
            _predictions(subject, _spread(scored, _MOST_PREDICTIONS), legend),
            _ratios(subject, legend),
            ratios.comparisons(subject.pool, finding, legend),
            ratios.ranks(finding, legend),
        ]
    found += paper_figures([each.pool for each in subjects], legend)
    return {figure.name: figure for figure in found if figure}


def _nothing() -> Figure:
    words = layer("words", {"type": "text", "fontSize": 14}, text={"field": "words"})
    rows = {"words": pl.DataFrame({"words": ["No search has a result."]})}
    return Figure("curves", "", [panel("nothing", "", [words], 300, 60)], rows=rows)


def _curves(subject: Subject, scored: Sequence[str], legend: Legend) -> Iterator[Figure]:
    """The mean over the datasets, and then some of them alone."""
    pool = subject.pool
    lines, levels = mean_curves(subject.bands, scored), mean_levels(subject.levels, scored)
    main = curves(pool, legend, {*lines["model"], *levels["model"]})
    caption, title = BANDS, short_labels(scored[:1], 80)[scored[0]]
    if (lines[f"{pool.error}_high"] == CEILING).any() or (levels[pool.error] == CEILING).any():
        caption = main.caption
    if len(scored) > 1:
        title = f"Geometric mean over {count(len(scored), 'dataset')}"
    if not lines["measured"].all():
        caption += " A thin line is not measured: it leads from the naive error to the first stage."
    yield replace(main, title=title, caption=caption, rows={"curves": lines, "levels": levels})
    if pool.datasets.height == 1:
        return
    for name, label in short_labels(_spread(scored, _MOST_CURVES), 60).items():
        lines, levels = subject.curves.filter(dataset=name), subject.levels.filter(dataset=name)
        own = curves(pool, legend, {*lines["model"], *levels["model"]}, training=False)
        rows = {"curves": lines, "levels": levels}
        yield replace(own, name=f"datasets/{file_name(name)}", title=label, rows=rows)


def _predictions(subject: Subject, datasets: Sequence[str], legend: Legend) -> Figure | None:
    pool = subject.pool
    drawn = points(pool.predictions.filter(pl.col("dataset").is_in(datasets)), _MOST_POINTS)
    drawn = drawn.filter(pl.col("model").is_in(legend.featured))
    labels = short_labels((name for name in datasets if name in drawn["dataset"]), 30)
    rows = {f"points{at}": drawn.filter(dataset=name) for at, name in enumerate(labels)}
    if not rows:
        return None
    titles = dict(zip(rows, labels.values(), strict=True))
    return replace(predictions(pool, legend, drawn["model"].unique(), titles), rows=rows)


def _ratios(subject: Subject, legend: Legend) -> Figure | None:
    parts = [
        part.with_columns(model=pl.lit(model)) for model, part in subject.against_reference.items()
    ]
    if not parts or (rows := pl.concat(parts))["dataset"].n_unique() < 2:
        return None
    rows = rows.with_columns(dataset=pl.Series(map(printable, rows["dataset"])))  # as on the page
    pool, keys = subject.pool, legend.keys(rows["model"].unique())
    if rows.height > ratios.MOST_INTERVALS:
        figure = ratios.distribution(pool, keys, pool.reference)
        return replace(figure, rows={"ratios": rows.drop("low", "high")})
    labels = short_labels(rows["dataset"], ratios.LABEL)
    rows = rows.with_columns(label=pl.col("dataset").replace_strict(labels))
    rows = rows.sort(pl.col("ratio").log().mean().over("dataset"), "dataset", maintain_order=True)
    figure = ratios.intervals(pool, keys, pool.reference, abreast=len(keys) > 1)
    return replace(figure, rows={"ratios": rows})


def _spread(names: Sequence[str], most: int) -> list[str]:
    """At even steps from the first to the last."""
    return [names[int(at)] for at in np.unique(np.linspace(0, len(names) - 1, most).round())]


def _scored(subject: Subject, leader: str) -> list[str]:
    """The datasets that share the most models, from where the leader gains most to least.

    A mean over datasets that some models lack would compare them on different data.
    """
    errors = subject.errors.filter(pl.col("model").is_in(subject.pool.models))
    error = pl.col(subject.pool.error).log()
    table = errors.group_by("dataset", maintain_order=True).agg(
        models=pl.col("model").sort().str.join("\n"),
        count=pl.len(),
        gain=(error.filter(pl.col("model") == leader).mean() - error.mean()).round(10),
    )
    fullest = table.sort("count", pl.len().over("models"), "models")["models"][-1]
    return table.filter(models=fullest).sort("gain", maintain_order=True)["dataset"].to_list()
