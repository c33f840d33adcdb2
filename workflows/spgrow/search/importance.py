"""Which settings mattered to a set of searches, by Optuna's PED-ANOVA."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import optuna.importance

from spgrow.search.quiet import quiet


def mean_importances(searches: Iterable[optuna.Study]) -> dict[str, float]:
    """Each setting's mean share."""
    # A quarter rather than Optuna's tenth: that would be two or three trials of a usual search.
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    shares = defaultdict(list)
    for search in searches:
        with quiet():
            found = optuna.importance.get_param_importances(search, evaluator=evaluator)
        for name, share in found.items():
            shares[name].append(share)
    return {name: fmean(values) for name, values in shares.items()}
