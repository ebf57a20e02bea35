"""Small faults to plant in a model, each at one node."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]


@dataclass(frozen=True)
class Fault:
    kind: str
    node: str
    tensor: str  # that node's output
    change: Callable[[onnx.GraphProto, onnx.NodeProto], None]


def scale_one_channel(weights: Array) -> Array:
    """The middle channel: no choice among the channels, some of which may be dead."""
    scaled = weights.copy()
    scaled[len(scaled) // 2] *= np.float32(1.0001)
    return scaled


def round_to_tf32(weights: Array) -> Array:
    bits = weights.view(np.uint32)
    rounded: Array = ((bits + 0xFFF + ((bits >> 13) & 1)) & 0xFFFFE000).view(np.float32)
    return rounded


def weights_of(folder: Path, graph: onnx.GraphProto, node: onnx.NodeProto) -> Array:
    stored = onnx.TensorProto()
    stored.CopyFrom(next(tensor for tensor in graph.initializer if tensor.name == node.input[1]))
    return numpy_helper.to_array(stored, str(folder))


def change_weights(edit: Callable[[Array], Array], folder: Path, graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
    """The node gets a copy of its own, since weights may be shared."""
    changed = edit(weights_of(folder, graph, node))
    node.input[1] = f"{node.name}/planted"
    graph.initializer.append(numpy_helper.from_array(changed, node.input[1]))


def set_attribute(name: str, value: object, _: onnx.GraphProto, node: onnx.NodeProto) -> None:
    others = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend([*others, helper.make_attribute(name, value)])


def erf_by_tanh(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
    """Where GELU is spelt out, its tanh form is erf(z) = tanh(z * (a + b * z^2))."""
    a = 2 / math.sqrt(math.pi)
    z, new = node.input[0], f"{node.name}/planted"
    for name, value in (("a", a), ("b", a * 2 * 0.044715)):
        graph.initializer.append(numpy_helper.from_array(np.array(value, np.float32), f"{new}/{name}"))
    steps = [("Mul", z, z), ("Mul", f"{new}/0", f"{new}/b"), ("Add", f"{new}/1", f"{new}/a"), ("Mul", f"{new}/2", z)]
    node.op_type, node.input[0] = "Tanh", f"{new}/3"
    at = list(graph.node).index(node)
    for index, (op_type, *inputs) in enumerate(steps):
        graph.node.insert(at + index, helper.make_node(op_type, inputs, [f"{new}/{index}"]))


def eligible_faults(path: Path) -> Iterator[Fault]:
    graph = onnx.load(path, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        fault = partial(Fault, node=node.name, tensor=node.output[0])
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Conv" and node.input[1] in weights:
            yield fault("conv-channel", change=partial(change_weights, scale_one_channel, path.parent))
        elif node.op_type in ("MatMul", "Gemm") and node.input[1] in weights:
            # Weights that were trained in float16, as Whisper's were, fit TF32 already. There is then no fault.
            original = weights_of(path.parent, graph, node)
            if not np.array_equal(round_to_tf32(original), original):
                yield fault("tf32-weights", change=partial(change_weights, round_to_tf32, path.parent))
        elif node.op_type == "LayerNormalization" and math.isclose(attributes.get("epsilon", 1e-5), 1e-5, rel_tol=1e-6):
            yield fault("layernorm-epsilon", change=partial(set_attribute, "epsilon", 1e-6))
        elif node.op_type == "Gelu" and attributes.get("approximate", b"none") == b"none":
            yield fault("tanh-gelu", change=partial(set_attribute, "approximate", "tanh"))
        elif node.op_type == "Erf":
            yield fault("tanh-gelu", change=erf_by_tanh)


def plant(path: Path, *faults: Fault) -> Path:
    """Writes the faulty model beside the original, whose data file it shares."""
    model = onnx.load(path, load_external_data=False)
    for fault in faults:
        fault.change(model.graph, next(node for node in model.graph.node if node.name == fault.node))
    planted = path.with_name("planted.onnx")
    planted.write_bytes(model.SerializeToString())
    return planted
