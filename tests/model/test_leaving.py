"""A model predicts the same through the command line, MLflow and ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest

from spgrow.cli.predict import export, predict
from spgrow.errors import InputError
from spgrow.tracking.environment import QUIET

pytestmark = pytest.mark.filterwarnings("ignore::spgrow.model.PredictionWarning")  # rows has blanks


def test_predict_command(table_model, rows, saved, tmp_path, run):
    rows, table = rows.with_columns(pl.col("city").replace("Nice", "Oslo")), tmp_path / "t.csv"
    rows.write_csv(table)
    expected = table_model[0].predict(table)
    result = run(predict, saved, table, "--decimal", ".")
    assert pl.read_csv(result.stdout.encode()).equals(expected)
    assert f"'city' has unknown categories: {(rows['city'] == 'Oslo').sum()}" in result.stderr
    for name, read in {"new/p.csv": pl.read_csv, "p.parquet": pl.read_parquet}.items():
        run(predict, saved, table, "--out", tmp_path / name)
        assert read(tmp_path / name).equals(expected)
    with pytest.raises(InputError, match="would overwrite an input"):
        run(predict, saved, table, "--out", table)


def test_onnx_of_a_table(table_model, rows, saved, run):
    run(export, saved)
    onnx.checker.check_model(saved.with_suffix(".onnx"), full_check=True)
    session = onnxruntime.InferenceSession(saved.with_suffix(".onnx"))
    names = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    rows = rows.with_columns(pl.col("city").replace("Nice", "Oslo"), pl.col("курс €") * 5 - 2)
    feed = {
        "numbers": rows[names["numbers"]].to_numpy(),
        "categories": rows[names["categories"]].fill_null("").to_numpy(),
    }
    expected = table_model[0].predict(rows)["prediction"]
    np.testing.assert_allclose(session.run(["prediction"], feed)[0], expected, rtol=1e-9)


@pytest.mark.parametrize("predicting", ["change", "level"])
def test_onnx_of_a_series_beyond_its_training_range(predicting, train, rows):
    model, dataset = train(rows["y", "курс €"], rows=25, lags=3, predict=predicting)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    names = json.loads(session.get_modelmeta().custom_metadata_map["numbers"])
    assert names[:4] == ["y[t-2]", "y[t-1]", "y[t-0]", "курс €[t-2]"]
    (found,) = session.run(None, {"numbers": dataset.x})
    np.testing.assert_allclose(found, model.steps[-1].predict(dataset.x), rtol=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_mlflow_pyfunc(table_model, rows, saved, tmp_path, monkeypatch):
    for key, value in QUIET.items():
        monkeypatch.setenv(key, value)
    monkeypatch.chdir(tmp_path)
    import mlflow.pyfunc

    mlflow.pyfunc.save_model(
        "packed", loader_module="spgrow.model.pyfunc", data_path=str(saved), pip_requirements=[]
    )
    frame = rows.to_pandas().iloc[::-2]
    found = mlflow.pyfunc.load_model("packed").predict(frame)
    assert list(found.index) == list(frame.index)
    expected = table_model[0].predict(rows)["prediction"][::-2]
    np.testing.assert_allclose(found["prediction"], expected, rtol=1e-12)
