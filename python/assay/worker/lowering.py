"""A model as text in a compiler's own language. The modules of the compilers are loaded only for their own targets."""

from __future__ import annotations

import importlib
import re
from importlib import metadata

import onnx

from assay.worker.backend import Backend, Options, with_defaults
from assay.worker.models import model_in
from assay.worker.wire import Failure, Message

PACKAGES = {"mlir-torch": "iree-base-compiler", "mlir-linalg": "iree-base-compiler", "mlir-tosa": "torch-mlir"}
PACKAGES["relax"] = "apache-tvm"

TO_TORCH = "torch-onnx-to-torch-backend-pipeline"


def through_iree(model: onnx.ModelProto, pipeline: str) -> str:
    from assay.worker.iree_engine import run_tool

    return run_tool("iree-opt", model, f"--pass-pipeline=builtin.module({pipeline})")


def as_tosa(model: onnx.ModelProto) -> str:
    from torch_mlir import ir, passmanager
    from torch_mlir.dialects import torch
    from torch_mlir.extras import onnx_importer

    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    model.graph.name = "main"
    with ir.Context() as context:
        torch.register_dialect(context)
        info = onnx_importer.ModelInfo(model)
        module = info.create_module(context=context).operation
        onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
        try:
            passmanager.PassManager.parse(f"builtin.module({TO_TORCH},torch-backend-to-tosa-backend-pipeline)").run(
                module
            )
        except ir.MLIRError as error:
            raise Failure("refused", "; ".join(re.findall("error: (.*)", str(error)))[:1000]) from error
        return str(module)


def rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
        value.name = names.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        for attribute in (each for each in node.attribute if each.HasField("g")):
            rename(attribute.g, names)


def as_relax(model: onnx.ModelProto) -> str:
    """The weights are the function's further parameters, which keeps the text short."""
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    # TVM prints a parameter's name as it is, and the text is Python.
    given = dict.fromkeys([each.name for each in model.graph.input] + [each.name for each in model.graph.initializer])
    rename(model.graph, {name: f"p{i}_{re.sub('[^A-Za-z0-9]', '_', name)}" for i, name in enumerate(given)})
    module, _ = relax.frontend.detach_params(from_onnx(model, keep_params_in_input=True))
    return re.sub(r"(?m)^# (from tvm|import tvm)", r"\1", module.script(show_meta=True))


class Lowering(Backend):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.target = with_defaults("convert", options, {"to": ""})["to"]
        importlib.import_module({"mlir-tosa": "torch_mlir", "relax": "tvm"}.get(self.target, "iree.compiler"))

    def describe(self, reply: Message) -> None:
        package = PACKAGES[self.target]
        reply.add("title", package).add("version", metadata.version(package)).add("library", package)
        reply.add("device", "CPU").add("precision", "fp32").add("ability", "paths")

    def save(self, request: Message, reply: Message) -> None:
        model = model_in(request)
        if self.target in ("mlir-torch", "mlir-linalg"):
            text = through_iree(model, TO_TORCH + (",torch-to-iree" if self.target == "mlir-linalg" else ""))
        else:
            text = as_relax(model) if self.target == "relax" else as_tosa(model)
        reply.add("compiled", text.encode())


open_backend = Lowering
