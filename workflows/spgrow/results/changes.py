"""Whether a study may go on in the store of an earlier one: it may only add to it."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from spgrow.spec import Study

# A trial stored under other values of these keys would not be the trial that runs today.
_FIXED = ("name", "seed", "goal", "task", "budget", "splits", "folds", "sampler", "wave")
_KEPT = (
    "seed",
    "goal",
    "budget",
    "baselines",
    "trials",
    "splits",
    "folds",
    "seeds",
    "sampler",
    "wave",
)


def with_stored_defaults(stored: Study, study: Study) -> Study:
    """What the study's file has always left out keeps the default that the study began with.

    A new model gets the defaults of the stored ones of its kind, so that all are searched alike.
    """
    before, now = (tomllib.loads(each.text) for each in (stored, study))
    unstated = [key for key in _KEPT if key not in before and key not in now]
    kept: dict[str, Any] = {key: getattr(stored, key) for key in unstated}
    kept["rules"] = stored.rules
    kept["spaces"] = {model: _space(stored, study, model, before, now) for model in study.models}
    if "prune" not in before and "prune" not in now:
        kept["pruned"] = [model for model in study.models if _pruned(stored, study, model)]
    if kept.get("budget", study.budget) == "parameters":
        # Stored trials were run at one size, so a heavier newcomer is held to it.
        earlier = [model for model in stored.sized_by if model in study.sized_by]
        kinds = {stored.learners[model] for model in earlier}
        kept["sized_by"] = earlier + [m for m in study.sized_by if study.learners[m] not in kinds]
    else:
        kept["sized_by"] = study.models
    return study.model_copy(update=kept)


def conflicts(
    stored: Study,
    study: Study,
    models: Iterable[str],
    stored_hashes: Mapping[str, str],
    hashes: Mapping[str, str],
) -> Iterator[str]:
    """How `study` contradicts the stored trials of `models`. The hashes are by dataset."""
    for key in _FIXED:
        yield from _changed(key, getattr(stored, key), getattr(study, key))
    if study.trials < stored.trials:
        yield from _changed("trials", stored.trials, study.trials)
    for model in models:
        yield from (f"model {model}: {each}" for each in _model_conflicts(stored, study, model))
    for dataset, digest in stored_hashes.items():
        if dataset not in hashes:
            yield f"dataset {dataset}: no longer listed"
        elif hashes[dataset] != digest:
            yield (
                f"dataset {dataset}: its rows, or how they are read, changed"
                f" (hash {digest[:8]} -> {hashes[dataset][:8]})"
            )


def _model_conflicts(stored: Study, study: Study, model: str) -> Iterator[str]:
    if model not in study.models:
        yield "no longer listed"
        return
    if stored.learners[model] != study.learners[model]:
        yield from _changed("network", stored.learners[model], study.learners[model])
        return
    before, now = stored.spaces[model], study.spaces[model]
    for setting in dict.fromkeys([*before, *now]):
        yield from _changed(setting, before.get(setting), now.get(setting))
    yield from _changed("prune", model in stored.pruned, model in study.pruned)
    if stored.budget == study.budget == "parameters":
        yield from _changed("as large as", stored.rivals(model), study.rivals(model))
    if (file := study.learner(model).code(now)) and study.code(model) != stored.code(model):
        yield f"the file of {file} was edited"


def _changed(what: str, before: object, now: object) -> Iterator[str]:
    if before != now:
        shown = (json.dumps(value, ensure_ascii=False) for value in (before, now))
        yield f"{what}: {' -> '.join(shown)}"


def _precedents(stored: Study, study: Study, model: str) -> list[str]:
    """The stored models whose defaults this one takes: itself, or else those of its kind."""
    alike = [each for each in stored.models if stored.learners[each] == study.learners[model]]
    return [model] if model in alike else alike


def _pruned(stored: Study, study: Study, model: str) -> bool:
    precedents = _precedents(stored, study, model)
    return precedents[0] in stored.pruned if precedents else model in study.pruned


def _space(
    stored: Study, study: Study, model: str, before: Mapping[str, Any], now: Mapping[str, Any]
) -> dict[str, Any]:
    learner, space = study.learner(model), dict(study.spaces[model])
    defaults = learner.defaults(study.goal, space)
    unsettled = set(space) - _stated(now, model) - {"neuron", "estimator"}
    for precedent in _precedents(stored, study, model):
        old = stored.spaces[precedent]
        # One default may depend on another setting, so only equal circumstances carry over.
        its_defaults = learner.defaults(stored.goal, old)
        # A stored model lacks a setting that it left unset, while another may only not use it.
        known = unsettled if precedent == model else unsettled & set(old)
        for setting in known - _stated(before, precedent):
            if its_defaults.get(setting) == defaults.get(setting):
                space[setting] = old.get(setting)
                unsettled.remove(setting)
    return {setting: domain for setting, domain in space.items() if domain is not None}


def _stated(file: Mapping[str, Any], model: str) -> set[str]:
    return {*file, *file.get("search", ()), *file.get("model", {}).get(model, ())}
