"""The winners' curves of error against size, brought onto one grid of widths."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from spgrow.comparison.pool import RUN, Pool, geometric_mean

CEILING = 30  # times the naive error: one above it would flatten the rest of a panel

_WIDTHS = 24
_POINTS = 80_000  # over all datasets and models, which bounds the page's size
_FEWEST_WIDTHS = 8
_ORIGIN = 0.5  # the width at which a run is taken to have the naive error, on a log axis


def sized(pool: Pool) -> list[str]:
    """The models that have a curve."""
    return [model for model in pool.models if "neurons" in pool.learners[model].costs]


def bands(pool: Pool) -> pl.DataFrame:
    """For each dataset, model and `point` of one grid: the size, and each error's mean and band.

    Schedules differ between runs, so each run is interpolated on the grid. It starts from the
    naive error, and stays at its last error once it has stopped growing. A point is `measured`
    once most of the runs have had their first stage.
    """
    curves = (
        pool.winner_curves.filter(pl.col("model").is_in(sized(pool)))
        .sort(*RUN, "neurons")
        .with_columns(run=pl.struct(RUN).rle_id())
    )
    naive = [f"naive_{error}" for error in pool.errors]
    runs = (
        curves.group_by("run", maintain_order=True)
        .agg(
            pl.first("dataset", "model", "parameters", *naive),
            start=pl.min("neurons"),
            end=pl.max("neurons"),
        )
        .with_columns(longest=pl.max("end").over("dataset", "model"))
    )
    grid = _grid(curves["neurons"], runs)
    wanted = np.minimum(grid, runs["end"].to_numpy()[:, None])  # (runs, points)

    def along(column: str, origin: pl.Series) -> pl.Series:
        return pl.Series(column, _interpolated(curves, column, origin.to_numpy(), wanted))

    def summary(error: str) -> list[pl.Expr]:
        # Over each split's own naive error, or a band would show mostly how hard the splits are.
        own = pl.col(error) / pl.col(f"naive_{error}")
        parts = {
            "low": own.quantile(0.25, "linear"),
            "mid": pl.mean(error) / pl.mean(f"naive_{error}"),  # as a dataset is scored
            "high": own.quantile(0.75, "linear"),
        }
        return [part.alias(f"{error}_{name}") for name, part in parts.items()]

    return (
        runs[np.repeat(np.arange(runs.height), len(grid))]
        .with_columns(
            *(along(error, runs[f"naive_{error}"]) for error in pool.errors),
            along("parameters", runs["parameters"] * _ORIGIN / runs["start"]),
            point=pl.Series(np.tile(grid, runs.height)),
        )
        .with_columns(neurons=pl.min_horizontal("point", "longest"))
        .group_by("dataset", "model", "point", maintain_order=True)
        .agg(
            pl.first("neurons"),
            pl.median("parameters"),
            *(part for error in pool.errors for part in summary(error)),
            measured=(pl.col("point") >= pl.col("start")).mean() > 0.5,
        )
    )


def own_curves(banded: pl.DataFrame) -> pl.DataFrame:
    """The rows to draw for each dataset by itself."""
    measured = banded.filter("measured")
    return _capped(
        measured.unique(["dataset", "model", "neurons"], keep="first", maintain_order=True)
    )


def mean_curves(banded: pl.DataFrame, datasets: Sequence[str]) -> pl.DataFrame:
    """The rows to draw for the geometric mean over `datasets`."""
    return _capped(
        banded.filter(pl.col("dataset").is_in(datasets))
        .group_by("model", "point", maintain_order=True)
        .agg(geometric_mean(pl.exclude("dataset", "measured")), pl.all("measured"))
    )


def own_levels(pool: Pool, errors: pl.DataFrame) -> pl.DataFrame:
    """The errors of what has no curve: baselines and estimators. `errors` is `by_dataset(pool)`."""
    flat = errors.filter(~pl.col("model").is_in(sized(pool)))
    return flat.select("dataset", "model", pl.col(pool.errors).clip(upper_bound=CEILING))


def mean_levels(levels: pl.DataFrame, datasets: Sequence[str]) -> pl.DataFrame:
    """Of those that all of `datasets` have."""
    return (
        levels.filter(pl.col("dataset").is_in(datasets))
        .filter(pl.len().over("model") == len(datasets))
        .group_by("model", maintain_order=True)
        .agg(geometric_mean(pl.exclude("dataset")))
    )


def _capped(curves: pl.DataFrame) -> pl.DataFrame:
    errors = pl.col("^.*_(low|mid|high)$").clip(upper_bound=CEILING)
    return curves.with_columns(errors).drop("point")


def _grid(widths: pl.Series, runs: pl.DataFrame) -> NDArray[np.float64]:
    """The widths that were trained, or else an even spread of them on a log axis."""
    curves = max(runs.n_unique(["dataset", "model"]), 1)
    most = min(max(_POINTS // curves, _FEWEST_WIDTHS), _WIDTHS)
    trained = widths.unique().sort().to_numpy().astype(float)
    if len(trained) <= most:
        return trained
    spread = np.geomspace(trained[0], trained[-1], most)
    return np.unique(trained[np.abs(np.log(trained / spread[:, None])).argmin(axis=1)])


def _interpolated(
    curves: pl.DataFrame, column: str, origins: NDArray[np.float64], wanted: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Along straight lines on log axes. `origins` is (runs,), `wanted` (runs, points) widths."""
    if curves.is_empty():
        return np.empty(0)
    # Laid end to end, all the runs are interpolated in one call.
    stride = np.log(wanted.max() / _ORIGIN) + 1
    starts = np.arange(len(origins)) * stride
    known = starts[curves["run"].to_numpy()] + np.log(curves["neurons"].to_numpy() / _ORIGIN)
    firsts = np.searchsorted(known, starts)
    values = np.insert(curves[column].to_numpy().astype(float), firsts, origins)
    logs = np.interp(
        (starts[:, None] + np.log(wanted / _ORIGIN)).ravel(),
        np.insert(known, firsts, starts),
        np.log(np.maximum(values, 1e-12)),
    )
    return np.asarray(np.exp(logs))
