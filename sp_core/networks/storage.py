"""A network as bytes: safetensors, with a JSON header as one of the tensors. No code is stored.

A user's neuron is kept as its formula: a list of arithmetic steps, checked when it is read.
"""

from __future__ import annotations

import inspect
import json
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from sp_core import ops
from sp_core.formula import OPERATIONS, Formula
from sp_core.networks.grown import NUMPY, Network
from sp_core.networks.weights import Weights
from sp_core.neurons import NEURONS, PL, Neuron, resolve

FORMAT = 1
_BUILT_IN = {**NEURONS, PL.name: PL}
_ARRAYS = ("hidden", "linear", "output")


def dump(network: Network) -> bytes:
    neuron = network.neuron
    header = {"format": FORMAT, "neuron": neuron.name, "k": network.k, "skip": network.skip}
    if _BUILT_IN.get(neuron.name) != neuron:
        formula = neuron.formula and [neuron.formula.steps, neuron.formula.results]
        header["own"] = {"formula": formula, "scalars": neuron.scalars}
    arrays = {name: getattr(network.weights, name) for name in _ARRAYS} | {"centre": network.centre}
    tensors = {name: np.ascontiguousarray(array, dtype=float) for name, array in arrays.items()}
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return safetensors.numpy.save({**tensors, "header": text})


def load(data: bytes, given: str | Neuron | None) -> Network:
    try:
        tensors = safetensors.numpy.load(data)
        header = json.loads(tensors["header"].tobytes())
        if header["format"] > FORMAT:
            raise ValueError(
                f"this network has format {header['format']}, and this release reads up to "
                f"{FORMAT}: upgrade spgrow"
            )
        weights, centre = Weights(*(tensors[name] for name in _ARRAYS)), tensors["centre"]
        neuron = _neuron(header, weights.hidden.shape[1], given)
        neurons, columns = len(weights.output), len(centre) + 1
        shapes = [array.shape for array in (weights.hidden, weights.linear, weights.output, centre)]
        if shapes != [(neurons, neuron.sums, columns), (columns,), (neurons,), (columns - 1,)]:
            raise ValueError(f"the stored weights do not fit neuron {neuron.name!r}")
        return Network(neuron, float(header["k"]), bool(header["skip"]), centre, weights)
    except (SafetensorError, LookupError, TypeError, UnicodeError, json.JSONDecodeError) as error:
        raise ValueError(f"this is not a stored network, or it is damaged: {error!r}") from error


def _neuron(header: dict[str, Any], sums: int, given: str | Neuron | None) -> Neuron:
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
