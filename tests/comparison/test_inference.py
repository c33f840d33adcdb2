import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spgrow.comparison.inference import Gaps, critical_difference, datasets_needed, infer


def gaps(means, spread=0.01, count=5, share=0.25):
    means = np.array(means, float)
    return Gaps.of(means, *(np.full_like(means, value) for value in (spread, count, share, 0)))


def test_without_overlap_one_dataset_gets_students_test():
    sample = np.array([0.1, 0.3, 0.2, 0.05, 0.4])
    found = infer(gaps([sample.mean()], sample.var(ddof=1), share=0), 1)
    expected = stats.ttest_1samp(sample, 0)
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


def test_overlap_widens_the_interval_as_nadeau_and_bengio_say():
    plain, corrected = (infer(gaps([0.0], share=share), 1).high for share in (0, 0.25))
    assert corrected / plain == pytest.approx(1.5)  # sqrt((1/5 + 1/4) / (1/5))


def test_a_few_datasets_must_all_agree():
    assert infer(gaps([-1, -1, -1]), 1).p < 0.001
    assert infer(gaps([-1, -1, -0.01]), 1).p > 0.5
    assert infer(gaps([-3, -3, 1]), 1).p == 1


def test_a_clean_sweep_of_the_fewest_datasets_is_significant():
    for pairs in (1, 3, 36):
        needed = datasets_needed(pairs)
        sweep = infer(gaps(-np.arange(1, needed + 1)), pairs)
        assert sweep.wilcoxon
        assert sweep.p * pairs <= 0.05 < 2 * sweep.p * pairs


def test_one_huge_gap_does_not_hand_over_the_wins_of_the_other_model():
    assert infer(gaps([*np.linspace(0.1, 0.2, 19), -20]), 1).p == 1


def test_the_bootstrap_interval_covers_on_a_small_suite():
    rng = np.random.default_rng(0)
    found = [infer(gaps(rng.normal(size=8)), 1000) for _ in range(300)]
    assert 0.92 <= np.mean([each.low < 0 < each.high for each in found]) <= 0.98


def test_the_critical_difference_of_four_models_on_fourteen_datasets():
    assert critical_difference(4, 14) == pytest.approx(2.569 * np.sqrt(20 / 84), rel=1e-3)


@given(st.lists(st.integers(-300, 300), min_size=1, max_size=12))
def test_swapping_the_models_mirrors_the_result(hundredths):
    means = np.array(hundredths) / 100
    one, other = infer(gaps(means), 1), infer(gaps(-means), 1)
    assert (one.mean, one.low, one.high, one.p) == pytest.approx(
        (-other.mean, -other.high, -other.low, other.p)
    )
    assert one.low - 1e-9 <= one.mean <= one.high + 1e-9
