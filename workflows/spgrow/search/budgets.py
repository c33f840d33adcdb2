"""The trial that is best within a budget other than the one that the study is tuned at."""

import math
from collections.abc import Collection, Iterable

from spgrow.learners.learner import Cost, Learner
from spgrow.search.waves import best
from spgrow.trial.records import Pick, Trial, losses

# Below this, the time of one training says more of the machine than of the model.
SHORTEST_SECONDS = 0.02


def best_within(trials: Iterable[Trial], learner: Learner, cost: Cost, limit: float) -> Pick | None:
    found: tuple[float, int, int, Trial] | None = None
    for trial in trials:
        if trial.state != "complete" or trial.step is None or trial.value is None:
            continue
        if learner.grows:
            curve = trial.curve[trial.curve[cost] <= limit]
            options = list(zip(losses(curve).tolist(), curve["step"].tolist(), strict=True))
        else:
            options = [(trial.value, trial.step)] if trial.curve[cost][-1] <= limit else []
        if options:
            loss, step = min(options)
            if found is None or (loss, trial.number) < found[:2]:
                found = loss, trial.number, int(step), trial
    return None if found is None else Pick(found[3], found[2])


def equal_seconds(searches: Iterable[tuple[Learner, Collection[Trial]]]) -> float | None:
    """The time that a split's models are all given to train, if it is long enough to measure.

    That is the time of the quickest winner, or as much more as it takes for each to have a model.
    """
    winners, needed = [], 0.0
    for learner, trials in searches:
        if (winner := best(trials)) is None:
            continue
        winners.append(winner.curve["seconds"][-1])
        first = 0 if learner.grows else -1
        times = [t.curve["seconds"][first] for t in trials if t.state == "complete"]
        needed = max(needed, min(times))
    # The trials of a format-1 store have no times.
    if len(winners) < 2 or any(map(math.isnan, winners)):
        return None
    seconds = float(max(min(winners), needed))
    return seconds if seconds >= SHORTEST_SECONDS else None
