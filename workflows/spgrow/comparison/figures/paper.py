"""The paper's plots: its neuron, its series, and the neurons needed for each error."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from scipy.special import expit

from spgrow.comparison import paper
from spgrow.comparison.figures.canvas import BLUE, GREY, colours, key, keys, label, panels
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.data.loading import load
from spgrow.data.source import Source
from spgrow.errors import SpgrowError

_UNITS = {
    paper.EXCHANGE_RATE: ("business day", "euros per dollar"),
    paper.BONDS: ("month", "yield"),
}


def neuron() -> Figure:
    figure, (gate, spare) = panels(2, {}, size=(3.3, 2.8))
    x = np.linspace(-1, 1, 201)
    gate.plot([-1, 0, 0, 1], [0, 0, 1, 1], color=GREY, linestyle="--", label="step")
    gate.plot(x, expit(10 * x), color=BLUE, linewidth=1.8, label="sigmoid, k = 10")
    gate.set(title="The gate", xlabel="Sh", ylabel="weight of S+")
    gate.legend(loc="upper left")
    surface = figure.add_axes((0.52, 0.04, 0.44, 0.86), projection="3d")
    spare.remove()
    plus, side = np.meshgrid(np.linspace(-3, 3, 21), np.linspace(-3, 3, 21))
    output = expit(2 * side) * plus + expit(-2 * side) * 5 * plus
    surface.plot_surface(plus, side, output, cmap="viridis", linewidth=0)  # type: ignore[attr-defined]
    surface.set(title="The activation at S- = 5 S+, k = 2", xlabel="S+", ylabel="Sh", zlabel="SP")
    surface.locator_params(nbins=4)
    return figure


def series(names: Mapping[str, str]) -> Figure | None:
    """None where the series cannot be had: stored results hold no rows."""
    source = Source.model_validate({"suite": "paper", "names": list(names)})
    try:
        datasets = load([source], Path()).datasets
    except SpgrowError:
        return None
    figure, axes = panels(len(datasets), {}, size=(4, 2.2))
    for panel, dataset in zip(axes, datasets, strict=True):
        panel.plot(dataset.y, color=GREY, linewidth=1.1)
        step, unit = _UNITS[dataset.name]
        panel.set(title=dataset.name, xlabel=step, ylabel=unit)
    return figure


def needed(pool: Pool, banded: pl.DataFrame, names: Mapping[str, str]) -> Figure:
    """The curves on their side, as the paper has them."""
    colour, models = colours(pool), (paper.pair(pool) or ())[::-1]
    legend = keys(colour, models) | {"the paper's levels": key(GREY, "--")}
    figure, axes = panels(len(names), legend, size=(4, 2.9))
    for panel, (own, name) in zip(axes, names.items(), strict=True):
        for model in models:
            curve = banded.filter("measured", dataset=name, model=model)
            low, mid, high = (curve[f"{pool.error}_{part}"] for part in ("low", "mid", "high"))
            panel.fill_betweenx(curve["neurons"], low, high, color=colour[model], alpha=0.18, lw=0)
            panel.plot(mid, curve["neurons"], color=colour[model], linewidth=1.8)
        for level in paper.levels(own):
            panel.axvline(level, color=GREY, linestyle="--", linewidth=1.2)
        panel.set(title=label(name), ylabel="neurons", ylim=(0, None))
        panel.set_xlabel(f"{ERROR_WORDS[pool.error]} MSE / naive MSE")
    return figure
