import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sp_core.neurons import NEURONS
from sp_core.rows.problem import Problem
from sp_core.settings.grown import Settings
from spgrow import spec
from spgrow.data.loading import load
from spgrow.search.jobs import run_trials
from spgrow.search.proposals import propose
from spgrow.search.state import CONCLUSION, Search
from spgrow.search.waves import wave_of
from spgrow.spec.space import Choice, Range
from spgrow.trial.evaluation import run_trial
from spgrow.trial.records import SearchKey, Trial
from spgrow.trial.retraining import matched

KEY = SearchKey("table", 0, "sp")
SPACE = {"k": Range(1.0, 100.0, log=True), "schedule": Choice(("one", (1, 4))), "steps": 5}


def search(lab, chunks, **keys):
    study = spec.from_keys(lab.keys(**keys), Path())
    [rows] = load(study.data, Path(), {"table": lab.table()}).datasets
    done = []
    for numbers in chunks:
        done += run_trials(study, KEY, rows, done, numbers, math.inf)
    return sorted(done, key=lambda trial: trial.number)


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc", "grid"])
def test_trials_do_not_depend_on_how_they_are_dealt_out(lab, sampler):
    keys = {"sampler": sampler, "trials": 22, "wave": 4, "prune": True, "max_neurons": 8}
    singly = [[n] for first in (0, 10, 14, 18) for n in reversed(wave_of(first, 4))]
    together, apart = search(lab, [range(22)], **keys), search(lab, singly, **keys)
    assert len({str(trial.proposal) for trial in together}) == 22
    for one, other in zip(together, apart, strict=True):
        assert (one.state, one.proposal) == (other.state, other.proposal)
        assert one.curve.tolist() == other.curve.tolist()


def test_pruning_only_cuts_curves_short(lab):
    keys = {"sampler": "random", "trials": 30, "max_neurons": 8}
    whole, cut = (search(lab, [range(30)], prune=prune, **keys) for prune in (False, True))
    assert 0 < sum(trial.state == "pruned" for trial in cut) < 15
    assert sum(len(trial.curve) for trial in cut) < sum(len(trial.curve) for trial in whole)
    for one, other in zip(whole, cut, strict=True):
        assert one.curve[: len(other.curve)].tolist() == other.curve.tolist()


def test_tpe_learns_from_errors_and_from_failures():
    history = []
    for first in range(0, 60, 10):
        for number, settings in enumerate(
            propose(SPACE, "tpe", 0, list(history), range(first, first + 10)), first
        ):
            trial = Trial.lost(number, settings, 0, "diverged")
            if settings["schedule"] == (1, 4):
                trial = replace(trial, state="complete", value=math.log(settings["k"] / 30) ** 2)
            history.append(trial)
    late = history[30:]
    assert sum(trial.state == "failed" for trial in late) < 8
    assert 20 < np.median([trial.proposal["k"] for trial in late]) < 45


def test_a_grid_is_spent_before_it_starts_over():
    tried = [tuple(point.values()) for point in propose(SPACE, "grid", 0, [], range(16))]
    assert len(set(tried[:8])) == 8
    assert tried[8:] == tried[:8]


@given(st.integers(1, 45), st.integers(1, 12), st.randoms(use_true_random=False))
def test_any_course_of_jobs_runs_each_trial_once_after_its_history(lab, trials, wave, random):
    state = Search(spec.from_keys(lab.keys(trials=trials, wave=wave), Path(), ""), KEY, {})
    jobs, ran = [], Counter()

    def singly():
        return random.random() < 0.3

    while (numbers := state.claim(random.randint(1, 12), singly=singly())) != [CONCLUSION]:
        if numbers:
            assert set(range(wave_of(numbers[-1], wave).start)) <= {*state.trials, *numbers}
            jobs.append(numbers)
        if not numbers or random.random() < 0.5:
            job = jobs.pop(random.randrange(len(jobs)))
            state.running.difference_update(job)
            if not state.crashes and random.random() < 0.1:
                state.crashes.update(job)
                continue
            for number in job[: random.randint(1, len(job))]:
                state.trials[number] = Trial.lost(number, {}, 0, "")
                ran[number] += 1
    assert not jobs
    assert ran == Counter(range(trials))


@pytest.fixture(scope="module")
def noise():
    x, y = np.split(np.random.default_rng(0).normal(size=(2, 40, 4)), [3], axis=2)
    return [Problem(x[0], y[0, :, 0], validation=(x[1], y[1, :, 0]))]


def test_the_width_is_chosen_on_validation_rows(noise):
    trial = run_trial(noise, Settings(max_neurons=12), {}, 0, 0)
    assert trial.value == trial.curve[:, 3].min() < trial.curve[-1, 3]
    assert trial.curve[trial.neurons - 1, 3] == trial.value
    patient = run_trial(noise, Settings(max_neurons=12, patience=2), {}, 0, 0)
    assert len(patient.curve) == patient.neurons + 2


@pytest.mark.parametrize(
    ("proposal", "limit", "reason"),
    [
        ({"learning_rate": 1e30}, None, "diverged: "),
        ({"max_parameters": 2}, None, "max_parameters"),
        ({}, 1e-9, "time limit"),
    ],
)
def test_a_failed_trial_gives_its_reason(noise, proposal, limit, reason):
    trial = run_trial(noise, Settings(), proposal, 0, 0, time_limit=limit)
    assert (trial.state, trial.value) == ("failed", None)
    assert reason in trial.reason


@given(st.integers(1, 30), st.integers(1, 40), st.sampled_from(["one", "double", (1, 3)]))
def test_relu_is_given_the_width_that_matches_sp(inputs, neurons, schedule):
    relu, sp = (Settings(n, max_neurons=neurons, schedule=schedule) for n in ("relu", "sp"))
    wide, same = matched(relu, [relu, sp], inputs), matched(sp, [relu, sp], inputs)
    budget = NEURONS["sp"].parameters(inputs, same.max_neurons)
    assert same.max_neurons <= neurons
    assert wide.schedule[: len(same.schedule)] == same.schedule
    assert NEURONS["relu"].parameters(inputs, wide.max_neurons) <= budget
    assert NEURONS["relu"].parameters(inputs, wide.max_neurons + 1) > budget
