"""Made-up rows that a saved model takes, and what it gives: for a signature. Needs no Polars."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from spgrow.data.clock import following
from spgrow.data.encoding import Encoder
from spgrow.data.schema import Clock, Column, Schema, listed_names
from spgrow.model.storage import unpack

_START = np.array([19723.0])  # 1 January 2024
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,8})\.(0|[0-9]{0,3}[1-9])")


@dataclass(frozen=True)
class Example:
    inputs: dict[str, list[Any]]  # JSON values, of every column that `predict` reads
    optional: set[str]  # those that may be absent
    outputs: dict[str, str]  # pyfunc's columns: double, long, boolean, string or datetime


def example(saved: bytes) -> Example:
    """Numbers are their training means, so that no row of the user's is given away."""
    stored = unpack(saved)
    schema, series = stored.schema, stored.schema.series
    usual = {
        column.name: _usual(schema, stored.steps[-1].encoder, column) for column in schema.columns
    }
    if series is None:
        outputs = {"prediction": label_type(schema.classes) if schema.classes else "double"}
        outputs |= {f"p_{label}": "double" for label in schema.classes}
        return Example({name: [value] for name, value in usual.items()}, set(), outputs)

    future = series.horizon if any(column.known_ahead for column in schema.columns) else 0
    rows = series.lags + future
    inputs = {name: [value] * rows for name, value in usual.items()}
    inputs[schema.target][series.lags :] = [None] * future
    outputs = {"step": "long"}
    if clock := series.clock:
        inputs |= _times(clock, rows)
        outputs["time"] = "double" if clock.step % 1 else "long"
        if clock.kind == "date":
            outputs["time"] = "datetime"
    optional = set()
    if series.member:
        column, key = series.member
        inputs[column], optional = [key] * rows, {column}
    return Example(inputs, optional, outputs | {"prediction": "double"})


def label_type(classes: tuple[str, ...]) -> str:
    """The type of a predicted label: text, unless another is spelt the very same."""
    if set(classes) <= {"true", "false"}:
        return "boolean"
    if all(_WHOLE.fullmatch(label) for label in classes):
        return "long"
    if all(_DECIMAL.fullmatch(label) for label in classes):
        return "double"
    return "string"


def _usual(schema: Schema, encoder: Encoder, column: Column) -> Any:
    if column.kind == "category":
        return column.categories[0]
    means = dict(zip(encoder.numbers.tolist(), encoder.fill.tolist(), strict=True))
    mean = means.get([feature.column for feature in schema.features].index(column), 0.0)
    return str(np.datetime64(round(mean), "D")) if column.kind == "date" else mean


def _times(clock: Clock, rows: int) -> dict[str, list[Any]]:
    """The first time column holds the whole time, and any others add nothing to it."""
    first, *others = listed_names(clock.column)
    times = following(clock, _START if clock.kind == "date" else np.zeros(1), rows)
    cells = times.tolist()
    if clock.kind == "date":
        moments = np.round(times * 86_400_000).astype("M8[ms]")
        cells = np.datetime_as_string(moments, "ms" if clock.step < 1 else "D").tolist()
    return {first: cells} | {name: [0] * rows for name in others}
