"""Writes a model as the text of TVM's Relax."""

from __future__ import annotations

import re
from importlib import metadata

import onnx
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from assay.worker.backend import Backend, Options, with_defaults
from assay.worker.models import model_in
from assay.worker.wire import Message

PACKAGE = "apache-tvm"


def rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
        value.name = names.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        for attribute in (each for each in node.attribute if each.HasField("g")):
            rename(attribute.g, names)


def as_relax(model: onnx.ModelProto) -> str:
    """The weights are the function's further parameters, which keeps the text short."""
    # TVM prints a parameter's name as it is, and the text is Python.
    given = dict.fromkeys([each.name for each in model.graph.input] + [each.name for each in model.graph.initializer])
    rename(model.graph, {name: f"p{i}_{re.sub('[^A-Za-z0-9]', '_', name)}" for i, name in enumerate(given)})
    module, _ = relax.frontend.detach_params(from_onnx(model, keep_params_in_input=True))
    return re.sub(r"(?m)^# (from tvm|import tvm)", r"\1", module.script(show_meta=True))


class RelaxWriter(Backend):
    def __init__(self, target: str, options: Options) -> None:
        super().__init__()
        with_defaults("convert", options, {})

    def describe(self, reply: Message) -> None:
        reply.add("title", PACKAGE).add("version", metadata.version(PACKAGE)).add("library", PACKAGE)
        reply.add("device", "CPU").add("precision", "fp32").add("ability", "paths")

    def save(self, request: Message, reply: Message) -> None:
        reply.add("compiled", as_relax(model_in(request)).encode())


open_converter = RelaxWriter
