"""New rows that mean the same as training rows give the same prediction, or a word of warning."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from spgrow.errors import InputError
from spgrow.model import Model, PredictionWarning
from spgrow.model.pyfunc import _load_pyfunc

pytestmark = pytest.mark.filterwarnings("error")


def effects(labels):
    """A table in which the nth label adds 10 n to x."""
    rows = (
        f"{labels[i % len(labels)]},{i / 64},{i % len(labels) * 10 + i / 64}" for i in range(48)
    )
    return "\n".join(["kind,x,y", *rows])


def predicted(model, table):
    return pytest.approx(model.predict(table)["prediction"].to_list(), abs=1e-6)


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (["False", "True"], ["0", "1"]),
        (["no", "yes"], ["FALSE", "TRUE"]),
        (["N", "Y"], ["0.0", "1.0"]),
        (["0", "1"], ["False", "True"]),
        (["00417", "03950", "61200"], ["417", "3950", "61200.0"]),
        (["Graz", "New York"], ["GRAZ", "new  york"]),
        (["EU", "NA", "AS"], ["eu", "NA", "AS"]),
        (["EU", "NA", "AS", ""], ["EU", "NA", "AS", "n/a"]),
        (["+", "-", ""], ["+", "-", ""]),
        (["None", "mild", ""], ["none", "mild", ""]),
    ],
)
def test_categories_in_another_spelling(trained, new, linear, file):
    model = linear(file(effects(trained)))
    text = "kind,x\n" + "".join(f"{label},0\n" for label in new)
    expected = [10 * i for i in range(len(new))]
    assert predicted(model, file(text)) == expected
    assert predicted(model, pl.read_csv(io.StringIO(text))) == expected


@pytest.mark.parametrize("labels", [["00417", "03950", "61200"], ["EU", "NA", "AS"]])
def test_what_pandas_makes_of_the_training_file(labels, linear, file):
    path = file(effects(labels))
    frame = pd.read_csv(path)
    assert predicted(linear(path), frame) == list(frame["y"])


def test_a_number_that_two_categories_share_is_not_guessed(linear, file):
    model = linear(file(effects(["1.1", "1.10", "2"])), categorical=["kind"])
    assert predicted(model, file("kind,x\n1.10,0\n1.1,0\n2.0,0")) == [10, 0, 20]
    with pytest.warns(PredictionWarning, match="'kind' has unknown categories: 1"):
        model.predict(file("kind,x\n1.100,0"))


def test_true_is_no_amount(linear, file):
    with pytest.raises(InputError, match="'True' is not a number"):
        linear(file(effects(["0", "1", "2"]))).predict(file("kind,x\nTrue,0"))


def test_the_decimal_mark_is_remembered(linear, file):
    rows = (f"{x};{x}".replace(".", ",") for x in np.arange(40) / 8)
    model = linear(file("\n".join(["x;y", *rows])))
    assert predicted(model, file("x;y\n1,234;")) == [1.234]
    assert predicted(model, {"x": ["1,234"]}) == [1.234]
    assert predicted(model, file("x,y\n1.234,")) == [1.234]
    assert predicted(model, file("x;y\n1.5;")) == [1.5]


def test_ways_to_write_a_missing_value_are_remembered(linear, file):
    rows = "".join(f"{i / 2},{i / 2}\n" for i in range(41))
    model = linear(file(f"x,y\n{rows}-999,10"), missing=["-999"])
    with pytest.warns(PredictionWarning, match="'x' has missing values, now imputed: 1"):
        assert predicted(model, {"x": [-999]}) == [10]


@pytest.mark.parametrize(
    ("spelling", "keys"), [("%d/%m/%Y", {}), ("%m/%d/%Y", {}), ("%Y|%j", {"date_format": "%Y|%j"})]
)
def test_the_spelling_of_dates_is_remembered(spelling, keys, linear):
    days = pd.date_range("2021-01-01", periods=60)
    model = linear({"on": list(days.strftime(spelling)), "y": range(60)}, features=["on"], **keys)
    for cell in (days[33].strftime(spelling), "2021-02-03", 44230, days[33].date()):
        assert predicted(model, {"on": [cell]}) == [33]


def test_one_moment_is_the_same_in_any_zone(linear):
    hours = pd.date_range("2021-01-01", periods=60, freq="h", tz="Asia/Tokyo")
    model = linear(pd.DataFrame({"at": hours, "y": range(60)}), features=["at"])
    for cell in ("2021-01-02 06:00+09:00", "2021-01-01 21:00Z", "2021-01-02 06:00"):
        assert predicted(model, {"at": [cell]}) == [30]


def test_inputs_are_held_near_their_range_and_counted(linear):
    x = np.linspace(0, 8, 33)
    model = linear({"x": x, "z": np.cos(x), "y": 3 * x})
    assert predicted(model, {"x": [-2, 10], "z": [0, 0]}) == [-6, 30]
    with pytest.warns(PredictionWarning, match=r"out of range.*: 2 \(in 'x'\)"):
        assert predicted(model, {"x": [-800, 4, 800], "z": [0, 0, 0]}) == [-6, 12, 30]


def test_pyfunc_warns_as_python_does(linear, file, tmp_path):
    linear(file(effects(["a", "b", "c"]))).save(tmp_path / "m")
    rows = pd.DataFrame({"kind": ["d", None], "x": [0, 0]})
    for model in (Model.load(tmp_path / "m"), _load_pyfunc(tmp_path / "m")):
        with pytest.warns(PredictionWarning) as caught:
            model.predict(rows)
        assert [str(warning.message) for warning in caught] == [
            "column 'kind' has unknown categories: 1",
            "column 'kind' has missing values, unlike in training: 1",
        ]
