"""A training table, saved again by pandas, Polars or a spreadsheet, gives the same predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spgrow.data.source import Spelling

LABELS = [
    ["True", "False"],
    ["TRUE", "FALSE", ""],
    ["yes", "no"],
    ["00417", "03950", "61200"],
    ["01", "02", ""],
    ["EU", "NA", "AS"],
    ["Köln", "São Paulo", "Nice, France", ""],
]


def spreadsheet_csv(frame, path):
    """As a German spreadsheet saves it."""
    flags = {name: frame[name].astype("string").str.upper() for name in frame.select_dtypes(bool)}
    frame.assign(**flags).to_csv(
        path,
        index=False,
        sep=";",
        decimal=",",
        date_format="%d.%m.%Y",
        encoding="cp1252",
        lineterminator="\r\n",
    )


def workbook(frame, path):
    with path.open("wb") as file:
        frame.to_excel(file, index=False, engine="xlsxwriter")


PANDAS = {
    "CSV with its index": lambda frame, path: frame.to_csv(path),
    "gzip": lambda frame, path: frame.to_csv(path, index=False, compression="gzip"),
    "UTF-16 with tabs": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "Parquet": lambda frame, path: frame.to_parquet(path),
    "spreadsheet's CSV": spreadsheet_csv,
    "workbook": workbook,
}
POLARS = {
    "CSV": lambda frame, path: frame.write_csv(path),
    "quoted": lambda frame, path: frame.write_csv(path, quote_style="always", include_bom=True),
    "decimal commas": lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True),
    "Parquet": lambda frame, path: frame.write_parquet(path),
}


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    days = pd.date_range("2021-01-01", periods=40, freq=draw(st.sampled_from(["D", "B", "ME"])))
    amounts = (random.normal(size=40) * draw(st.sampled_from([1, 1e4]))).round(
        draw(st.integers(1, 4))
    )
    return pd.DataFrame(
        {
            "when": days,
            "kind": np.resize(draw(st.sampled_from(LABELS)), 40),
            "amount": np.where(random.random(40) < 0.1, np.nan, amounts),
            "flag": random.integers(0, 2, 40),
            "y": random.normal(size=40).round(2),
        }
    )


@pytest.mark.parametrize(
    "keys", [{}, {"time": "when", "lags": 2, "horizon": 2}], ids=["table", "series"]
)
@settings(max_examples=7, derandomize=True, deadline=None)
@given(table=tables())
def test_the_same_predictions(table, keys, linear, tmp_path_factory):
    folder = tmp_path_factory.mktemp("again")
    first, again = folder / "first.csv", folder / "again"
    table.to_csv(first, index=False)
    model = linear(first, **keys)

    def assert_same(given, form):
        found = model.prediction(given, Spelling()).frame.drop("row", strict=False)
        assert found.drop("prediction").equals(expected.drop("prediction")), form
        np.testing.assert_allclose(found["prediction"], expected["prediction"], 1e-9, err_msg=form)

    expected = model.prediction(first, Spelling()).frame.drop("row", strict=False)
    for frame, forms in (
        (pd.read_csv(first, parse_dates=["when"]), PANDAS),
        (pl.read_csv(first, try_parse_dates=True), POLARS),
    ):
        assert_same(frame, "the frame itself")
        for form, save in forms.items():
            save(frame, again)
            assert_same(again, form)
