"""A model as an ONNX graph: the encoder's steps, then the network, then the base added back."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

import sp_core.onnx
from spgrow.data.encoding import Encoder
from spgrow.data.schema import MISSING_CATEGORY, Feature, Schema
from spgrow.errors import InputError
from spgrow.model.steps import Step

_OPSET, _IR_VERSION = 19, 9  # the first in which Equal compares text
_TYPES = {"numbers": TensorProto.DOUBLE, "categories": TensorProto.STRING}


class _Graph:
    """Collects nodes. An operand is an earlier result's name, or an array to store."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.inputs: dict[str, dict[tuple[str, int], int]] = {}  # places, by column and lag

    def node(self, operation: str, *operands: Any, to_name: str = "", **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in operands]
        result = to_name or f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def place(self, feature: Feature) -> int:
        """Its place in the input of its kind, which gains it if it is new."""
        kind = "categories" if feature.column.kind == "category" else "numbers"
        places = self.inputs.setdefault(kind, {})
        return places.setdefault((feature.column.name, feature.lag), len(places))

    def output(self, name: str, result: str, kind: int, *shape: int) -> None:
        self.node("Identity", result, to_name=name)
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def _constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def export(schema: Schema, steps: Sequence[Step]) -> onnx.ModelProto:
    """Takes `numbers` (rows, n) double and `categories` (rows, m) string, as the metadata lists."""
    graph = _Graph()
    result = _step(graph, schema, steps[-1])
    if schema.classes:
        likeliest = graph.node("ArgMax", result, axis=1, keepdims=0)
        labels = graph.node("Gather", np.array(schema.classes, object), likeliest)
        graph.output("prediction", labels, TensorProto.STRING)
        graph.output("probabilities", result, TensorProto.DOUBLE, len(schema.classes))
    else:
        graph.output("prediction", result, TensorProto.DOUBLE)
    if nearer := [_step(graph, schema.at(i), step) for i, step in enumerate(steps[:-1], 1)]:
        columns = [graph.node("Unsqueeze", one, np.array([1])) for one in nearer]
        joined = graph.node("Concat", *columns, axis=1)
        graph.output("nearer", joined, TensorProto.DOUBLE, len(nearer))

    inputs = [
        helper.make_tensor_value_info(kind, _TYPES[kind], ["rows", len(places)])
        for kind, places in graph.inputs.items()
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "spgrow", inputs, graph.outputs, graph.constants),
        producer_name="spgrow",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(model, {k: json.dumps(v) for k, v in _about(graph, schema).items()})
    return model


def _about(graph: _Graph, schema: Schema) -> dict[str, Any]:
    def name(column: str, lag: int) -> str:
        if not schema.series:
            return column
        return f"{column}[t+{-lag}]" if lag < 0 else f"{column}[t-{lag}]"

    return {
        **{kind: [name(*feature) for feature in places] for kind, places in graph.inputs.items()},
        "target": schema.target,
        "horizon": schema.series and schema.series.horizon,
        "classes": schema.classes,
        "labels": {c.name: c.categories for c in schema.columns if c.kind == "category"},
    }


def _step(graph: _Graph, schema: Schema, step: Step) -> str:
    """As in `Step.predict`."""
    try:
        inner = version_converter.convert_version(sp_core.onnx.export(step.network), _OPSET)
    except ValueError as error:
        raise InputError(f"Cannot export the model: {error}") from None
    network = compose.add_prefix(inner, f"network{len(graph.nodes)}/").graph
    encoder, features = step.encoder, schema.features
    place = np.array([graph.place(feature) for feature in features])

    parts = []
    if len(encoder.numbers):
        numbers = graph.node("Gather", "numbers", place[encoder.numbers], axis=1)
        parts.append(_numbers(graph, encoder, numbers))
    if len(encoder.hot):
        labels = [
            "" if code == MISSING_CATEGORY else features[feature].column.categories[int(code)]
            for feature, code in zip(encoder.hot, encoder.codes, strict=True)
        ]
        cells = graph.node("Gather", "categories", place[encoder.hot], axis=1)
        is_on = graph.node("Equal", cells, np.array(labels, object))
        parts.append(graph.node("Cast", is_on, to=TensorProto.DOUBLE))
    if not parts:
        raise InputError("Cannot export the model: no input varied in its training rows.")
    graph.node("Concat", *parts, axis=1, to_name=network.input[0].name)
    graph.nodes += network.node
    graph.constants += network.initializer
    bases = [graph.node("Gather", "numbers", np.array(place[i]), axis=1) for i in encoder.last]
    return graph.node("Sum", network.output[0].name, *bases)


def _numbers(graph: _Graph, encoder: Encoder, numbers: str) -> str:
    """As in `Encoder.encode`."""
    numbers = graph.node("Where", graph.node("IsNaN", numbers), encoder.fill, numbers)
    if len(encoder.latest):
        level = graph.node("Gather", numbers, encoder.latest, axis=1)
        known = graph.node("Min", graph.node("Max", level, encoder.low), encoder.high)
        numbers = graph.node("Sub", numbers, graph.node("Sub", level, known))
    return graph.node("Min", graph.node("Max", numbers, encoder.floor), encoder.ceiling)
