"""Writes a model as MLIR. The packages are imported late, since each dialect needs only one of them."""

from __future__ import annotations

import importlib
import re
from importlib import metadata

import onnx

from assay.worker.backend import Backend, Options, with_defaults
from assay.worker.models import model_in
from assay.worker.wire import Failure, Message

TO_TORCH = "torch-onnx-to-torch-backend-pipeline"


def through_iree(model: onnx.ModelProto, pipeline: str) -> str:
    from assay.worker.engines.iree.backend import run_tool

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


class MlirWriter(Backend):
    def __init__(self, target: str, options: Options) -> None:
        super().__init__()
        with_defaults("convert", options, {})
        self.target = target
        importlib.import_module("torch_mlir" if target == "mlir-tosa" else "iree.compiler")

    def describe(self, reply: Message) -> None:
        package = "torch-mlir" if self.target == "mlir-tosa" else "iree-base-compiler"
        reply.add("title", package).add("version", metadata.version(package)).add("library", package)
        reply.add("device", "CPU").add("precision", "fp32").add("ability", "paths")

    def save(self, request: Message, reply: Message) -> None:
        model = model_in(request)
        if self.target == "mlir-tosa":
            text = as_tosa(model)
        else:
            text = through_iree(model, TO_TORCH + (",torch-to-iree" if self.target == "mlir-linalg" else ""))
        reply.add("compiled", text.encode())


open_converter = MlirWriter
