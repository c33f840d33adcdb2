"""Every series of a long table, each forecast by its own model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from spgrow.data.columns import read_keys
from spgrow.data.source import Spelling
from spgrow.errors import InputError
from spgrow.model.forecast import Observed, forecast, member_places
from spgrow.model.model import Model
from spgrow.model.new_rows import Prediction, open_rows


def member(model: Model) -> tuple[str, str] | None:
    """The id column of the model's long table, if it is of one, and its own id."""
    return model.schema.series.member if model.schema.series else None


def forecast_all(models: Sequence[Model], given: Any, spelling: Spelling) -> Prediction:
    """The models are of one long table. A series that cannot be forecast is noted and left out."""
    schema, members = models[0].schema, [found for found in map(member, models) if found]
    column, ids = members[0][0], [key for _, key in members]
    observed = Observed.read(schema, open_rows(schema, given, spelling))
    table = observed.table
    keys = read_keys(table, table.find(column))
    places = member_places(keys, ids)
    notes, frames = list(table.notes), []
    if len(strangers := keys.filter(places < 0).unique().sort()):
        notes.append(
            f"series that the study has no model of: {len(strangers):,}, as {strangers[0]!r}"
        )
    for place in np.unique(places[places >= 0]).astype(np.int64):
        model, key = models[place], ids[place]
        try:
            found = forecast(model.schema, model.steps, observed, np.flatnonzero(places == place))
        except InputError as error:
            notes.append(f"{key!r} is left out: {error}")
            continue
        notes += [f"{key!r}: {note}" for note in found.notes]
        name = "id" if column in found.frame.columns else column
        frames.append(found.frame.select(pl.lit(key).alias(name), pl.all()))
    if not frames:
        raise InputError(f"No series of {table.label} can be forecast: {notes[-1]}")
    if len({frame.schema.get("time") for frame in frames}) > 1:  # such as in several zones
        frames = [frame.with_columns(pl.col("time").cast(pl.String)) for frame in frames]
    return Prediction(pl.concat(frames), tuple(notes))
