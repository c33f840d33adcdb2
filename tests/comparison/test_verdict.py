from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from spgrow.comparison.pool import pools
from spgrow.comparison.tables import tables as tabled
from spgrow.comparison.verdict import weigh
from spgrow.errors import InputError

SUITE = [f"d{at}" for at in range(8)]


def judge(results):
    return weigh(pools(results))


def flat(**errors):
    """Each model's training and test error, at every width."""
    return lambda dataset, model, neurons: errors[model]


def comparison(verdict, cost):
    return next(each for each in verdict.overall.comparisons if each.cost == cost)


def test_a_clear_win_holds_at_every_cost(simulate):
    verdict = judge([simulate(SUITE)])
    found = comparison(verdict, "neurons")
    assert verdict.winner == "sp"
    assert (found.model, found.against, found.test) == ("sp", "relu", "wilcoxon")
    assert (found.wins, found.ties, found.losses) == (8, 0, 0)
    assert found.ratio == pytest.approx(0.3, rel=0.02)
    assert found.p_holm == pytest.approx(2 / 2**8)
    assert verdict.sentence.startswith("sp beats relu in held-out error across 8 datasets")
    assert verdict.sentence.endswith("at equal neurons, parameters and training time.")


def test_the_winner_rests_on_held_out_error_and_both_errors_are_shown(simulate):
    verdict = judge([simulate(truth=flat(relu=(0.4, 0.5), sp=(0.1, 0.8)), noise=0)])
    assert verdict.winner == "relu"
    errors = {each.model: (each.train, each.test) for each in verdict.overall.standings}
    assert errors["sp"] == pytest.approx((0.1, 0.8))
    assert errors["linear"] == pytest.approx((0.9, 0.9))


def test_a_study_of_fit_says_that_it_is_training_error(simulate):
    verdict = judge([simulate(goal="fit", seeds=6)])
    assert verdict.winner == "sp"
    assert "training error" in verdict.sentence
    assert "held-out" not in verdict.sentence


def test_unbeaten_baselines_come_first(simulate):
    verdict = judge([simulate(truth=flat(relu=(0.2, 2.0), sp=(0.1, 0.95)))])
    assert verdict.sentence.startswith("No network beats the linear baseline in held-out error")
    assert verdict.winner == "sp"


def test_a_few_large_gains_do_not_hide_that_baselines_win_on_most_datasets(simulate):
    def truth(dataset, model, neurons):
        return 0.1, 0.001 if dataset == "d0" else 1.1

    sentence = judge([simulate(SUITE[:3], truth=truth)]).sentence
    assert sentence.startswith("No network beats the best baseline on 2 of 3 datasets")


def test_relu_gets_the_width_that_matches_the_parameters(simulate):
    def truth(dataset, model, neurons):
        return 0.1, (0.5 if model == "sp" else 0.8) / neurons

    verdict = judge([simulate(truth=truth, noise=0)])
    assert comparison(verdict, "parameters").ratio == pytest.approx((0.5 / 8) / (0.8 / 24))
    assert verdict.winner == "sp"
    assert "at equal neurons, but loses at equal parameters or training time" in verdict.sentence


def test_timings_change_the_sentence_but_never_the_winner(simulate):
    def truth(dataset, model, neurons):
        return 0.1, (0.2 if model == "sp" else 0.8) / neurons

    quick, slow = (
        judge([simulate(truth=truth, seconds=lambda model, s=sp: s if model == "sp" else 1)])
        for sp in (1, 8)
    )
    assert quick.winner == slow.winner == "sp"
    assert "but" not in quick.sentence
    assert "at equal neurons and parameters, but loses at equal training time" in slow.sentence


def test_no_width_is_chosen_by_its_test_error(simulate):
    def truth(dataset, model, neurons):
        lucky = (neurons == 5) & (model == "sp")
        return 0.1, np.where(lucky, 0.01, 0.5), 1 + 0.01 * (neurons - 2) ** 2

    verdict = judge([simulate(truth=truth, noise=0, target_ratio=0.1)])
    assert [each.ratio for each in verdict.overall.comparisons] == pytest.approx([1, 1, 1])
    assert all(each.never == each.runs for each in verdict.overall.reach if each.error == "test")


def test_models_with_different_caps_are_not_called_equal(simulate):
    verdict = judge([simulate(variants={"relu": {"max_neurons": 4}})])
    assert "at their own caps" in verdict.sentence
    assert "equal neurons" not in verdict.sentence


def test_one_split_is_inconclusive_and_says_what_would_help(simulate):
    verdict = judge([simulate(splits=1)])
    assert verdict.winner is None
    assert verdict.sentence.startswith("Inconclusive")
    assert "more splits" in verdict.sentence


def test_a_significant_gap_of_a_thousandth_is_no_win(simulate):
    verdict = judge([simulate(truth=flat(relu=(0.5, 0.5), sp=(0.5, 0.4995)), noise=0)])
    assert verdict.winner is None
    assert "equal in practice" in verdict.sentence


def test_the_winner_must_beat_every_other_model(simulate):
    def verdict(glu):
        truth = flat(relu=(0.5, 0.5), sp=(0.2, 0.2), glu=(glu, glu))
        return judge([simulate(SUITE, ["relu", "sp", "glu"], truth=truth)])

    clear, shared = verdict(0.3), verdict(0.2)
    assert clear.winner == "sp"
    assert [each.mean_rank for each in clear.overall.standings[:3]] == [3, 1, 2]
    assert comparison(clear, "neurons").p_holm == pytest.approx(3 * 2 / 2**8)
    assert shared.winner is None
    assert "though it beats relu" in shared.sentence


def test_a_single_model_is_set_against_the_baselines(simulate):
    verdict = judge([simulate(models=["sp"])])
    assert verdict.winner is None
    assert "no second model" in verdict.sentence
    assert {each.against for each in verdict.overall.baselines} == {"naive", "linear"}


@pytest.mark.parametrize("naive", [4.0, 0.0])
def test_exact_fits_tie(simulate, naive):
    verdict = judge([simulate(truth=flat(relu=(0, 0), sp=(1e-30, 1e-30)), naive=naive)])
    assert verdict.winner is None
    assert comparison(verdict, "neurons").ratio == 1


def test_an_error_that_overflowed_is_a_loss(simulate):
    def truth(dataset, model, neurons):
        return 0.1, {"relu": 0.5, "sp": np.inf, "glu": np.nan}[model], 1.0

    assert judge([simulate(models=["relu", "sp", "glu"], truth=truth)]).winner == "relu"


def test_failures_are_counted_in_view(simulate):
    verdict = judge([simulate(failed=lambda key: key.model == "sp" and key.split < 2)])
    assert "sp failed in 2 searches" in verdict.sentence
    assert "sp: 4 of 10 trials failed." in verdict.notes


def test_an_unfinished_study_is_judged_on_the_splits_that_both_models_have(simulate):
    study = simulate(SUITE[:3], unfinished=lambda key: key.model == "sp" and key.dataset == "d2")
    verdict = judge([study])
    assert comparison(verdict, "neurons").datasets == 2
    assert "on both datasets" in verdict.sentence
    assert "unfinished" in verdict.sentence
    assert "failed" not in verdict.sentence


def test_the_order_of_the_datasets_does_not_matter(simulate):
    study = simulate(SUITE, noise=0.5)
    scores = study.scores.sort("dataset", descending=True, maintain_order=True)
    turned = replace(study, datasets=study.datasets.reverse(), scores=scores)
    assert judge([turned]).overall.comparisons == judge([study]).overall.comparisons


def test_a_dataset_in_two_studies_is_one_unit(simulate):
    verdict = judge([simulate(SUITE[:4]), simulate(SUITE[2:5], seed=1)])
    assert verdict.overall.datasets == 5
    assert "2 repeats" in verdict.notes[0]


def test_a_later_study_adds_its_models_only_on_the_same_splits(simulate):
    first = simulate()
    same, other = (simulate(models=["relu", "glu"], seed=seed) for seed in (0, 1))
    assert set(judge([first, same]).errors["a"]) == {"relu", "sp", "glu", "naive", "linear"}
    assert "glu" not in judge([first, other]).errors["a"]
    assert judge([first, same]).overall.standings[0].trials == 10


def test_one_name_for_two_things_keeps_them_apart(simulate):
    first = simulate(models=["relu", "mine"], variants={"mine": {"neuron": "sp"}})
    second = simulate(models=["relu", "mine"], variants={"mine": {"neuron": "glu"}})
    second = replace(second, datasets=second.datasets.with_columns(hash=pl.lit("other rows")))
    errors = judge([first, second]).errors
    assert "mine" in errors["a"]
    assert "mine (study 2)" in errors["a (study 2)"]


def test_several_studies_are_judged_suite_by_suite(simulate):
    tables = simulate([f"t{at}" for at in range(20)], suite="uci", splits=2)
    series = simulate(["s"], suite="fx", truth=flat(relu=(0.4, 0.5), sp=(0.1, 0.8)))
    verdict = judge([tables, series])
    assert [(each.name, each.winner) for each in verdict.suites] == [("uci", "sp"), ("fx", "relu")]
    errors = tabled(pools([tables, series]), verdict)["suite-errors"]
    by_model = {model: row for model, *row in errors.rows}
    assert errors.columns == ["model", "uci", "fx"]
    assert [sp < relu for sp, relu in zip(by_model["sp"], by_model["relu"], strict=True)] == [1, 0]
    assert verdict.winner == "sp"
    assert "relu wins on the suite fx" in verdict.sentence


def test_training_and_held_out_studies_are_never_pooled(simulate):
    truth = flat(relu=(0.4, 0.5), sp=(0.1, 0.8))
    verdict = judge([simulate(goal="fit", seeds=5, truth=truth), simulate(truth=truth)])
    assert verdict.winner == "relu"
    assert {each.error: each.winner for each in verdict.suites} == {"test": "relu", "train": "sp"}


def test_no_study_is_bad_input():
    with pytest.raises(InputError):
        judge([])
