"""Totals, headers of several levels, ARFF, pandas' own types, and what is no table at all."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from spgrow.errors import InputError

SERIES = {"target": "y", "time": "date", "lags": 2}


@pytest.fixture
def sales():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "item": random.choice(["tea", "jam"], 30),
            "x": random.standard_normal(30).round(2),
            "y": random.uniform(5, 15, 30).round(2),
        }
    )


@pytest.mark.parametrize(
    "foot",
    [
        "Total sales,,{sum:.2f}",
        "TOTAL (EUR),0.5,{sum:.0f}",
        "All items,,{sum:.2f}",
        "Both together,,{sum:.2f}",
        ",,{sum:.2f}",
        "Average,0.1,{mean:.2f}",
        "Sum of all,,{sum:.2f}\nMean,,{mean:.2f}\n\nSource: the till",
    ],
)
def test_a_total_is_known_by_what_it_holds(foot, sales, load_one, from_frame):
    foot = foot.format(sum=sales["y"].sum(), mean=sales["y"].mean())
    dataset = load_one(sales.write_csv() + foot, target="y")
    assert dataset.hash == from_frame(sales, target="y").hash
    assert "row 32 left out as a total" in dataset.notes[-1]


def test_a_total_above_the_rows(sales, load_one):
    header, rows = sales.write_csv().split("\n", 1)
    assert load_one(f"{header}\nAll shops,0,{sales['y'].sum():.2f}\n{rows}", target="y").rows == 30


@pytest.mark.parametrize("row", ["Total Recall,0.5,12.5", "jam,0.5,2000"])
def test_a_row_that_only_looks_like_a_total_stays(row, sales, load_one):
    assert load_one(sales.write_csv() + row, target="y").rows == 31


def quotes(tickers, by_ticker=False):
    columns = pd.MultiIndex.from_product([["Close", "High"], tickers], names=["Price", "Ticker"])
    values = np.random.default_rng(0).uniform(10, 20, (30, len(columns))).round(2)
    frame = pd.DataFrame(values, pd.bdate_range("2023-03-01", periods=30, name="Date"), columns)
    return frame.swaplevel(axis="columns") if by_ticker else frame


@pytest.mark.parametrize(
    ("frame", "target"),
    [
        (quotes(["ABC"]), "Close"),
        (quotes(["ABC"], by_ticker=True), "Close"),
        (quotes(["ABC", "DEF"]), "Close ABC"),
    ],
)
def test_a_header_of_several_levels(frame, target, load_one, from_frame):
    keys = {"target": target, "time": "Date", "lags": 1}
    dataset = load_one(frame.to_csv(), **keys)
    np.testing.assert_array_equal(dataset.y, frame.iloc[1:, 0])
    assert dataset.hash == from_frame(frame, **keys).hash


@pytest.mark.parametrize("gap", ["   ", " "])
def test_spaces_between_numbers_and_a_tab_before_a_name(gap, sales, load_one):
    rows = (f'{y}{gap}{x}\t"a jar of {item}"' for item, x, y in sales.rows())
    dataset = load_one("\n".join(rows), "t.data", target="column_1")
    np.testing.assert_array_equal(np.c_[dataset.x[:, 0], dataset.y], sales["x", "y"])
    assert dataset.schema.columns[1].categories == ("a jar of jam", "a jar of tea")


def test_thousands_parted_by_spaces_between_tabs(load_one):
    rows = [f"1 {200 + 7 * i}\t{i % 7}.5" for i in range(20)]
    assert load_one("\n".join(rows), target="column_1").y[1] == 1207


ARFF = """% A remark
@RELATION 'small farms'
@ATTRIBUTE 'soil kind' {clay, 'sandy loam', Löss}
@attribute\tgrade\t{1,2,3}
@attribute date DATE "yyyy-MM-dd"
@attribute rain integer [0,99]
@attribute y real
@DATA
"""


def farms():
    soils = ["clay", "'sandy loam'", "Löss"]
    rain = ["?", *(f"{i % 7}.5" for i in range(1, 24))]
    return [f"{soils[i % 3]},{i // 8 + 1},2024-01-{i + 1:02},{rain[i]},{i / 4}" for i in range(24)]


def test_arff_keeps_its_names_and_types(load_one):
    content = ARFF + "\n% another\n".join(farms())
    dataset = load_one(content, "farms.arff", target="y")
    assert [(column.name, column.categories) for column in dataset.schema.columns] == [
        ("soil kind", ("clay", "Löss", "sandy loam")),
        ("grade", ("1", "2", "3")),
        ("rain", ()),
    ]
    np.testing.assert_array_equal(dataset.x[:2, 2], [np.nan, 1.5])
    np.testing.assert_array_equal(dataset.y, np.arange(24) / 4)
    assert load_one(content, **SERIES).rows == 22
    assert load_one(content, target="grade").schema.classes == ("1", "2", "3")


def test_sparse_arff(load_one):
    header = "@relation r\n@attribute x numeric\n@attribute y numeric\n@data\n"
    rows = [f"{{0 2.5, 1 {i}}}" if i % 2 else f"{{1 {i}}}" for i in range(12)]
    assert list(load_one(header + "\n".join(rows), target="y").x[:, 0]) == [0, 2.5] * 6


@pytest.mark.parametrize("row", ["peat,1,2024-02-01,1,1", "clay,1,2024-02-01,1", "clay,1,?,50%,1"])
def test_a_broken_row_of_arff_is_named(row, load_one):
    with pytest.raises(InputError, match="as ARFF, at line 33"):
        load_one(ARFF + "\n".join([*farms(), row]), target="y")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (
            "# About\n@relation M\n@attribute series_name string\n@data\n" + "T1:1,2,3\n" * 20,
            ".tsf",
        ),
        ("@relation M\n@attribute name string\n@frequency daily\n@data\nT1:1,2,3\n", ".tsf"),
        ("@problemName P\n@univariate true\n@data\n" + "1,2,3:a\n" * 20, ".ts"),
        ('{"x": 1, "y": 2}\n' * 20, "JSON"),
        ('[\n  {"x": 1, "y": 2}\n]', "JSON"),
        ('<?xml version="1.0"?>\n<rows/>', "XML"),
        ("<!DOCTYPE html>\n<p>Not found, 404</p>", "HTML"),
        ("1 1:0.5 2:3\n" * 20, "LIBSVM"),
    ],
)
def test_another_format_is_refused(content, kind, load_one):
    with pytest.raises(InputError, match=f"{kind}.*Save it as CSV"):
        load_one(content, target="column_2")


@pytest.mark.parametrize("freq", ["M", "Q-MAR", "D", "h", "Y", "W"])
def test_pandas_periods_are_their_first_moments(freq, load_one, from_frame, tmp_path):
    periods = pd.period_range("2001-01-01", periods=30, freq=freq, name="date")
    series = pd.Series(np.arange(30.0) ** 2, periods, name="y")
    clean = from_frame(
        {"date": periods.to_timestamp().to_numpy(), "y": series.to_numpy()}, **SERIES
    )
    nameless = series.rename(None).rename_axis(None)
    for given in (series, series.to_frame(), series.reset_index(), nameless):
        found = from_frame(given, **SERIES)
        assert (found.hash, found.schema) == (clean.hash, clean.schema)
    for frame in (series.to_frame(), series.reset_index(), nameless.to_frame("y")):
        frame.to_parquet(tmp_path / "p.parquet")
        assert load_one(None, "p.parquet", **SERIES).schema == clean.schema


def test_an_index_without_a_name_is_used_only_if_it_is_asked_for(from_frame):
    frame = pd.DataFrame({"y": np.arange(30.0)}, pd.date_range("2020-01-01", periods=30))
    assert from_frame(frame, **SERIES).schema.series.season == 7
    assert from_frame(frame, target="y", lags=2).schema.series.clock is None
    with pytest.raises(InputError, match="no column 'z'"):
        from_frame(frame, target="z", lags=2)


def test_times_at_a_fixed_offset(load_one, from_frame, tmp_path):
    times = pd.date_range("2024-03-01 00:00+05:30", periods=30, freq="h", name="date")
    series = pd.Series(np.arange(30.0) ** 2, times, name="y")
    clean = load_one(series.to_csv(), **SERIES)
    for given in (series, series.reset_index(), series.rename_axis(None)):
        assert from_frame(given, **SERIES).schema.series == clean.schema.series
    series.to_frame().to_parquet(tmp_path / "p.parquet")
    assert load_one(None, "p.parquet", **SERIES).schema.series == clean.schema.series


def test_rows_of_words_are_no_levels_of_a_header(load_one):
    rows = ["a,b,y", "p,q,no", "q,q,yes", "p,,", *["p,p,no", "q,p,yes", "q,q,no"] * 5]
    assert load_one("\n".join(rows), target="y").rows == 17


def test_pandas_intervals_are_categories(sales, from_frame):
    frame = sales.to_pandas()
    frame["x"] = pd.cut(frame["x"], [-9, 0, 9])
    assert from_frame(frame, target="y").schema.columns[1].categories == ("(-9, 0]", "(0, 9]")
