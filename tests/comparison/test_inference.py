from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spgrow.comparison.inference import Gaps, infer


def gaps(values, error=0.05):
    values = np.array(values, float)
    return Gaps(values, np.full_like(values, error), np.full_like(values, 4))


def one_dataset(first, second, share=0.0):
    return Gaps.between(np.array([first]), np.array([second]), np.array([share]), np.zeros(1))


def test_without_overlap_small_gaps_on_one_dataset_get_students_test():
    sample = np.array([0.1, 0.3, 0.2, 0.05, 0.4]) / 100
    found = infer(one_dataset(np.exp(sample), np.ones(5)), 0.05)
    expected = stats.ttest_1samp(sample, 0)
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval()), rel=0.01
    )


def test_overlap_widens_the_interval_as_nadeau_and_bengio_say():
    plain, corrected = (one_dataset([1.0, 2, 3, 4, 5], [2.0] * 5, s).error for s in (0, 0.25))
    assert corrected / plain == pytest.approx(1.5)  # sqrt((1/5 + 1/4) / (1/5))


def test_a_datasets_gap_is_that_of_its_pooled_losses_on_the_splits_that_both_have():
    found = one_dataset([1, 1, 1, 117, np.nan], [4, 4, 4, 88, 1000])
    assert np.exp(found.gap) == pytest.approx(1.2)


def test_one_split_that_outweighs_the_rest_settles_nothing():
    found = infer(one_dataset([1, 1, 1, 1, 9e11], [1, 1, 1, 1, 1e12]), 0.05)
    assert found.low < 0 < found.high


def test_a_few_datasets_must_all_agree():
    assert infer(gaps([-1, -1, -1]), 0.05).high < 0
    assert infer(gaps([-1, -1, -0.01]), 0.05).high > 0
    assert infer(gaps([-3, -3, 1]), 0.05).high > 1


@pytest.mark.parametrize("count", [6, 9, 30, 100, 101, 400])
def test_a_suite_gets_hodges_lehmann_and_wilcoxon_with_room_for_skew(count):
    values = np.random.default_rng(count).normal(0.1, 1, count)
    averages = [(a + b) / 2 for a, b in combinations_with_replacement(values, 2)]
    found = infer(gaps(values), 0.05)

    def wilcoxon(shift):
        method = "exact" if count <= 100 else "approx"
        return stats.wilcoxon(values - shift, method=method, correction=True).pvalue

    assert found.typical == pytest.approx(np.median(averages), abs=1e-7)
    assert found.p == pytest.approx(1.25 * wilcoxon(0), rel=1e-3)
    assert wilcoxon(found.high + 2e-8) <= 0.04 < wilcoxon(found.high - 2e-8)
    assert wilcoxon(found.low - 2e-8) <= 0.04 < wilcoxon(found.low + 2e-8)


def test_a_suite_too_small_for_the_corrected_level_needs_a_sweep_and_students_test():
    alpha = 0.05 / 8
    steady, patchy = np.linspace(-0.3, -0.2, 7), [-3, *np.linspace(-0.02, -0.01, 6)]
    assert infer(gaps(steady), alpha).test == "t over datasets"
    assert infer(gaps(steady), alpha).high < 0
    assert infer(gaps(patchy), alpha).high > 0
    assert infer(gaps([*steady, 0.001]), alpha).high > 0


def test_one_huge_gap_does_not_hand_over_the_wins_of_the_other_model():
    assert 0.1 < infer(gaps([*np.linspace(0.1, 0.2, 19), -20]), 0.05).low < 0.2


def test_exact_ties_make_no_winner():
    found = infer(gaps([0.0] * 30 + [-0.5] * 6), 0.05)
    assert (found.typical, found.high) == (0, 0)
    assert found.p > 0.05


TIED = st.lists(st.integers(-3, 8).map(lambda tenths: tenths / 10), min_size=1, max_size=16)


@given(TIED, st.sampled_from([1, 2, 8]), st.sampled_from([0, 0.01, 0.1]))
def test_the_interval_excludes_0_exactly_when_the_test_passes(values, planned, error):
    found = infer(gaps(values, error), 0.05 / planned)
    assert (found.p <= 0.05 / planned) == (found.low > 0 or found.high < 0)
    assert found.low - 1e-9 <= found.typical <= found.high + 1e-9


@given(TIED, st.sampled_from([1, 8]))
def test_swapping_the_models_mirrors_the_result(values, planned):
    one, other = (infer(gaps(np.multiply(values, sign)), 0.05 / planned) for sign in (1, -1))
    assert (one.typical, one.low, one.high, one.p) == pytest.approx(
        (-other.typical, -other.high, -other.low, other.p)
    )
