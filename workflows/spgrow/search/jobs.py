"""What a worker does for a search. A job writes nothing, so running one twice is harmless.

Jobs import their work when they run, which spares the driver Numba and Optuna.
"""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from spgrow.data.dataset import Dataset
from spgrow.data.encoding import Encoder
from spgrow.data.folds import Examples, Fold
from spgrow.data.splits import Split, folds
from spgrow.names import seed_for
from spgrow.search.waves import Waves, history, pruning_bar
from spgrow.spec import Study
from spgrow.spec.space import searched
from spgrow.trial.records import Baseline, Pick, SearchKey, Trial, Winner
from spgrow.trial.testing import Bench

# The folds of the split last worked on. Its next job is likely to come here, and for a large
# table they cost more to make than a trial does.
_kept: dict[tuple[object, ...], list[Fold]] = {}


@dataclass(frozen=True)
class RunTrials:
    """Run the trials `numbers` in turn, but start no further one after `seconds`."""

    key: SearchKey
    earlier: Sequence[Trial]  # with `numbers`, all that the last number's wave learns from
    numbers: Sequence[int]
    seconds: float

    def run(self, study: Study, dataset: Dataset, split: Split) -> list[Trial]:
        from spgrow.trial.contender import Contender
        from spgrow.trial.evaluation import run_trial

        key, limit = self.key, study.trial_seconds
        contender, parts = Contender.of(study, key.model), _folds(study, key, dataset, split)
        done: list[Trial] = []
        until = time.monotonic() + self.seconds
        for wave, numbers in itertools.groupby(self.numbers, Waves.of(study, key.model).holding):
            seen = history([*self.earlier, *done], wave)
            bar = (
                pruning_bar(seen, contender.learner.pruning) if key.model in study.pruned else None
            )
            for number, proposal in _proposals(study, key, seen, wave, list(numbers)):
                seed = seed_for(study.seed, *key, number)
                done.append(run_trial(contender, parts, proposal, number, seed, bar, limit))
                if time.monotonic() > until:
                    return done
        return done


@dataclass(frozen=True)
class RecordOverrun:
    """The record of a trial whose time limit ended its worker, with the settings that it had."""

    key: SearchKey
    earlier: Sequence[Trial]
    number: int
    seconds: float

    def run(self, study: Study, dataset: Dataset, split: Split) -> list[Trial]:
        assert study.trial_seconds is not None
        wave = Waves.of(study, self.key.model).holding(self.number)
        seen = history(self.earlier, wave)
        [(number, proposal)] = _proposals(study, self.key, seen, wave, [self.number])
        return [Trial.overran(number, proposal, self.seconds, study.trial_seconds)]


@dataclass(frozen=True)
class ScoreWinner:
    """Retrain and score the best trial, or record the reason why there is none."""

    key: SearchKey
    best: Pick | str
    others: Mapping[str, Pick]  # by budget
    saves: bool  # whether this split's winner becomes the dataset's saved model

    def run(self, study: Study, dataset: Dataset, split: Split) -> Winner:
        from spgrow.trial.contender import Contender
        from spgrow.trial.retraining import Retraining

        if isinstance(self.best, str):
            return Winner.missing(self.best)

        def trial_folds() -> list[Fold]:
            found = _folds(study, self.key, dataset, split)
            _kept.clear()  # their memory is needed for the retraining
            return found

        contender, bench = Contender.of(study, self.key.model), Bench.of(study, dataset, split)
        retraining = Retraining(contender, bench, trial_folds, study.seeds, (study.seed, *self.key))
        return retraining.winner(self.best, self.others, dataset if self.saves else None)


@dataclass(frozen=True)
class ScoreBaselines:
    key: SearchKey  # of the search whose winner they are stored with
    saves: bool

    def run(self, study: Study, dataset: Dataset, split: Split) -> list[Baseline]:
        from spgrow.trial.baselines import baselines

        _kept.clear()
        bench = Bench.of(study, dataset, split)
        parts = _fold_splits(study, self.key, bench.train)
        return baselines(study.baselines, bench, parts, dataset if self.saves else None)


Job = RunTrials | RecordOverrun | ScoreWinner | ScoreBaselines


def _proposals(
    study: Study, key: SearchKey, seen: Sequence[Trial], wave: range, numbers: Sequence[int]
) -> Iterator[tuple[int, dict[str, Any]]]:
    space = study.space(key.model)
    if not searched(space):
        return ((number, {}) for number in numbers)
    from spgrow.search.proposals import propose

    seed = seed_for(study.seed, *key, "sampler")
    return zip(numbers, propose(space, study.sampler, seed, seen, wave.start, numbers), strict=True)


def _fold_splits(study: Study, key: SearchKey, train: Dataset) -> Sequence[Split]:
    if study.goal == "fit":
        return []
    return folds(train, study.folds, seed_for(study.seed, key.dataset, key.split))


def _folds(study: Study, key: SearchKey, dataset: Dataset, split: Split) -> list[Fold]:
    """What a trial trains on, made from the split's training rows alone."""
    rows = (
        dataset.hash,
        dataset.rules,
        *key[:2],
        study.seed,
        study.goal,
        study.splits,
        study.folds,
    )
    if rows not in _kept:
        _kept.clear()
        train = dataset.take(split.train)
        parts = [Fold.parted(train, part) for part in _fold_splits(study, key, train)]
        _kept[rows] = parts or [Fold.whole(Examples.of(train, Encoder.fit(train)), train)]
    return _kept[rows]
