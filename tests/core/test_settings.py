import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sp_core import Settings
from sp_core.settings.schedules import SCHEDULES, widths


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("k", 0),
        ("k", float("nan")),
        ("k", "10"),
        ("steps", 1.5),
        ("steps", True),
        ("steps", None),
        ("steps", 10**400),
        ("skip", "no"),
        ("refit", "every"),
        ("schedule", "half"),
        ("schedule", [2, 2]),
        ("schedule", []),
        ("schedule", 3),
        ("weight_decay", -1),
        ("neuron", 3),
        ("device", 0),
    ],
)
def test_a_bad_value_names_its_setting(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        Settings(**{name: value})


def test_values_become_plain_and_hashable():
    given_values = Settings(k=np.float32(2), steps=np.int64(5), schedule=np.array([1, 3]))
    assert {given_values} == {Settings(k=2, steps=5, schedule=(1, 3))}


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("one", [1, 2, 3, 4, 5, 6]),
        ("block", [4, 6]),
        ("double", [1, 2, 4, 6]),
        ((2, 9, 11), [2, 6]),
    ],
)
def test_widths(schedule, expected):
    assert widths(schedule, 6) == expected


@given(st.sampled_from(list(SCHEDULES)), st.integers(1, 200))
def test_widths_rise_to_the_cap(schedule, cap):
    found = widths(schedule, cap)
    assert found == sorted(set(found))
    assert found[-1] == cap


def test_heavy_libraries_load_only_when_needed():
    script = """
import sys
import sp_core.neurons, sp_core.settings.grown
assert not {"numpy", "numba", "torch", "sklearn"} & set(sys.modules)
from sp_core import Problem, Settings, grow
*_, stage = grow(Problem([[0], [1], [2]], [0, 1, 4]), Settings(max_neurons=1, refit="all"), 0)
stage.network.predict([[1]])
assert not {"torch", "sklearn", "polars"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
