"""These files are never remade: every release must predict the same from them."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
import safetensors.numpy

from spgrow.data.encoding import Encoder
from spgrow.data.source import Spelling
from spgrow.model import Model
from spgrow.model.example import example
from spgrow.model.storage import FORMAT

HERE = Path(__file__).parent
STORED = pytest.mark.parametrize(
    "path", sorted(HERE.glob("format-*/*.safetensors")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)


@STORED
def test_it_predicts_the_same_also_when_saved_again(path, tmp_path):
    own_rows = path.with_name(f"{path.stem}-rows.csv")
    rows = own_rows if own_rows.exists() else path.with_name("rows.csv")
    expected = pl.read_csv(path.with_suffix(".csv"), try_parse_dates=True)
    Model.load(path).save(tmp_path / "again.safetensors")
    for model in map(Model.load, (path, tmp_path / "again.safetensors")):
        found = model.prediction(rows, Spelling()).frame
        assert found.columns == expected.columns
        for column in expected:
            if column.dtype.is_float():
                np.testing.assert_allclose(found[column.name], column, rtol=1e-9)
            else:
                assert list(found[column.name]) == list(column)


@STORED
def test_it_takes_its_own_example(path):
    made, model = example(path.read_bytes()), Model.load(path)
    found = model.prediction(made.inputs, Spelling()).frame.drop("row", strict=False)
    assert found.columns == list(made.outputs)


def test_format_1_is_exported_without_bounds():
    model = Model.load(HERE / "format-1/own-neuron.safetensors")
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    (found,) = session.run(None, {"numbers": np.array([[500.0]]), "categories": [["true"]]})
    stored = pl.read_csv(HERE / "format-1/own-neuron.csv")["prediction"]
    assert found == pytest.approx(stored[-2])


def test_a_new_field_of_the_encoder_needs_a_new_format():
    stored = safetensors.numpy.load_file(HERE / f"format-{FORMAT}/classes.safetensors")
    assert set(stored) == {"0.network", *(f"0.encoder.{field.name}" for field in fields(Encoder))}


def test_format_1_follows_the_day_of_the_month_that_new_rows_have():
    rows = pl.read_csv(HERE / "format-1/steps-rows.csv", try_parse_dates=True)
    rows = rows.with_columns(pl.col("month").dt.month_end())
    found = Model.load(HERE / "format-1/steps.safetensors").predict(rows)["time"]
    assert list(map(str, found[:2])) == ["2023-01-31", "2023-02-28"]
