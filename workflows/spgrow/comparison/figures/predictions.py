"""Predictions against the truth."""

from collections.abc import Sequence

import polars as pl
from matplotlib.figure import Figure

from spgrow.comparison.figures.canvas import GREY, colours, keys, label, panels
from spgrow.comparison.pool import Pool


def predictions(pool: Pool, datasets: Sequence[str], models: Sequence[str]) -> Figure | None:
    points = pool.predictions.filter(
        pl.col("prediction").is_finite(),
        pl.col("dataset").is_in(datasets),
        pl.col("model").is_in(models),
    )
    datasets = [name for name in datasets if name in points["dataset"]]
    if not datasets:
        return None
    colour = colours(pool)
    size = 1.9 if len(datasets) > 2 else 2.7
    figure, axes = panels(len(datasets), keys(colour, models), size=(size, size))
    for panel, name in zip(axes, datasets, strict=True):
        for model in models:
            own = points.filter(dataset=name, model=model)["truth", "prediction"].to_numpy().T
            panel.plot(*own, "o", color=colour[model], markersize=3, alpha=0.55, markeredgewidth=0)
        ends = points.filter(dataset=name)["truth"].sort().gather([0, -1]).to_list()
        panel.plot(ends, ends, color=GREY, linewidth=0.8)
        panel.locator_params(nbins=3)
        panel.set(title=label(name, 24), xlabel="truth", ylabel="prediction")
    return figure
