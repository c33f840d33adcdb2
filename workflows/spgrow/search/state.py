"""What the driver knows of one search, and so which of its jobs can start."""

from collections import Counter
from dataclasses import dataclass, field

from spgrow.search.waves import best, wave_of
from spgrow.spec import Study
from spgrow.trial.records import SearchKey, Trial

CONCLUSION = -1  # stands for the concluding job wherever trials go by number


@dataclass(eq=False)
class Search:
    study: Study
    key: SearchKey
    trials: dict[int, Trial]
    running: set[int] = field(default_factory=set)
    # How often each was on a worker that died. Such a trial then runs alone, to find the cause.
    crashes: Counter[int] = field(default_factory=Counter)

    def claim(self, shares: int, *, singly: bool = False) -> list[int]:
        """The numbers for one more job, if `shares` jobs of this search should run at once."""
        missing = [number for number in range(self.study.trials) if number not in self.trials]
        if not missing:
            numbers = [] if self.running else [CONCLUSION]
        else:
            wave = wave_of(missing[0], self.study.wave)
            free = [number for number in missing if number not in self.running]
            crashed = any(self.crashes[number] for number in missing)
            if shares > 1 or singly or self.running or crashed:
                numbers = [n for n in free if n in wave][: max(1, len(wave) // shares)]
            else:
                numbers = free  # one worker may go from wave to wave, since it has them whole
            if singly or any(self.crashes[number] for number in numbers):
                numbers = numbers[:1]
        self.running.update(numbers)
        return numbers

    def winner(self) -> Trial | str:
        """The best trial, or the reason why there is none."""
        reasons = Counter(trial.reason for _, trial in sorted(self.trials.items()))
        return best(self.trials.values()) or f"every trial failed; {reasons.most_common(1)[0][0]}"
