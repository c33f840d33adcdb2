"""From a study file's [search] and [model.*] tables to each model's learner and search space."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spgrow.errors import InputError
from spgrow.learners import learner_named
from spgrow.learners.learner import Learner, Values
from spgrow.spec.space import LARGEST_GRID, Domain, fixed, grid_size, parse_domain, write_domain
from spgrow.spec.study import Plan
from spgrow.tasks.task import Task

# Settings that may also stand at the top of a study file.
STUDY_WIDE = ("max_neurons", "max_parameters", "engine", "device")
_NETWORKS = ("grown", "deep")


@dataclass(frozen=True)
class Recipe:
    learner: str
    space: dict[str, Any]  # every setting that applies, so that a later default cannot change it
    pruned: bool
    own_size: bool


@dataclass(frozen=True)
class UserFiles:
    base: Path
    texts: dict[str, str] = field(default_factory=dict)  # by "file.py:name"

    def text(self, name: str) -> str:
        if name not in self.texts:
            path = self.base / name.rpartition(":")[0]
            self.texts[name] = path.read_text(encoding="utf-8-sig")
        return self.texts[name]


def recipes(plan: Plan, task: Task, keys: Mapping[str, Any], files: UserFiles) -> dict[str, Recipe]:
    search = keys.get("search", {})
    if "neuron" in search or "estimator" in search:
        key = "neuron" if "neuron" in search else "estimator"
        raise InputError(f"search.{key}: list models in `models`, or under [model.LABEL].")
    tables = {
        label: as_table(keys.get("model", {}).get(label, {}), f"model.{label}")
        for label in plan.models
    }
    kinds = {label: _kind(label, table, plan, task) for label, table in tables.items()}
    for setting in search:
        if not any(setting in _settings(kind) for kind in kinds.values()):
            _refuse_unknown(setting, next(iter(kinds.values())), "search.")
    shared = {"": {key: keys[key] for key in STUDY_WIDE if key in keys}, "search.": search}
    return {
        label: _recipe(label, kinds[label], plan, task, shared, table, files)
        for label, table in tables.items()
    }


def is_setting(key: str) -> bool:
    return any(key in _settings(kind) for kind in _NETWORKS)


def as_table(value: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{key}: must be a table, not {value!r}.")
    return value


def _kind(label: str, table: Mapping[str, Any], plan: Plan, task: Task) -> str:
    if "estimator" in table:
        return "estimator"
    usual = "deep" if task.target == "classification" else "grown"
    kind = str(table.get("network", plan.network or usual))
    learner = learner_named(kind)
    if kind == "estimator":
        raise InputError(f'model.{label}: name the estimator, as in estimator = "sklearn.svm.SVR".')
    if task.target not in learner.targets:
        raise InputError(
            f"model {label}: a {learner.name} network cannot do {task.target}. Use network ="
            f' "{usual}", or task = "regression" if the target is a number.'
        )
    if plan.goal not in learner.goals:
        raise InputError(
            f'model {label}: a {learner.name} network needs validation rows, and goal = "fit" has'
            " none."
        )
    return kind


def _settings(kind: str) -> Mapping[str, Any]:
    return learner_named(kind).defaults("generalise", {})


def _refuse_unknown(setting: str, kind: str, where: str) -> None:
    for other in _NETWORKS:
        if setting in _settings(other):
            raise InputError(f'{where}{setting}: is a setting of network = "{other}".')
    _domains(learner_named(kind if kind != "estimator" else "grown"), {setting: 0}, where)


def _recipe(
    label: str,
    kind: str,
    plan: Plan,
    task: Task,
    shared: Mapping[str, Mapping[str, Any]],
    table: Mapping[str, Any],
    files: UserFiles,
) -> Recipe:
    """`shared` holds the study's settings, by the prefix that an error gives their keys."""
    learner, where = learner_named(kind), f"model.{label}."
    own = {name: value for name, value in table.items() if name != "network"}
    for setting in own:
        if kind in _NETWORKS and setting not in _settings(kind):
            _refuse_unknown(setting, kind, where)
    given = _domains(learner, {"neuron": label} if "neuron" in _settings(kind) else {}, where)
    for prefix, settings in shared.items():
        known = {k: v for k, v in settings.items() if k in _settings(kind) and k not in own}
        given |= _domains(learner, known, prefix)
    given |= _domains(learner, own, where)
    defaults = learner.defaults(plan.goal, _written(learner, given))
    space = _domains(learner, {k: v for k, v in defaults.items() if v is not None}, "") | given

    loaded = _loaded(label, learner, fixed(space), files)
    space |= _domains(learner, learner.own_defaults(loaded), "") | given
    try:
        unused = learner.unused(loaded, task)
    except (TypeError, ValueError) as error:
        raise InputError(f"model {label}: {str(error).rstrip('.')}.") from None
    for setting in unused:
        if setting in own:
            raise InputError(f"{where}{setting}: this neuron has no such setting.")
        space.pop(setting, None)
    if plan.goal == "fit" and kind in _NETWORKS and space.get("patience"):
        raise InputError('patience needs validation rows, and goal = "fit" has none.')
    if plan.sampler == "grid" and (size := grid_size(space)) > LARGEST_GRID:
        raise InputError(
            f"model {label}: its grid has {size:,} points, past the limit of {LARGEST_GRID:,}."
            ' Search fewer settings, or use sampler = "qmc".'
        )
    return Recipe(
        learner=kind,
        space=_written(learner, space),
        pruned=learner.pruning.by_default if plan.prune is None else plan.prune,
        own_size="max_neurons" in own or "max_parameters" in own,
    )


def _loaded(label: str, learner: Learner, settings: Values, files: UserFiles) -> Values:
    key, code = next(iter(learner.never_searched), ""), learner.code(settings)
    try:
        return learner.loaded(settings, None if code is None else files.text(code))
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"model.{label}.{key}: cannot load {settings[key]}: {error}") from error


def _domains(learner: Learner, table: Mapping[str, Any], where: str) -> dict[str, Domain]:
    domains = {}
    for name, written in table.items():
        try:
            domains[name] = parse_domain(learner, name, written)
        except ValueError as error:
            raise InputError(f"{where}{name}: {error}") from error
    return domains


def _written(learner: Learner, space: Mapping[str, Domain]) -> dict[str, Any]:
    return {name: write_domain(learner, name, domain) for name, domain in space.items()}
