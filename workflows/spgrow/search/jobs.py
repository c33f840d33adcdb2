"""The two things that a worker does for a search: run some of its trials, and conclude it."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sp_core.rows.problem import Problem
from spgrow.data.baselines import Baseline, baselines
from spgrow.data.dataset import Dataset
from spgrow.names import seed_for
from spgrow.search.waves import pruning_bar, wave_of
from spgrow.spec import Study
from spgrow.spec.space import searched
from spgrow.trial.evaluation import explain, mean_curve, run_trial
from spgrow.trial.problems import fold_problems, model_settings, warm_up
from spgrow.trial.records import PREDICTION_COLUMNS, SearchKey, Trial, Winner
from spgrow.trial.retraining import Retraining, final_model, matched

# The folds of the split last worked on. Its next job is likely to come here, and for a large
# table they cost more to make than a trial does.
_folds: dict[tuple[object, ...], list[Problem]] = {}


def run_trials(
    study: Study,
    key: SearchKey,
    train: Dataset,
    history: Sequence[Trial],
    numbers: Sequence[int],
    seconds: float,
) -> list[Trial]:
    """Run the trials `numbers` in turn, but start no further one after `seconds`.

    `history` and `numbers` together hold every trial of the waves before the last number's.
    """
    problems, shared = _problems(study, key, train), model_settings(study, key.model)
    done: list[Trial] = []
    until = time.monotonic() + seconds
    for wave, group in itertools.groupby(numbers, lambda number: wave_of(number, study.wave)):
        seen = _before(wave, [*history, *done])
        bar = pruning_bar(seen, shared.max_neurons) if study.prune else None
        for number, proposal in _proposals(study, key, seen, list(group)):
            seed = _trial_seed(study, key, number)
            done.append(
                run_trial(problems, shared, proposal, number, seed, bar, study.trial_seconds)
            )
            if time.monotonic() > until:
                return done
    return done


def give_up(
    study: Study, key: SearchKey, history: Sequence[Trial], number: int, seconds: float, reason: str
) -> list[Trial]:
    """The record of a trial that no worker survives, with the settings that it had."""
    seen = _before(wave_of(number, study.wave), history)
    return [Trial.lost(*next(_proposals(study, key, seen, [number])), seconds, reason)]


def conclude(
    study: Study,
    key: SearchKey,
    train: Dataset,
    test: Dataset | None,
    whole: Dataset | None,
    best: Trial | str,
) -> tuple[Winner, list[Baseline]]:
    """Score the best trial, or record the reason why there is none.

    `whole`, every row of the dataset, comes with the split whose winner becomes the saved model.
    """
    scored = baselines(train, test) if key.model == study.models[0] else []
    if isinstance(best, str):
        return Winner.missing(best), scored
    try:
        return _retrain(study, key, train, test, whole, best), scored
    except (OSError, ImportError):
        raise
    except Exception as error:
        return Winner.missing(f"retraining failed; {explain(error)}"), scored


def _retrain(
    study: Study,
    key: SearchKey,
    train: Dataset,
    test: Dataset | None,
    whole: Dataset | None,
    best: Trial,
) -> Winner:
    assert best.neurons is not None
    settings = replace(model_settings(study, key.model), **best.proposal)
    warm_up(settings)
    retraining = Retraining(train, test)
    rivals = [model_settings(study, model) for model in study.models if model != key.model]
    wide = matched(settings, [settings, *rivals], retraining.problem.inputs)

    val = dict(best.curve[:, [0, 3]].tolist())
    if test and wide.max_neurons not in val:
        seed = _trial_seed(study, key, best.number)
        val = {p[0]: p[3] for p in mean_curve(_problems(study, key, train), wide, seed)} | val
    _folds.clear()  # their memory is needed for the retraining

    curves, predictions = [], np.empty((0, len(PREDICTION_COLUMNS)))
    for seed in range(study.seeds):
        for network, seconds, train_mse, test_mse in retraining.curve(
            wide, seed_for(study.seed, *key, "retraining", seed)
        ):
            errors = train_mse, val.get(network.neurons, math.nan), test_mse
            curves.append((seed, network.neurons, network.parameters, seconds, *errors))
            if whole and seed == 0 and network.neurons == best.neurons:
                predictions = retraining.predictions(network)

    del retraining
    saved = None
    if whole:
        # The trial's own widths, so that growth passes through the chosen one.
        settings = replace(settings, schedule=tuple(best.curve[:, 0].astype(int).tolist()))
        seed = seed_for(study.seed, *key, "saved")
        saved = final_model(whole, settings, best.neurons, seed).to_bytes()
    return Winner(best.number, best.neurons, np.array(curves, np.float64), predictions, saved)


def _proposals(
    study: Study, key: SearchKey, seen: Sequence[Trial], numbers: Sequence[int]
) -> Iterator[tuple[int, dict[str, Any]]]:
    space = study.space(key.model)
    if not searched(space):
        return ((number, {}) for number in numbers)
    from spgrow.search.proposals import propose

    proposals = propose(space, study.sampler, seed_for(study.seed, *key, "sampler"), seen, numbers)
    return zip(numbers, proposals, strict=True)


def _before(wave: range, trials: Sequence[Trial]) -> list[Trial]:
    return sorted((t for t in trials if t.number < wave.start), key=lambda trial: trial.number)


def _trial_seed(study: Study, key: SearchKey, number: int) -> int:
    return seed_for(study.seed, *key, number)


def _problems(study: Study, key: SearchKey, train: Dataset) -> list[Problem]:
    rows = (train.hash, key.dataset, key.split, study.seed, study.goal, study.splits, study.folds)
    if rows not in _folds:
        _folds.clear()
        _folds[rows] = fold_problems(train, study, seed_for(study.seed, key.dataset, key.split))
    return _folds[rows]
