import math
import re
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from spgrow.colours import colours

LABELS = st.lists(st.sampled_from(["relu", "sp"]) | st.text(max_size=3), max_size=60)


@given(LABELS, LABELS)
def test_each_model_has_its_own_colour_and_keeps_it_when_more_are_added(models, more):
    found = colours(models)
    assert len(set(found.values())) == len(set(models))
    assert all(re.fullmatch("#[0-9a-f]{6}", colour) for colour in found.values())
    assert found.items() <= colours(models + more).items()


def test_relu_is_orange_and_sp_blue_and_a_dozen_are_far_apart():
    found = colours([*"abcdefghij", "sp", "relu"])
    assert (found["relu"], found["sp"]) == ("#ff7f0e", "#1f77b4")
    points = [bytes.fromhex(colour[1:]) for colour in found.values()]
    assert min(math.dist(*pair) for pair in combinations(points, 2)) > 45
