"""Losses as shares of the naive loss, so that datasets in any units can be set side by side."""

from collections.abc import Mapping

import polars as pl

NAIVE = "naive"

# Losses further than this from the naive one are round-off or overflow. Clipping them keeps
# every ratio finite: two exact fits tie, and a prediction that overflowed is a loss.
_EXTREME = 1e12


def over_naive(
    frame: pl.DataFrame, scores: pl.DataFrame, columns: Mapping[str, str]
) -> pl.DataFrame:
    """`frame` with `columns`, such as "test" from "test_mse", over the dataset's naive loss.

    That is the mean over the splits in `scores`: one split's own may be 0, or hold the only
    outlier. It comes along on the same scale, as `naive_test`.
    """
    naive = scores.filter(model=NAIVE).select(
        "dataset",
        "split",
        *(pl.col(loss).alias(f"naive_{error}") for error, loss in columns.items()),
        *(_unit(loss, columns["train"]).alias(f"unit_{error}") for error, loss in columns.items()),
    )
    shares = {}
    for error, loss in columns.items():
        shares[error] = _share(loss, f"unit_{error}")
        shares[f"naive_{error}"] = _share(f"naive_{error}", f"unit_{error}")
    joined = frame.join(naive, on=["dataset", "split"], maintain_order="left")
    return joined.with_columns(**shares).drop(f"unit_{error}" for error in columns)


def _unit(loss: str, training_loss: str) -> pl.Expr:
    """Where the naive forecast is exact on every test row, its training loss sets the scale."""
    own, training = pl.mean(loss).over("dataset"), pl.mean(training_loss).over("dataset")
    return pl.when(own > training / _EXTREME).then(own).otherwise(training)


def _share(loss: str, unit: str) -> pl.Expr:
    share = (pl.col(loss) / pl.col(unit)).fill_nan(None).fill_null(_EXTREME)
    nothing_to_predict = pl.col(unit) == 0
    return pl.when(nothing_to_predict).then(1.0).otherwise(share.clip(1 / _EXTREME, _EXTREME))
