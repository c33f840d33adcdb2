import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy

from spgrow.errors import InputError
from spgrow.model import Model


def test_a_table_is_predicted_as_in_training(table_model, rows, saved):
    model, dataset = table_model
    expected = model.network.predict(model.encoder.inputs(dataset))
    np.testing.assert_array_equal(Model.load(saved).predict(rows)["prediction"], expected)
    assert Model.load(saved).to_bytes() == saved.read_bytes()


def test_columns_are_matched_by_name_however_the_file_is_saved(table_model, rows, tmp_path):
    model, path = table_model[0], tmp_path / "new.csv"
    other = rows.select(extra=1, CITY="city", **{" Курс € ": "курс €"}, size="size")
    path.write_text("New rows\n" + other.write_csv(separator=";", decimal_comma=True), "utf-16")
    found = model.predict(path)
    np.testing.assert_array_equal(found["prediction"], model.predict(rows)["prediction"])
    assert list(found["row"]) == list(range(3, 63))
    with pytest.raises(InputError, match="no column 'city'"):
        model.predict(rows.drop("city"))


def test_a_single_row_is_read_by_the_models_types(table_model, rows, tmp_path):
    one = rows.filter(city="007").head(1).drop("y")
    one.write_csv(tmp_path / "one.csv")
    assert table_model[0].predict(tmp_path / "one.csv")[0, 1] == table_model[0].predict(one)[0, 1]


@pytest.mark.parametrize(
    "calendar",
    [
        pd.date_range("2020-01-01", periods=60),
        pd.bdate_range("2020-01-01", periods=60),
        pd.date_range("2019-04-01", periods=60, freq="MS"),
        pd.date_range("2019-04-01", periods=60, freq="ME"),
        pd.date_range("1960-01-01", periods=60, freq="YS"),
        pd.date_range("2020-01-01", periods=60, freq="10min"),
        pd.Index(range(0, 300, 5)),
    ],
)
def test_a_series_is_carried_on_past_its_last_row(calendar, train, rows):
    frame = rows.with_columns(when=calendar.to_numpy())
    model, dataset = train(frame, time="when", lags=4, horizon=3)
    forecast = model.predict(frame.head(57).reverse())
    assert list(forecast["step"]) == [1, 2, 3]
    assert list(forecast["time"].cast(frame["when"].dtype)) == list(frame["when"][57:])
    np.testing.assert_allclose(forecast["prediction"], model.predict_features(dataset.x[-3:]))


def test_how_much_past_a_forecast_needs(train, rows):
    frame = rows.select("y", when=pl.int_range(60))
    model, _ = train(frame, time="when", lags=4, horizon=3)
    assert list(model.predict(frame.tail(4))["time"]) == [62]
    with_future = pl.concat([frame, pl.DataFrame({"when": [60, 61]})], how="diagonal")
    assert model.predict(with_future).equals(model.predict(frame))
    for short in (
        frame.tail(3),
        frame.filter(pl.col("when") != 57),
        with_future[60:],
    ):
        with pytest.raises(InputError, match="needs the last 4 values of 'y' without a gap"):
            model.predict(short)


def test_a_long_tables_model_finds_its_own_series(train, rows):
    frame = rows.select("y", shop=pl.Series(["a", "b"] * 30))
    model, _ = train(frame, lags=2, id="shop", names=["b"])
    assert model.predict(frame[:-1]).equals(model.predict(frame[:-1].filter(shop="b").drop("shop")))
    with pytest.raises(InputError, match="no row whose 'shop' is 'b'"):
        model.predict(frame.filter(shop="a"))


def test_the_same_in_a_new_process_without_heavy_imports(table_model, rows, saved, tmp_path):
    rows.write_parquet(tmp_path / "rows.parquet")
    code = (
        "import sys; from spgrow.model import Model; model = Model.load(sys.argv[1])\n"
        "assert 'polars' not in sys.modules\n"
        "print(model.predict(sys.argv[2])['prediction'].to_list())\n"
        "assert not {'torch', 'sklearn', 'numba', 'mlflow'} & set(sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, saved, tmp_path / "rows.parquet"]
    )
    assert json.loads(printed) == list(table_model[0].predict(rows)["prediction"])


@pytest.mark.parametrize("name", ["table", "series"])
def test_format_1_still_opens(name):
    """These files are never remade: every release must predict the same from them."""
    folder = Path(__file__).parent / "format-1"
    found = Model.load(folder / f"{name}.safetensors").predict(folder / "rows.csv")
    expected = pl.read_csv(folder / f"{name}.csv", try_parse_dates=True)
    assert found.drop("prediction").equals(expected.drop("prediction"))
    np.testing.assert_allclose(found["prediction"], expected["prediction"], rtol=1e-9)


def test_files_that_are_not_models(saved, tmp_path):
    content, tensors = saved.read_bytes(), safetensors.numpy.load_file(saved)
    with safetensors.safe_open(saved, "np") as file:
        metadata = file.metadata()
    for broken, message in [
        (b"", "not a spgrow model"),
        (content[:-10], "damaged"),
        (safetensors.numpy.save(tensors), "not a spgrow model"),
        (safetensors.numpy.save(tensors | {"0.encoder.hot": np.array([99])}, metadata), "damaged"),
        (content.replace(b'\\"format\\": 2', b'\\"format\\": 9'), "needs a newer spgrow"),
    ]:
        saved.write_bytes(broken)
        with pytest.raises(InputError, match=message):
            Model.load(saved)
    with pytest.raises(InputError, match="no model file"):
        Model.load(tmp_path)


@pytest.mark.parametrize(("body", "needs_file"), [("s * s", False), ("torch.erf(s)", True)])
def test_a_users_neuron_is_never_run_from_the_model(body, needs_file, train, rows, tmp_path):
    file, path = tmp_path / "mine.py", tmp_path / "m.safetensors"
    file.write_text(f"import torch\n\ndef mine(s):\n    return {body}\n")
    model, _ = train(rows, neuron=f"{file}:mine")
    model.save(path)
    assert b"return" not in path.read_bytes()
    if needs_file:
        with pytest.raises(InputError, match="pass it as neuron"):
            Model.load(path)
    loaded = Model.load(path, str(file) if needs_file else None)
    assert loaded.predict(rows).equals(model.predict(rows))
