"""Error against size, with bands across splits and seeds."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import LineStyleType

from spgrow.comparison.figures.canvas import GREY, colours, key, keys, logarithmic, panels
from spgrow.comparison.pool import ERROR_WORDS, RUN, Error, Pool, geometric_mean

_WIDTHS = 24
_QUARTILES = {"low": 0.25, "mid": 0.5, "high": 0.75}
_LINES: dict[str, LineStyleType] = {
    "naive": ":",
    "linear": "--",
    "seasonal-naive": "-.",
    "boosting": "-",
}
_CEILING = 30  # times the naive MSE: an error above it would flatten the rest of the panel


def bands(pool: Pool) -> pl.DataFrame:
    """For each dataset, model and `point` of one grid: the size, and quartiles of each error.

    Schedules differ between runs, so each run is interpolated on the grid. It starts from the
    naive error at no neurons, and stays at its last error once it has stopped growing. A point
    is `measured` once most of the runs have had their first stage.
    """
    curves = pool.winner_curves.with_columns(run=pl.struct(RUN).rle_id())
    runs = (
        curves.group_by("run", maintain_order=True)
        .agg(pl.first("dataset", "model"), start=pl.min("neurons"), end=pl.max("neurons"))
        .with_columns(longest=pl.max("end").over("dataset", "model"))
    )
    widest = int(runs["end"].to_numpy().max())
    grid = np.union1d(np.geomspace(1, widest, _WIDTHS).round(), pool.sources["max_neurons"])
    # Laid end to end, all the runs are interpolated in one call.
    starts = runs["run"].to_numpy()[:, None] * (widest + 1.0)  # (runs, 1)
    wanted = starts + np.minimum(grid, runs["end"].to_numpy()[:, None])  # (runs, points)
    known = curves["run"].to_numpy() * (widest + 1.0) + curves["neurons"].to_numpy()
    firsts = np.searchsorted(known, starts[:, 0])

    def along(values: pl.Series, origin: float) -> np.ndarray:
        points = (
            np.insert(known, firsts, starts[:, 0]),
            np.insert(values.to_numpy(), firsts, origin),
        )
        return np.asarray(np.interp(wanted.ravel(), *points))

    return (
        runs[np.repeat(np.arange(runs.height), len(grid))]
        .with_columns(
            *(pl.Series(e, np.exp(along(curves[e].log(), 0))) for e in pool.errors),
            point=np.tile(grid, runs.height),
            each=along(curves["parameters"].cast(pl.Float64), 0) / (wanted - starts).ravel(),
        )
        .with_columns(neurons=pl.min_horizontal("point", "longest"))
        .group_by("dataset", "model", "point", maintain_order=True)
        .agg(
            pl.first("neurons"),
            *(
                pl.quantile(error, share, "linear").alias(f"{error}_{name}")
                for error in pool.errors
                for name, share in _QUARTILES.items()
            ),
            measured=(pl.col("point") >= pl.col("start")).mean() > 0.5,
            parameters=pl.median("each") * pl.first("neurons"),
        )
    )


def curves(
    pool: Pool, banded: pl.DataFrame, datasets: list[str], title: str, most_panels: int
) -> Figure:
    """The geometric mean over `datasets` of their curves."""
    chosen = pl.col("dataset").is_in(datasets)
    pooled = (
        banded.filter(chosen)
        .group_by("model", "point", maintain_order=True)
        .agg(geometric_mean(pl.exclude("dataset", "measured")), pl.all("measured"))
    )
    levels = (
        pool.scores.filter(chosen, pl.col("model").is_in(pool.baselines))
        .group_by("dataset", "model", maintain_order=True)
        .agg(pl.median(*pool.errors))
        .group_by("model", maintain_order=True)
        .agg(*map(geometric_mean, pool.errors), datasets=pl.len())
        .filter(pl.col("datasets") == pl.max("datasets"))
    )
    colour = colours(pool)
    models = [model for model in pool.models if model in pooled["model"]]
    legend = keys(colour, models) | {name: key(GREY, _LINES[name]) for name in levels["model"]}
    views = [*((error, "neurons") for error in pool.errors), (pool.error, "parameters")][
        :most_panels
    ]
    figure, axes = panels(len(views), legend, title=title)
    for panel, (error, size) in zip(axes, views, strict=True):
        for model in models:
            _draw(panel, pooled.filter(model=model), size, error, colour[model])
        for name, level in levels.select("model", error).iter_rows():
            panel.axhline(level, color=GREY, linestyle=_LINES[name], linewidth=1.2)
        panel.set(title=f"{ERROR_WORDS[error].capitalize()} error by {size}", xlabel=size)
        panel.set_ylabel(f"{ERROR_WORDS[error]} MSE / naive MSE")
        shown = pl.concat(
            [pooled[f"{error}_low"], pooled[f"{error}_high"], levels[error]]
        ).to_numpy()
        logarithmic(panel, "x")
        logarithmic(panel, "y", _padded(shown.min(), min(shown.max(), _CEILING)))
    return figure


def _draw(panel: Axes, curve: pl.DataFrame, size: str, error: Error, colour: str) -> None:
    lead_in = curve.head(curve.filter(measured=False).height + 1)
    if lead_in.height > 1:
        panel.plot(lead_in[size], lead_in[f"{error}_mid"], color=colour, linewidth=0.7)
    curve = curve.tail(curve.height - lead_in.height + 1)
    low, mid, high = (curve[f"{error}_{name}"].to_numpy() for name in _QUARTILES)
    sizes = curve[size].to_numpy()
    panel.fill_between(sizes, low, high, color=colour, alpha=0.18, linewidth=0)
    panel.plot(sizes, mid, color=colour, linewidth=1.8, marker="o" if np.ptp(sizes) == 0 else "")


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = max((high / low) ** 0.05, 1.01)
    return low / margin, high * margin
