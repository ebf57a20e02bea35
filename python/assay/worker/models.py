"""What the compilers need of an ONNX model."""

from __future__ import annotations

import onnx

from assay.worker.wire import Message


def model_in(request: Message) -> onnx.ModelProto:
    path = request.text("path")
    return onnx.load(path) if path else onnx.load_from_string(bytes(request.all("model")[0]))


def fed_inputs(graph: onnx.GraphProto) -> list[str]:
    """A compiled function takes these, in this order. An input that has a weight is none of its parameters."""
    weights = {weight.name for weight in graph.initializer}
    return [each.name for each in graph.input if each.name not in weights]
