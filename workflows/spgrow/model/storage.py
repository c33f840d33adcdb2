"""A model's file: safetensors, which holds numbers and text and never code."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter

from spgrow.data.encoding import Encoder
from spgrow.data.months import MONTH
from spgrow.data.schema import Schema

_KEY = "spgrow.model"
_SCHEMA = TypeAdapter(Schema)

Description = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class StoredStep:
    encoder: Encoder
    network: bytes


@dataclass(frozen=True, eq=False)
class Stored:
    """A model whose networks are still bytes."""

    schema: Schema
    neuron: str
    steps: Sequence[StoredStep]  # a series' nearer steps, then the one at its horizon


def pack(stored: Stored) -> bytes:
    arrays: Arrays = {}
    for i, step in enumerate(stored.steps):
        arrays |= {
            f"{i}.encoder.{k}": np.ascontiguousarray(v) for k, v in vars(step.encoder).items()
        }
        arrays[f"{i}.network"] = np.frombuffer(step.network, np.uint8)
    description = {
        "format": FORMAT,
        "neuron": stored.neuron,
        "schema": asdict(stored.schema),
        "steps": len(stored.steps),
    }
    return safetensors.numpy.save(arrays, metadata={_KEY: json.dumps(description)})


def unpack(content: bytes) -> Stored:
    """Reads any format up to today's."""
    arrays = safetensors.numpy.load(content)
    # The library gives the metadata of a file only, not of bytes.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    description = json.loads(header["__metadata__"][_KEY])
    if description["format"] > FORMAT:
        raise ValueError(f"its format, {description['format']}, needs a newer spgrow")
    for older in range(description["format"], FORMAT):
        description, arrays = _UPGRADES[older](description, arrays)
    steps = [
        StoredStep(
            Encoder(**{f.name: arrays[f"{i}.encoder.{f.name}"] for f in fields(Encoder)}),
            arrays[f"{i}.network"].tobytes(),
        )
        for i in range(description["steps"])
    ]
    return Stored(_SCHEMA.validate_python(description["schema"]), description["neuron"], steps)


def _from_1(description: Description, arrays: Arrays) -> tuple[Description, Arrays]:
    """Format 1 has one network, whose inputs have no bounds, and tells months by their length."""
    clock = (description["schema"]["series"] or {}).get("clock")
    if clock and clock["kind"] == "date":
        every = round(clock["step"] / MONTH)
        if abs(clock["step"] - every * MONTH) < 0.05 * every * MONTH:
            clock["months"] = {"days": [1], "every": every}  # until new rows show another day
    endless = np.full(len(arrays["encoder.numbers"]), np.inf)
    arrays = arrays | {"encoder.floor": -endless, "encoder.ceiling": endless}
    return description | {"steps": 1}, {f"0.{name}": array for name, array in arrays.items()}


# By the format that each starts from. Any change to what is stored adds one. A new field of
# `Schema` needs no code in it if its default says what older models did.
_UPGRADES: dict[int, Callable[[Description, Arrays], tuple[Description, Arrays]]] = {1: _from_1}
FORMAT = len(_UPGRADES) + 1
