"""Opening a stored network of any kind."""

from __future__ import annotations

from sp_core.networks.container import unpack
from sp_core.networks.grown import Network
from sp_core.neurons import Neuron

_KINDS = {"grown": Network.from_parts}


def from_bytes(data: bytes, neuron: str | Neuron | None = None) -> Network:
    """Read `to_bytes`. `neuron` is needed only for a user's neuron that only torch can run."""
    return unpack(data, _KINDS, neuron)
