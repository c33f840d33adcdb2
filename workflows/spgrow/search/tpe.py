"""Optuna's TPE, which proposes several trials from one fit of its densities.

A fit takes as long as a small trial, and Optuna's own `ask` makes one for each proposal.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution

from spgrow.search.quiet import quiet

TRIALS_PER_FIT = 10
# Of each trial. With Optuna's 24, trials that learn from the same history come out too alike.
_CANDIDATES = 8


class _Sampler(optuna.samplers.TPESampler):
    """Keeps all of its candidates and their merits, of which Optuna gives only the best."""

    def _compute_acquisition_func(self, samples: Any, mpe_below: Any, mpe_above: Any) -> Any:
        self.candidates: dict[str, Any] = samples
        self.merits = super()._compute_acquisition_func(samples, mpe_below, mpe_above)
        return self.merits


def proposals(
    wanted: dict[str, BaseDistribution], history: Iterable[optuna.trial.FrozenTrial], seed: int
) -> list[dict[str, Any]]:
    """`TRIALS_PER_FIT` of them, each the best of candidates of its own."""
    sampler = _Sampler(seed=seed, n_startup_trials=1, n_ei_candidates=TRIALS_PER_FIT * _CANDIDATES)
    with quiet():
        study = optuna.create_study(sampler=sampler)
    study.add_trials(history)
    study.ask(wanted)
    shares = np.arange(len(sampler.merits)).reshape(TRIALS_PER_FIT, _CANDIDATES)
    best = [share[sampler.merits[share].argmax()] for share in shares]
    drawn = {name: values[best].tolist() for name, values in sampler.candidates.items()}
    return [
        {name: wanted[name].to_external_repr(drawn[name][place]) for name in wanted}
        for place in range(TRIALS_PER_FIT)
    ]
