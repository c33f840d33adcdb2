"""Neurons by name: the built-in family, or one from a user's own file."""

from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from types import FunctionType

from sp_core.neurons.family import NEURONS, PL
from sp_core.neurons.neuron import Neuron

__all__ = ["NEURONS", "PL", "Neuron", "from_source", "resolve"]


def resolve(neuron: str | Neuron) -> Neuron:
    """The neuron that a name, or "file.py:name", stands for. The file is read afresh each time."""
    if isinstance(neuron, Neuron):
        return neuron
    if neuron in NEURONS:
        return NEURONS[neuron]
    file, _, name = neuron.rpartition(":")
    if not file:
        near = "".join(f" Did you mean {n!r}?" for n in get_close_matches(neuron, NEURONS, 1))
        raise ValueError(
            f'neuron must be "file.py:name" or one of {", ".join(NEURONS)}, not {neuron!r}.{near}'
        )
    try:
        text = Path(file).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ValueError(f"cannot read the neuron's file {file}: {error}") from error
    return from_source(text, name)


@lru_cache(maxsize=64)
def from_source(text: str, name: str) -> Neuron:
    """Run a user's file, given as text, and take its Neuron (or plain function) called `name`."""
    names: dict[str, object] = {"__name__": "user_neuron"}
    try:
        exec(compile(text, f"<file of neuron {name}>", "exec"), names)
    except Exception as error:
        raise ValueError(f"the file of neuron {name!r} failed: {error!r}") from error
    found = names.get(name)
    if isinstance(found, FunctionType):
        return Neuron(name, found)
    if not isinstance(found, Neuron):
        raise ValueError(f"the neuron's file defines no Neuron or function called {name!r}")
    return found
