import numpy as np
import polars as pl
import pytest

from spgrow.errors import InputError

ROWS = np.arange(40)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", ROWS + 1, "a row number"),
        ("n", np.random.default_rng(0).permutation(50)[:40], "a row number"),
        ("", ROWS, "an identifier"),
        ("customerId", ROWS * 7, "an identifier, by its name"),
        ("Plot ID", [f"P{i}" if i % 2 else str(i) for i in ROWS], "an identifier, by its name"),
        ("invoice no.", ROWS**3 + 10**6, "an identifier"),
        ("owner", [f"owner {i}" for i in ROWS], "an identifier or free text"),
        ("listed", [f"01/02/20{i:02}" for i in ROWS], "dates; to forecast, name it as time"),
        ("Order date", 44_000 + 9 * ROWS, "dates; to forecast, name it as time"),
        ("country", ["DE"] * 40, "constant"),
        ("tax", [0.19] * 40, "constant"),
        ("remarks", [None] * 40, "empty"),
    ],
)
def test_left_out_and_said_so(name, values, reason, houses, load_one, from_frame):
    frame = houses.with_columns(pl.Series(name, values))
    clean = from_frame(houses, target="price")
    for dataset in (load_one(frame.write_csv(), target="price"), from_frame(frame, target="price")):
        assert dataset.hash == clean.hash
        assert dataset.notes == (f"column {name or 'Unnamed: 5'!r} left out: {reason}",)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("paid", ROWS % 3),
        ("monthly pay", 44_000 + 9 * ROWS),
        ("acid", ROWS / 7),
        ("population", ROWS**3),
    ],
)
def test_real_inputs_are_not_taken_for_identifiers(name, values, houses, from_frame):
    assert from_frame(houses.with_columns(pl.Series(name, values)), target="price").features == 5


def test_a_counter_is_used_only_if_asked_for_or_alone(houses, from_frame):
    frame = houses.with_columns(year=ROWS + 1980)
    chosen = from_frame(frame, target="price", features=["YEAR", "area"])
    assert [column.name for column in chosen.schema.columns] == ["area", "year"]
    assert "looks like a row number" in from_frame(frame["year", "price"], target="price").notes[0]
    with pytest.raises(InputError, match=r"no column to learn from.*'id' is an identifier"):
        from_frame(frame.select("price", id="year"), target="price")


def test_drop_and_categorical(houses, load_one):
    content = houses.with_columns(zip=pl.Series(["007", "7"] * 20)).write_csv()
    dataset = load_one(content, target="price", drop=["area", "city"], categorical=["zip"])
    assert [column.name for column in dataset.schema.columns] == ["rooms", "slope", "zip"]
    assert dataset.schema.columns[2].categories == ("007", "7")


def test_numbers_among_mostly_one_word_do_not_become_categories(houses, from_frame):
    frame = houses.with_columns(age=pl.Series([str(i) if i < 10 else "unknown" for i in ROWS]))
    with pytest.raises(InputError, match="row 11, column 'age': 'unknown' is not a number"):
        from_frame(frame, target="price")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": ["price", "area"]}, "the target 'price' cannot be under features"),
        ({"drop": ["aera"]}, "Did you mean 'area'"),
        ({"group": "price"}, "must be different columns"),
        ({"group": "slope"}, "row 8, column 'slope': the empty cell"),
    ],
)
def test_wrong_roles(keys, message, houses, from_frame):
    with pytest.raises(InputError, match=message):
        from_frame(houses, target="price", **keys)


def test_rows_without_a_target_are_counted(houses, from_frame):
    dataset = from_frame(
        houses.with_columns(price=pl.when(pl.int_range(40) % 10 > 0).then("price")), target="price"
    )
    assert dataset.hash == from_frame(houses.filter(ROWS % 10 > 0), target="price").hash
    assert dataset.notes == ("rows left out for want of a target: 4",)


def test_too_many_categories(from_frame):
    frame = {"shop": [f"s{i % 1001}" for i in range(4004)], "y": np.arange(4004.0)}
    with pytest.raises(InputError, match="'shop' has 1,001 categories, and the limit is 1,000"):
        from_frame(frame, target="y")


@pytest.mark.parametrize(
    ("cells", "categories", "missing"),
    [
        (["00417", "61200", "03950", ""], ("00417", "03950", "61200"), 10),
        (["Graz", "CORK", "graz", "Cork", "Cork ", "Graz"], ("Cork", "Graz"), 0),
        (["EU", "NA", "AS", ""], ("AS", "EU", "NA"), 10),
        (["Europe", "NA", "Asia", ""], ("Asia", "Europe"), 20),
        (["YES", "NA", "NO", "NO"], ("NO", "YES"), 10),
        (["0.5", "07", "0", "12"], (), 0),
    ],
)
def test_the_categories_of_a_column(cells, categories, missing, load_one):
    content = "kind,y\n" + "".join(f"{cells[i % len(cells)]},{i}\n" for i in ROWS)
    dataset = load_one(content, target="y")
    assert dataset.schema.columns[0].categories == categories
    assert np.count_nonzero(dataset.x == -1) == missing


def test_letter_case_matters_in_a_column_listed_as_categorical(from_frame):
    frame = {"gene": ["AA", "Aa", "aa", "AA"] * 10, "x": ROWS / 2, "y": ROWS}
    assert from_frame(frame, target="y", categorical=["gene"]).schema.columns[0].categories == (
        "AA",
        "Aa",
        "aa",
    )
    frame["gene"][0] = "b"
    assert "letter case is ignored, as in 'Aa'" in from_frame(frame, target="y").notes[0]
