import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spgrow.errors import InputError


@pytest.fixture
def read(load_one):
    """The target's first values, from its cells as written."""

    def read(cells, beside=("1", "2", "4"), separator=";", **keys):
        rows = [f'"{beside[i % 3]}"{separator}"{cell}"' for i, cell in enumerate(cells * 12)]
        dataset = load_one(
            "\n".join([f"x{separator}y", *rows]), target="y", task="regression", **keys
        )
        return list(dataset.y[: len(cells)])

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "5,6"], [1.234, 5.6]),
        (["1,234", "0,567"], [1.234, 0.567]),
        (["1,234", "5.6"], [1234, 5.6]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "5,6"], [1234, 5.6]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "5.6"], [1.234, 5.6]),
        (["12,34,567", "1"], [1234567, 1]),
        (["7.3%", "100 %", "0"], [0.073, 1, 0]),
        (["-€5", "1 200 €", "3-"], [-5, 1200, -3]),
        (["1,5e-3", "2"], [0.0015, 2]),
    ],
)
def test_the_column_settles_its_marks(cells, expected, read):
    assert read(cells) == expected


@pytest.mark.parametrize("mark", ".,")
def test_a_doubt_is_refused_until_a_key_or_the_other_columns_settle_it(mark, read):
    cells, other = [f"1{mark}234", "567"], {".": ",", ",": "."}[mark]
    with pytest.raises(InputError, match=r"row 2, column 'y': '1.234' is ambiguous.*Set decimal"):
        read(cells)
    assert read(cells, decimal=mark) == [1.234, 567]
    assert read(cells, decimal=other) == [1234, 567]
    assert read(cells, beside=[f"0{mark}5", "1", "2"]) == [1.234, 567]
    assert read(cells, beside=[f"0{other}5", "1", "2"]) == [1234, 567]


def test_text_in_a_frame_or_workbook_is_not_settled_by_its_neighbours(from_frame):
    target = ["1.234", "5.678"] * 6
    assert from_frame({"x": [0.5, 1] * 6, "y": target}, target="y", task="regression").y[0] == 1.234
    with pytest.raises(InputError, match="ambiguous"):
        from_frame({"x": ["0,5", "1"] * 6, "y": target}, target="y", task="regression")


def test_three_decimals_in_a_plain_csv_are_no_doubt(read):
    assert read(["1.234", "5.678"], separator=",") == [1.234, 5.678]


def test_thousands_far_down_a_column_of_decimal_commas(load_one):
    rows = [f"{i % 3};{i % 7},5" for i in range(500)]
    assert (
        load_one("\n".join(["x;y", *rows, "1;1.234"]), target="y", task="regression").y[-1] == 1234
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "3,5"], "row 4.*'3,5' is not a number with the column's decimal mark"),
        (["5%", "7"], "row 3.*is not in %"),
        (["$5", "€7"], r"row 3.*is not in \$"),
        (["1,2,3", "4"], "row 2.*is not a number"),
        (["1 2", "4"], "row 2.*is not a number"),
    ],
)
def test_a_column_at_odds_with_itself(cells, message, read):
    with pytest.raises(InputError, match=message):
        read(cells)


def test_own_words_for_missing(read):
    assert read(["1", "TBC", "-999.0", "2"], missing=["tbc", "-999"]) == [1, 2, 1, 2]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=2, max_size=4, unique=True),
    st.integers(0, 4),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("", ","), ("", "."), ("'", ".")]),
)
def test_numbers_are_read_rightly_or_refused(read, digits, places, marks):
    numbers = [number / 10**places for number in digits]
    spelling = {ord(","): marks[0], ord("."): marks[1]}
    cells = [f"{number:,.{places}f}".translate(spelling) for number in numbers]
    assert read(cells, decimal=marks[1]) == numbers
    try:
        outcome = read(cells)
    except InputError as error:
        outcome = str(error)
    assert "ambiguous" in outcome or np.array_equal(outcome, numbers)
