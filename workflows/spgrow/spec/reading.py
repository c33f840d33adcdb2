"""From a study file, a ready study's name or a table to a checked `Study`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sp_core.neurons import NEURONS, from_source
from sp_core.settings.grown import Settings
from spgrow.data.source import Source, explain
from spgrow.errors import InputError
from spgrow.names import suggest, table_name
from spgrow.spec.space import (
    DEFAULT_SEARCH,
    LARGEST_GRID,
    REFIT_SEARCH,
    SETTINGS,
    Choice,
    fixed,
    grid_size,
    parse_domain,
    write_domain,
)
from spgrow.spec.study import Plan, Study

_READY = Path(__file__).parents[1] / "studies"
BASELINES = ("naive", "linear", "seasonal-naive")

# Settings that may also stand at the top of a study file.
STUDY_WIDE = ("max_neurons", "max_parameters", "engine", "device")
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
    rest = {key: value for key, value in keys.items() if key not in data}
    return from_keys({"name": name, **rest, "data": [{**place, **data}]}, Path())


def from_keys(keys: Mapping[str, Any], base: Path, text: str | None = None) -> Study:
    """The study that a file in the folder `base` with these keys would describe."""
    for key in keys:
        if key not in _KEYS:
            raise InputError(f"unknown key {key!r}. {_where_key_belongs(key)}")
    tables = _table(keys.get("model", {}), "model")
    own = {"models": list(dict.fromkeys(["relu", "sp", *tables]))}
    own |= {key: keys[key] for key in Plan.model_fields if key in keys}
    plan = _validate(Plan, own, "")
    _check_labels(plan.models, tables)

    data = keys.get("data")
    if not data or not isinstance(data, list):
        raise InputError('a study needs a [[data]] table, such as: [[data]] suite = "starter"')
    sources = [
        _validate(Source, _table(table, "data"), f"data[{number}].")
        for number, table in enumerate(data, 1)
    ]

    shared = _domains(DEFAULT_SEARCH, "")
    shared |= _domains({key: keys[key] for key in STUDY_WIDE if key in keys}, "")
    shared |= _domains(_table(keys.get("search", {}), "search"), "search.")
    if "neuron" in shared:
        raise InputError("search.neuron: list neurons in `models`, or under [model.LABEL].")
    neuron_sources: dict[str, str] = {}
    spaces = {
        label: _space(label, plan, shared, tables.get(label, {}), base, neuron_sources)
        for label in plan.models
    }
    if "gpus" not in keys and any(s["device"].startswith("cuda") for s in spaces.values()):
        plan = plan.model_copy(update={"gpus": 1.0})  # or Ray might pick a node that has none
    if text is None:
        import tomli_w

        text = tomli_w.dumps(keys)
    return Study(
        **dict(plan),
        data=sources,
        spaces=spaces,
        neuron_sources=neuron_sources,
        text=text,
        base=base.absolute(),
    )


def _space(
    label: str,
    plan: Plan,
    shared: Mapping[str, Any],
    table: Any,
    base: Path,
    sources: dict[str, str],
) -> dict[str, Any]:
    """Every setting that applies to the model, so that a later default cannot change a study."""
    where = f"model.{label}."
    given = {"neuron": label, **shared, **_domains(_table(table, f"model.{label}"), where)}
    space: dict[str, Any] = {name: setting.default for name, setting in SETTINGS.items()}
    refits = given["refit"].options if isinstance(given["refit"], Choice) else [given["refit"]]
    if plan.goal == "generalise" and "all" in refits:
        space |= _domains(REFIT_SEARCH, "")
    space |= given
    name = str(space["neuron"])
    file, _, function = name.rpartition(":")
    if file:
        try:
            sources[name] = (base / file).read_text(encoding="utf-8-sig")
            neuron = from_source(sources[name], function)
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"{where}neuron: cannot load {name}: {error}") from error
    elif name in NEURONS:
        neuron = NEURONS[name]
    else:
        key = f"{where}neuron" if "neuron" in table else "models"
        raise InputError(f"{key}: there is no neuron {name!r}. {suggest(name, NEURONS)}")
    unused = ([] if neuron.has_k else ["k", "k_growth"]) + ([] if neuron.has_gate else ["gate"])
    for setting in unused:
        if setting in table:
            raise InputError(f"{where}{setting}: the neuron {name!r} has no such setting.")
        del space[setting]
    if plan.goal == "fit" and space["patience"]:
        raise InputError('patience needs validation rows, and goal = "fit" has none.')
    if plan.sampler == "grid" and (size := grid_size(space)) > LARGEST_GRID:
        raise InputError(
            f"model {label}: its grid has {size:,} points, past the limit of {LARGEST_GRID:,}."
            ' Search fewer settings, or use sampler = "qmc".'
        )
    try:
        Settings(**fixed(space))  # type: ignore[arg-type]
    except ValueError as error:
        raise InputError(f"model {label}: {error}.") from None
    return {name: write_domain(domain) for name, domain in space.items() if domain is not None}


def _domains(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    domains = {}
    for name, written in table.items():
        try:
            domains[name] = parse_domain(name, written)
        except ValueError as error:
            misplaced = name not in SETTINGS and name in _KEYS
            reason = "belongs at the top of the file, before any [table]." if misplaced else error
            raise InputError(f"{where}{name}: {reason}") from error
    return domains


def _check_labels(models: list[str], tables: Mapping[str, Any]) -> None:
    for label in models:
        if models.count(label) > 1:
            raise InputError(f"models: {label!r} is listed twice.")
        if label in BASELINES:
            raise InputError(f"models: {label!r} is a baseline, which every study scores anyway.")
        if label not in (*tables, *NEURONS) and ":" not in label:
            known = suggest(label, [*tables, *NEURONS])
            raise InputError(f"models: {label!r} is no neuron and has no [model] table. {known}")
    for label in tables:
        if label not in models:
            raise InputError(f"model.{label}: add {label!r} to `models`, or remove the table.")


def _table(value: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{key}: must be a table, not {value!r}.")
    return value


def _validate(kind: type[_Checked], keys: Mapping[str, Any], where: str) -> _Checked:
    for key in keys:
        if key not in kind.model_fields:
            misplaced = key in _KEYS or key in SETTINGS
            hint = _where_key_belongs(key) if misplaced else suggest(key, kind.model_fields)
            raise InputError(f"unknown key {where}{key}. {hint}")
    try:
        return kind.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error, where)) from error


def _where_key_belongs(key: str) -> str:
    if key in _KEYS:
        return "It belongs at the top of the file, before any [table]."
    if key in SETTINGS:
        return "It belongs under [search] or [model.LABEL]."
    if key in Source.model_fields:
        return "It belongs under [[data]]."
    return suggest(key, _KEYS)
