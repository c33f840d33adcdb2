import numpy as np
import polars as pl
import pytest

from sp_core.growth import grow
from sp_core.rows.problem import Problem
from sp_core.settings.grown import Settings
from spgrow.data.encoding import Encoder
from spgrow.data.loading import load
from spgrow.data.source import Source
from spgrow.model import Model


@pytest.fixture(scope="session")
def train():
    """A small model of a frame's first `rows` rows, and the dataset of all of them."""

    def train(frame, rows=None, neuron="sp", **keys):
        sources = [Source(frame="rows", target="y", **keys)]
        (dataset,) = load(sources, None, {"rows": frame}).datasets
        part = dataset.take(np.arange(rows or dataset.rows))
        encoder = Encoder.fit(part)
        problem = Problem(encoder.inputs(part), part.y - encoder.base(part))
        *_, last = grow(problem, Settings(neuron=neuron, max_neurons=2, steps=20), 0)
        return Model(dataset.schema, encoder, last.network), dataset

    return train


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
