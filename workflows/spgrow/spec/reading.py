"""From a study file, a ready study's name or a table to a checked `Study`."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sp_core.neurons import NEURONS
from spgrow.data.source import Source, explain
from spgrow.errors import InputError
from spgrow.names import suggest, table_name
from spgrow.spec.models import STUDY_WIDE, UserFiles, as_table, is_setting, recipes
from spgrow.spec.study import Plan, Study
from spgrow.tasks import task_named
from spgrow.tasks.task import BASELINES

_READY = Path(__file__).parents[1] / "studies"
_KEYS = (*Plan.model_fields, *STUDY_WIDE, "data", "search", "model")
_Checked = TypeVar("_Checked", bound=BaseModel)


def ready_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_READY.glob("*.toml"))}


def read(study: str | Path, overrides: Mapping[str, Any] | None = None) -> Study:
    """The study in a TOML file, or the ready study of that name, with some keys replaced."""
    ready = ready_studies()
    path = Path(study) if Path(study).is_file() else ready.get(str(study))
    if path is None:
        raise InputError(
            f"{study} is neither a file nor a ready study. {suggest(str(study), ready)}"
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
        keys = {"name": path.stem, **tomllib.loads(text)}
        if overrides:
            return from_keys(keys | dict(overrides), path.parent)
        return from_keys(keys, path.parent, text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: a study file must be saved as UTF-8.") from error
    except (OSError, tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from error


def study_or_table(name: str, keys: Mapping[str, Any]) -> Study:
    """A study as `read` finds it or, if the `keys` name a target, the study of that one table."""
    of_data = [key for key in keys if key in Source.model_fields and key not in _KEYS]
    path = Path(name)
    if not of_data and (path.suffix.lower() == ".toml" or not (path.suffix or path.is_file())):
        return read(name, keys)
    if path.suffix.lower() == ".toml" or name in ready_studies():
        raise InputError(f"{of_data[0]} describes a table. In a study, it belongs under [[data]].")
    if "target" not in keys:
        raise InputError(f"Name the column of {name} to predict, with --target COLUMN.")
    return of_table({"file": name}, table_name(path), keys)


def of_table(place: Mapping[str, str], name: str, keys: Mapping[str, Any]) -> Study:
    """The study of one table. `keys` mixes a study's top-level keys with those of [[data]]."""
    data = {key: value for key, value in keys.items() if key in Source.model_fields}
    data.pop("name", None)
    data.pop("task", None)
    rest = {key: value for key, value in keys.items() if key not in data}
    return from_keys({"name": name, **rest, "data": [{**place, **data}]}, Path())


def from_keys(keys: Mapping[str, Any], base: Path, text: str | None = None) -> Study:
    """The study that a file in the folder `base` with these keys would describe.

    Where only its rows can tell the task, it is the first that the models suit: see `for_task`.
    """
    for key in keys:
        if key not in _KEYS:
            raise InputError(f"unknown key {key!r}. {_where_key_belongs(key)}")
    plan = _plan(keys)
    sources = _sources(keys.get("data"), plan)
    if text is None:
        import tomli_w

        text = tomli_w.dumps(keys)
    faults = []
    for task in _possible_tasks(plan, sources):
        try:
            return _study(keys, task, sources, UserFiles(base.absolute()), text)
        except InputError as fault:
            faults.append(fault)
    raise faults[0]


def for_task(study: Study, target: str) -> Study:
    """The study, now that its targets are known to be numbers or classes."""
    if study.scoring.target == target:
        return study
    keys = {**tomllib.loads(study.text), "name": study.name}
    if "task" in keys:
        raise InputError(f'task: the data is for {target}, not for "{keys["task"]}".')
    files = UserFiles(study.base, dict(study.user_files))
    return _study(keys, target, study.data, files, study.text)


def _plan(keys: Mapping[str, Any]) -> Plan:
    tables = as_table(keys.get("model", {}), "model")
    own = {"models": list(dict.fromkeys(["relu", "sp", *tables]))}
    own |= {key: keys[key] for key in Plan.model_fields if key in keys}
    plan = _validate(Plan, own, "")
    _check_labels(plan.models, tables)
    for key in as_table(keys.get("search", {}), "search"):
        if key in _KEYS and not is_setting(key):
            raise InputError(f"search.{key}: belongs at the top of the file, before any [table].")
    return plan


def _sources(data: Any, plan: Plan) -> list[Source]:
    if not data or not isinstance(data, list):
        raise InputError('a study needs a [[data]] table, such as: [[data]] suite = "starter"')
    sources = []
    for number, entry in enumerate(data, 1):
        table = as_table(entry, "data")
        if plan.task is not None and "suite" not in table:
            table = {"task": task_named(plan.task).target, **table}
        sources.append(_validate(Source, table, f"data[{number}]."))
    return sources


def _possible_tasks(plan: Plan, sources: Sequence[Source]) -> list[str]:
    stated = [plan.task, *(source.task for source in sources)]
    return [task for task in stated if task][:1] or ["regression", "classification"]


def _study(
    keys: Mapping[str, Any], task: str, sources: list[Source], files: UserFiles, text: str
) -> Study:
    plan = _plan(keys)
    found = recipes(plan, task_named(task), keys, files)
    on_gpu = any(str(each.space.get("device")).startswith("cuda") for each in found.values())
    settled: dict[str, Any] = {
        "task": task,
        "budget": plan.budget or ("parameters" if plan.goal == "generalise" else "neurons"),
        # Or Ray might pick a node that has none.
        "gpus": 1.0 if on_gpu and "gpus" not in keys else plan.gpus,
    }
    own_size = [label for label, each in found.items() if each.own_size]
    apart = own_size if settled["budget"] == "parameters" else []
    return Study(
        **dict(plan) | settled,
        data=sources,
        learners={label: each.learner for label, each in found.items()},
        spaces={label: each.space for label, each in found.items()},
        pruned=[label for label, each in found.items() if each.pruned],
        own_size=own_size,
        sized_by=[label for label in found if label not in apart],
        user_files=files.texts,
        text=text,
        base=files.base,
    )


def _check_labels(models: list[str], tables: Mapping[str, Any]) -> None:
    for label in models:
        if models.count(label) > 1:
            raise InputError(f"models: {label!r} is listed twice.")
        if label in BASELINES:
            raise InputError(f"models: {label!r} is a baseline: list it in `baselines`.")
        if label not in (*tables, *NEURONS) and ":" not in label:
            known = suggest(label, [*tables, *NEURONS])
            raise InputError(f"models: {label!r} is no neuron and has no [model] table. {known}")
    for label in tables:
        if label not in models:
            raise InputError(f"model.{label}: add {label!r} to `models`, or remove the table.")


def _validate(kind: type[_Checked], keys: Mapping[str, Any], where: str) -> _Checked:
    for key in keys:
        if key not in kind.model_fields:
            misplaced = key in _KEYS or is_setting(key)
            hint = _where_key_belongs(key) if misplaced else suggest(key, kind.model_fields)
            raise InputError(f"unknown key {where}{key}. {hint}")
    try:
        return kind.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error, where)) from error


def _where_key_belongs(key: str) -> str:
    if key in _KEYS:
        return "It belongs at the top of the file, before any [table]."
    if is_setting(key):
        return "It belongs under [search] or [model.LABEL]."
    if key in Source.model_fields:
        return "It belongs under [[data]]."
    return suggest(key, _KEYS)
