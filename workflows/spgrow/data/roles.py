"""What each column of a user's table is for, and the account of it that they can ask for."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spgrow.data.columns import Examined, examine
from spgrow.data.identifiers import FREE_TEXT, ROW_NUMBER, is_named_as_identifier
from spgrow.data.rules import Rules
from spgrow.data.schema import MISSING_CATEGORY
from spgrow.data.source import NO_GROUP, Source
from spgrow.data.tables.table import Table
from spgrow.data.times import time_columns
from spgrow.errors import InputError

Role = Literal["target", "time", "id", "group", "feature", "known ahead", "dropped"]


@dataclass(frozen=True)
class ColumnUse:
    name: str
    role: Role
    type: str | None = None  # None if the column was not read
    missing: int | None = None
    categories: int | None = None
    reason: str | None = None  # why it was dropped


@dataclass(frozen=True)
class Roles:
    """The columns that the user's keys name, as the table spells them."""

    target: str
    time: list[str]
    id: str | None
    group: str | None

    @property
    def names(self) -> list[str]:
        return [self.target, *self.time, *filter(None, [self.id, self.group])]


@dataclass(frozen=True, eq=False)
class Inputs:
    features: list[Examined]
    uses: list[ColumnUse]  # of every column without another role
    identifiers: list[str]  # those that are not learnt from and may name a row's group


def find_roles(table: Table, source: Source) -> Roles:
    assert source.target is not None
    group = None if source.group == NO_GROUP and not table.has(NO_GROUP) else source.group
    roles = Roles(
        table.find(source.target),
        [] if source.time is None else time_columns(table, source.time),
        None if source.id is None else table.find(source.id),
        None if group is None else table.find(group),
    )
    names = [*roles.names, *dict.fromkeys(map(table.find, source.known_ahead))]
    if len(set(names)) < len(names):
        keys = [
            key for key in ("target", "time", "id", "group", "known_ahead") if getattr(source, key)
        ]
        raise InputError(f"{table.label}: {', '.join(keys)} must be different columns.")
    listed = {table.find(name) for name in (*source.drop, *source.categorical)}
    if not source.is_series:  # a series always learns from its own past
        listed |= {table.find(name) for name in source.features or ()}
    if roles.target in listed:
        raise InputError(
            f"{table.label}: the target {roles.target!r} cannot be under features, drop or "
            "categorical too. The key task says whether it holds classes."
        )
    return roles


def find_inputs(table: Table, source: Source, roles: Roles, rules: Rules) -> Inputs:
    dropped, categorical, ahead, named = (
        set(map(table.find, names))
        for names in (source.drop, source.categorical, source.known_ahead, source.features or ())
    )
    chosen, uses, examined = named | ahead, [], []
    for name in table.frame.columns:
        if name in roles.names:
            continue
        if name in dropped or (source.features is not None and name not in chosen):
            reason = "under drop" if name in dropped else "not under features"
            uses.append(ColumnUse(name, "dropped", reason=reason))
            continue
        found = examine(table, name, name in chosen, name in categorical, rules)
        examined.append(replace(found, column=replace(found.column, known_ahead=name in ahead)))
    if source.is_series and not roles.time:
        for dates in (found.column.name for found in examined if found.column.kind == "date"):
            raise InputError(
                f"{table.label}: {dates!r} holds dates. Name it as time, or list it under drop "
                "to take the rows as they stand, oldest first."
            )

    features = [found for found in examined if not found.objection]
    if not features and not source.is_series:
        features = [found for found in examined if found.objection == ROW_NUMBER]
        if not features:
            reasons = "".join(f" {f.column.name!r} is {f.objection}." for f in examined[:5])
            raise InputError(
                f"{table.label} has no column to learn from.{reasons} Name some under features, "
                "or give time or lags to forecast the target from its own past."
            )
    uses += [_use(found, found in features) for found in examined]
    identifiers = [
        use.name
        for use in uses
        if use.role == "dropped"
        and (use.reason == FREE_TEXT or is_named_as_identifier(use.name, rules))
    ]
    return Inputs(features, uses, identifiers)


def _use(found: Examined, is_feature: bool) -> ColumnUse:
    column, missing = found.column, None
    if found.values is not None:
        is_category = column.kind == "category"
        blank = found.values == MISSING_CATEGORY if is_category else np.isnan(found.values)
        missing = int(np.count_nonzero(blank))
    use = ColumnUse(column.name, "feature", column.kind, missing, len(column.categories) or None)
    if not is_feature:
        return replace(use, role="dropped", reason=found.objection)
    return replace(use, role="known ahead") if column.known_ahead else use
