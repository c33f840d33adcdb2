"""How often a winner is named where there is none, and where there is one."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from spgrow.comparison.pool import pools
from spgrow.comparison.verdict import decide

STUDIES = 300
TWINS = {"twin": {"neuron": "relu"}, "triplet": {"neuron": "relu"}}


def within_sampling_error(winners):
    return stats.binomtest(sum(map(bool, winners)), len(winners), 0.05, "greater").pvalue > 0.01


def winners(template, errors, studies=STUDIES):
    """The winner of each study whose networks' log errors are `errors(rng, networks, ids)`."""
    pool = pools([template])[0]
    networks = pool.scores.filter(pl.col("model").is_in(pool.models))

    def ids(*columns):
        return networks.select(pl.struct(columns).rank("dense") - 1).to_series().to_numpy()

    groups = {
        "split": ids("dataset", "split"),
        "dataset": ids("dataset", "model"),
        "search": ids("dataset", "split", "model"),
        "run": np.arange(networks.height),
    }
    rng, found = np.random.default_rng(0), []
    for _ in range(studies):
        noise = {name: rng.normal(size=at.max() + 1)[at] for name, at in groups.items()}
        scores = networks.with_columns(test=np.exp(errors(noise, networks)))
        found.append(decide(replace(pool, scores=scores))[0])
    return found


def overlapping(gap=0.0):
    """Splits that hold out a fifth of the rows have gaps that correlate by a fifth."""

    def errors(noise, networks):
        own = 0.1 * (np.sqrt(0.2) * noise["dataset"] + np.sqrt(0.8) * noise["search"])
        planted = gap * (networks["model"] == "twin").to_numpy()
        return 0.5 * noise["split"] + own + 0.03 * noise["run"] - planted

    return errors


@pytest.mark.parametrize(
    ("datasets", "models", "splits"), [(1, 2, 20), (1, 2, 5), (12, 2, 3)], ids=str
)
def test_one_neuron_under_several_labels_rarely_wins(simulate, datasets, models, splits):
    labels = ["relu", *TWINS][:models]
    variants = {label: TWINS[label] for label in labels[1:]}
    names = [f"d{at}" for at in range(datasets)]
    template = simulate(names, labels, splits=splits, variants=variants)
    assert within_sampling_error(winners(template, overlapping()))


def test_a_test_that_ignored_the_overlap_would_fail_that_check(simulate):
    template = simulate(["a"], ["relu", "twin"], splits=20, variants={"twin": TWINS["twin"]})
    blind = replace(template, datasets=template.datasets.with_columns(test_share=0.0))
    assert not within_sampling_error(winners(blind, overlapping(), 60))


@pytest.mark.parametrize(
    ("datasets", "splits", "gap"), [(1, 10, 0.35), (12, 3, 0.15), (2, 10, 0.4)]
)
def test_a_planted_gap_is_found(simulate, datasets, splits, gap):
    names = [f"d{at}" for at in range(datasets)]
    template = simulate(names, ["relu", "twin"], splits=splits, variants={"twin": TWINS["twin"]})
    found = winners(template, overlapping(gap), 40)
    assert found.count("twin") >= 34
    assert "relu" not in found


def test_the_luck_of_a_single_search_is_not_taken_for_a_better_fit(simulate):
    """All seeds retrain one winning trial, so they agree even when that trial was only lucky."""
    template = simulate(
        ["a"], ["relu", "twin"], goal="fit", seeds=10, trials=20, variants={"twin": TWINS["twin"]}
    )
    pool, rng, found = pools([template])[0], np.random.default_rng(0), []
    networks = pool.scores.filter(pl.col("model").is_in(pool.models))
    for _ in range(STUDIES):
        quality = rng.exponential(0.8, (2, 20))
        values = np.exp(quality + rng.normal(0, 0.02, quality.shape))
        chosen = quality[[0, 1], values.argmin(axis=1)]
        study = replace(
            pool,
            trials=pool.trials.with_columns(value=values.ravel()),
            scores=networks.with_columns(train=np.exp(chosen.repeat(10) + rng.normal(0, 0.02, 20))),
        )
        found.append(decide(study)[0])
    assert within_sampling_error(found)
