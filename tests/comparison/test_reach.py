"""The size needed to reach an error, and the paper's claims about it."""

from dataclasses import replace

import polars as pl
import pytest

from spgrow.comparison.evidence import Bounds
from spgrow.comparison.pool import pools
from spgrow.comparison.verdict import weigh


def judge(results):
    return weigh(pools(results))


def inverse(relu, sp):
    """The error is 0.5 of the naive one at just this many neurons."""

    def truth(dataset, model, neurons):
        return (0.499 * (sp if model == "sp" else relu) / neurons,) * 2

    return truth


def exactly(value):
    return Bounds(at_least=value, at_most=value)


@pytest.fixture
def fitted(simulate):
    def study(truth, datasets=("a",), target_ratio=0.5, **keys):
        keys |= {"goal": "fit", "seeds": 10, "noise": 0}
        return simulate(datasets, truth=truth, target_ratio=target_ratio, **keys)

    return study


def test_the_ratio_is_given_in_neurons_and_in_parameters(fitted):
    neurons, parameters = judge([fitted(inverse(relu=12, sp=3))]).overall.reach
    assert (neurons.needs, neurons.against_needs) == (exactly(3), exactly(12))
    assert (neurons.ratio, neurons.interval, neurons.level) == (exactly(4), exactly(4), 0.5)
    assert parameters.ratio == exactly(49 / 37)


@pytest.mark.parametrize(
    ("relu", "sp", "at_least", "at_most"),
    [(99, 3, 24 / 3, None), (4, 99, 0, 4 / 8), (99, 99, 0, None)],
)
def test_never_getting_there_leaves_a_bound(fitted, relu, sp, at_least, at_most):
    neurons = judge([fitted(inverse(relu, sp))]).overall.reach[0]
    assert neurons.ratio == Bounds(at_least=at_least, at_most=at_most)


def test_runs_that_never_get_there_count_towards_the_median(fitted):
    study = fitted(inverse(relu=6, sp=3))
    stuck = (pl.col("model") == "relu") & (pl.col("seed") >= 4)
    curves = study.winner_curves.with_columns(
        train_mse=pl.when(stuck).then(4.0).otherwise("train_mse")
    )
    neurons = judge([replace(study, winner_curves=curves)]).overall.reach[0]
    assert neurons.against_never == 6
    assert neurons.ratio == Bounds(at_least=8, at_most=None)  # without them it would be 2
    assert neurons.interval == Bounds(at_least=2, at_most=None)


def test_without_a_target_the_level_is_what_the_worse_model_reaches(fitted):
    study = fitted(inverse(relu=4, sp=1), [f"d{at}" for at in range(6)], target_ratio=None)
    neurons = judge([study]).overall.reach[0]
    assert neurons.dataset is None
    assert neurons.level == pytest.approx(1.05 * 0.499 * 4 / 8)
    assert neurons.ratio == exactly(4)


def test_over_a_suite_the_needs_that_are_shown_have_the_ratio_as_their_quotient(fitted):
    relu, sp = [2, 2, 3, 6, 20, 24, 24], [1, 2, 6, 5, 2, 3, 8]

    def truth(dataset, model, neurons):
        return inverse(relu[int(dataset)], sp[int(dataset)])(dataset, model, neurons)

    neurons = judge([fitted(truth, list("0123456"))]).overall.reach[0]
    assert (neurons.against_needs, neurons.needs) == (exactly(6), exactly(3))
    assert neurons.ratio == exactly(2)


@pytest.mark.parametrize(
    ("relu", "sp", "exchange_rate", "bonds"),
    [
        (20, 3, "supported", "supported"),
        (10, 5, "contradicted, though SP needs fewer", "supported"),
        (3, 6, "contradicted", "contradicted"),
        (99, 99, "undecided", "undecided"),
    ],
)
def test_the_papers_claims_fall_either_way(fitted, relu, sp, exchange_rate, bonds):
    study = fitted(inverse(relu, sp), ["usd-eur", "bond-yield"], suite="paper")
    outcomes = {each.claim: each.outcome for each in judge([study]).paper}
    assert outcomes["The naive forecast has an MSE of 0.0716."] == "not reproduced"
    threefold = "At 0.698 of the naive MSE, ReLU needs 3 times the neurons or more."
    assert outcomes[threefold] == exchange_rate
    assert outcomes["At 0.514 of the naive MSE, SP needs fewer neurons."] == bonds


def test_the_claims_need_the_papers_data_and_both_its_neurons(fitted):
    truth = inverse(6, 3)
    assert not judge([fitted(truth, ["usd-eur"], suite="files")]).paper
    assert not judge([fitted(truth, ["usd-eur"], suite="paper", models=["relu", "glu"])]).paper
