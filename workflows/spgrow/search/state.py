"""What the driver knows of one search, and so which of its jobs can start."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from spgrow.search.budgets import best_within
from spgrow.search.waves import Waves, best, history
from spgrow.spec import Study
from spgrow.trial.records import Pick, SearchKey, Trial

_MOST_CLAIMED = 2000  # more than a job runs of even the smallest trials


@dataclass(eq=False)
class Search:
    study: Study
    key: SearchKey
    trials: dict[int, Trial] = field(default_factory=dict)
    running: set[int] = field(default_factory=set)
    # How often each was on a worker that died. Such a trial then runs alone, to find the cause.
    crashes: Counter[int] = field(default_factory=Counter)
    slowest: float = 0.0  # seconds
    _first_missing: int = 0
    _learnt_from: list[Trial] = field(default_factory=list)  # no trial to come needs any other

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.trials[trial.number] = trial
            self._learnt_from.append(trial)
            self.slowest = max(self.slowest, trial.seconds)
        while self._first_missing in self.trials:
            self._first_missing += 1
        wave = self._wave()
        later = [trial for trial in self._learnt_from if trial.number >= wave.start]
        self._learnt_from = history(self._learnt_from, wave) + later

    @property
    def done(self) -> bool:
        return self._first_missing >= self.study.trials

    @property
    def history(self) -> list[Trial]:
        """What a job needs of the stored trials."""
        learns = self.study.sampler == "tpe" or self.key.model in self.study.pruned
        return list(self._learnt_from) if learns else []

    def claim(self, shares: int, *, singly: bool = False) -> list[int]:
        """The numbers for one more job, if `shares` jobs of this search should run at once."""
        wave = self._wave()
        crashed = any(number not in self.trials for number in self.crashes)
        if shares > 1 or singly or self.running or crashed:
            end, count = min(wave.stop, self.study.trials), max(1, len(wave) // shares)
        else:  # one worker may go from wave to wave, since it has them whole
            end, count = self.study.trials, _MOST_CLAIMED
        wanted = range(self._first_missing, end)
        free = (n for n in wanted if n not in self.trials and n not in self.running)
        numbers = list(islice(free, count))
        if singly or any(number in self.crashes for number in numbers):
            numbers = numbers[:1]
        self.running.update(numbers)
        return numbers

    def _wave(self) -> range:
        """The first that is not whole."""
        return Waves.of(self.study, self.key.model).holding(self._first_missing)

    def winner(self) -> Pick | str:
        """The best trial at its best step, or the reason why there is none."""
        if (trial := best(self.trials.values())) and trial.step is not None:
            return Pick(trial, trial.step)
        reasons = Counter(trial.reason for _, trial in sorted(self.trials.items()))
        return f"every trial failed; {reasons.most_common(1)[0][0]}"

    def others(self, seconds: float | None) -> dict[str, Pick]:
        """By budget, the best trial within those that the search was not tuned at."""
        learner, trials = self.study.learner(self.key.model), self.trials.values()
        picks = {}
        if self.study.budget == "parameters" and "neurons" in learner.costs:
            most = self.study.spaces[self.key.model]["max_neurons"]
            picks["neurons"] = best_within(trials, learner, "neurons", most)
        if seconds is not None:
            picks["seconds"] = best_within(trials, learner, "seconds", seconds)
        return {budget: pick for budget, pick in picks.items() if pick is not None}
