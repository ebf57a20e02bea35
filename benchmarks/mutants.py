"""Seeded edits of one node of a model, at any depth: its operator, an attribute, a constant, or its wiring."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import AttributeProto, numpy_helper

SWAPS = {
    "Add": "Sub", "Sub": "Add", "Mul": "Add", "Div": "Mul", "Max": "Min", "Min": "Max", "And": "Or", "Or": "And",
    "Greater": "GreaterOrEqual", "GreaterOrEqual": "Greater", "Less": "LessOrEqual", "LessOrEqual": "Less",
    "Equal": "GreaterOrEqual", "Floor": "Ceil", "Ceil": "Floor", "Sin": "Cos", "Cos": "Sin", "Neg": "Abs",
    "Relu": "LeakyRelu", "LeakyRelu": "Elu", "Sigmoid": "HardSigmoid", "HardSigmoid": "Sigmoid", "HardSwish": "Relu",
    "Tanh": "Softsign", "Erf": "Tanh", "Gelu": "Relu", "Exp": "Softplus", "Sqrt": "Abs", "Not": "Identity",
    "Softmax": "LogSoftmax", "ReduceMean": "ReduceMax", "ReduceMax": "ReduceMin", "GlobalAveragePool": "GlobalMaxPool",
}  # fmt: skip
MODES = {b"none": b"tanh", b"tanh": b"none", b"constant": b"edge", b"nearest": b"linear", b"linear": b"nearest"}


@dataclass
class Site:
    model: onnx.ModelProto
    folder: Path  # of its data file
    graph: onnx.GraphProto
    node: onnx.NodeProto
    pick: random.Random


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield from graphs_in(attribute.g)


def change_operator(site: Site) -> str:
    old = site.node.op_type
    site.node.op_type = SWAPS.get(old, old)
    return f"{old} to {SWAPS[old]}" if old in SWAPS else ""


def change_attribute(site: Site) -> str:
    if not site.node.attribute:
        return ""
    attribute = site.pick.choice(site.node.attribute)
    values = attribute.ints
    if attribute.type == AttributeProto.FLOAT:
        attribute.f = attribute.f * (100 if attribute.name == "epsilon" else 1.05) or 0.1
    elif attribute.type == AttributeProto.INT:
        attribute.i = attribute.i - 1 if attribute.i else 1
    elif attribute.type == AttributeProto.STRING and attribute.s in MODES:
        attribute.s = MODES[attribute.s]
    elif attribute.name == "pads" and values[0] > 0:
        values[0] -= 1
        values[len(values) // 2] += 1
    elif len(set(values)) > 1:
        values[-1], values[-2] = values[-2], values[-1]
    else:
        return ""
    return f"{site.node.op_type} {attribute.name}"


def constant_named(site: Site, name: str) -> onnx.TensorProto | None:
    for graph in (site.graph, *graphs_in(site.model.graph)):
        held = (node.attribute[0].t for node in graph.node if node.op_type == "Constant" and node.output[0] == name)
        found = next((each for each in graph.initializer if each.name == name), None) or next(held, None)
        if found is not None:
            return found if found.data_type else None
    return None


def change_constant(site: Site) -> str:
    """One integer grows by one. Of floats, one slice along the first axis grows by 2%. The node gets its own copy."""
    index = site.pick.randrange(len(site.node.input))
    stored = constant_named(site, site.node.input[index])
    if stored is None:
        return ""
    copy = onnx.TensorProto()
    copy.CopyFrom(stored)
    values = numpy_helper.to_array(copy, str(site.folder)).copy()
    if values.size == 0 or values.dtype.kind not in "fi":
        return ""
    rows = np.atleast_1d(values)
    row = slice(at := site.pick.randrange(len(rows)), at + 1)
    rows[row] = rows[row] + 1 if values.dtype.kind == "i" else np.where(rows[row] == 0, 0.02, rows[row] * 1.02)
    site.node.input[index] = "mutated"
    site.graph.initializer.append(numpy_helper.from_array(values, "mutated"))
    return f"{site.node.op_type} input {index}"


def change_wiring(site: Site) -> str:
    """Two inputs change places, or one is taken from before the node that makes it."""
    inputs = site.node.input
    index = site.pick.randrange(len(inputs))
    if len(inputs) > 1 and site.pick.random() < 0.3:
        inputs[index], inputs[index - 1] = inputs[index - 1], inputs[index]
        return f"{site.node.op_type} inputs swapped"
    maker = next((node for node in site.graph.node if inputs[index] in node.output and node.input), None)
    if maker is None:
        return ""
    inputs[index] = maker.input[0]
    return f"{site.node.op_type} skips {maker.op_type}"


KINDS: dict[str, Callable[[Site], str]] = {
    "operator": change_operator,
    "attribute": change_attribute,
    "constant": change_constant,
    "wiring": change_wiring,
}


def mutate(model: onnx.ModelProto, folder: Path, kind: str, pick: random.Random) -> tuple[str, str] | None:
    """Edits the model, and gives the node's name and what was done. None if it found no node for that kind."""
    places = [(graph, node) for graph in graphs_in(model.graph) for node in graph.node if node.input]
    for graph, node in pick.sample(places, len(places)):
        if change := KINDS[kind](Site(model, folder, graph, node, pick)):
            return node.name, change
    return None
