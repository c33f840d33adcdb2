"""The parsers tell what they settled, and take that as the answer where a new table is in doubt."""

from dataclasses import replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spgrow.data.source import Spelling
from spgrow.data.tables.dates import is_dated, read_moments
from spgrow.data.tables.numbers import decimal_mark, read_numbers
from spgrow.data.tables.opening import open_table
from spgrow.data.tables.table import Request
from spgrow.errors import InputError


def column(cells, separator=None, **usual):
    table = open_table({"c": cells}, Request(Spelling(), ["c"]))
    return replace(table, separator=separator, usual=Spelling(**usual))


def days(*dates):
    return [(day - date(1970, 1, 1)).days for day in dates]


@pytest.mark.parametrize(
    ("cells", "mark"),
    [(["1,5", "2"], ","), (["€1,200.50", "3"], "."), (["1,234", "7"], None), (["a,b", "c"], None)],
)
def test_the_decimal_mark_of_a_table(cells, mark):
    assert decimal_mark(column(cells, ";")) == mark


@pytest.mark.parametrize(
    ("cell", "usual", "value"),
    [("1,234", ",", 1.234), ("1,234", ".", 1234), ("1.234", ",", 1234), ("1.25", ",", 1.25)],
)
def test_the_usual_mark_settles_a_doubt_and_no_more(cell, usual, value):
    assert list(read_numbers(column([cell], ";", decimal=usual), "c")) == [value]


def test_usual_decimal_commas_do_not_settle_a_file_parted_by_commas():
    with pytest.raises(InputError, match="ambiguous"):
        read_numbers(column(["1.234"], ",", decimal=","), "c")


@pytest.mark.parametrize(
    ("cells", "day_first"),
    [
        (["01/02/2024", "13/02/2024"], True),
        (["01/02/2024", "01/13/2024"], False),
        (["01.02.2024"], True),
        (["2024-02-01"], None),
        (["01/01/2023", "01/01/2024"], None),
    ],
)
def test_the_order_of_a_column(cells, day_first):
    assert read_moments(column(cells), "c").day_first is day_first


@pytest.mark.parametrize(
    ("cell", "usual", "day"),
    [
        ("01/02/2024", True, date(2024, 2, 1)),
        ("01-02-24", False, date(2024, 1, 2)),
        ("01/13/2024", True, date(2024, 1, 13)),
    ],
)
def test_the_usual_order_settles_a_doubt_and_no_more(cell, usual, day):
    assert list(read_moments(column([cell], day_first=usual), "c").local) == days(day)


def test_zones():
    written = read_moments(column(["2024-03-01 23:00+05:30", "2024-03-01T23:00-00:30"]), "c")
    np.testing.assert_allclose((written.local - written.universal) * 24, [5.5, -0.5], atol=1e-8)
    named = read_moments(column([datetime(2024, 3, 1, 23, tzinfo=ZoneInfo("Asia/Kolkata"))]), "c")
    assert (named.local[0], named.universal[0]) == (written.local[0], written.universal[0])
    assert read_moments(column(["2024-03-01 23:00"]), "c").universal is None


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("Tuesday, 3rd of Sept. 2024", date(2024, 9, 3)),
        ("03SEP2024", date(2024, 9, 3)),
        ("Sep '40", date(1940, 9, 1)),
        ("3 sep 39", date(2039, 9, 3)),
        ("2024 September", date(2024, 9, 1)),
        ("Q3 2024", date(2024, 7, 1)),
        ("4Q2024", date(2024, 10, 1)),
        ("2024-W01", date(2024, 1, 1)),
        ("2021W1", date(2021, 1, 4)),
        ("2024-09-03 24:00", date(2024, 9, 4)),
    ],
)
def test_spellings_of_a_day(cell, day):
    assert list(read_moments(column([cell]), "c").local) == days(day)


@pytest.mark.parametrize(
    "cell", ["1.2.3", "3-15", "May", "2024-Q5", "12-345-6789", "A-2024", "5 m"]
)
def test_what_is_no_date(cell):
    assert not is_dated(column([cell]), "c")


@given(
    st.lists(st.dates(date(1940, 1, 1), date(2039, 12, 31)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%-d.%-m.%Y", "%d-%b-%y", "%B %-d, %Y"]),
)
def test_dates_are_read_rightly_or_refused(dates, spelling):
    cells = pl.Series(dates).dt.strftime(spelling)
    told = column(cells, day_first=not spelling.startswith("%m"))
    assert list(read_moments(told, "c").local) == days(*dates)
    try:
        outcome = list(read_moments(column(cells), "c").local)
    except InputError as error:
        outcome = str(error)
    assert "ambiguous" in outcome or outcome == days(*dates)
