"""Ratios of errors with their intervals, and mean ranks."""

from collections.abc import Sequence

import polars as pl

from spgrow.comparison import wording
from spgrow.comparison.evidence import Comparison, Finding
from spgrow.comparison.pool import Pool
from spgrow.report.figures.figure import (
    INK,
    Figure,
    Key,
    Spec,
    coloured,
    faded,
    layer,
    linear,
    logarithmic,
    only_on_the_page,
    panel,
    tooltip,
)
from spgrow.report.figures.labels import short_labels
from spgrow.report.figures.legend import Legend

MOST_INTERVALS = 40  # beyond them, the ratios are drawn as a distribution
LABEL = 24  # letters

_MOST_IN_ONE_PANEL = 6
_CUT = "An arrow marks an interval that goes on beyond the axis."
_NUMBERS = {"ratio": "ratio", "low": "interval from", "high": "interval to"}


def intervals(pool: Pool, keys: Sequence[Key], against: str, *, abreast: bool) -> Figure:
    """Draws the rows `ratios`: dataset, label, model, ratio, low and high, in the order given.

    With `abreast`, a dataset has a line for each of several models.
    """
    return Figure(
        "ratios",
        f"Each dataset's own ratio and 95% interval, not corrected for their number. {_CUT}",
        [_forest("ratios", "", axis_title(pool, against), keys, 460, abreast)],
        keys,
    )


def distribution(pool: Pool, keys: Sequence[Key], against: str) -> Figure:
    """Draws the same rows as `intervals`, for any number of datasets."""
    shares = (
        {
            "window": [{"op": "cume_dist", "as": "share"}],
            "sort": [{"field": "ratio"}],
            "groupby": ["model"],
        },
        {"joinaggregate": [{"op": "count", "as": "all"}], "groupby": ["model"]},
        {"filter": "datum.all < 200 || inrange(datum.share, [0.005, 0.995])"},
    )
    x = logarithmic("ratio", axis_title(pool, against), "ratios_x")
    y = linear("share", "share of datasets at or below", domain=[0, 1])
    y["axis"]["format"] = "%"
    line = {"type": "line", "interpolate": "step-after", "strokeWidth": 2}
    layers = [
        _unity("ratios", x),
        layer("ratios", line, *shares, x=x, y=y, opacity=faded(), **coloured(keys, dashed=True)),
        layer(
            "ratios",
            {"type": "circle", "size": 90, "opacity": 0, "cursor": "pointer"},
            only_on_the_page(),
            *shares,
            x=x,
            y=y,
            tooltip=[{"field": "dataset"}, *tooltip(ratio="ratio")],
        ),
    ]
    caption = "The distribution of the datasets' ratios. Of 200 or more, the outer 1% is not drawn."
    return Figure("ratios", caption, [panel("ratios", "", layers, 460, 260)], keys)


def comparisons(pool: Pool, finding: Finding, legend: Legend) -> Figure | None:
    """Each model against the reference: a panel for each budget, unless they are few."""
    found = finding.comparisons
    if all(each.low is None for each in found):
        return None
    models = list(dict.fromkeys(each.model for each in sorted(finding.deciding, key=_ratio)))
    keys, axis = legend.keys(models), axis_title(pool, finding.reference)
    labels = short_labels(models, LABEL)
    if len(found) <= _MOST_IN_ONE_PANEL:
        found = sorted(found, key=lambda each: models.index(each.model))
        names = {model: f"{labels[model]}, " if len(models) > 1 else "" for model in models}
        rows = {"budgets": _rows(found, [names[c.model] + wording.at(c.cost) for c in found])}
        panels = [_forest("budgets", "", axis, keys, 400)]
    else:
        rows, panels = {}, []
        for cost in dict.fromkeys(each.cost for each in found):
            own = sorted((c for c in found if c.cost == cost), key=lambda c: models.index(c.model))
            rows[cost] = _rows(own, [labels[each.model] for each in own])
            panels.append(_forest(cost, wording.at(cost).capitalize(), axis, keys, 230))
    caption = f"The verdict's ratios and intervals. Left of 1 is better. {_CUT}"
    return Figure("comparisons", caption, panels, rows=rows)


def ranks(finding: Finding, legend: Legend) -> Figure | None:
    rank = {each.model: each.mean_rank for each in finding.standings if each.mean_rank is not None}
    if len(rank) < 3 or finding.datasets < 2:
        return None
    models = sorted(rank, key=rank.__getitem__)
    rows = pl.DataFrame(
        {
            "model": models,
            "label": list(short_labels(models, LABEL).values()),
            "rank": [rank[model] for model in models],
        }
    )
    x = linear("rank", "mean rank (1 is best)", domain=[1, len(models)], nice=False)
    x["axis"] |= {"values": list(range(1, len(models) + 1)), "tickCount": 12, "format": "d"}
    at = {"x": x, "y": _names()}
    colour = _unexplained(legend.keys(models))
    written = {"field": "rank", "format": ".2f", "type": "quantitative"}
    layers = [
        layer("ranks", {"type": "rule", "opacity": 0.45}, x2={"datum": 1}, **at, **colour),
        layer("ranks", {"type": "circle", "size": 80, "opacity": 1}, **at, **colour),
        layer("ranks", {"type": "text", "align": "left", "dx": 9}, text=written, **at),
    ]
    return Figure(
        "ranks",
        "Mean ranks, over the datasets on which every model has a result.",
        [panel("ranks", "", layers, 400, {"step": 22})],
        rows={"ranks": rows},
    )


def _ratio(comparison: Comparison) -> float:
    return comparison.ratio


def axis_title(pool: Pool, against: str) -> str:
    return f"{pool.measure} / that of {short_labels([against], LABEL)[against]}"


def _rows(found: Sequence[Comparison], labels: Sequence[str]) -> pl.DataFrame:
    rows = [(c.model, c.ratio, c.low, c.high) for c in found]
    schema = {"model": pl.String} | dict.fromkeys(_NUMBERS, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").with_columns(label=pl.Series(labels))


def _names() -> Spec:
    axis = {"title": None, "ticks": False, "domain": False, "labelPadding": 8, "labelOpacity": 1}
    return {"field": "label", "type": "nominal", "sort": None, "axis": axis}


def _unexplained(keys: Sequence[Key]) -> Spec:
    """Colours with no legend, where the rows carry the models' names."""
    return {"color": coloured(keys)["color"] | {"legend": None}}


def _unity(rows: str, x: Spec) -> Spec:
    return layer(
        rows,
        {"type": "rule", "color": INK, "opacity": 0.6},
        {"aggregate": [{"op": "count", "as": "all"}]},
        {"calculate": "1", "as": "one"},
        x=x | {"field": "one"},
    )


def _forest(
    rows: str, title: str, axis: str, keys: Sequence[Key], width: int, abreast: bool = False
) -> Spec:
    """The axis holds every ratio and 1. One wide interval is cut, not let to squeeze the rest."""
    extremes = [{"op": op, "field": "ratio", "as": op} for op in ("min", "max")]
    limits = (
        {"joinaggregate": extremes},
        {"calculate": "max(pow(max(datum.max, 1) / min(datum.min, 1), 0.4), 1.6)", "as": "room"},
        {
            "calculate": "max(datum.low || datum.ratio, min(datum.min, 1) / datum.room)",
            "as": "from",
        },
        {"calculate": "min(datum.high || datum.ratio, max(datum.max, 1) * datum.room)", "as": "to"},
    )
    x = logarithmic("ratio", axis, f"{rows}_x")
    shared = {"y": _names(), "opacity": faded()}
    shared |= coloured(keys) if rows == "ratios" else _unexplained(keys)
    step = 22
    if abreast:
        shared["yOffset"] = {"field": "model", "sort": [key.name for key in keys]}
        step = 10

    def arrow(side: str, end: str, cut: str) -> Spec:
        mark = {"type": "point", "shape": f"triangle-{side}", "filled": True, "size": 55}
        return layer(rows, mark, *limits, {"filter": cut}, x=x | {"field": end}, **shared)

    bar = {"type": "rule", "strokeWidth": 1.8}
    named = [{"field": "dataset"}] if rows == "ratios" else []
    dot = {"type": "circle", "size": 60, "cursor": "pointer" if named else "default"}
    layers = [
        _unity(rows, x),
        layer(rows, bar, *limits, x=x | {"field": "from"}, x2={"field": "to"}, **shared),
        arrow("left", "from", "datum.low && datum.low < datum.from"),
        arrow("right", "to", "datum.high > datum.to"),
        layer(rows, dot, x=x, tooltip=[*named, *tooltip(**_NUMBERS)], **shared),
    ]
    return panel(rows, title, layers, width, {"step": step})
