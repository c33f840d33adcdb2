"""From a study's `[[data]]` tables to its datasets."""

import glob
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from spgrow.data import copies, sampling, suites
from spgrow.data.dataset import Dataset
from spgrow.data.rules import Rules
from spgrow.data.source import SERIES_KEYS, STUDY_KEYS, Source, explain
from spgrow.data.splits import too_short
from spgrow.data.suites.entry import Entry
from spgrow.errors import InputError
from spgrow.names import suggest, table_name


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class Loaded:
    datasets: list[Dataset]
    skipped: list[Skipped]


def load(
    sources: Sequence[Source],
    base: Path,
    frames: Mapping[str, Any] | None = None,
    rules: Rules | None = None,
) -> Loaded:
    """Every dataset, checked. One of a suite that cannot be used is skipped; a named one raises."""
    datasets: dict[str, Dataset] = {}
    skipped = []
    for source in sources:
        for found in _load(source, base, frames or {}, rules or Rules()):
            if isinstance(found, Skipped):
                skipped.append(found)
            else:
                name = _free_name(found, datasets)
                datasets.setdefault(name, replace(found, name=name))
    if not datasets:
        cause = f" {skipped[0].name}: {skipped[0].reason}." if skipped else ""
        raise InputError(f"No dataset can be used.{cause}")
    return Loaded(list(datasets.values()), skipped)


def files(sources: Sequence[Source], base: Path) -> list[Path]:
    """The user's files that the sources read."""
    found: list[Path] = []
    for source in sources:
        if source.file is not None:
            found += _matches(source, base).values()
        elif path := _suite_file(source, base):
            found += [path, *files(_members(path), path.parent)]
    return list(dict.fromkeys(found))


def from_entry(entry: Entry, source: Source, rules: Rules | None = None) -> Dataset:
    dataset = replace(
        entry.build(source),
        name=entry.name,
        rules=rules or Rules(),
        suite=str(source.suite),
        origin=entry.origin,
        credit=entry.credit,
        target_ratio=source.target_ratio or entry.target_ratio,
        max_splits=source.splits,
        max_folds=source.folds,
    )
    return finished(dataset, source)


def finished(dataset: Dataset, source: Source) -> Dataset:
    """Cut to `max_rows`, with its copies grouped, and hashed."""
    dataset = sampling.capped(dataset, source.max_rows)
    dataset = replace(dataset, cells=dataset.x)  # lets go of the rows that were cut
    if source.suite is None and source.group is None and dataset.groups is None:
        dataset = replace(dataset, notes=(*dataset.notes, *copies.block_notes(dataset)))
    return (copies.grouped(dataset) if dataset.rules.group_copies else dataset).hashed()


def unusable(dataset: Dataset) -> str | None:
    """Why nothing can be learnt from the dataset, if so."""
    if reason := too_short(dataset):
        return reason
    if np.ptp(dataset.y) > 0:
        return None
    if classes := dataset.schema.classes:
        return f"its target has one class, {classes[int(dataset.y[0])]!r}, and needs two or more"
    return "its target never changes"


def chosen(names: Sequence[str], source: Source) -> list[str]:
    """The part of a suite that `names` and `count` ask for."""
    for name in source.names or ():
        if name not in names:
            raise InputError(f"names: there is no dataset {name!r}. {suggest(name, names)}")
    return list(dict.fromkeys(source.names or names))[: source.count]


def _load(
    source: Source, base: Path, frames: Mapping[str, Any], rules: Rules
) -> Iterator[Dataset | Skipped]:
    if path := _suite_file(source, base):
        yield from _own_suite(path, source, frames, rules)
        return
    if source.suite is not None:
        entries = {entry.name: entry for entry in suites.entries(source.suite)}
        datasets = [
            from_entry(entries[name], source, rules) for name in chosen(list(entries), source)
        ]
    else:
        datasets = list(_tables(source, base, frames, rules))
    one_of_many = source.suite or source.id or len(datasets) > 1
    for dataset in datasets:
        if not (reason := unusable(dataset)):
            yield dataset
        elif one_of_many:
            yield Skipped(dataset.name, reason)
        else:
            raise InputError(f"{dataset.origin}: {reason}.")


def _tables(
    source: Source, base: Path, frames: Mapping[str, Any], rules: Rules
) -> Iterator[Dataset]:
    from spgrow.data.openml import fetch_openml
    from spgrow.data.reading import read_datasets  # Polars, which the suites do without

    suite, credit = "files", ""
    tables: dict[str, tuple[Any, str]]  # by name: the table and its origin
    if source.file is not None:
        paths = _matches(source, base)
        tables = {name: (path, os.path.relpath(path, base)) for name, path in paths.items()}
        if source.name and _is_glob(source.file, base):
            suite = source.name
    elif source.frame is not None:
        if source.frame not in frames:
            raise InputError(f"No frame is called {source.frame!r}. Pass it to spgrow.run.")
        tables = {source.name or source.frame: (frames[source.frame], f"frame {source.frame}")}
    else:
        fetched = fetch_openml(source)
        source, suite, credit = fetched.source, "openml", fetched.credit
        tables = {source.name or fetched.name: (fetched.frame, fetched.origin)}

    for name, (table, origin) in tables.items():
        datasets = read_datasets(table, name, source, rules).datasets
        for key in chosen(list(datasets), source) if source.id else datasets:
            yield finished(
                replace(datasets[key], suite=suite, origin=origin, credit=credit), source
            )


def _is_glob(pattern: str, base: Path) -> bool:
    return glob.has_magic(pattern) and not (base / Path(pattern).expanduser()).exists()


def _matches(source: Source, base: Path) -> dict[str, Path]:
    """The source's files, by the names of their datasets."""
    pattern = Path(str(source.file)).expanduser()
    if not _is_glob(str(pattern), base):
        return {source.name or table_name(pattern): base / pattern}
    root = base / Path(*next(p for p in pattern.parents if not glob.has_magic(str(p))).parts)
    paths = sorted(root.glob((base / pattern).relative_to(root).as_posix()))
    # Hidden files, and the lock files of open workbooks, are not data.
    paths = [path for path in paths if path.is_file() and not path.name.startswith((".", "~$"))]
    if not paths:
        raise InputError(f"No file matches {base / pattern}.")
    found: dict[str, Path] = {}
    for path in paths:
        within = path.relative_to(root)
        name = within.with_name(table_name(path)).as_posix()
        found[within.as_posix() if name in found else name] = path
    # With an id, `names` and `count` choose series instead of files.
    return found if source.id else {name: found[name] for name in chosen(list(found), source)}


def _suite_file(source: Source, base: Path) -> Path | None:
    if source.suite and source.suite.endswith(".toml"):
        return base / Path(source.suite).expanduser()
    return None


def _members(path: Path) -> list[Source]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("data")
        if not tables or not isinstance(tables, list):
            raise InputError(f"{path} has no [[data]] table.")
        members = [Source.model_validate(table) for table in tables]
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read the suite {path}: {error}") from None
    if any(_suite_file(member, path.parent) for member in members):
        raise InputError(f"{path}: one suite file cannot name another.")
    return members


def _own_suite(
    path: Path, source: Source, frames: Mapping[str, Any], rules: Rules
) -> Iterator[Dataset | Skipped]:
    for_series = source.model_dump(include=set(SERIES_KEYS), exclude_none=True)
    for_all = source.model_dump(include=set(STUDY_KEYS), exclude_none=True)
    members = [
        member.model_copy(update=for_all | (for_series if member.suite or member.is_series else {}))
        for member in _members(path)
    ]
    loaded = load(members, path.parent, frames, rules)
    found: dict[str, Dataset | Skipped] = {
        **{dataset.name: replace(dataset, suite=path.stem) for dataset in loaded.datasets},
        **{skipped.name: skipped for skipped in loaded.skipped},
    }
    return (found[name] for name in chosen(list(found), source))


def _free_name(dataset: Dataset, taken: Mapping[str, Dataset]) -> str:
    """The first dataset keeps its name, so that adding to a study renames nothing."""
    name = dataset.name
    longer = f"{dataset.suite}/{name}"
    if dataset.suite == "files":
        longer = f"{name}/{dataset.schema.target}"
    for candidate in (name, longer):
        # The same data listed twice counts once: a verdict takes datasets as independent.
        if candidate not in taken or taken[candidate].hash == dataset.hash:
            return candidate
    raise InputError(f"Several datasets are called {name!r}. Give each [[data]] table a name.")
