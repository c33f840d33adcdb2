import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from sp_core.growth import grow
from sp_core.networks.deep import DeepNetwork
from sp_core.rows.problem import Problem
from sp_core.settings.grown import Settings
from spgrow.model import Model
from spgrow.model.fitting import one_dataset


@pytest.fixture(scope="session")
def train():
    """A small model of a frame's first `rows` rows, and the dataset of all of them."""

    def train(frame, rows=None, neuron="sp", **keys):
        def grown(x, y, _):
            *_, last = grow(Problem(x, y), Settings(neuron=neuron, max_neurons=2, steps=20), 0)
            return last.network

        dataset = one_dataset(frame, {"target": "y", **keys})
        return Model.trained(dataset.take(np.arange(rows or dataset.rows)), grown), dataset

    return train


@pytest.fixture(scope="session")
def linear(tmp_path_factory):
    """A least-squares model, whose right answers can be worked out, as saved and opened again."""
    path = tmp_path_factory.mktemp("linear") / "model.safetensors"

    def least_squares(x, y, dataset):
        classes, centre = len(dataset.schema.classes), x[:].mean(axis=0)
        target = 4.0 * (y[:, None] == np.arange(classes)) if classes else y
        slopes = np.linalg.lstsq(x[:] - centre, target - target.mean(axis=0), rcond=1e-9)[0]
        return DeepNetwork.linear(centre, slopes.T, target.mean(axis=0), classes)

    def linear(table, **keys):
        Model.trained(one_dataset(table, {"target": "y", **keys}), least_squares).save(path)
        return Model.load(path)

    return linear


@pytest.fixture
def file(tmp_path):
    def file(text, name="rows.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return file


@pytest.fixture(scope="session")
def run():
    def run(command, *arguments):
        app = typer.Typer()
        app.command()(command)
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def rows():
    random = np.random.default_rng(0)
    size = random.uniform(0, 2, 60).round(4)
    return pl.DataFrame(
        {
            "size": pl.Series(1e9 + size).scatter(3, None),
            "курс €": random.uniform(0, 1, 60).round(2),
            "city": pl.Series(random.choice(["Köln", "Nice", "007"], 60)).scatter(5, None),
            "y": size**2 + np.arange(60) / 10,
        }
    )


@pytest.fixture(scope="session")
def table_model(train, rows):
    return train(rows)


@pytest.fixture
def saved(table_model, tmp_path):
    table_model[0].save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"
