"""A network as an ONNX graph: x (rows, inputs) -> y (rows,), both float64, scaling included."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sp_core.formula import OPERATIONS
from sp_core.networks.grown import Network
from sp_core.networks.weights import Array

OPSET = 17
_NAMES = {name: name.title() for name in OPERATIONS} | {"ge": "GreaterOrEqual", "gt": "Greater"}


def export(network: Network) -> onnx.ModelProto:
    """Raises ValueError for a user's neuron that only torch can run."""
    formula, weights = network.neuron.formula, network.weights
    if formula is None:
        raise ValueError(
            f"neuron {network.neuron.name!r} must be written with the functions of sp_core.ops "
            "to be exported"
        )
    nodes: list[onnx.NodeProto] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(value: Array | float) -> str:
        return node("Constant", value=numpy_helper.from_array(np.asarray(value, float)))

    def affine(vectors: Array) -> str:
        product = node("MatMul", centred, constant(vectors[..., :-1].T))
        return node("Add", product, constant(vectors[..., -1]))

    centred = node("Sub", "x", constant(network.centre))
    total = affine(weights.linear)
    if network.neurons:
        operations = {name: partial(node, kind) for name, kind in _NAMES.items()}
        sums = [affine(vectors) for vectors in weights.hidden.transpose(1, 0, 2)]
        (values,) = formula.run({**operations, "constant": constant}, [*sums, constant(network.k)])
        total = node("Add", total, node("MatMul", values, constant(weights.output)))
    nodes.append(helper.make_node("Identity", [total], ["y"]))
    x = helper.make_tensor_value_info("x", onnx.TensorProto.DOUBLE, ["rows", network.inputs])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.DOUBLE, ["rows"])
    graph = helper.make_graph(nodes, network.neuron.name, [x], [y])
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="spgrow")
