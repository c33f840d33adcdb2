"""A deep network as an ONNX graph. Values are (members, features, rows), as in `Shape.outputs`."""

from __future__ import annotations

import numpy as np
import onnx

from sp_core.networks.deep import DeepNetwork
from sp_core.networks.deep_shape import Layer, Span
from sp_core.onnx.graph import Graph


def export(network: DeepNetwork) -> onnx.ModelProto:
    graph, shape = Graph(), network.shape
    node, constant = graph.node, graph.constant

    def part(span: Span, rows: slice = slice(None)) -> str:
        return constant(span.of(network.weights)[:, rows])

    def affine(layer: Layer, rows: slice, z: str) -> str:
        if rows.start >= layer.weight.shape[0]:  # a learnt scalar
            return part(layer.bias, rows)
        return node("Add", node("MatMul", part(layer.weight, rows), z), part(layer.bias, rows))

    z = node("Transpose", graph.mapped(network.input_map))
    if embedding := shape.embedding:
        features = [node("Mul", z, part(embedding.scale))]
        if shape.sources:
            waves = node("Gather", z, constant(shape.sources, np.int64), axis=0)
            waves = node("Mul", waves, part(embedding.frequency))
            waves = node("Sin", node("Add", waves, part(embedding.phase)))
            features.append(node("Mul", waves, part(embedding.height)))
        z = node("Concat", *features, axis=1)
    *hidden, last = shape.dense
    for layer in hidden:
        starts = range(0, layer.bias.shape[0], shape.width)
        sums = [affine(layer, slice(start, start + shape.width), z) for start in starts]
        z = graph.activated(shape.neuron, sums, network.k)
    mean = node("ReduceMean", affine(last, slice(0, None), z), axes=[0], keepdims=0)
    if shape.classes:
        result = node("Softmax", node("Transpose", mean), axis=1)
    else:
        result = node("Squeeze", mean, constant([0], np.int64))
        result = node("Mul", result, constant(network.spread))
        result = node("Add", result, constant(network.centre))
    return graph.model(shape.neuron.name, network.inputs, result, shape.classes)
