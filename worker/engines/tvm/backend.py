"""Apache TVM, through Relax."""

from __future__ import annotations

import json
import os
import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from assay.worker.arrays import Array, dtype_of
from assay.worker.backend import Backend, Options, Run, one_of, whole_number, with_defaults
from assay.worker.cache import Cache
from assay.worker.models import fed_inputs, model_in
from assay.worker.wire import Failure, Message

DEFAULTS = {"pipeline": "default", "target": "llvm", "cpu": "", "threads": "", "cache": ""}

SCRIPT = """def run(path, inputs):
    import onnx
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    print("tvm", tvm.__version__)
    model, target = onnx.load(path), tvm.target.Target({target!r})
    module = from_onnx(model, {{each.name: list(array.shape) for each, array in zip(model.graph.input, inputs)}})
    module = relax.transform.LegalizeOps()(relax.transform.DecomposeOpsForInference()(module))
    device = tvm.device(target.get_target_device_type())
    machine = relax.VirtualMachine(tvm.compile(module, target, relax_pipeline={pipeline}), device)
    results = machine["main"](*[tvm.runtime.tensor(array, device) for array in inputs])
    results = results if len(model.graph.output) > 1 else [results]
    return [each.numpy() if hasattr(each, "numpy") else np.array(each) for each in results]"""


def as_array(result: Any, declared: onnx.TypeProto.Tensor) -> Array | None:
    """Relax gives what it knows to be a shape or a size as such, and not as a tensor."""
    if hasattr(result, "numpy"):
        array: Array = result.numpy()
        return array
    if not declared.elem_type:
        return None
    array = np.array(result if np.isscalar(result) else list(result), dtype_of(declared.elem_type))
    return array.reshape([1] * len(declared.shape.dim)) if array.size == 1 else array


class Tvm(Backend):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = with_defaults("tvm", options, DEFAULTS)
        self.pipeline = one_of(self.options, "pipeline", ("default", "fused"))
        self.cache = Cache(self.options["cache"])
        if threads := whole_number(self.options, "threads"):
            os.environ["TVM_NUM_THREADS"] = str(threads)
        spelling = self.options["target"]
        try:
            self.target_spec = json.loads(spelling) if spelling.startswith("{") else spelling
            if self.options["cpu"]:
                self.target_spec = {**tvm.target.Target(self.target_spec).export(), "mcpu": self.options["cpu"]}
            self.target = tvm.target.Target(self.target_spec)
        except (ValueError, RuntimeError, TypeError) as error:
            raise Failure("usage", f'TVM cannot read the target "{spelling}": {error}') from error
        self.device = tvm.device(self.target.get_target_device_type())
        if not self.device.exist:
            raise Failure("missing", f"TVM finds no device for the target {spelling} here")
        warnings.simplefilter("ignore")  # It warns of each name that it changes.

    def describe(self, reply: Message) -> None:
        kind = str(self.target.kind.name)
        reply.add("title", "TVM").add("version", tvm.__version__).add("library", str(Path(tvm.__file__).parent))
        reply.add("device", "CPU" if kind == "llvm" else kind).add("precision", "fp32")
        reply.add("settings", f"{self.pipeline} pipeline").add("ability", "fixed-shapes", "paths")
        reply.add("ability", "frozen-weights")
        pipeline = "relax.get_default_pipeline(target)" if self.pipeline == "fused" else '"default"'
        spec = json.loads(str(self.target)) if self.options["cpu"] else self.target_spec
        reply.add("script", SCRIPT.format(target=spec, pipeline=pipeline) + "\n")

    def list_variants(self, reply: Message) -> None:
        if self.pipeline == "fused":
            reply.add("option", "pipeline=default")

    def compile(self, model: onnx.ModelProto, pipeline: str) -> Any:
        module = relax.transform.LegalizeOps()(relax.transform.DecomposeOpsForInference()(from_onnx(model)))
        passes = relax.get_default_pipeline(self.target) if pipeline == "fused" else "default"
        return tvm.compile(module, self.target, relax_pipeline=passes)

    def load(self, request: Message) -> Run:
        model = model_in(request)
        pipeline = request.options().get("pipeline", self.pipeline)
        # To save a compiled model takes a linker.
        if self.cache.folder and any(map(shutil.which, ("g++", "gcc", "clang++", "clang", "c++", "cc"))):
            sources = (tvm.__version__, str(self.target), pipeline, model.SerializeToString())
            with self.cache.file(".so", lambda to: self.compile(model, pipeline).export_library(to), *sources) as file:
                executable = tvm.runtime.load_module(str(file))
        else:
            executable = self.compile(model, pipeline)
        machine = relax.VirtualMachine(executable, self.device)
        inputs = fed_inputs(model.graph)
        outputs = [
            onnx.TypeProto.Tensor.FromString(each.type.tensor_type.SerializeToString()) for each in model.graph.output
        ]

        def run(feeds: dict[str, Array]) -> Sequence[Any]:
            results = machine["main"](*(tvm.runtime.tensor(feeds[name], self.device) for name in inputs))
            return list(map(as_array, results if len(outputs) > 1 else [results], outputs))

        return run


open_backend = Tvm
