"""How often a winner is named where there is none, and where there is one.

The many studies of a simulation lie side by side in one pool, so that they are measured in one go.
"""

from dataclasses import astuple, replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from spgrow.comparison.inference import Gaps
from spgrow.comparison.pairs import conclude, gaps
from spgrow.comparison.pool import pools

PAIR = ("relu", "twin")


@pytest.fixture(scope="module")
def winners(simulate):
    """From log errors (studies, datasets, splits, 2, seeds) to each study's winner."""
    variants = {"twin": {"neuron": "relu"}}
    template = pools([simulate(models=PAIR, variants=variants)])[0]

    def frame(array, columns, value):
        at = dict(zip(columns, np.indices(array.shape).reshape(array.ndim, -1), strict=True))
        return pl.DataFrame(at | {value: np.exp(array).ravel()}).with_columns(
            pl.col("dataset").cast(pl.String).str.zfill(6),
            pl.col("model").replace_strict(range(2), PAIR),
        )

    def decide(errors, share=0.25, trials=None):
        pool = template if trials is None else replace(template, goal="fit")
        runs = errors.reshape(-1, *errors.shape[2:])
        scores = frame(runs, ["dataset", "split", "model", "seed"], pool.error)
        datasets = scores.select(pl.col("dataset").unique(), test_share=share)
        pool = replace(pool, scores=scores, datasets=datasets)
        if trials is not None:
            trials = frame(trials, ["dataset", "model", "trial"], "value")
            pool = replace(pool, trials=trials.with_columns(state=pl.lit("complete")))
        measured = np.reshape(astuple(gaps(pool, PAIR, "neurons")[1]), (3, *errors.shape[:2]))
        studies = (Gaps(*study) for study in measured.swapaxes(0, 1))
        return [conclude({PAIR: study}, "neurons", pool.error)[0].better for study in studies]

    return decide


def overlapping(studies, datasets, splits, gap=0.0):
    """Splits that hold out a fifth of the rows have gaps that correlate by a fifth."""
    normal = np.random.default_rng(0).normal
    difficulty = normal(0, 0.5, (studies, datasets, splits, 1, 1))
    shared = normal(0, 0.1 * np.sqrt(0.2), (studies, datasets, 1, 2, 1))
    own = normal(0, 0.1 * np.sqrt(0.8), (studies, datasets, splits, 2, 1))
    seeds = normal(0, 0.03, (studies, datasets, splits, 2, 3))
    return difficulty + shared + own + seeds - np.array([[0], [gap]])


def too_often(found):
    """Whether winners are named in more than 5% of the studies, beyond sampling error."""
    return stats.binomtest(sum(map(bool, found)), len(found), 0.05, "greater").pvalue < 0.01


@pytest.mark.parametrize(("datasets", "splits"), [(1, 5), (1, 20), (2, 5), (8, 3), (30, 3)])
def test_one_neuron_under_two_labels_rarely_wins(winners, datasets, splits):
    assert not too_often(winners(overlapping(500, datasets, splits)))


def test_it_would_win_too_often_if_the_overlap_were_ignored(winners):
    assert too_often(winners(overlapping(200, 1, 20), share=0.0))


@pytest.mark.parametrize(
    ("datasets", "splits", "gap"), [(1, 10, 0.3), (2, 10, 0.35), (8, 3, 0.15), (30, 3, 0.07)]
)
def test_a_planted_gap_is_found(winners, datasets, splits, gap):
    found = winners(overlapping(100, datasets, splits, gap))
    assert found.count("twin") >= 85
    assert "relu" not in found


def test_the_luck_of_a_single_search_is_not_taken_for_a_better_fit(winners):
    """All seeds retrain one winning trial, so they agree even when that trial was only lucky."""
    rng = np.random.default_rng(0)
    quality = rng.exponential(0.8, (500, 2, 20))
    trials = quality + rng.normal(0, 0.02, quality.shape)
    chosen = np.take_along_axis(quality, trials.argmin(axis=2)[..., None], axis=2)
    errors = (chosen + rng.normal(0, 0.02, (500, 2, 10)))[:, None, None]
    assert not too_often(winners(errors, trials=trials))
    assert too_often(winners(errors, trials=0 * trials))
