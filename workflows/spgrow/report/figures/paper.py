"""The paper's plots: its neuron, its series, and the neurons needed for each error."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from spgrow.colours import BLUE
from spgrow.comparison import paper
from spgrow.comparison.pool import ERROR_WORDS, Pool
from spgrow.data.loading import load
from spgrow.data.source import Source
from spgrow.errors import SpgrowError
from spgrow.report.figures.bands import bands, own_curves
from spgrow.report.figures.curves import BANDS, over_naive
from spgrow.report.figures.figure import (
    BAND,
    GREY,
    Figure,
    Key,
    coloured,
    faded,
    layer,
    linear,
    panel,
)
from spgrow.report.figures.legend import Legend

_UNITS = {
    paper.EXCHANGE_RATE: ("business day", "euros per dollar"),
    paper.BONDS: ("month", "yield"),
}
_LEVELS = Key("the paper's levels", GREY, (6, 3))
_LINE = {"type": "line", "strokeWidth": 2}


def paper_figures(every: Sequence[Pool], legend: Legend) -> Iterator[Figure]:
    shown: dict[str, str] = {}
    for pool in every:
        if names := paper.series(pool):
            shown |= names
            yield _needed(pool, names, legend)
    if shown:
        yield from _series(shown)
        yield _neuron()


def _needed(pool: Pool, names: Mapping[str, str], legend: Legend) -> Figure:
    """The curves on their side, as the paper has them."""
    models = paper.pair(pool) or ()
    keys = [*legend.keys(models), _LEVELS]
    curves = own_curves(bands(pool.only(names.values()))).filter(pl.col("model").is_in(models))
    x = linear(f"{pool.error}_mid", over_naive(pool, pool.error))
    along = {"y": linear("neurons", "neurons", zero=True), **coloured(keys)}
    band = {"x": x | {"field": f"{pool.error}_low"}, "x2": {"field": f"{pool.error}_high"}}
    rows, panels = {}, []
    for at, (own, name) in enumerate(names.items()):
        curve, levels = f"curves{at}", f"levels{at}"
        rows[curve] = curves.filter(dataset=name)
        rows[levels] = pl.DataFrame({"model": _LEVELS.name, "level": paper.levels(own)})
        layers = [
            layer(curve, BAND | {"orient": "horizontal"}, **band, **along),
            layer(
                levels, {"type": "rule"}, x=x | {"field": "level"}, **coloured(keys, dashed=True)
            ),
            layer(curve, _LINE, x=x, order={"field": "neurons"}, opacity=faded(), **along),
        ]
        panels.append(panel(curve, name, layers, 370, 260))
    error = ERROR_WORDS[pool.error]
    caption = f"Neurons against the {error} error reached. {BANDS}"
    return Figure(f"paper-{error}", caption, panels, keys, rows, featured=models)


def _series(names: Mapping[str, str]) -> Iterator[Figure]:
    """Nothing where the series cannot be had: stored results hold no rows."""
    source = Source.model_validate({"suite": "paper", "names": list(names)})
    try:
        datasets = load([source], Path()).datasets
    except SpgrowError:
        return
    rows, panels = {}, []
    for at, dataset in enumerate(datasets):
        name, (step, unit) = f"series{at}", _UNITS[dataset.name]
        rows[name] = pl.DataFrame({"value": dataset.y}).with_row_index("step")
        mark = {"type": "line", "color": GREY, "strokeWidth": 1.3}
        line = layer(name, mark, x=linear("step", step, nice=False), y=linear("value", unit))
        panels.append(panel(name, dataset.name, [line], 370, 180))
    yield Figure("paper-series", "The values that are forecast.", panels, rows=rows)


def _neuron() -> Figure:
    keys = [Key("step", GREY, (6, 3)), Key("sigmoid, k = 10", BLUE)]
    side = np.linspace(-1, 1, 101)
    step = {"model": keys[0].name, "side": [-1.0, 0.0, 0.0, 1.0], "weight": [0.0, 0.0, 1.0, 1.0]}
    smooth = {"model": keys[1].name, "side": side, "weight": 1 / (1 + np.exp(-10 * side))}
    gate = layer(
        "gate",
        _LINE,
        x=linear("side", "Sh"),
        y=linear("weight", "weight of S+"),
        **coloured(keys, dashed=True),
    )
    cell = 0.25
    plus, side = (grid.ravel() for grid in np.meshgrid(*[np.arange(-3, 3, cell) + cell / 2] * 2))
    share = 1 / (1 + np.exp(-2 * side))
    corners = {"x": plus - cell / 2, "x2": plus + cell / 2, "y": side - cell / 2}
    cells = corners | {"y2": side + cell / 2, "SP": share * plus + (1 - share) * 5 * plus}
    shades = {"scheme": "redblue", "domainMid": 0}
    scale = {"orient": "right", "direction": "vertical", "titleColor": GREY}
    surface = layer(
        "surface",
        {"type": "rect"},
        x=linear("x", "S+"),
        y=linear("y", "Sh"),
        x2={"field": "x2"},
        y2={"field": "y2"},
        fill={"field": "SP", "type": "quantitative", "scale": shades, "legend": scale},
    )
    return Figure(
        "paper-neuron",
        "SP = sigmoid(k Sh) S+ + sigmoid(-k Sh) S-, of its three weighted sums Sh, S+ and S-.",
        [
            panel("gate", "The gate", [gate], 340, 240),
            panel("surface", "The activation at S- = 5 S+, k = 2", [surface], 340, 240),
        ],
        keys,
        {"gate": pl.concat(map(pl.DataFrame, (step, smooth))), "surface": pl.DataFrame(cells)},
    )
