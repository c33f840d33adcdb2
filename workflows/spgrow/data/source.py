"""One `[[data]]` table of a study file. Imports nothing heavy, so that its errors come at once."""

import codecs
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from spgrow.data.schema import listed_names
from spgrow.errors import InputError
from spgrow.names import suggest

DEFAULT_LAGS = 5
DEFAULT_HORIZON = 1
NO_GROUP = "none"
MOST_TIME_COLUMNS = 6  # year, month, day, hour, minute, second

TaskName = Literal["regression", "classification"]


class Spelling(BaseModel):
    """How a file is written. Needed only where the file itself leaves a doubt."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    separator: str | None = Field(
        default=None, description="What parts the cells: one character, 'tab' or 'space'."
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, which settles what 1,234 means."
    )
    day_first: bool | None = Field(default=None, description="Whether 01/02/2024 is 1 February.")
    date_format: str | None = Field(
        default=None, description="An unusual date spelling, as in %Y|%j."
    )
    encoding: str | None = Field(default=None, description="The text encoding, as in cp1251.")
    header_row: int | None = Field(
        default=None,
        ge=0,
        description="The row that names the columns, from 1; 0 if there is none.",
    )
    sheet: str | None = Field(default=None, description="The sheet of a workbook.")
    missing: tuple[str, ...] = Field(default=(), description="More ways to write a missing value.")

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise ValueError("give one ASCII character, 'tab' or 'space'")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(codecs.lookup(encoding or "utf-8").name)
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding") from None
        return encoding


class Source(Spelling):
    """Where datasets come from, and what each column is for."""

    suite: str | None = Field(
        default=None, description="A built-in suite, or a TOML file of [[data]] tables."
    )
    file: str | None = Field(
        default=None, description="A table, relative to the study file; globs too."
    )
    openml: int | None = Field(default=None, ge=1, description="The number of an OpenML dataset.")
    frame: str | None = Field(
        default=None, description="The name of a frame given to the Python API."
    )
    name: str | None = Field(
        default=None, min_length=1, description="What to call the dataset, or a glob's suite."
    )
    names: tuple[str, ...] | None = Field(
        default=None,
        min_length=1,
        description="Only these datasets of a suite, a glob or a long table.",
    )
    count: int | None = Field(default=None, ge=1, description="Only the first so many datasets.")

    target: str | None = Field(default=None, description="The column to predict.")
    task: TaskName | None = Field(
        default=None,
        description="Default: classification for text, booleans and two distinct values.",
    )
    features: tuple[str, ...] | None = Field(
        default=None, description="The only columns to learn from."
    )
    drop: tuple[str, ...] = Field(default=(), description="Columns not to learn from.")
    categorical: tuple[str, ...] = Field(
        default=(), description="Columns that hold categories, whatever they look like."
    )
    group: str | None = Field(
        default=None,
        description="Rows that agree in this column stay on one side of every split "
        f"(default: an identifier that repeats; '{NO_GROUP}' for no column).",
    )

    time: str | None = Field(
        default=None,
        description="The column of dates or steps, or several, as in date,hour; makes a series.",
    )
    lags: int | None = Field(
        default=None,
        ge=1,
        le=1000,
        description=f"Past values per forecast (default: season + 1, or {DEFAULT_LAGS}).",
    )
    horizon: int | None = Field(
        default=None,
        ge=1,
        le=100_000,
        description=f"Steps ahead to forecast (default {DEFAULT_HORIZON}).",
    )
    known_ahead: tuple[str, ...] = Field(
        default=(),
        description="Inputs of a series that are known at the target's time, such as prices.",
    )
    id: str | None = Field(
        default=None, description="The column that tells a long table's series apart."
    )
    season: int | None = Field(
        default=None, ge=1, description="Steps in a season, 1 for none (default: from the dates)."
    )
    predict: Literal["change", "level"] | None = Field(
        default=None,
        description="Learn a series' change from its last value (default), or its level.",
    )
    target_ratio: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="The training MSE to reach, as a share of the naive one.",
    )
    max_rows: int | None = Field(
        default=None,
        ge=10,
        description="At most so many rows: a fixed sample, or a series' newest.",
    )
    splits: int | None = Field(
        default=None, ge=1, description="At most so many splits for these datasets."
    )
    folds: int | None = Field(
        default=None, ge=1, description="At most so many folds for these datasets."
    )

    @property
    def is_series(self) -> bool:
        return any(key is not None for key in (self.time, self.lags, self.horizon))

    @field_validator("time", mode="before")
    @classmethod
    def _joined(cls, time: Any) -> Any:
        if isinstance(time, list | tuple) and all(isinstance(name, str) for name in time):
            time = ",".join(time)
        if isinstance(time, str) and len(listed_names(time)) > MOST_TIME_COLUMNS:
            raise ValueError(f"give at most {MOST_TIME_COLUMNS} columns")
        return time

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        given = set(self.model_dump(exclude_defaults=True))
        if len(given & {"suite", "file", "openml", "frame"}) != 1:
            raise ValueError("give exactly one of suite, file, openml and frame")
        if self.suite is not None:
            if extra := sorted(given - {"suite", "names", "count", *SERIES_KEYS, *STUDY_KEYS}):
                raise ValueError(f"{extra[0]} does not apply to a suite")
            return self
        if self.target is None and self.openml is None:
            raise ValueError("target is missing: name the column to predict")
        if self.is_series and self.group not in (None, NO_GROUP):
            raise ValueError("group does not apply to a series; id tells series apart")
        if self.is_series and self.task == "classification":
            raise ValueError("a series is forecast as numbers, so its task is regression")
        if not self.is_series and (
            extra := sorted(given & {"id", "season", "predict", "known_ahead"})
        ):
            hint = "; to leave an identifier out, use drop" if extra[0] == "id" else ""
            raise ValueError(f"{extra[0]} applies to a series: give time or lags too{hint}")
        return self


SERIES_KEYS = frozenset({"lags", "horizon", "season", "predict"})
STUDY_KEYS = frozenset({"target_ratio", "max_rows", "splits", "folds"})  # for any dataset


Keys = TypeVar("Keys", bound=Spelling)


def validated(kind: type[Keys], keys: Mapping[str, Any]) -> Keys:
    try:
        return kind.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def explain(error: ValidationError, where: str = "") -> str:
    """The first fault in some keys, as a sentence. `where` goes before a key's name."""
    fault = error.errors()[0]
    key = str(fault["loc"][0]) if fault["loc"] else ""
    if fault["type"] == "extra_forbidden":
        return f"unknown key {key!r}. {suggest(key, Source.model_fields)}"
    given = f", not {fault['input']!r}" if key and fault["type"] != "missing" else ""
    message, place = fault["msg"].removeprefix("Value error, "), f"{where}{key}".rstrip(".")
    return f"{place}: {message}{given}." if place else f"{message}{given}."
