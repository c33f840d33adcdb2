"""The parts of an ONNX graph that every kind of network needs. Values are passed by name."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sp_core.formula import OPERATIONS
from sp_core.networks.weights import Array
from sp_core.neurons import Neuron
from sp_core.rows.inputs import LIMIT, InputMap

OPSET = 17
_NAMES = {name: name.title() for name in OPERATIONS} | {"ge": "GreaterOrEqual", "gt": "Greater"}


class Graph:
    """Collects nodes, which start from the input "x"."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, value: Array | Sequence[float] | float, dtype: type = np.float64) -> str:
        return self.node("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def mapped(self, input_map: InputMap) -> str:
        """(rows, columns): what `input_map` makes of x."""
        z = self.node("Gather", "x", self.constant(input_map.source, np.int64), axis=1)
        z = self.node("Max", z, self.constant(input_map.low))
        z = self.node("Min", z, self.constant(input_map.high))
        z = self.node("Sub", z, self.constant(input_map.centre))
        z = self.node("Mul", z, self.constant(input_map.gain))
        if input_map.kind == "standard":
            return z
        square = self.node("Div", self.node("Mul", z, z), self.constant(LIMIT**2))
        return self.node("Div", z, self.node("Sqrt", self.node("Add", square, self.constant(1))))

    def activated(self, neuron: Neuron, sums: Sequence[str], k: float) -> str:
        """The neuron's value, element by element."""
        if neuron.formula is None:
            raise ValueError(
                f"neuron {neuron.name!r} must be written with the functions of sp_core.ops "
                "to be exported"
            )
        operations = {name: partial(self.node, kind) for name, kind in _NAMES.items()}
        values: list[str] = neuron.formula.run(
            {**operations, "constant": self.constant}, [*sums, self.constant(k)]
        )
        return values[0]

    def model(self, name: str, inputs: int, result: str, classes: int = 0) -> onnx.ModelProto:
        """`result` becomes y: (rows,), or (rows, classes)."""
        nodes = [*self._nodes, helper.make_node("Identity", [result], ["y"])]
        x = helper.make_tensor_value_info("x", onnx.TensorProto.DOUBLE, ["rows", inputs])
        shape: list[str | int] = ["rows", classes] if classes else ["rows"]
        y = helper.make_tensor_value_info("y", onnx.TensorProto.DOUBLE, shape)
        opsets = [helper.make_opsetid("", OPSET)]
        graph = helper.make_graph(nodes, name, [x], [y])
        return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="spgrow")
