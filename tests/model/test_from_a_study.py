"""`spgrow predict` is given a study's folder, and takes the models that validation favours."""

import io

import numpy as np
import polars as pl
import pytest

import spgrow
from spgrow.cli.predict import predict
from spgrow.errors import InputError

WAVE = 20 + 5 * np.sin(np.arange(62) / 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    x = np.random.default_rng(0).uniform(-1, 1, 120)
    pl.DataFrame({"x": x, "y": np.abs(x)}).write_csv(home / "bent.csv")
    pl.DataFrame({"x": x, "y": 3 * x + 1}).write_csv(home / "straight.csv")
    shops = {"shop": np.repeat(["a", "b"], 60), "y": np.r_[WAVE[:60], 2 * WAVE[:60]]}
    pl.DataFrame(shops).write_csv(home / "shops.csv")
    (home / "small.toml").write_text("""
        models = ["relu"]
        baselines = ["linear"]
        trials = 2
        splits = 1
        seeds = 1
        max_neurons = 4
        track = "none"
        search = { inputs = "standard" }
        data = [
            { file = "bent.csv", target = "y" },
            { file = "straight.csv", target = "y" },
            { file = "shops.csv", target = "y", id = "shop", lags = 2, horizon = 2 },
        ]
    """)
    return spgrow.run(home / "small.toml", out=home / "runs", workers=1).folder


@pytest.mark.parametrize(
    ("dataset", "model", "expected"), [("bent", "relu", 0.5), ("straight", "linear", -0.5)]
)
def test_the_favoured_model_is_taken_and_named(dataset, model, expected, folder, run, file):
    result = run(predict, folder, file("x\n-0.5"), "--dataset", dataset)
    assert result.stderr.startswith(f"Using {model}, ")
    assert float(result.stdout.split(",")[-1]) == pytest.approx(expected, abs=0.1)


def test_every_series_of_a_long_table(folder, run):
    result = run(predict, folder, folder.parents[1] / "shops.csv", "--dataset", "shops")
    found = pl.read_csv(io.StringIO(result.stdout))
    assert found["shop", "step"].rows() == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]
    np.testing.assert_allclose(found["prediction"], np.r_[WAVE[60:], 2 * WAVE[60:]], atol=0.1)
    assert result.stderr.startswith("Using each series'")


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "has 4 datasets.*Give --dataset"), (["--dataset", "bnt"], "Did you mean 'bent'")],
)
def test_the_dataset_must_be_clear(options, message, folder, run, file):
    with pytest.raises(InputError, match=message):
        run(predict, folder, file("x\n0"), *options)
