"""Whether a study may go on in the store of an earlier one: it may only add to it."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping

from spgrow.spec import Study

# A trial stored under other values of these keys would not be the trial that runs today.
_FIXED = ("name", "seed", "goal", "splits", "folds", "sampler", "wave", "prune")


def with_stored_defaults(stored: Study, study: Study) -> Study:
    """What the study's file has always left out keeps the default that the study began with.

    Only if its models and settings are otherwise the same: a default may depend on those, and a
    new model would be searched otherwise than its rivals were.
    """
    if (set(study.models), study.goal) != (set(stored.models), stored.goal):
        return study
    files = [tomllib.loads(each.text) for each in (stored, study)]
    spaces = {}
    for model, space in study.spaces.items():
        tables = [t for f in files for t in (f, f.get("search"), f.get("model", {}).get(model))]
        stated = {setting for table in tables for setting in table or ()}
        kept = {name: old for name, old in stored.spaces[model].items() if name not in stated}
        spaces[model] = space | kept
    return study.model_copy(update={"spaces": spaces}) if spaces == stored.spaces else study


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
        before, neuron = stored.spaces[model], stored.neuron(model)
        if (now := study.spaces.get(model)) is None:
            yield f"model {model}: no longer listed"
            continue
        for setting in dict.fromkeys([*before, *now]):
            yield from _changed(f"model {model}: {setting}", before.get(setting), now.get(setting))
        if study.neuron_sources.get(neuron) not in (None, stored.neuron_sources.get(neuron)):
            yield f"model {model}: the file of {neuron} was edited"
    for dataset, digest in stored_hashes.items():
        if dataset not in hashes:
            yield f"dataset {dataset}: no longer listed"
        elif hashes[dataset] != digest:
            yield (
                f"dataset {dataset}: its rows, or how they are read, changed"
                f" (hash {digest[:8]} -> {hashes[dataset][:8]})"
            )


def _changed(what: str, before: object, now: object) -> Iterator[str]:
    if before != now:
        shown = (json.dumps(value, ensure_ascii=False) for value in (before, now))
        yield f"{what}: {' -> '.join(shown)}"
