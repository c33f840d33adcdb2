"""The front of error against size, over all the trials of a search."""

import polars as pl

from spgrow.comparison.pool import Pool
from spgrow.report.figures.figure import Figure, coloured, faded, layer, logarithmic, panel, tooltip
from spgrow.report.figures.legend import Legend
from spgrow.report.figures.predictions import thinned

SEARCH = ["dataset", "split", "model"]
_OWN_NAMES = {"own_dataset": "dataset", "own_model": "model"}


def tuned_on(pool: Pool) -> str:
    """What a search minimises, such as "validation log loss"."""
    return f"{'training' if pool.goal == 'fit' else 'validation'} {pool.task.loss_name}"


def front_rows(pool: Pool) -> pl.DataFrame:
    """The checkpoints of each search that no other beats without more parameters."""
    value = pl.col("value")
    checkpoints = pl.concat(
        results.curves.select("split", "trial", "parameters", value=pool.guide, **_OWN_NAMES)
        .join(pool.sources.filter(study=index), on=list(_OWN_NAMES))
        .select(*SEARCH, "trial", "parameters", "value")
        for index, results in enumerate(pool.studies)
    )
    return (
        checkpoints.filter(value.is_finite(), value > 0)
        .sort(*SEARCH, "parameters", "value", "trial")
        .filter(value < value.cum_min().shift(fill_value=float("inf")).over(SEARCH))
    )


def trial_rows(pool: Pool, most: int) -> pl.DataFrame:
    """At most `most` trials of each search, from the best to the worst, at their best sizes."""
    scored = pool.trials.filter(pl.col("value") > 0, pl.col("parameters").is_not_null())
    ordered = scored.select(*SEARCH, "trial", "parameters", "value").sort(*SEARCH, "value", "trial")
    return thinned(ordered, SEARCH, most)


def front(pool: Pool, legend: Legend) -> Figure:
    """Draws the rows `front` and `trials` of one split."""
    keys = legend.keys(pool.labels)
    at = {
        "x": logarithmic("parameters", "parameters", "front_x", whole=True),
        "y": logarithmic("value", tuned_on(pool), "front_y"),
        **coloured(keys),
    }
    tip = tooltip(trial="trial", parameters="parameters", value=tuned_on(pool))
    sizeless = {"filter": "!isValid(datum.parameters)"}
    step = {"type": "line", "interpolate": "step-after", "strokeWidth": 1.8}
    layers = [
        layer("front", {"type": "rule"}, sizeless, y=at["y"], color=at["color"], opacity=faded()),
        layer("trials", {"type": "circle", "size": 22}, opacity=faded(0.35), tooltip=tip, **at),
        layer("front", step, opacity=faded(), **at),
        layer("front", {"type": "circle", "size": 30}, opacity=faded(), tooltip=tip, **at),
    ]
    caption = (
        "A line is the lowest error that any trial reached within each size. Faint dots are trials"
        " at their best size: of a long search, a sample."
    )
    return Figure("front", caption, [panel("front", "", layers, 400, 200)], keys)
