"""How often an interval holds the truth, and how often a winner is named where there is none.

`pytest tests/comparison/test_calibration.py -s` prints the rates that docs/comparison.md gives.
"""

from dataclasses import astuple
from functools import cache

import numpy as np
import pytest

from spgrow.comparison.inference import ALPHA, Gaps, infer

STUDIES = 1000


def even(rng, shape):
    return rng.normal(0, 0.1, shape)


def alike(rng, shape):
    """Only the splits' noise tells the datasets apart."""
    return np.zeros(shape)


def skewed(rng, shape):
    """Mostly small gains, and a few large ones."""
    return -0.1 * rng.lognormal(0, 1, shape)


def outlying(rng, shape):
    """The first dataset has a twentyfold gain."""
    gaps = even(rng, shape)
    gaps[:, 0] = -3
    return gaps


@cache
def typical(truth):
    """The Hodges-Lehmann centre of the datasets that `truth` draws from."""
    return np.median(truth(np.random.default_rng(0), (400_000, 3))[:, 1:].mean(axis=1))


def measured(rng, gaps, splits=5, correlation=0.2, share=0.25):
    """The `Gaps` of studies whose true gaps are (studies, datasets).

    Splits that hold out a fifth of the rows are assumed to correlate by a fifth.
    """
    rows = gaps.size
    difficulty = rng.normal(0, 0.5, (rows, splits))
    shared = rng.normal(0, 0.1 * np.sqrt(correlation), (2, rows, 1))
    own = rng.normal(0, 0.1 * np.sqrt(1 - correlation), (2, rows, splits))
    first, second = np.exp(difficulty + shared + own)
    first *= np.exp(gaps.reshape(rows, 1))
    every = Gaps.between(first, second, np.full(rows, share), np.zeros(rows))
    return [Gaps(*study) for study in np.reshape(astuple(every), (3, *gaps.shape)).swapaxes(0, 1)]


def winners(studies, alpha=ALPHA):
    """1 where the first model is named, -1 where the second is, else 0."""
    found = [infer(study, alpha) for study in studies]
    return np.array([int(each.high < 0) - int(each.low > 0) for each in found])


def false_winners(truth, datasets, planned=1, studies=STUDIES, **splitting):
    """The share of studies with a winner, where the typical gap is 0.

    An interval moves with the gaps, so this is also the share that misses any other typical gap.
    """
    rng = np.random.default_rng(0)
    gaps = truth(rng, (studies * planned, datasets)) - typical(truth)
    named = winners(measured(rng, gaps, **splitting), ALPHA / planned)
    rate = named.reshape(studies, planned).any(axis=1).mean()
    print(f"\n{truth.__name__}, {datasets} datasets, {planned} planned, {splitting}: {rate:.1%}")
    return rate


@pytest.mark.parametrize("datasets", [6, 8, 14, 30])
@pytest.mark.parametrize(
    ("truth", "correlation"), [(skewed, 0.2), (outlying, 0.2), (alike, 0.0), (alike, 0.7)]
)
def test_a_suites_interval_covers_94_percent(truth, correlation, datasets):
    assert false_winners(truth, datasets, correlation=correlation) <= 0.06


@pytest.mark.parametrize(("datasets", "planned"), [(6, 4), (8, 8), (14, 4)])
def test_the_planned_comparisons_hold_together(datasets, planned):
    assert false_winners(skewed, datasets, planned, studies=400) <= 0.06


@pytest.mark.parametrize(
    ("datasets", "splits", "correlation"),
    [(1, 5, 0.2), (1, 20, 0.2), (1, 5, 0.0), (2, 5, 0.5), (4, 5, 0.5), (5, 3, 0.5)],
)
def test_a_few_datasets_rarely_get_a_false_winner(datasets, splits, correlation):
    assert false_winners(alike, datasets, splits=splits, correlation=correlation) <= 0.06


def test_one_dataset_relies_on_the_allowance_for_overlap():
    assert 0.1 < false_winners(alike, 1, splits=5, correlation=0.5) < 0.2
    assert false_winners(alike, 1, studies=200, splits=20, share=0.0) > 0.2


@pytest.mark.parametrize("datasets", [2, 3, 4, 5])
def test_a_few_unlike_datasets_get_an_interval_for_their_own_typical_gap(datasets):
    """The hardest case: as few of them as can be lie at the typical gap, and the rest far off."""
    truth = np.array([0.0] * (datasets // 2 + 1) + [-1.0] * ((datasets - 1) // 2))
    centre = infer(Gaps(truth, truth * 0, truth * 0 + 1), ALPHA).typical
    studies = measured(np.random.default_rng(0), np.tile(truth - centre, (400, 1)))
    assert np.mean(winners(studies) != 0) <= 0.06


@pytest.mark.parametrize(
    ("datasets", "splits", "gap"),
    [(1, 10, 0.35), (2, 10, 0.35), (4, 5, 0.3), (8, 3, 0.17), (30, 3, 0.07)],
)
def test_a_planted_gap_is_found(datasets, splits, gap):
    named = winners(measured(np.random.default_rng(0), np.full((200, datasets), -gap), splits))
    print(f"\n{datasets} datasets, {splits} splits, a gap of {gap}: {np.mean(named == 1):.1%}")
    assert np.mean(named == 1) >= 0.8
    assert -1 not in named
