"""A grown network's graph."""

from __future__ import annotations

import onnx

from sp_core.networks.grown import Network
from sp_core.networks.weights import Array
from sp_core.onnx.graph import Graph


def export(network: Network) -> onnx.ModelProto:
    graph, weights = Graph(), network.weights
    columns = "x" if network.input_map is None else graph.mapped(network.input_map)
    centred = graph.node("Sub", columns, graph.constant(network.centre))

    def affine(vectors: Array) -> str:
        product = graph.node("MatMul", centred, graph.constant(vectors[..., :-1].T))
        return graph.node("Add", product, graph.constant(vectors[..., -1]))

    total = affine(weights.linear)
    if network.neurons:
        sums = [affine(vectors) for vectors in weights.hidden.transpose(1, 0, 2)]
        values = graph.activated(network.neuron, sums, network.k)
        outputs = graph.node("MatMul", values, graph.constant(weights.output))
        total = graph.node("Add", total, outputs)
    return graph.model(network.neuron.name, network.inputs, total)
