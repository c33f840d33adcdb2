"""Which settings mattered to a set of searches, by Optuna's PED-ANOVA."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import optuna.importance


def mean_importances(searches: Iterable[optuna.Study]) -> dict[str, float]:
    """Each setting's mean share. Optuna is quiet meanwhile, so `searches` may be made lazily."""
    # A quarter rather than Optuna's tenth: that would be two or three trials of a usual search.
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    shares = defaultdict(list)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        for search in searches:
            with warnings.catch_warnings(action="ignore"):
                found = optuna.importance.get_param_importances(search, evaluator=evaluator)
            for name, share in found.items():
                shares[name].append(share)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return {name: fmean(values) for name, values in shares.items()}
