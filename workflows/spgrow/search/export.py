"""Stored searches as Optuna studies, for Optuna's plots, importances and dashboard."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from spgrow.errors import InputError
from spgrow.search.proposals import distributions
from spgrow.search.quiet import quiet
from spgrow.spec import Study
from spgrow.spec.space import as_text
from spgrow.trial.records import Pick, SearchKey, Trial, losses

_STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


def open_storage(url: str) -> optuna.storages.BaseStorage:
    """The Optuna storage at a database URL, such as sqlite:///optuna.db."""
    try:
        return optuna.storages.RDBStorage(url)
    except Exception as error:  # the URL may hold a password, so only the kind of error is shown
        raise InputError(
            f"Optuna cannot open that storage ({type(error).__name__})."
            " Give a database URL, such as sqlite:///optuna.db."
        ) from None


def optuna_study(
    study: Study, key: SearchKey, trials: Sequence[Trial], storage: Any = None
) -> optuna.Study:
    """The search's trials, added to those that an earlier export left in `storage`."""
    name = f"{study.name}/{key.dataset}/split {key.split}/{key.model}"
    with quiet():
        exported = optuna.create_study(
            study_name=name, storage=storage, direction="minimize", load_if_exists=True
        )
    wanted = distributions(study.space(key.model))
    there = {trial.user_attrs.get("trial"): trial.value for trial in exported.trials}
    values = {trial.number: trial.value for trial in trials}
    if not there.items() <= values.items():
        raise InputError(f"The storage holds other trials under the name {name!r}.")
    exported.add_trials(_frozen(trial, wanted) for trial in trials if trial.number not in there)
    return exported


def _frozen(trial: Trial, wanted: dict[str, BaseDistribution]) -> FrozenTrial:
    steps = trial.curve["step"].astype(int).tolist()
    neurons = None if trial.step is None else Pick(trial, trial.step).neurons
    frozen = optuna.trial.create_trial(
        state=_STATES[trial.state],
        value=trial.value,
        params={name: as_text(value) for name, value in trial.proposal.items()},
        distributions={name: wanted[name] for name in trial.proposal},
        intermediate_values=dict(zip(steps, losses(trial.curve).tolist(), strict=True)),
        user_attrs={"trial": trial.number, "neurons": neurons, "reason": trial.reason},
    )
    frozen.datetime_start = datetime.fromtimestamp(trial.started)
    frozen.datetime_complete = datetime.fromtimestamp(trial.started + trial.seconds)
    return frozen
