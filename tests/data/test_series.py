import tracemalloc
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from spgrow.data.loading import load
from spgrow.data.source import Source
from spgrow.errors import InputError

DAYS = pd.date_range("1999-12-01", periods=60)
MONTHS = pd.date_range("1996-01-01", periods=60, freq="MS")
HOURS = pd.date_range("2024-03-30", periods=60, freq="h")
KEYS = {"target": "y", "time": "when", "lags": 3, "horizon": 2}


def text(times, values=None):
    values = range(len(times)) if values is None else values
    return "when,y\n" + "".join(f'"{t}",{v}\n' for t, v in zip(times, values, strict=True))


def test_windows(load_one):
    dataset = load_one(text(DAYS.date), **KEYS)
    np.testing.assert_array_equal(dataset.x, np.arange(56)[:, None] + [0, 1, 2])
    np.testing.assert_array_equal(dataset.y, np.arange(56) + 4)


@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        *((DAYS, s) for s in ["%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]),
        *((DAYS, s) for s in ["%m/%d/%y", "%d-%m-%y", "%y-%m-%d", "%d-%b-%y", "%d %B %Y"]),
        *((DAYS, s) for s in ["%b %d, %Y", "%A, %B %d, %Y", "%Y-%m-%dT00:00:00+09:00"]),
        *((MONTHS, s) for s in ["%Y-%m", "%Y%m", "%m/%Y", "%b %Y", "%b-%y", "%YM%m", "%d.%m.%Y"]),
        *((HOURS, s) for s in ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %I:%M %p"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_date_spellings_newest_first(times, spelling, load_one, from_frame):
    clean = from_frame({"when": times.to_numpy(), "y": np.arange(60)}, **KEYS)
    dataset = load_one(text(times.strftime(spelling)[::-1], range(59, -1, -1)), **KEYS)
    assert (dataset.hash, dataset.rows) == (clean.hash, 56)


@pytest.mark.parametrize(
    ("times", "season"),
    [
        (DAYS, 7),
        (MONTHS, 12),
        (MONTHS + pd.offsets.MonthEnd(), 12),
        (HOURS, 24),
        (HOURS.tz_localize("UTC").tz_convert("Europe/Berlin"), 24),
        (pd.period_range("2000Q1", periods=60, freq="Q"), 4),
        (pd.date_range("2020-11-02", periods=60, freq="7D").strftime("%G-W%V"), 1),
        (pd.bdate_range("2024-01-01", periods=60), 1),
        (range(1950, 2010), 1),
        (np.round(1990 + np.arange(60) / 12, 3), 1),
    ],
)
def test_regular_calendars_have_no_gap(times, season, load_one):
    dataset = load_one(text(times), **KEYS)
    assert (dataset.rows, dataset.schema.series.season) == (56, season)


def test_dates_in_a_workbook_and_in_a_pandas_index(load_one, from_frame, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "s.xlsx", {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet()
        for i, row in enumerate(
            [("when", "y"), *zip(DAYS.to_pydatetime(), range(60), strict=True)]
        ):
            sheet.write_row(i, 0, row)
    frame = pd.DataFrame({"y": range(60)}, DAYS.rename("when"))
    clean = load_one(text(DAYS.date), **KEYS)
    assert load_one(None, "s.xlsx", **KEYS).hash == from_frame(frame, **KEYS).hash == clean.hash


@pytest.mark.parametrize(("spelling", "day_first"), [("%m/%d/%Y", False), ("%d/%m/%Y", True)])
def test_day_or_month_first_is_not_guessed(spelling, day_first, load_one):
    content = text(MONTHS.strftime(spelling))
    with pytest.raises(InputError, match=r"row 3, column 'when'.*is ambiguous.*day_first"):
        load_one(content, **KEYS)
    clean = load_one(text(MONTHS.date), **KEYS)
    assert load_one(content, day_first=day_first, **KEYS).hash == clean.hash


def test_date_format(load_one):
    content = text(DAYS.strftime("%Y|%j"))
    with pytest.raises(InputError, match="date_format"):
        load_one(content, **KEYS)
    assert load_one(content, date_format="%Y|%j", **KEYS).rows == 56


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1999-12-03", "row 12, column 'when': '1999-12-03' is repeated from row 4.*set id"),
        ("1999-02-30", "row 12, column 'when': '1999-02-30' is not a date"),
        ("", "row 12.*without a time"),
    ],
)
def test_a_wrong_time_is_named(cell, message, load_one):
    with pytest.raises(InputError, match=message):
        load_one(text([*DAYS.date[:10], cell, *DAYS.date[11:]]), **KEYS)


@pytest.mark.parametrize("times", [DAYS, MONTHS, HOURS, np.arange(60) * 5])
def test_no_window_spans_a_missing_observation(times, load_one):
    values = np.arange(60)
    absent = load_one(text(np.delete(times, 30), np.delete(values, 30)), **KEYS)
    blank = load_one(text(times, ["NA" if v == 30 else v for v in values]), **KEYS)
    assert absent.hash == blank.hash
    assert set(absent.y) == set(range(4, 60)) - set(range(30, 35))
    np.testing.assert_array_equal(absent.y - absent.x[:, 0], 4)


def test_weekends_and_holidays_are_no_gaps_but_a_lost_fortnight_is(load_one):
    days = pd.bdate_range("2024-03-01", periods=70)
    days = days.drop([datetime(2024, 3, 29), datetime(2024, 4, 1), datetime(2024, 5, 1)])
    assert load_one(text(days), **KEYS).rows == len(days) - 4
    assert load_one(text(days.delete(range(45, 55))), **KEYS).rows == len(days) - 10 - 2 * 4
    with_weekends = ["" if day.weekday() > 4 else day.day for day in DAYS]
    assert load_one(text(DAYS, with_weekends), **KEYS).rows == (DAYS.day_of_week < 5).sum() - 4


def test_one_column_in_the_order_of_its_rows(load_one):
    cells = ["" if i == 20 else f"{i},5" for i in range(40)]
    dataset = load_one("\n".join(["y", *cells]), target="y", lags=3)
    assert dataset.rows == 39 - 2 * 3
    np.testing.assert_array_equal(dataset.y - dataset.x[:, 0], 3)


def test_dates_are_not_ignored_in_a_series(load_one):
    with pytest.raises(InputError, match=r"'when' holds dates\. Name it as time"):
        load_one(text(DAYS.date[::-1]), target="y", lags=3)


def test_other_columns_are_lagged(from_frame):
    steps = np.arange(30)
    frame = {"when": steps, "y": steps, "heat": steps + 0.5, "day": ["a", "b"] * 15}
    np.testing.assert_array_equal(from_frame(frame, **KEYS).x[1], [1, 2, 3, 1.5, 2.5, 3.5, 1])
    assert from_frame(frame, features=[], **KEYS).features == 3


def test_another_columns_last_known_value_fills_its_blanks(from_frame):
    frame = {"when": range(30), "y": range(30), "heat": [None, 0.5, None, 1.5, 2.5] * 6}
    np.testing.assert_array_equal(from_frame(frame, **KEYS).x[0, 3:], [np.nan, 0.5, 0.5])


def test_long_table(tmp_path):
    lengths = {"NA": 40, "007": 30, "new": 6}
    rows = [
        f"{DAYS.date[t]},{key},{t * n}" for t in range(40) for key, n in lengths.items() if t < n
    ]
    (tmp_path / "shops.csv").write_text("\n".join(["when,shop,y", *rows]))
    loaded = load([Source(file="shops.csv", id="shop", **KEYS)], tmp_path)
    assert [(d.name, d.rows, d.y[0]) for d in loaded.datasets] == [
        ("shops/007", 26, 120),
        ("shops/NA", 36, 160),
    ]
    assert [(s.name, s.reason[:9]) for s in loaded.skipped] == [("shops/new", "too short")]
    part = load([Source(file="shops.csv", id="shop", names=["NA"], **KEYS)], tmp_path)
    assert [d.name for d in part.datasets] == ["shops/NA"]


@pytest.mark.parametrize(("horizon", "error"), [(1, 12), (12, 12), (13, 24)])
def test_seasonal_naive_looks_back_whole_seasons(horizon, error, from_frame):
    steps = np.arange(60)
    frame = {"when": MONTHS.to_numpy(), "y": steps + 100 * (steps % 12 == 3)}
    dataset = from_frame(frame, target="y", time="when", horizon=horizon)
    np.testing.assert_array_equal((dataset.y - dataset.seasonal)[-10:], error)


def test_holidays_marked_as_missing_are_like_absent_ones(load_one):
    days, values = pd.bdate_range("2024-01-01", periods=120), np.arange(120)
    is_open = values % 15 != 7
    keys = KEYS | {"lags": 20}
    marked = load_one(text(days, np.where(is_open, values.astype(str), ".")), **keys)
    assert marked.hash == load_one(text(days[is_open], values[is_open]), **keys).hash
    assert marked.rows == is_open.sum() - 21


@pytest.mark.parametrize(
    ("times", "keys", "lags"),
    [
        (MONTHS, {}, 13),
        (pd.date_range("2001-01-01", periods=60, freq="BME"), {}, 13),
        (HOURS, {}, 25),
        (DAYS, {}, 8),
        (DAYS, {"lags": 2}, 2),
        (DAYS, {"season": 1}, 5),
        (range(60), {"season": 10}, 11),
        (pd.date_range("2001-01-01", periods=60, freq="QS"), {}, 5),
        (MONTHS[:25], {"horizon": 3}, 5),
    ],
)
def test_default_lags_cover_the_season_if_the_rows_allow(times, keys, lags, load_one):
    assert load_one(text(times), target="y", time="when", **keys).schema.series.lags == lags


def test_windows_take_little_memory_beyond_themselves(from_frame):
    frame = {"y": np.random.default_rng(0).normal(size=100_000)}
    tracemalloc.start()
    dataset = from_frame(frame, target="y", lags=80)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * dataset.x.nbytes
