import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sp_core.neurons import NEURONS
from sp_core.rows.selection import Selection
from spgrow import spec
from spgrow.data.folds import Examples, Fold
from spgrow.data.loading import load
from spgrow.data.splits import Split
from spgrow.learners import learner_named
from spgrow.search.budgets import best_within, equal_seconds
from spgrow.search.jobs import RunTrials
from spgrow.search.proposals import distributions, propose
from spgrow.search.state import Search
from spgrow.search.waves import Waves, history
from spgrow.spec.space import Choice, Range
from spgrow.tasks import task_named
from spgrow.trial.contender import Contender
from spgrow.trial.evaluation import run_trial
from spgrow.trial.records import CURVE_COLUMNS, SearchKey, Trial, points

GROWN, DEEP = learner_named("grown"), learner_named("deep")
KEY = SearchKey("table", 0, "sp")
SPACE = {"k": Range(1.0, 100.0, log=True), "schedule": Choice(("one", (1, 4))), "steps": 5}


def untimed(curve):
    return curve[[name for name in CURVE_COLUMNS if name != "seconds"]].tolist()


def search(lab, chunks, **keys):
    study = spec.from_keys(lab.keys(**keys), Path())
    [rows] = load(study.data, Path(), {"table": lab.table()}).datasets
    done = []
    for numbers in chunks:
        split = Split(np.arange(rows.rows), np.arange(0))
        done += RunTrials(KEY, done, numbers, math.inf).run(study, rows, split)
    return sorted(done, key=lambda trial: trial.number)


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc", "grid"])
def test_trials_do_not_depend_on_how_they_are_dealt_out(lab, sampler):
    keys = {"sampler": sampler, "trials": 22, "wave": 4, "prune": True, "max_neurons": 8}
    singly = [[n] for first in (0, 10, 14, 18) for n in reversed(Waves(4).holding(first))]
    together, apart = search(lab, [range(22)], **keys), search(lab, singly, **keys)
    assert len({str(trial.proposal) for trial in together}) == 22
    for one, other in zip(together, apart, strict=True):
        assert (one.state, one.proposal) == (other.state, other.proposal)
        assert untimed(one.curve) == untimed(other.curve)


def test_a_deep_search_prunes_from_its_fifth_trial_however_it_is_dealt_out(lab):
    keys = {"network": "deep", "trials": 14, "wave": 4, "search": {"epochs": 8}}
    singly = [[n] for wave in (range(4), range(4, 10), range(10, 14)) for n in reversed(wave)]
    together, apart = search(lab, [range(14)], **keys), search(lab, singly, **keys)
    assert [untimed(t.curve) for t in together] == [untimed(t.curve) for t in apart]
    assert {trial.state for trial in together[:4]} == {"complete"}
    assert "pruned" in {trial.state for trial in together[4:10]}


def test_pruning_only_cuts_curves_short(lab):
    keys = {"sampler": "random", "trials": 30, "max_neurons": 8}
    whole, cut = (search(lab, [range(30)], prune=prune, **keys) for prune in (False, True))
    assert 0 < sum(trial.state == "pruned" for trial in cut) < 15
    assert sum(len(trial.curve) for trial in cut) < sum(len(trial.curve) for trial in whole)
    for one, other in zip(whole, cut, strict=True):
        assert untimed(one.curve[: len(other.curve)]) == untimed(other.curve)


def test_tpe_learns_from_errors_and_from_failures():
    seen = []
    for first in range(0, 60, 10):
        for number, settings in enumerate(
            propose(SPACE, "tpe", 0, list(seen), first, range(first, first + 10)), first
        ):
            trial = Trial.overran(number, settings, 0, 1)
            if settings["schedule"] == (1, 4):
                trial = replace(trial, state="complete", value=math.log(settings["k"] / 30) ** 2)
            seen.append(trial)
    late = seen[30:]
    assert sum(trial.state == "failed" for trial in late) < 8
    assert 20 < np.median([trial.proposal["k"] for trial in late]) < 45


def test_a_grid_is_spent_before_it_starts_over():
    tried = [tuple(point.values()) for point in propose(SPACE, "grid", 0, [], 0, range(16))]
    assert len(set(tried[:8])) == 8
    assert tried[8:] == tried[:8]


def test_a_grid_keeps_the_order_in_which_stored_searches_began_it():
    space = {"z": Choice(("a", "b", "c")), "k": Choice((1.0, 2.0))}
    sampler = optuna.samplers.GridSampler({name: d.options for name, d in space.items()}, seed=7)
    study = optuna.create_study(sampler=sampler)
    theirs = [study.ask(distributions(space)).params for _ in range(6)]
    assert list(propose(space, "grid", 7, [], 0, range(6))) == theirs


@given(st.integers(0, 2**31))
def test_a_sobol_sequence_covers_every_domain_evenly(seed):
    space = {**SPACE, "steps": Range(3, 6), "members": Range(1, 9, log=True)}
    tried = list(propose(space, "qmc", seed, [], 0, range(16)))
    assert Counter(point["steps"] for point in tried) == dict.fromkeys([3, 4, 5, 6], 4)
    assert Counter(point["schedule"] for point in tried) == {"one": 8, (1, 4): 8}
    assert sum(point["k"] < 10 for point in tried) == 8
    assert {point["members"] for point in tried} <= set(range(1, 10))


def test_a_wide_wave_of_tpe_repeats_no_proposal_however_it_is_dealt_out():
    seen = [
        replace(Trial.overran(number, settings, 0, 1), state="complete", value=settings["k"])
        for number, settings in enumerate(propose(SPACE, "tpe", 0, [], 0, range(10)))
    ]
    whole = list(propose(SPACE, "tpe", 0, seen, 10, range(10, 35)))
    assert len({point["k"] for point in whole}) == 25
    assert list(propose(SPACE, "tpe", 0, seen, 10, [13, 21, 34])) == [whole[i] for i in (3, 11, 24)]


@given(st.integers(1, 45), st.integers(1, 12), st.randoms(use_true_random=False))
def test_any_course_of_jobs_runs_each_trial_once_after_its_history(lab, trials, wave, random):
    state = Search(spec.from_keys(lab.keys(trials=trials, wave=wave), Path(), ""), KEY)
    jobs, ran = [], Counter()

    def singly():
        return random.random() < 0.3

    while not state.done:
        numbers = state.claim(random.randint(1, 12), singly=singly())
        if numbers:
            assert set(range(Waves(wave).holding(numbers[-1]).start)) <= {
                *numbers,
                *(t.number for t in state.history),
            }
            jobs.append(numbers)
        if not numbers or random.random() < 0.5:
            job = jobs.pop(random.randrange(len(jobs)))
            state.running.difference_update(job)
            if not state.crashes and random.random() < 0.1:
                state.crashes.update(job)
                continue
            for number in job[: random.randint(1, len(job))]:
                state.add([Trial.overran(number, {}, 0, 1)])
                ran[number] += 1
    assert not jobs
    assert ran == Counter(range(trials))


def trial_of(number, losses, seconds=1.0):
    rows = [
        {"step": at, "neurons": at, "seconds": at * seconds, "val_loss": loss}
        for at, loss in enumerate(losses, 1)
    ]
    step = int(np.argmin(losses)) + 1
    return Trial(number, "complete", {}, points(rows, CURVE_COLUMNS), min(losses), step, 0, 0)


def test_a_long_search_learns_from_its_best_and_latest_trials_however_it_is_stored(lab):
    every = [trial_of(n, [loss]) for n, loss in enumerate(np.random.default_rng(0).random(900))]
    state = Search(spec.from_keys(lab.keys(trials=1000), Path(), ""), KEY)
    for start in range(0, 900, 7):
        state.add(every[start : start + 7])
    numbers = [trial.number for trial in state.history]
    assert numbers == [trial.number for trial in history(every, Waves(10).holding(900))]
    assert len(numbers) <= 250
    assert {*range(675, 900), min(every, key=lambda trial: trial.value).number} < set(numbers)


def test_a_budget_takes_the_best_point_that_it_can_afford():
    trials = [trial_of(0, [5, 4, 1], seconds=1), trial_of(1, [3, 2, 2], seconds=0.5)]
    for learner, cost, limit, wanted in [
        (GROWN, "neurons", 3, (0, 3)),
        (GROWN, "neurons", 1, (1, 1)),
        (GROWN, "seconds", 2.5, (1, 2)),
        (DEEP, "seconds", 2.5, (1, 2)),
    ]:
        pick = best_within(trials, learner, cost, limit)
        assert (pick.trial.number, pick.step) == wanted
    # A deep network's schedule has to run to its end.
    assert best_within(trials, DEEP, "seconds", 1.4) is None


def test_equal_time_is_that_of_the_quickest_winner_if_it_can_be_measured():
    quick, slow = [trial_of(0, [2, 1], seconds=0.1)], [trial_of(0, [3, 2, 1], seconds=0.15)]
    assert equal_seconds([(GROWN, quick), (GROWN, slow)]) == pytest.approx(0.2)
    assert equal_seconds([(GROWN, quick), (DEEP, slow)]) == pytest.approx(0.45)
    assert equal_seconds([(GROWN, [trial_of(0, [1], seconds=0.003)])] * 2) is None


def noise(inputs=3):
    x, y = np.split(np.random.default_rng(0).normal(size=(2, 40, inputs + 1)), [inputs], axis=2)
    parts = [Examples(Selection(x[part], np.arange(40)), y[part, :, 0]) for part in range(2)]
    return [Fold(*parts, classes=0, groups=None)]


def grown(**settings):
    return Contender(GROWN, task_named("regression"), settings)


def test_the_width_is_chosen_on_validation_rows():
    trial = run_trial(grown(max_neurons=12), noise(), {}, 0, 0)
    losses = trial.curve["val_loss"]
    assert trial.value == losses.min() == losses[trial.step - 1] < losses[-1]
    patient = run_trial(grown(max_neurons=12, patience=2), noise(), {}, 0, 0)
    assert len(patient.curve) == patient.step + 2


@pytest.mark.parametrize(
    ("proposal", "limit", "failure", "reason"),
    [
        ({"learning_rate": 1e30}, None, "diverged", "diverged: "),
        ({"max_parameters": 2}, None, "refused", "max_parameters"),
        ({}, 1e-9, "overran", "time limit"),
    ],
)
def test_a_failed_trial_gives_its_reason(proposal, limit, failure, reason):
    trial = run_trial(grown(), noise(), proposal, 0, 0, time_limit=limit)
    assert (trial.state, trial.value, trial.failure) == ("failed", None, failure)
    assert reason in trial.reason


@given(
    st.integers(1, 30),
    st.integers(1, 40),
    st.sampled_from(["one", "block", "double", (1, 3)]),
    st.sampled_from(["standard", "bins"]),
)
def test_relu_is_given_the_width_that_matches_sp(inputs, neurons, schedule, kind):
    shared = {"max_neurons": neurons, "schedule": schedule, "inputs": kind}
    relu, sp = ({"neuron": name, **shared} for name in ("relu", "sp"))
    assert GROWN.sized(sp, [relu, sp], noise(inputs)) == sp
    wide = GROWN.sized(relu, [relu, sp], noise(inputs))
    columns, most = inputs * (4 if kind == "bins" else 1), neurons
    if schedule == (1, 3):
        most = min(neurons, 3)
    assert most in wide["schedule"]
    budget = NEURONS["sp"].parameters(columns, most)
    assert NEURONS["relu"].parameters(columns, wide["max_neurons"]) <= budget
    assert NEURONS["relu"].parameters(columns, wide["max_neurons"] + 1) > budget


def test_searched_bins_are_paid_for_in_neurons():
    sp = {"neuron": "sp", "max_neurons": 16, "schedule": "block"}
    assert GROWN.sized(sp | {"inputs": "bins"}, [sp], noise(10))["schedule"] == (4,)
    relu = GROWN.sized(sp | {"neuron": "relu"}, [sp], noise(10))
    assert relu["schedule"] == (4, 8, 12, 16, 24, 36, 45)
