"""What a study needs of one kind of model.

Learners are imported to check a study file, so they import what trains only when they train.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

if TYPE_CHECKING:
    from spgrow.data.dataset import Floats
    from spgrow.data.folds import Fold
    from spgrow.tasks.task import Task

Cost: TypeAlias = Literal["neurons", "parameters", "seconds"]
Values: TypeAlias = Mapping[str, Any]  # one value for each setting


class Predictor(Protocol):
    def predict(self, x: Floats, /) -> Floats:
        """(rows, inputs) -> (rows,), or for classes (rows, classes) probabilities."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The models of all folds, at one step of their training. Losses are means over the folds."""

    step: int  # on the learner's axis
    predictors: Callable[[], Sequence[Predictor]]  # one a fold, made only if they are asked for
    neurons: int | None = None
    parameters: int | None = None
    train_loss: float | None = None  # if None, it is worked out from the predictors
    val_loss: float | None = None


@dataclass(frozen=True)
class Pruning:
    """A trial stops if its loss is worse than this `quantile` of the earlier trials' losses."""

    after: float  # the share of the steps that every trial is given
    quantile: float
    unpruned: int = 10  # the first trials of a search, which set the first bar; 10 at most
    by_default: bool = False


class Learner(ABC):
    name: str
    axis: str  # what a trial's steps count
    costs: tuple[Cost, ...] = ("seconds",)
    losses: tuple[str, ...] = ()  # that its checkpoints report; any other is worked out for it
    targets: tuple[str, ...] = ("regression", "classification")
    goals: tuple[str, ...] = ("generalise", "fit")
    saves = False  # whether its predictors are networks, which a saved model can hold
    pruning = Pruning(after=0.25, quantile=0.75)
    # What makes models comparable, or says where they train, is never left to the sampler.
    never_searched: tuple[str, ...] = ()
    shape: tuple[str, ...] = ()  # settings at each value of which sizes are matched anew

    @abstractmethod
    def defaults(self, goal: str, given: Values) -> dict[str, Any]:
        """Every setting with its default, as a study file would write it, beside those `given`."""

    @abstractmethod
    def fit(
        self, folds: Sequence[Fold], settings: Values, seeds: Sequence[int]
    ) -> Iterator[Checkpoint]:
        """Train a model on each fold. Raise `Diverged` or `Refused` if the settings are bad."""

    def check(self, setting: str, value: Any) -> Any:
        """The value as the setting holds it. Raises ValueError if it cannot."""
        if setting not in self.defaults("generalise", {}):
            raise ValueError("is not a setting")
        return value

    def is_one_value(self, setting: str, items: Sequence[Any]) -> bool:
        """Whether this list is a value of the setting, and not a choice among values."""
        return False

    def code(self, settings: Values) -> str | None:
        """The "file.py:name" of the user's code that a model runs, if it has any."""
        return None

    def loaded(self, settings: Values, text: str | None) -> Values:
        """With names replaced by what they stand for. `text` is that of the file of `code`."""
        return settings

    def own_defaults(self, settings: Values) -> dict[str, Any]:
        """Further defaults, which depend on what `loaded` found."""
        return {}

    def unused(self, settings: Values, task: Task) -> Sequence[str]:
        """Check a model's fixed settings together, and list the settings that it has no use for."""
        return ()

    def describe(self, settings: Values) -> str | None:
        """How the user's code was understood."""
        return None

    def warm_up(self, settings: Values, fold: Fold) -> None:  # noqa: B027
        """Import and compile what these settings need, so that no trial is charged for it."""

    def sized(self, settings: Values, rivals: Sequence[Values], folds: Sequence[Fold]) -> Values:
        """The same model, with as many parameters as the largest of the rivals has."""
        return settings

    def ending_at(self, settings: Values, steps: Sequence[int]) -> Values:
        """Settings that train through these steps and no further, if training can stop anywhere."""
        return settings

    def last(self, fold: Fold, settings: Values, seed: int) -> Checkpoint:
        """The finished model, on rows with none to validate on."""
        *_, last = self.fit([fold], settings, [seed])
        return last

    def by_size(self, fold: Fold, settings: Values, seed: int) -> Iterator[Checkpoint]:
        """Finished models on such rows, from the smallest up to the one of these settings."""
        yield self.last(fold, settings, seed)

    @property
    def grows(self) -> bool:
        """Whether each checkpoint of a trial is a finished model of another size."""
        return self.axis == "neurons"
