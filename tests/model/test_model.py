import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from sklearn.linear_model import LinearRegression

from sp_core import GrownRegressor
from spgrow.errors import InputError
from spgrow.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::spgrow.model.PredictionWarning")  # rows has blanks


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


def test_a_model_from_a_table_and_an_estimator(rows, tmp_path):
    estimator = GrownRegressor(max_neurons=2, validation_fraction=0, random_state=0)
    rows = rows.select("курс €", "y")
    rows.write_csv(tmp_path / "rows.csv")
    model = Model.fit(tmp_path / "rows.csv", estimator, target="y")
    assert not hasattr(estimator, "network_")
    x = rows.drop("y").to_numpy()
    expected = estimator.fit(x, rows["y"].to_numpy()).predict(x)
    np.testing.assert_allclose(model.predict(rows)["prediction"], expected)


@pytest.mark.parametrize(
    ("estimator", "keys", "message"),
    [
        (LinearRegression(), {"target": "y"}, "an estimator of sp_core, not LinearRegression"),
        (GrownRegressor(), {"target": "city"}, "'city' holds classes.*DeepClassifier"),
        (GrownRegressor(), {"target": "y", "lag": 2}, "unknown key 'lag'. Did you mean 'lags'"),
        (GrownRegressor(), {"target": "y", "lags": 1, "id": "city"}, "one dataset, not 3"),
    ],
)
def test_what_cannot_be_fitted(estimator, keys, message, rows):
    with pytest.raises(InputError, match=message):
        Model.fit(rows.drop_nulls(), estimator, **keys)
