"""The error of the trials against each searched setting, and the settings' importances."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spgrow.comparison.figures.canvas import colours, keys, label, logarithmic, panels
from spgrow.comparison.importance import importances, settings
from spgrow.comparison.pool import Pool

_BINS = 8


def search(pool: Pool) -> Figure | None:
    by_model = settings(pool)
    names = list(dict.fromkeys(name for each in by_model.values() for name in each))
    trials = (
        pool.trials.filter(pl.col("value") > 0, state="complete")
        .with_columns(excess=pl.col("value") / pl.min("value").over("dataset", "split", "model"))
        .filter(pl.len().over("dataset", "split", "model") > 1)
    )
    if not names or trials.is_empty():
        return None
    colour, shares = colours(pool), importances(pool)
    models = [model for model in by_model if by_model[model] and model in trials["model"]]
    count = len(names) + bool(shares)
    figure, axes = panels(
        count, keys(colour, models), columns=2 if count == 4 else 3, size=(2.7, 2)
    )
    error = "training" if pool.goal == "fit" else "validation"
    for panel, name in zip(axes, names, strict=False):
        searchers = [model for model in models if name in by_model[model]]
        _setting(panel, trials.filter(pl.col("model").is_in(searchers)), name, colour)
        panel.set(xlabel=name, ylabel=f"{error} MSE / best trial's")
    for at, (model, share) in enumerate(shares.items()):
        rows = np.array([names.index(name) for name in share]) + _offset(at, len(shares))
        axes[-1].barh(rows, list(share.values()), 0.7 / len(shares), color=colour[model])
    if shares:
        axes[-1].set_yticks(range(len(names)), [name.replace("_", "\n") for name in names], size=8)
        axes[-1].set(xlabel="importance (PED-ANOVA)", ylim=(len(names) - 0.5, -0.5))
    return figure


def _setting(panel: Axes, trials: pl.DataFrame, name: str, colour: dict[str, str]) -> None:
    """The median and the quartiles of the trials at each value, or in each bin of values."""
    trials = trials.select("model", "excess", x=name).drop_nulls()
    if trials.is_empty():
        return
    values = trials["x"].unique().sort()
    continuous = values.dtype.is_numeric() and len(values) > _BINS
    wide = continuous and values[0] > 0 and values[-1] > 15 * values[0]
    if continuous:
        x = pl.col("x").log() if wide else pl.col("x")
        place = ((x - x.min()) / (x.max() - x.min()) * _BINS).floor().clip(0, _BINS - 1)
    else:
        place = pl.col("x").cast(pl.String if values.dtype == pl.Boolean else values.dtype)
        place = place.rank("dense") - 1
    quartiles = [pl.quantile("excess", q, "linear").alias(str(q)) for q in (0.25, 0.5, 0.75)]
    groups = (
        trials.with_columns(place=place)
        .group_by("model", "place")
        .agg(*quartiles, at=pl.median("x") if continuous else pl.first("place"))
        .sort("place")
    )
    models = [model for model in colour if model in groups["model"]]
    for index, model in enumerate(models):
        low, mid, high, at = groups.filter(model=model).drop("model", "place").to_numpy().T
        if continuous:
            panel.fill_between(at, low, high, color=colour[model], alpha=0.18, linewidth=0)
        else:
            at = at + _offset(index, len(models)) / 2
            panel.vlines(at, low, high, color=colour[model], alpha=0.45, linewidth=3)
        panel.plot(at, mid, "o-" if continuous else "o", color=colour[model], markersize=4)
    if not continuous:
        texts = [f"{v:.3g}" if isinstance(v, float) else label(str(v), 10) for v in values]
        panel.set_xticks(range(len(values)), texts, size=9 if len(values) < 5 else 7)
        panel.set_xlim(-0.5, len(values) - 0.5)
    if wide:
        logarithmic(panel, "x")
    logarithmic(panel, "y")


def _offset(index: int, count: int) -> float:
    """Where one of `count` marks stands beside the others of its category."""
    return 0.7 * ((index + 0.5) / count - 0.5)
