"""The winners' predictions against the truth."""

from collections.abc import Iterable, Sequence

import polars as pl

from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.report.figures.figure import (
    GREY,
    Figure,
    Key,
    Spec,
    coloured,
    faded,
    layer,
    linear,
    only_featured,
    panel,
    tooltip,
)
from spgrow.report.figures.legend import Legend


def points(stored: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most `most` rows of each dataset and model, evenly spread over the stored ones."""
    columns = ["probability"] if _of_classes(stored) else ["truth", "prediction"]
    finite = stored.filter(pl.col(columns[-1]).is_finite())
    return thinned(finite, ["dataset", "model"], most).select("dataset", "model", *columns)


def thinned(rows: pl.DataFrame, groups: Sequence[str], most: int) -> pl.DataFrame:
    stride = (pl.len().over(groups) + most - 1) // most
    return rows.filter(pl.int_range(pl.len()).over(groups) % stride == 0)


def predictions(
    pool: Pool, legend: Legend, models: Iterable[str], titles: dict[str, str]
) -> Figure:
    """A panel for each of `titles`, which is by the name of the rows that it draws."""
    keys = legend.keys(models)
    where = f"{ERROR_WORDS[pool.error]} rows of one split"
    if _of_classes(pool.predictions):
        panels = [_probabilities(rows, title, keys) for rows, title in titles.items()]
        caption = f"The probability given to the true class, on {where}. A lower line is better."
    else:
        panels = [_scatter(rows, title, keys) for rows, title in titles.items()]
        caption = f"Predictions against the truth, on {where}."
    return Figure("predictions", caption, panels, keys, featured=legend.featured, columns=4)


def _of_classes(stored: pl.DataFrame) -> bool:
    return "probability" in stored.columns


def _scatter(rows: str, title: str, keys: Sequence[Key]) -> Spec:
    x, y = linear("truth", "truth", nice=False), linear("prediction", "prediction", nice=False)
    for axis in (x, y):
        axis["scale"]["padding"] = 6
        axis["axis"] |= {"tickCount": 4, "labelExpr": "format(datum.value, ',.6~g')"}
    diagonal = layer(
        rows,
        {"type": "line", "color": GREY, "strokeWidth": 1},
        {"aggregate": [{"op": op, "field": "truth", "as": op} for op in ("min", "max")]},
        {"fold": ["min", "max"]},
        x=x | {"field": "value"},
        y=y | {"field": "value"},
    )
    dots = layer(
        rows,
        {"type": "circle", "size": 16, "opacity": 1, "fillOpacity": 0.55},
        only_featured(),
        x=x,
        y=y,
        tooltip=tooltip(truth="truth", prediction="prediction"),
        color=coloured(keys)["color"] | {"legend": {"symbolType": "circle", "symbolSize": 70}},
    )
    return panel(rows, title, [diagonal, dots], 200, 200)


def _probabilities(rows: str, title: str, keys: Sequence[Key]) -> Spec:
    share = {
        "window": [{"op": "cume_dist", "as": "share"}],
        "sort": [{"field": "probability"}],
        "groupby": ["model"],
    }
    y = linear("share", "share of rows at or below", domain=[0, 1])
    y["axis"]["format"] = "%"
    line = layer(
        rows,
        {"type": "line", "interpolate": "step-after", "strokeWidth": 1.8},
        share,
        x=linear("probability", "probability of the true class", domain=[0, 1]),
        y=y,
        opacity=faded(),
        **coloured(keys),
    )
    return panel(rows, title, [line], 200, 200)
