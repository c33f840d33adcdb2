"""A network as an ONNX graph from x (rows, inputs) to y, both float64, scaling included."""

from __future__ import annotations

import onnx

from sp_core.networks.deep import DeepNetwork
from sp_core.networks.grown import Network
from sp_core.onnx import deep, grown


def export(network: Network | DeepNetwork) -> onnx.ModelProto:
    """Raises ValueError for a user's neuron that only torch can run."""
    if isinstance(network, DeepNetwork):
        return deep.export(network)
    return grown.export(network)
