"""What a model makes of new rows: numbers, classes with their probabilities, or a forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sp_core.rows.selection import blocks
from spgrow.data.dataset import Floats
from spgrow.data.schema import Schema
from spgrow.data.source import Spelling
from spgrow.model.example import label_type
from spgrow.model.forecast import Observed, forecast, own_rows
from spgrow.model.new_rows import Prediction, doubts, open_rows, out_of_range, read_values
from spgrow.model.steps import Step


def predict(schema: Schema, steps: Sequence[Step], given: Any, spelling: Spelling) -> Prediction:
    table = open_rows(schema, given, spelling)
    if schema.series:
        observed = Observed.read(schema, own_rows(schema.series, table))
        found = forecast(schema, steps, observed, np.arange(len(observed.values)))
        return Prediction(found.frame, (*table.notes, *found.notes))
    x, step = read_values(schema, table), steps[-1]
    output = step.predict(x)
    columns = _classes(schema.classes, output) if schema.classes else {"prediction": output}
    held = np.concatenate([step.encoder.held(x[at]) for at in blocks(len(x))])
    notes = (*doubts(schema, x), *out_of_range(schema, held, "rows"))
    return Prediction(pl.DataFrame({"row": table.rows, **columns}), (*table.notes, *notes))


def _classes(classes: tuple[str, ...], probabilities: Floats) -> dict[str, Any]:
    """probabilities: (rows, classes)."""
    labels, kind = pl.Series(classes), label_type(classes)
    if kind == "boolean":
        labels = labels == "true"
    elif kind != "string":
        labels = labels.cast(pl.Int64 if kind == "long" else pl.Float64)
    shares = {f"p_{label}": share for label, share in zip(classes, probabilities.T, strict=True)}
    return {"prediction": labels[probabilities.argmax(axis=1)], **shares}
