"""A model of classes gives each label as the user spelt it, by every way out."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest

from spgrow.cli.predict import predict
from spgrow.model.example import example
from spgrow.model.pyfunc import _load_pyfunc

pytestmark = pytest.mark.filterwarnings("error")

TYPES = {"string": pl.String, "long": pl.Int64, "double": pl.Float64, "boolean": pl.Boolean}


def table(labels):
    """Each class lies at a corner of its own."""
    which = np.arange(30) % len(labels)
    x = np.eye(3)[which] + np.random.default_rng(0).normal(0, 0.05, (30, 3))
    return pd.DataFrame(x, columns=list("abc")).assign(y=[labels[i] for i in which])


@pytest.mark.parametrize(
    "labels",
    [
        ["Yes", "No"],
        ["True", "False"],
        ["1", "-1"],
        ["0.0", "1.0"],
        ["+", "-"],
        ["01", "02", "10"],
        ["None", "très grave", "<=50K"],
    ],
)
def test_the_command_spells_labels_as_the_file_did(labels, linear, file, run, tmp_path):
    frame = table(labels)
    path = file(frame.to_csv(index=False))
    model = linear(path, task="classification" if len(labels) > 2 else None)
    model.save(tmp_path / "m")
    found = pl.read_csv(run(predict, tmp_path / "m", path).stdout.encode(), infer_schema=False)
    assert list(found["prediction"]) == list(frame["y"])
    assert set(found.columns[2:]) == {f"p_{label}" for label in labels}
    assert float(found[f"p_{labels[0]}"][0]) > 0.9
    promised = example(model.to_bytes()).outputs
    assert model.predict(path).drop("row").schema == {k: TYPES[v] for k, v in promised.items()}


@pytest.mark.parametrize("labels", [[True, False], [0, 1], [0.5, 2.5], ["a", "b", "c"]])
def test_python_pyfunc_and_onnx_agree(labels, linear, tmp_path):
    frame = table(labels)
    model = linear(frame)
    found = model.predict(frame)
    assert list(found["prediction"]) == list(frame["y"])
    np.testing.assert_allclose(found[:, 2:].sum_horizontal(), 1)

    model.save(tmp_path / "m")
    assert pl.from_pandas(_load_pyfunc(tmp_path / "m").predict(frame)).equals(found.drop("row"))

    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    chosen, shares = session.run(None, {"numbers": frame[list("abc")].to_numpy()})
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert list(chosen) == list(found["prediction"].cast(pl.String))
    np.testing.assert_allclose(shares, found[[f"p_{label}" for label in classes]].to_numpy())


def test_a_label_is_never_a_formula_in_csv(linear, file, run, tmp_path):
    frame = table(["=1+1", "-2+cmd|a", "-2"])
    linear(frame).save(tmp_path / "m")
    printed = run(predict, tmp_path / "m", file(frame[:3].to_csv(index=False))).stdout
    assert [line.split(",")[1] for line in printed.split()[1:]] == ["'=1+1", "'-2+cmd|a", "-2"]
