"""Opening a stored network of any kind."""

from __future__ import annotations

from sp_core.networks.container import Reader, unpack
from sp_core.networks.deep import DeepNetwork
from sp_core.networks.grown import Network
from sp_core.neurons import Neuron

_KINDS: dict[str, Reader[Network | DeepNetwork]] = {
    "grown": Network.from_parts,
    "deep": DeepNetwork.from_parts,
}


def from_bytes(data: bytes, neuron: str | Neuron | None = None) -> Network | DeepNetwork:
    """Read `to_bytes`. `neuron` is needed only for a user's neuron that only torch can run."""
    return unpack(data, _KINDS, neuron)
