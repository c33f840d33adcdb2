import io
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from rich.console import Console

from spgrow.comparison.pairs import compare, dataset_ratios
from spgrow.comparison.pool import pools
from spgrow.comparison.terminal import show
from spgrow.comparison.verdict import _best_baseline, weigh
from spgrow.comparison.wording import interval, outcome
from spgrow.errors import InputError

SUITE = [f"d{at}" for at in range(8)]
FOREST = {"forest": {"estimator": "sklearn.ensemble.RandomForestRegressor"}}


def judge(*results):
    """The verdict, which must always agree with itself and be short enough to say."""
    verdict = weigh(pools(results))
    stored = json.loads(verdict.model_dump_json())
    if verdict.overall.beats_naive and verdict.overall.comparisons and verdict.low:
        assert (stored["winner"] is None) == (stored["low"] <= 1 <= stored["high"])
    if verdict.low and verdict.high < 1000 * verdict.low:
        assert interval(stored["low"], stored["high"]) in verdict.sentence
    assert len(verdict.sentence.split()) <= 40
    return verdict


def printed(verdict):
    out = io.StringIO()
    show(verdict, Console(file=out, width=200))
    return out.getvalue()


def flat(**errors):
    """Each model's training and test error, at every width."""
    return lambda dataset, model, neurons: errors[model]


def per_dataset(ratios):
    """sp's error over relu's on each dataset of SUITE."""
    return lambda name, model, neurons: (0.1, 0.4 * ratios[SUITE.index(name)] ** (model == "sp"))


def by_cost(verdict):
    return {each.cost: each for each in verdict.overall.comparisons}


def test_a_clear_win(simulate):
    verdict = judge(simulate(SUITE, truth=per_dataset(np.linspace(0.5, 0.85, 8)), noise=0))
    assert (verdict.winner, verdict.model, verdict.against) == ("sp", "sp", "relu")
    assert verdict.sentence == (
        "sp beats relu at equal parameters across 8 datasets, with typically 0.667 times its"
        " held-out MSE (95% interval 0.550 to 0.798); sp beats the best baseline, linear."
    )
    assert (verdict.low, verdict.high) == pytest.approx((0.55, 0.8), abs=0.003)
    assert (
        verdict.evidence[0] == "Against relu, sp wins on 8 of 8 datasets, ties on 0 and loses on 0."
    )
    assert list(by_cost(verdict)) == ["parameters", "neurons", "seconds"]


def test_two_large_gains_move_the_geometric_mean_and_not_the_headline(simulate):
    ratios = [1.02, 0.05, 0.99, 1.01, 0.2, 0.98, 1.0, 1.03]
    verdict = judge(simulate(SUITE, truth=per_dataset(ratios), noise=0))
    assert verdict.winner is None
    assert verdict.ratio == pytest.approx(0.99, abs=0.01)
    assert "The geometric mean of the ratios is 0.564, and 1.005 without d1 and d4." in (
        verdict.evidence
    )


def test_a_narrow_interval_round_1_is_called_equal(simulate):
    verdict = judge(simulate(SUITE, truth=per_dataset(np.linspace(0.97, 1.03, 8)), noise=0))
    assert verdict.winner is None
    assert verdict.sentence.startswith("sp and relu are equal within 3% at equal parameters")
    assert outcome(verdict.overall.headline) == "equal within 3%"


def test_a_sure_gap_of_a_ten_thousandth_is_a_narrow_win_with_the_digits_to_show_it(simulate):
    verdict = judge(simulate(truth=flat(relu=(0.5, 0.5), sp=(0.5, 0.49995)), noise=0))
    assert verdict.sentence.startswith("sp narrowly beats relu")
    assert "0.9999 to 0.9999" in verdict.sentence


def test_the_winner_rests_on_held_out_error_and_both_errors_are_shown(simulate):
    verdict = judge(simulate(truth=flat(relu=(0.4, 0.5), sp=(0.1, 0.8)), noise=0))
    assert verdict.sentence.startswith("relu beats sp at equal parameters: sp has 1.60 times")
    assert (verdict.winner, verdict.ratio) == ("relu", pytest.approx(1.6))
    errors = {each.model: (each.train, each.test) for each in verdict.overall.standings}
    assert errors["sp"] == pytest.approx((0.1, 0.8))
    assert errors["linear"] == pytest.approx((0.9, 0.9))


def test_a_study_of_fit_says_that_it_is_training_error(simulate):
    verdict = judge(simulate(goal="fit", seeds=6))
    assert verdict.sentence.startswith("sp beats relu at equal neurons")
    assert "training MSE" in verdict.sentence
    assert "held-out" not in printed(verdict)


def test_the_luck_of_a_single_search_is_not_taken_for_a_better_fit(simulate):
    """All seeds retrain one winning trial, so they agree even when that trial was only lucky."""
    study = simulate(goal="fit", seeds=6, trials=5, truth=flat(relu=(0.5, 0), sp=(0.4, 0)))
    steady, lucky = (
        replace(study, trials=study.trials.with_columns(value=1 + spread * pl.col("trial")))
        for spread in (0.0, 0.5)
    )
    assert (judge(steady).winner, judge(lucky).winner) == ("sp", None)


def test_no_winner_is_named_where_nothing_beats_naive(simulate):
    verdict = judge(simulate(truth=flat(relu=(0.2, 2.0), sp=(0.1, 1.1)), linear=1.0, noise=0))
    assert verdict.overall.comparisons[0].better == "sp"
    assert (verdict.winner, verdict.against, verdict.ratio) == (None, "naive", pytest.approx(1.1))
    assert verdict.sentence.startswith(
        "No network beats the naive baseline, so neither relu nor sp wins: sp has 1.10 times"
    )


@pytest.mark.parametrize(
    ("linear", "words"),
    [(0.2, "loses to"), (0.4, "is within 5% of"), (0.8, "beats")],
)
def test_the_sentence_ends_on_the_best_baseline(simulate, linear, words):
    study = simulate(truth=flat(relu=(0.1, 0.6), sp=(0.1, 0.4)), linear=linear)
    assert judge(study).sentence.endswith(f"; sp {words} the best baseline, linear.")


def test_the_best_baseline_is_beaten_only_if_all_are(simulate):
    study = simulate(truth=flat(relu=(0.1, 0.6), sp=(0.1, 0.4)), linear=0.8)
    clear = judge(study).overall.against_baseline
    unclear = clear.model_copy(
        update={"against": "boosting", "ratio": 0.3, "low": 0.1, "high": 1.1}
    )
    assert (clear.better, clear.ratio > unclear.ratio) == ("sp", True)
    assert _best_baseline([clear, unclear]) == unclear


def test_a_large_gain_on_one_dataset_does_not_hide_the_losses_to_baselines(simulate):
    def truth(dataset, model, neurons):
        return 0.1, 0.001 if dataset == "d0" else 1.1

    verdict = judge(simulate(SUITE, truth=truth))
    assert verdict.sentence.startswith("No network beats the naive baseline")
    assert "On 7 of 8 datasets, no network is ahead of the best baseline there." in verdict.evidence


@pytest.mark.parametrize(("budget", "winner"), [("parameters", "relu"), ("neurons", "sp")])
def test_the_studys_budget_decides_and_the_other_is_a_further_row(simulate, budget, winner):
    def truth(dataset, model, neurons):
        return 0.1, (0.5 if model == "sp" else 0.8) / neurons

    verdict = judge(simulate(truth=truth, noise=0, budget=budget))
    assert verdict.winner == winner
    assert f"at equal {budget}" in verdict.sentence
    assert by_cost(verdict)["parameters"].ratio == pytest.approx((0.5 / 8) / (0.8 / 24))
    assert by_cost(verdict)["neurons"].ratio == pytest.approx(0.5 / 0.8)
    assert any(line.startswith("At equal") and " is better" in line for line in verdict.evidence)
    assert "Most winners of relu and sp end at the largest size" in verdict.notes[0]


def test_timings_never_change_the_sentence(simulate):
    def truth(dataset, model, neurons):
        return 0.1, (0.2 if model == "sp" else 0.8) / neurons

    quick, slow = (
        judge(simulate(truth=truth, seconds=lambda model, s=sp: s if model == "sp" else 1))
        for sp in (1, 8)
    )
    assert quick.sentence == slow.sentence
    assert [by_cost(each)["seconds"].better for each in (quick, slow)] == ["sp", "relu"]


def test_times_of_a_few_milliseconds_are_not_compared(simulate):
    verdict = judge(simulate(seconds=lambda model: 1e-4))
    assert "seconds" not in by_cost(verdict)
    assert "Training times are too short to compare." in verdict.notes


def test_no_size_needed_is_read_off_a_lucky_test_error(simulate):
    def truth(dataset, model, neurons):
        lucky = (neurons == 5) & (model == "sp")
        return 0.1, np.where(lucky, 0.01, 0.5), 1 + 0.01 * (neurons - 2) ** 2

    verdict = judge(simulate(truth=truth, noise=0, target_ratio=0.1))
    assert {each.never for each in verdict.overall.reach if each.error == "test"} == {10}
    assert not any("largest size" in note for note in verdict.notes)


@pytest.mark.parametrize(
    ("variants", "keys"),
    [
        (FOREST, {}),
        ({"deep-sp": {"neuron": "sp", "network": "deep"}}, {}),
        ({"sp": {"max_neurons": 4}}, {"budget": "neurons"}),
    ],
)
def test_models_that_share_no_size_are_compared_as_tuned(simulate, variants, keys):
    [model] = variants
    truth = flat(**{"relu": (0.5, 0.5), model: (0.2, 0.2)})
    verdict = judge(simulate(models=["relu", model], variants=variants, truth=truth, **keys))
    assert verdict.sentence.startswith(f"{model} beats relu as tuned")
    assert "equal" not in verdict.sentence
    assert "neurons" not in by_cost(verdict)


def test_classes_are_judged_by_log_loss_and_show_their_other_scores(simulate):
    verdict = judge(simulate(task="classification"))
    assert "held-out log loss" in verdict.sentence
    assert list(verdict.overall.standings[0].metrics) == ["accuracy", "auc"]
    assert "accuracy" in printed(verdict)
    assert "MSE" not in printed(verdict)


def test_one_split_is_inconclusive_and_says_what_would_help(simulate):
    verdict = judge(simulate(splits=1))
    assert (verdict.winner, verdict.low, verdict.high) == (None, None, None)
    assert verdict.sentence.startswith("Inconclusive")
    assert "An interval needs more splits." in verdict.evidence


def test_an_interval_that_spans_many_orders_is_put_in_words(simulate):
    study = simulate(splits=2)
    unlucky = (pl.col("model") == "sp") & (pl.col("split") == 0)
    scores = study.scores.with_columns(pl.col("test_mse") * (1 + 5 * unlucky))
    verdict = judge(replace(study, scores=scores))
    assert verdict.high > 1000 * verdict.low
    assert "(too few results to bound it)" in verdict.sentence


def test_with_many_models_the_sentence_still_speaks_of_relu(simulate):
    def verdict(relu, glu):
        truth = flat(relu=(0.5, relu), sp=(0.2, 0.2), glu=(0.2, glu))
        return judge(simulate(SUITE, ["sp", "glu", "relu"], truth=truth, splits=2))

    clear, close, lost = verdict(0.5, 0.3), verdict(0.5, 0.2), verdict(0.1, 0.3)
    assert clear.sentence.startswith("sp beats relu")
    assert "relu also loses to glu." in clear.evidence
    assert [each.mean_rank for each in clear.overall.standings[:3]] == [1, 2, 3]
    assert [each.confidence for each in clear.overall.deciding] == [0.975, 0.975]
    assert ["not clearly ahead" in each.evidence[-1] for each in (clear, close)] == [False, True]
    assert lost.winner == "relu"
    assert lost.sentence.startswith("relu beats every other network across 8 datasets")
    assert lost.model == "sp"


def test_any_pair_can_be_compared_on_any_suite_at_any_of_its_costs(simulate):
    truth = flat(relu=(0.5, 0.5), sp=(0.2, 0.2), glu=(0.4, 0.4))
    [pool] = pools([simulate(SUITE[:2], ["relu", "sp", "glu"], truth=truth, noise=0)])
    assert pool.costs("sp", "glu") == ["parameters", "neurons", "seconds"]
    assert pool.costs("sp", "linear") == ["tuned"]
    assert compare(pool, "sp", "linear", "parameters") is None
    found = compare(pool.suites()["files"], "glu", "sp", "neurons")
    assert (found.ratio, found.better, found.losses) == (pytest.approx(2), "sp", 2)
    assert found.seen_from("sp").ratio == pytest.approx(compare(pool, "sp", "glu").ratio)
    assert dataset_ratios(pool, "sp", "linear")["ratio"].to_list() == pytest.approx([2 / 9] * 2)


def test_a_single_model_is_set_against_the_best_baseline(simulate):
    verdict = judge(simulate(models=["sp"]))
    assert (verdict.winner, verdict.against) == (None, "linear")
    assert "no second model" in verdict.sentence


@pytest.mark.parametrize("naive", [4.0, 0.0])
def test_exact_fits_tie(simulate, naive):
    verdict = judge(simulate(truth=flat(relu=(0, 0), sp=(1e-30, 1e-30)), naive=naive))
    assert verdict.winner is None
    assert by_cost(verdict)["parameters"].ratio == 1


@pytest.mark.parametrize("exact", [[4], [0, 1, 2, 3, 4]])
def test_splits_on_which_naive_is_exact_leave_the_same_verdict_in_any_units(simulate, exact):
    def verdict(unit):
        study = simulate(naive=unit)
        is_exact = (pl.col("model") == "naive") & pl.col("split").is_in(exact)
        scores = study.scores.with_columns(
            test_mse=pl.when(is_exact).then(0.0).otherwise("test_mse")
        )
        return judge(replace(study, scores=scores))

    small, large = verdict(1e-20), verdict(1e9)
    assert small.errors["a"]["naive"] == 1
    assert small.errors["a"] == pytest.approx(large.errors["a"])
    assert small.sentence == large.sentence


def test_an_error_that_overflowed_is_a_loss(simulate):
    def truth(dataset, model, neurons):
        return 0.1, {"relu": 0.5, "sp": np.inf, "glu": np.nan}[model], 1.0

    assert judge(simulate(models=["relu", "sp", "glu"], truth=truth)).winner == "relu"


def test_failures_are_counted_in_view(simulate):
    verdict = judge(simulate(failed=lambda key: key.model == "sp" and key.split < 2))
    assert "sp failed in 2 searches, which its comparisons leave out." in verdict.notes
    assert "sp: 4 of 10 trials failed." in verdict.notes


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"unfinished": lambda key: True}, "no search has finished"),
        ({"failed": lambda key: True}, "10 searches failed"),
        ({"failed": lambda key: key.model == "relu"}, "no second model"),
        ({"failed": lambda key: (key.model == "sp") == (key.split < 2)}, "no split"),
    ],
)
def test_a_study_with_next_to_nothing_says_so(simulate, keys, words):
    verdict = judge(simulate(**keys))
    assert verdict.winner is None
    assert words in " ".join(printed(verdict).split())


def test_an_unfinished_study_is_judged_on_the_splits_that_both_models_have(simulate):
    study = simulate(SUITE[:3], unfinished=lambda key: key.model == "sp" and key.dataset == "d2")
    verdict = judge(study)
    assert "on these 2 datasets" in verdict.sentence
    assert "unfinished" in verdict.sentence
    assert not any("failed" in note for note in verdict.notes)


def test_the_order_of_the_datasets_does_not_matter(simulate):
    study = simulate(SUITE, noise=0.5)
    scores = study.scores.sort("dataset", descending=True, maintain_order=True)
    turned = replace(study, datasets=study.datasets.reverse(), scores=scores)
    assert judge(turned).overall.comparisons == judge(study).overall.comparisons


def test_identical_datasets_count_once(simulate):
    study = simulate(SUITE, splits=2)
    same = pl.when(pl.col("dataset") > "d1").then(pl.lit("same")).otherwise("hash")
    verdict = judge(replace(study, datasets=study.datasets.with_columns(hash=same)))
    assert list(verdict.errors) == ["d0", "d1", "d2"]
    assert verdict.overall.headline.datasets == 3
    assert verdict.notes[0].startswith("A dataset counts once: d3 repeats d2, d4 repeats d2")


def test_a_dataset_in_two_studies_is_one_unit(simulate):
    verdict = judge(simulate(SUITE[:4]), simulate(SUITE[2:5], seed=1))
    assert verdict.overall.datasets == 5
    assert verdict.overall.headline.cost == "parameters"


def test_a_later_study_adds_its_models_only_on_the_same_splits_and_not_at_equal_size(simulate):
    first = simulate()
    same, other = (simulate(models=["relu", "glu"], seed=seed) for seed in (0, 1))
    verdict = judge(first, same)
    assert set(verdict.errors["a"]) == {"relu", "sp", "glu", "naive", "linear"}
    assert [each.cost for each in verdict.overall.deciding] == ["parameters", "tuned"]
    assert verdict.overall.standings[0].trials == 10
    assert "glu" not in judge(first, other).errors["a"]


def test_one_name_for_two_things_keeps_them_apart(simulate):
    first = simulate(models=["relu", "mine"], variants={"mine": {"neuron": "sp"}})
    second = simulate(models=["relu", "mine"], variants={"mine": {"neuron": "glu"}})
    second = replace(second, datasets=second.datasets.with_columns(hash=pl.lit("other rows")))
    errors = judge(first, second).errors
    assert "mine" in errors["a"]
    assert "mine (study 2)" in errors["a (study 2)"]


def test_several_studies_are_judged_suite_by_suite(simulate):
    tables = simulate([f"t{at}" for at in range(20)], suite="uci", splits=2)
    series = simulate(["s"], suite="fx", truth=flat(relu=(0.4, 0.5), sp=(0.1, 0.8)))
    verdict = judge(tables, series)
    assert [(each.name, each.winner) for each in verdict.suites] == [("uci", "sp"), ("fx", "relu")]
    assert verdict.winner == "sp"
    assert "relu wins on the suite fx." in verdict.evidence


@pytest.mark.parametrize(
    ("keys", "suite"),
    [
        ({"goal": "fit", "seeds": 5}, "files, training MSE"),
        ({"task": "classification"}, "files, held-out log loss"),
        ({"budget": "neurons"}, "files, at equal neurons"),
    ],
)
def test_other_goals_tasks_and_budgets_are_never_pooled(simulate, keys, suite):
    first = simulate(truth=flat(relu=(0.4, 0.5), sp=(0.1, 0.8)))
    verdict = judge(first, simulate(["b"], **keys))
    assert (verdict.winner, list(verdict.errors)) == ("relu", ["a"])
    assert (verdict.suites[1].name, verdict.suites[1].winner) == (suite, "sp")
    assert "not pooled" in verdict.notes[0]


def test_names_stay_text_in_a_terminal_of_80_columns(simulate):
    names, label = ["<b>x</b>", "[/red] it's $\\курс_€$ 円"], "[b]:smile:"
    study = simulate(names, ["relu", "sp", label], variants={label: {"neuron": "tanh"}})
    verdict = judge(study)
    shown = printed(verdict.model_copy(update={"notes": ["\x1b[2J"]}))
    assert all(name in shown for name in [*names, label, "naive", "linear"])
    assert "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert " ".join(shown.split()).startswith(verdict.sentence)


def test_no_study_is_bad_input():
    with pytest.raises(InputError):
        judge()
