"""The kinds of model. A new one is a subclass of `Learner`, and a line in `_BUILT_IN`."""

from functools import cache
from pkgutil import resolve_name

from spgrow.errors import InputError
from spgrow.learners.learner import Learner
from spgrow.names import suggest

_BUILT_IN = {
    "grown": "spgrow.learners.grown:Grown",
    "deep": "spgrow.learners.deep:Deep",
    "estimator": "spgrow.learners.estimator:Estimator",
}


@cache
def learner_named(name: str) -> Learner:
    """A built-in learner, or the class at "package.module:Name"."""
    if name not in _BUILT_IN and ":" not in name:
        raise InputError(f"network: there is no kind {name!r}. {suggest(name, ['grown', 'deep'])}")
    try:
        learner: Learner = resolve_name(_BUILT_IN.get(name, name))()
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"network: cannot load {name}: {error}") from error
    return learner
