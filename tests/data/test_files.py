"""However a table was saved, it gives the dataset that the frame itself gives."""

import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from spgrow.data import limits
from spgrow.data.tables import opening
from spgrow.errors import InputError


def cells(frame, number=str, blank=""):
    def spelt(cell):
        return blank if cell is None else cell if isinstance(cell, str) else number(cell)

    return [frame.columns, *([spelt(cell) for cell in row] for row in frame.rows())]


def text(frame, separator=",", quote="", **spelling):
    rows = cells(frame, **spelling)
    return "".join(separator.join(quote + c + quote for c in row) + "\n" for row in rows)


def grouped(thousands, decimal="."):
    return lambda number: f"{number:,}".translate({ord(","): thousands, ord("."): decimal})


def with_line(frame, at, line, **spelling):
    lines = text(frame, **spelling).splitlines()
    lines.insert(at, line)
    return "\n".join(lines)


FORMS = {
    "clean": text,
    "semicolons": lambda f: text(f, ";"),
    "tabs": lambda f: text(f, "\t"),
    "bars": lambda f: text(f, "|"),
    "white space": lambda f: text(f, "  \t ", '"', blank="NA"),
    "spaces after commas": lambda f: text(f, ", ", '"'),
    "spaces around cells": lambda f: text(f, " , "),
    "all quoted": lambda f: text(f, quote='"'),
    "decimal commas": lambda f: text(f, ";", number=grouped("", ",")),
    "quoted decimal commas": lambda f: text(f, quote='"', number=grouped("", ",")),
    "thousands commas": lambda f: text(f, quote='"', number=grouped(",")),
    "thousands points": lambda f: text(f, ";", number=grouped(".", ",")),
    "thousands spaces": lambda f: text(f, ";", number=grouped("\u202f", ",")),
    "thousands apostrophes": lambda f: text(f, number=grouped("'")),
    "exponents": lambda f: text(f, number="{:.9E}".format),
    "currency": lambda f: text(f, quote='"', number="${:,}".format),
    "accountants' minus": lambda f: text(f, number=lambda n: f"({-n})" if n < 0 else str(n)),
    "typographic minus": lambda f: text(f).replace("-", "−"),
    "BOM": lambda f: text(f).encode("utf-8-sig"),
    "CRLF": lambda f: text(f).replace("\n", "\r\n"),
    "CR": lambda f: text(f).replace("\n", "\r"),
    "UTF-16": lambda f: text(f, "\t").encode("utf-16"),
    "UTF-16 without BOM": lambda f: text(f).encode("utf-16-le"),
    "cp1252": lambda f: text(f).encode("cp1252"),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "titles": lambda f: "Houses, by price\nExported:,2024-01-05\n\n" + text(f),
    "padded titles": lambda f: "price;;;;\n;;;;\n" + text(f, ";"),
    "quote in a title": lambda f: '5" plots\n' + text(f),
    "sep line": lambda f: "sep=;\n" + text(f, ";"),
    "comments": lambda f: "# made by a script\n# " + with_line(f, 9, "# more, from May"),
    "units row": lambda f: with_line(f, 1, "m2,,,%,EUR"),
    "empty rows": lambda f: "\n\n" + with_line(f, 5, "\n,,,,\n  ") + "\n\n\n",
    "empty columns": lambda f: "".join(f",{line},,\n" for line in text(f).splitlines()),
    "separator ends rows": lambda f: text(f).replace("\n", ",\n").replace("price,", "price"),
    "total row": lambda f: text(f) + "Total,120,,,99999999\n",
    "footnotes": lambda f: text(f) + "\nSource: the land registry, 2024\nAll rights reserved\n",
    "header case and spaces": lambda f: text(f.rename(lambda name: f" {name.upper()} ")),
    **{
        f"missing as {word}": lambda f, word=word: text(f, blank=word)
        for word in ["NA", "N/A", "n/a", "NaN", "null", "None", "#N/A", "-", "?", "."]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_form_reads_as_the_frame(form, houses, load_one, from_frame):
    dataset = load_one(FORMS[form](houses), target="price")
    assert dataset.hash == from_frame(houses, target="price").hash
    assert dataset.schema.columns[2].categories == ("Köln", "Nice", "São Paulo")


def test_frame_keeps_its_values(houses, from_frame):
    dataset = from_frame(houses, target="price")
    np.testing.assert_array_equal(dataset.y, houses["price"])
    np.testing.assert_array_equal(dataset.x[:, [0, 1, 3]], houses["area", "rooms", "slope"])
    cities = np.array(dataset.schema.columns[2].categories)
    assert list(cities[dataset.x[:, 2].astype(int)]) == list(houses["city"])


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_pandas,
        pl.DataFrame.lazy,
        lambda f: f.to_dict(as_series=False),
        lambda f: f.to_pandas().astype(object),
        lambda f: f.to_pandas().astype({"city": "category"}).set_index("area"),
    ],
)
def test_kinds_of_frame(convert, houses, from_frame):
    clean = from_frame(houses, target="price")
    assert from_frame(convert(houses), target="price").hash == clean.hash


def test_pandas_columns_named_by_numbers(from_frame):
    values = np.random.default_rng(0).random((20, 3))
    np.testing.assert_array_equal(from_frame(pd.DataFrame(values), target="2").y, values[:, 2])


def test_a_duration_is_its_seconds(from_frame):
    waits = pd.to_timedelta(np.arange(20) * 1500, unit="ms")
    dataset = from_frame(pd.DataFrame({"wait": waits, "y": np.arange(20.0)}), target="y")
    np.testing.assert_allclose(dataset.x[:, 0], 1.5 * np.arange(20), rtol=1e-15)


def test_parquet(houses, load_one, from_frame, tmp_path):
    houses.write_parquet(tmp_path / "a[1].parquet")
    clean = from_frame(houses, target="price")
    assert load_one(None, "a[1].parquet", target="price").hash == clean.hash


def test_workbook_with_a_cover_a_title_and_tiny_numbers(houses, load_one, from_frame, tmp_path):
    houses = houses.with_columns(pl.col("slope").mul(1e-12).round_sig_figs(3))
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("cover").write(0, 0, "Houses")
        sheet = book.add_worksheet("data")
        sheet.write(0, 1, "Houses sold")
        for i, row in enumerate(cells(houses, number=float, blank="N/A")):
            sheet.write_row(i + 2, 1, row)
    dataset, clean = load_one(None, "book.xlsx", target="price"), from_frame(houses, target="price")
    np.testing.assert_allclose(dataset.x, clean.x, rtol=1e-15)
    assert load_one(None, "book.xlsx", target="price", decimal=",").hash == dataset.hash
    assert dataset.notes == ("read sheet 'data' of 2",)
    with pytest.raises(InputError, match="Did you mean 'data'"):
        load_one(None, "book.xlsx", target="price", sheet="Data")


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("площа,ціна", "cp1251"),
        ("вес,y", "cp1251"),
        ("Größe,Preis €", "cp1252"),
        ("año,y", "cp1252"),
        ("ilość,wartość", "cp1250"),
        ("temp °C,y", "cp1252"),
        ("面積,y", "cp932"),
        ("面积,价格", "gb18030"),
    ],
)
def test_code_pages(header, encoding, houses, load_one):
    feature, target = header.split(",")
    frame = houses.select(pl.col("area").alias(feature), pl.col("price").alias(target))
    schema = load_one(text(frame).encode(encoding), target=target).schema
    assert (schema.columns[0].name, schema.target) == (feature, target)


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [(("大阪", "東京"), "cp932"), (("Київ", "Львів"), "cp1251"), (("Genève", "Köln"), "cp1252")],
)
def test_labels_in_a_code_page_which_is_shown(labels, encoding, houses, load_one):
    content = text(houses.select("price", city=pl.Series(labels * 20)))
    dataset = load_one(content.encode(encoding), target="price")
    assert dataset.schema.columns[0].categories == labels
    assert dataset.notes == (f"read as {encoding} text; if its letters look wrong, set encoding",)


def test_encoding_key(houses, load_one):
    content = text(houses.select("price", 面積="area")).encode("shift_jis")
    assert load_one(content, target="price", encoding="shift_jis").schema.columns[0].name == "面積"
    with pytest.raises(InputError, match="not utf-8 text"):
        load_one(content, target="price", encoding="utf-8")


@pytest.mark.parametrize(("header", "target"), [("", "column_3"), ("a b y", "y")])
def test_white_space_as_numpy_writes_it(header, target, load_one, tmp_path):
    values = np.random.default_rng(0).standard_normal((20, 3))
    np.savetxt(tmp_path / "t.txt", values, header=header)
    np.testing.assert_array_equal(load_one(None, "t.txt", target=target).y, values[:, 2])


def test_a_row_that_is_commented_out_stays_out(load_one):
    rows = [f"{i % 3} {i}" for i in range(20)]
    dataset = load_one("\n".join(["# x y", *rows[:9], "# 1 99", "# odd", *rows[9:]]), target="y")
    assert list(dataset.y) == list(range(20))
    assert dataset.notes == ("rows left out as remarks, the first being row 11: 2",)


def test_years_as_column_names(houses, load_one):
    frame = houses.rename({"area": "2019", "rooms": "2020", "price": "2021"})
    assert load_one("Sales\n" + text(frame), target="2021").rows == 40


def test_a_cell_is_not_taken_for_the_header(houses, load_one):
    with pytest.raises(InputError, match="has no column 'Nice'"):
        load_one(text(houses), target="Nice")


def test_a_quote_inside_a_cell_loses_no_row(houses, load_one):
    dataset = load_one(text(houses).replace("Nice", '5" Nice'), target="price")
    assert dataset.rows == 40
    assert '5" Nice' in dataset.schema.columns[2].categories


def test_a_word_or_a_fraction_far_down_a_column(load_one):
    rows = [f"{i % 7},{i % 5}" for i in range(1000)]
    assert load_one("\n".join(["x,y", *rows, "0.5,1"]), target="y").x[-1, 0] == 0.5
    with pytest.raises(InputError, match="row 1002, column 'x': 'oops' is not a number"):
        load_one("\n".join(["x,y", *rows, "oops,1"]), target="y")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,5,2,Nice,0.1,1000", "row 6: 6 cells under a header of 5"),
        ("1.5,2,0.1,1000", "row 6: 4 cells under a header of 5"),
        ('1.5,2,"Nice,0.1,1000', "row 6: 3 cells"),
        ("1.5,two,Nice,0.1,1000", "row 6, column 'rooms': 'two' is not a number"),
        ("1.5,2,Nice,0.1,tbc", "row 6, column 'price': 'tbc' is not a number"),
        ("inf,2,Nice,0.1,1000", "row 6, column 'area': 'inf' is beyond"),
    ],
)
def test_a_broken_row_is_named(line, message, houses, load_one):
    with pytest.raises(InputError, match=re.escape(message)):
        load_one(with_line(houses, 5, line), target="price")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1.5,2\n2.5,3\n", "too short: it has 2 rows with a target, and needs 10"),
        ("x,y\n" + "1.5,\n" * 20, "the target 'y' is empty"),
        ("x,y\n" + "1.5,1\n2.5,1\n" * 20, "target never changes"),
        ("x,y,x\n" + "1,2,3\n" * 20, "2 columns called 'x'"),
        ("^x$,y\n" + "1,2\n" * 20, "cannot be called"),
        ("x,yy\n" + "1,2\n" * 20, "no column 'y'. Did you mean 'yy'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\0", "not a table|not .* text"),
        (b"PAR1 cut short", "Cannot read"),
        (b"PK\3\4 cut short", "Cannot read"),
        (gzip.compress(b"x,y\n" * 50, mtime=0)[:-9], "Cannot read"),
    ],
)
def test_unusable_file(content, message, load_one):
    with pytest.raises(InputError, match=message):
        load_one(content, target="y")


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [
        (limits, "MAX_ROWS", 39, "40 rows, and the limit is 39"),
        (limits, "MAX_COLUMNS", 4, "5 columns, and the limit is 4"),
        (limits, "MAX_CELLS", 210, "categories encoded, comes to 240 cells"),
        (opening, "MAX_BYTES", 1000, "limit of 1,000 bytes"),
    ],
)
def test_limits(module, limit, value, message, houses, load_one, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match=message):
        load_one(gzip.compress(text(houses).encode()), target="price")
