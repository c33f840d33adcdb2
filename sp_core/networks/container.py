"""Any network as bytes: safetensors, with a JSON header as one of the tensors. No code is stored.

A user's neuron is kept as its formula: a list of arithmetic steps, checked when it is read.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from sp_core import ops
from sp_core.formula import OPERATIONS, Formula
from sp_core.networks.weights import Array
from sp_core.neurons import NEURONS, PL, Neuron, resolve
from sp_core.neurons.arrays import NUMPY

FORMAT = 2
_BUILT_IN = {**NEURONS, PL.name: PL}

Header = dict[str, Any]
Arrays = dict[str, Array]
T = TypeVar("T")
Reader = Callable[[Header, Arrays, str | Neuron | None], T]


def _from_format_1(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    """Every network was grown, and read its inputs as they are."""
    return header | {"kind": "grown", "inputs": None}, arrays


# Each takes what one format stored to what the next would have.
_UPGRADES = {1: _from_format_1}


def pack(header: Header, arrays: Mapping[str, Array]) -> bytes:
    """The header must name the network's `kind`."""
    text = np.frombuffer(json.dumps({"format": FORMAT} | header).encode(), np.uint8)
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save({**tensors, "header": text})


def unpack(data: bytes, readers: Mapping[str, Reader[T]], neuron: str | Neuron | None) -> T:
    """Bring stored bytes up to the present format, and give them to the reader of their kind."""
    try:
        arrays = safetensors.numpy.load(data)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] > FORMAT:
            raise ValueError(
                f"this network has format {header['format']}, and this release reads up to "
                f"{FORMAT}: upgrade spgrow"
            )
        for older in range(header["format"], FORMAT):
            header, arrays = _UPGRADES[older](header, arrays)
        if header["kind"] not in readers:
            raise ValueError(f"this is a {header['kind']} network, not {' or '.join(readers)}")
        return readers[header["kind"]](header, arrays, neuron)
    except (SafetensorError, LookupError, TypeError, UnicodeError, json.JSONDecodeError) as error:
        raise ValueError(f"this is not a stored network, or it is damaged: {error!r}") from error


def neuron_header(neuron: Neuron) -> Header:
    """The keys that `read_neuron` needs."""
    if _BUILT_IN.get(neuron.name) == neuron:
        return {"neuron": neuron.name}
    formula = None if neuron.formula is None else [neuron.formula.steps, neuron.formula.results]
    return {"neuron": neuron.name, "own": {"formula": formula, "scalars": neuron.scalars}}


def read_neuron(header: Header, sums: int, given: str | Neuron | None) -> Neuron:
    """`given` is needed only for a user's neuron that only torch can run."""
    name, own = header["neuron"], header.get("own")
    if own is None:
        return _BUILT_IN[name]
    if own["formula"] is not None:
        steps, results = own["formula"]
        return _replaying(
            name, Formula(tuple(map(tuple, steps)), tuple(results)), sums, own["scalars"]
        )
    if given is None:
        raise ValueError(f'neuron {name!r} runs on torch only: pass it as neuron="file.py:name"')
    neuron = resolve(given)
    if neuron.name != name:
        raise ValueError(f"this network was trained with neuron {name!r}, not {neuron.name!r}")
    return neuron


def _replaying(name: str, formula: Formula, sums: int, scalars: int) -> Neuron:
    """A neuron whose value is a stored formula."""
    operations = {step: getattr(ops, step, NUMPY[step]) for step in OPERATIONS} | {
        "constant": float
    }

    def value(*inputs: Any) -> Any:
        return formula.run(operations, inputs)[0]

    names = [*(f"sum{at}" for at in range(sums)), "k"]
    arguments = [inspect.Parameter(each, inspect.Parameter.POSITIONAL_ONLY) for each in names]
    value.__signature__ = inspect.Signature(arguments)  # type: ignore[attr-defined]
    neuron = Neuron(name, value, scalars=scalars)
    if neuron.formula is None:
        raise ValueError(f"the stored formula of neuron {name!r} is damaged")
    return neuron
