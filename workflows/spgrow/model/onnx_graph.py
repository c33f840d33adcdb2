"""A model as an ONNX graph: the encoder's steps, then the network, then the base added back."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

import sp_core.onnx
from sp_core.networks.grown import Network
from spgrow.data.encoding import Encoder
from spgrow.data.schema import MISSING_CATEGORY, Schema
from spgrow.errors import InputError

_OPSET, _IR_VERSION = 19, 9  # the first in which Equal compares text


class _Steps:
    """Collects nodes. An operand is an earlier result's name, or an array to store."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operation: str, *operands: Any, to_name: str = "", **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in operands]
        result = to_name or f"step{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def _constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def export(schema: Schema, encoder: Encoder, network: Network) -> onnx.ModelProto:
    """Takes `numbers` (rows, n) double and `categories` (rows, m) string, as the metadata lists."""
    try:
        inner = compose.add_prefix(sp_core.onnx.export(network), "network/").graph
    except ValueError as error:
        raise InputError(f"Cannot export the model: {error}") from None
    features = schema.features
    is_category = np.array([column.kind == "category" for column, _ in features])
    place = np.where(is_category, is_category.cumsum(), (~is_category).cumsum()) - 1

    step = _Steps()
    parts = []
    if len(encoder.numbers):
        parts.append(
            _numbers(step, encoder, step("Gather", "numbers", place[encoder.numbers], axis=1))
        )
    if len(encoder.hot):
        labels = [
            "" if code == MISSING_CATEGORY else features[feature][0].categories[int(code)]
            for feature, code in zip(encoder.hot, encoder.codes, strict=True)
        ]
        cells = step("Gather", "categories", place[encoder.hot], axis=1)
        parts.append(
            step("Cast", step("Equal", cells, np.array(labels, object)), to=TensorProto.DOUBLE)
        )
    if not parts:
        raise InputError("Cannot export the model: no input varied in its training rows.")
    step("Concat", *parts, axis=1, to_name=inner.input[0].name)
    step.nodes += inner.node
    outputs = [step("Reshape", inner.output[0].name, np.array([-1]))]
    outputs += [step("Gather", "numbers", np.array(place[i]), axis=1) for i in encoder.last]
    step("Sum", *outputs, to_name="prediction")

    columns: dict[str, list[str]] = {}
    for (column, lag), is_text in zip(features, is_category, strict=True):
        name = f"{column.name}[t-{lag}]" if schema.series else column.name
        columns.setdefault("categories" if is_text else "numbers", []).append(name)
    types = {"numbers": TensorProto.DOUBLE, "categories": TensorProto.STRING}
    graph = helper.make_graph(
        step.nodes,
        "spgrow",
        [helper.make_tensor_value_info(k, types[k], ["rows", len(v)]) for k, v in columns.items()],
        [helper.make_tensor_value_info("prediction", TensorProto.DOUBLE, ["rows"])],
        [*step.constants, *inner.initializer],
    )
    model = helper.make_model(
        graph,
        producer_name="spgrow",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    about = columns | {"target": schema.target, "horizon": schema.series and schema.series.horizon}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in about.items()})
    return model


def _numbers(step: _Steps, encoder: Encoder, numbers: str) -> str:
    """As in `Encoder.encode`."""
    numbers = step("Where", step("IsNaN", numbers), encoder.fill, numbers)
    if not len(encoder.latest):
        return numbers
    level = step("Gather", numbers, encoder.latest, axis=1)
    known = step("Min", step("Max", level, encoder.low), encoder.high)
    return step("Sub", numbers, step("Sub", level, known))
