"""The options that describe a table, made from the keys of `[[data]]` for any command."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, get_args, get_origin

import typer

from spgrow.data.schema import listed_names
from spgrow.data.source import Source, Spelling

Command = Callable[..., Any]

_NOT_OPTIONS = {
    "suite",
    "file",
    "openml",
    "frame",
    "name",
    "splits",
    "folds",
    *Spelling.model_fields,
}


def table_options(command: Command) -> Command:
    """Replaces a command's argument `table` by options. It receives those that were given."""
    keys = [key for key in Source.model_fields if key not in _NOT_OPTIONS]
    return _with_options(command, "table", [*keys, *Spelling.model_fields])


def spelling_options(command: Command) -> Command:
    """The same for an argument `spelling`, where a model already says what the columns are."""
    return _with_options(command, "spelling", list(Spelling.model_fields))


def _with_options(command: Command, argument: str, keys: Iterable[str]) -> Command:
    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != argument]
    parameters += map(_option, keys)

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> Any:
        values = {key: arguments.pop(key, None) for key in keys}
        given = {key: _split(value) for key, value in values.items() if value not in (None, [])}
        return command(**arguments, **{argument: given})

    wrapped.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapped


def _split(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return [name for item in value for name in listed_names(item)]


def _option(key: str) -> inspect.Parameter:
    field = Source.model_fields[key]
    kind: Any = field.annotation
    flag, text = f"--{key.replace('_', '-')}", field.description
    if any(get_origin(option) is tuple for option in (kind, *get_args(kind))):
        kind, text = list[str] | None, f"{text} Several: a,b."
    option = typer.Option(
        "--day-first/--month-first" if key == "day_first" else flag,
        help=text,
        metavar="TEXT" if kind == list[str] | None else None,
        show_default=False,
    )
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )
