"""What grown and deep networks share: a neuron, and settings that are a dataclass of sp_core's."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import Field
from typing import TYPE_CHECKING, Any

from sp_core.neurons import NEURONS, Neuron, from_source
from spgrow.errors import InputError
from spgrow.learners.learner import Learner, Values
from spgrow.names import suggest

if TYPE_CHECKING:
    from spgrow.data.folds import Fold
    from spgrow.tasks.task import Task


class NetworkLearner(Learner):
    costs = ("neurons", "parameters", "seconds")
    saves = True
    never_searched = ("neuron", "max_neurons", "max_parameters", "engine", "device")
    declared: Mapping[str, Field[Any]]
    brief: Values  # settings under which training is over at once
    compiled_for: tuple[str, ...]  # settings whose values choose among compiled routines

    def __init__(self) -> None:
        self._warm: set[tuple[object, ...]] = set()

    @abstractmethod
    def typed(self, settings: Values) -> Any:
        """sp_core's settings. Raises ValueError if they are not valid."""

    def check(self, setting: str, value: Any) -> Any:
        if setting not in self.declared:
            raise ValueError(f"is not a setting. {suggest(setting, self.declared)}")
        try:
            return self.value_of(setting, value)
        except ValueError as error:
            choices = self.declared[setting].metadata.get("choices")
            hint = f". {suggest(value, choices)}" if choices and isinstance(value, str) else ""
            raise ValueError(f"{str(error).removeprefix(f'{setting} ')}{hint}") from None

    def value_of(self, setting: str, value: Any) -> Any:
        return getattr(self.typed({setting: value}), setting)

    def code(self, settings: Values) -> str | None:
        return str(settings["neuron"]) if ":" in settings["neuron"] else None

    def loaded(self, settings: Values, text: str | None) -> Values:
        name = settings["neuron"]
        if text is not None:
            return {**settings, "neuron": from_source(text, name.rpartition(":")[2])}
        if name not in NEURONS:
            raise ValueError(f"there is no such neuron. {suggest(name, NEURONS)}")
        return {**settings, "neuron": NEURONS[name]}

    def own_defaults(self, settings: Values) -> dict[str, Any]:
        """A learnt scalar's start is searched round the neuron's own, as k is."""
        neuron: Neuron = settings["neuron"]
        if not neuron.scalars or neuron.start <= 0:
            return {}
        return {"scalar": {"low": neuron.start / 4, "high": neuron.start * 4, "log": True}}

    def unused(self, settings: Values, task: Task) -> Sequence[str]:
        self.typed(settings)
        neuron: Neuron = settings["neuron"]
        used = {
            "k": neuron.has_k,
            "k_growth": neuron.has_k,
            "gate": neuron.has_gate,
            "scalar": neuron.scalars > 0,
        }
        return [setting for setting, is_used in used.items() if not is_used]

    def describe(self, settings: Values) -> str | None:
        neuron: Neuron = settings["neuron"]
        return neuron.describe()

    def warm_up(self, settings: Values, fold: Fold) -> None:
        from sp_core.growth import Diverged

        kind = (fold.classes > 0, *(settings.get(name) for name in self.compiled_for))
        if kind in self._warm:
            return
        toy = fold.toy()
        try:
            with suppress(Diverged):
                first = next(self.fit([toy], {**settings, **self.brief}, [0]))
                first.predictors()[0].predict(toy.train.x[:])
        except ValueError as error:  # such as a device that is not there: no trial could run
            raise InputError(str(error)) from None
        self._warm.add(kind)


def mean(losses: Sequence[float | None]) -> float | None:
    known = [loss for loss in losses if loss is not None]
    return sum(known) / len(known) if known else None
