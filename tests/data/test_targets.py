import numpy as np
import pandas as pd
import pytest

from spgrow.errors import InputError


def text(labels, rows=30):
    return "x,y\n" + "".join(f"{i / 4},{labels[i % len(labels)]}\n" for i in range(rows))


@pytest.mark.parametrize(
    ("labels", "classes", "places"),
    [
        (["yes", "no"], ("no", "yes"), [1, 0]),
        (["TRUE", "FALSE"], ("FALSE", "TRUE"), [1, 0]),
        (["10", "9"], ("9", "10"), [1, 0]),
        (["1", "0", "1.0"], ("0", "1"), [1, 0, 1]),
        (["Cat", "dog", " cat ", "Cat", "sea  lion"], ("Cat", "dog", "sea lion"), [0, 1, 0, 0, 2]),
        (["None", "mild", "NA", ""], ("mild", "None"), [1, 0]),
        (["EU", "NA", "AS"], ("AS", "EU", "NA"), [1, 2, 0]),
    ],
)
def test_labels_in_any_spelling(labels, classes, places, load_one):
    dataset = load_one(text(labels), target="y")
    assert (dataset.task, dataset.schema.classes) == ("classification", classes)
    assert list(dataset.y[: 2 * len(places)]) == places * 2


def test_the_task_can_be_named(load_one, from_frame):
    assert load_one(text([3, 1, 2]), target="y").task == "regression"
    assert load_one(text([3, 1, 2]), target="y", task="classification").y[0] == 2
    assert load_one(text(["1", "2", "3+"]), target="y", task="classification").y[2] == 2
    for labels in ([5, 0], [True, False]):
        dataset = load_one(text(labels), target="y", task="regression")
        assert (dataset.task, list(dataset.y[:2])) == ("regression", labels)
    declared = pd.DataFrame({"x": np.arange(30) / 4, "y": pd.Categorical(["3", "1", "2"] * 10)})
    assert from_frame(declared, target="y").schema.classes == ("1", "2", "3")


@pytest.mark.parametrize("labels", [[0, 1, 1], [False, True, True]])
def test_a_series_of_two_values_is_forecast_as_numbers(labels, load_one):
    assert load_one(text(labels), target="y", lags=2).task == "regression"


@pytest.mark.parametrize(
    ("labels", "keys", "message"),
    [
        (["ill", "Ill"], {}, "has one class"),
        ([f"order {i}" for i in range(30)], {}, "30 different values in 30 rows.*identifier"),
        (np.arange(30) / 7, {"task": "classification"}, "or an amount. Classes must repeat"),
        (["up", "down"], {"lags": 2}, "holds text, such as 'up', and a series forecasts numbers"),
        (["up", "down"], {"task": "regression"}, "'up' is not a number"),
        ([*range(29), "tbc"], {}, "row 31, column 'y': 'tbc' is not a number"),
    ],
)
def test_a_target_that_cannot_be_learnt(labels, keys, message, load_one):
    with pytest.raises(InputError, match=message):
        load_one(text(labels), target="y", **keys)


def test_rare_classes_are_named(load_one):
    dataset = load_one(text(["a", "b"] * 14 + ["c", "c"]), target="y")
    assert dataset.notes == ("classes with under 5 rows, too few to learn: 'c'",)
