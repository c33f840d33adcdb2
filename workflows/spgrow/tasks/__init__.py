"""What can be predicted. A new task is a subclass of `Task`, and a line in `_BUILT_IN`."""

from functools import cache
from pkgutil import resolve_name

from spgrow.errors import InputError
from spgrow.names import suggest
from spgrow.tasks.task import Task

_BUILT_IN = {
    "regression": "spgrow.tasks.regression:Regression",
    "classification": "spgrow.tasks.classification:Classification",
}


@cache
def task_named(name: str) -> Task:
    """A built-in task, or the class at "package.module:Name"."""
    if name not in _BUILT_IN and ":" not in name:
        raise InputError(f"task: there is no task {name!r}. {suggest(name, _BUILT_IN)}")
    try:
        task: Task = resolve_name(_BUILT_IN.get(name, name))()
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"task: cannot load {name}: {error}") from error
    return task
