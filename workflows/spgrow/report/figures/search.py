"""The error of the trials against each searched setting, and the settings' importances."""

from collections.abc import Sequence

import polars as pl

from spgrow.comparison.pool import Pool
from spgrow.report.figures.figure import (
    BAND,
    Figure,
    Key,
    Spec,
    coloured,
    faded,
    layer,
    linear,
    logarithmic,
    only_featured,
    panel,
    tooltip,
)
from spgrow.report.figures.front import SEARCH, tuned_on
from spgrow.report.figures.labels import short_labels
from spgrow.report.figures.legend import Legend
from spgrow.report.importance import (
    FEWEST_TRIALS,
    importances,
    searched_by_any,
    setting_column,
    settings,
)

_BINS = 8
_WIDE = 15  # a range over this factor gets a log axis
_CAPTION = (
    "Each trial's error over the best of its search: medians and quartiles. The sampler tries"
    " good settings together, so these are associations."
)
_IMPORTANCES = (
    " Importances are Optuna's, averaged over a sample of the searches that have"
    f" {FEWEST_TRIALS} complete trials or more."
)


def search(pool: Pool, legend: Legend) -> Figure | None:
    by_model = settings(pool)
    trials = (
        pool.trials.filter(pl.col("value") > 0, state="complete")
        .with_columns(excess=pl.col("value") / pl.min("value").over(SEARCH))
        .filter(pl.len().over(SEARCH) > 1)
    )
    keys = legend.keys(model for model in trials["model"].unique() if by_model[model])
    rows, panels = {}, []
    for place, setting in enumerate(searched_by_any(pool)):
        searchers = [model for model, names in by_model.items() if setting in names]
        own = trials.filter(pl.col("model").is_in(searchers))
        own = own.select("model", "excess", x=setting_column(pool, setting)).drop_nulls()
        if own.height:
            name = f"setting{place}"
            y = logarithmic("mid", f"{tuned_on(pool)} / best trial's", f"{name}_y")
            many = own["x"].dtype.is_numeric() and own["x"].n_unique() > _BINS
            rows[name], layers = (_range if many else _choice)(name, own, setting, y, keys)
            panels.append(panel(name, "", layers, height=160))
    if not panels:
        return None
    caption = _CAPTION
    if shares := importances(pool):
        listed = [(model, *item) for model, share in shares.items() for item in share.items()]
        rows["importances"] = pl.DataFrame(listed, ["model", "setting", "share"], orient="row")
        panels.append(_importances(keys))
        caption += _IMPORTANCES
    columns = 2 if len(panels) == 4 else 3
    return Figure("search", caption, panels, keys, rows, featured=legend.featured, columns=columns)


def _quartiles(trials: pl.DataFrame, place: pl.Expr, x: pl.Expr) -> pl.DataFrame:
    shares = {"low": 0.25, "mid": 0.5, "high": 0.75}
    parts = {name: pl.quantile("excess", share, "linear") for name, share in shares.items()}
    groups = trials.group_by("model", place=place).agg(x.alias("x"), trials=pl.len(), **parts)
    return groups.sort("place", "model").drop("place")


def _range(
    name: str, trials: pl.DataFrame, setting: str, y: Spec, keys: Sequence[Key]
) -> tuple[pl.DataFrame, list[Spec]]:
    """The trials in bins of a number."""
    values = trials["x"].sort()
    wide = values[0] > 0 and values[-1] > _WIDE * values[0]
    value = pl.col("x").log() if wide else pl.col("x")
    place = ((value - value.min()) / (value.max() - value.min()) * _BINS).floor().clip(0, _BINS - 1)
    x = logarithmic("x", setting, f"{name}_x") if wide else linear("x", setting)
    at = {"x": x, **coloured(keys)}
    band = {"y": y | {"field": "low"}, "y2": {"field": "high"}}
    return _quartiles(trials, place, pl.median("x")), [
        layer(name, BAND, only_featured(), **at, **band),
        layer(name, {"type": "line", "strokeWidth": 1.8}, y=y, opacity=faded(), **at),
        _medians(name, y, at),
    ]


def _choice(
    name: str, trials: pl.DataFrame, setting: str, y: Spec, keys: Sequence[Key]
) -> tuple[pl.DataFrame, list[Spec]]:
    """The trials at each of a few values."""
    if trials["x"].dtype == pl.Boolean:
        trials = trials.cast({"x": pl.String})
    rows = _quartiles(trials, pl.col("x"), pl.first("x"))
    texts = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in rows["x"]]
    labels = short_labels(texts, 12)
    slanted = len(labels) * max(map(len, labels.values())) > 36
    axis = {"title": setting, "labelAngle": -35 if slanted else 0}
    at = {
        "x": {"field": "x", "type": "nominal", "sort": None, "axis": axis},
        "xOffset": {"field": "model", "sort": [key.name for key in keys]},
        **coloured(keys),
    }
    at["x"]["scale"] = {"paddingInner": 0.45, "paddingOuter": 0.25}
    spread = {"y": y | {"field": "low"}, "y2": {"field": "high"}, "opacity": faded(0.4)}
    return rows.with_columns(x=pl.Series([labels[text] for text in texts])), [
        layer(name, {"type": "rule", "strokeWidth": 3}, **at, **spread),
        _medians(name, y, at),
    ]


def _medians(name: str, y: Spec, at: Spec) -> Spec:
    tip = tooltip(mid="median", trials="trials")
    return layer(name, {"type": "circle", "size": 32}, y=y, opacity=faded(), tooltip=tip, **at)


def _importances(keys: Sequence[Key]) -> Spec:
    order = {"field": "share", "op": "mean", "order": "descending"}
    axis = {"title": None, "grid": True, "ticks": False, "labelPadding": 9, "labelLimit": 110}
    dots = layer(
        "importances",
        {"type": "circle", "size": 60},
        x=linear("share", "importance (PED-ANOVA)", zero=True),
        y={"field": "setting", "type": "nominal", "sort": order, "axis": axis},
        opacity=faded(0.85),
        tooltip=tooltip(share="importance"),
        **coloured(keys),
    )
    return panel("importances", "", [dots], 210, 160)
