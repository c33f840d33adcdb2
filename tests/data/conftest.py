import numpy as np
import polars as pl
import pytest

from spgrow.data.loading import load
from spgrow.data.source import Source


@pytest.fixture
def load_one(tmp_path):
    """Writes text or bytes as a file, and loads the one dataset in it."""

    def load_one(content, name="table.csv", **keys):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (dataset,) = load([Source(file=name, **keys)], tmp_path).datasets
        return dataset

    return load_one


@pytest.fixture(scope="session")
def from_frame():
    def from_frame(columns, **keys):
        sources = [Source(frame="rows", **keys)]
        (dataset,) = load(sources, None, {"rows": columns}).datasets
        return dataset

    return from_frame


@pytest.fixture
def houses():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "area": random.uniform(30, 2500, 40).round(2),
            "rooms": random.integers(1, 6, 40),
            "city": random.choice(["Köln", "São Paulo", "Nice"], 40),
            "slope": random.uniform(-1, 1, 40).round(3),
            "price": random.integers(900, 3_000_000, 40),
        }
    ).with_columns(slope=pl.when(pl.int_range(40) != 7).then("slope"))
