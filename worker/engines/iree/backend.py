"""IREE, which compiles ONNX through MLIR."""

from __future__ import annotations

import inspect
import re
import signal
import subprocess
import tempfile
import textwrap
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from iree import runtime
from iree.compiler import ir
from iree.compiler.extras import onnx_importer
from iree.compiler.tools.binaries import find_tool

from assay.worker.arrays import Array, dtype_of
from assay.worker.backend import Backend, Options, Run, one_of, whole_number, with_defaults
from assay.worker.cache import Cache
from assay.worker.models import fed_inputs, model_in
from assay.worker.wire import Failure, Message

DEFAULTS = {"pipeline": "O0", "target": "llvm-cpu", "cpu": "host", "flags": "", "threads": "", "cache": ""}

# Each target with the driver that runs it.
DRIVERS = {"llvm-cpu": "local-task", "vmvx": "local-task", "cuda": "cuda", "hip": "hip", "vulkan": "vulkan"}

# IREE asks for older models to be converted.
OLDEST_OPSET = 17

SCRIPT = """def run(path, inputs):
    import subprocess
    import tempfile

    import onnx
    from iree import compiler, runtime

    model = onnx.load(path)
    for each, array in zip(model.graph.input, inputs):
        for dim, size in zip(each.type.tensor_type.shape.dim, array.shape):
            dim.dim_value = size
    model.graph.name = "main"
{narrowing}    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, scratch + "/model.onnx")
        importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx", "--opset-version={opset}"]
        source = subprocess.check_output([*importer, scratch + "/model.onnx"])
    compiled = compiler.compile_str(source, extra_args={flags!r})
    narrowed = [each.astype(np.float32) if {demotes} and each.dtype == np.float64 else each for each in inputs]
    results = runtime.load_vm_flatbuffer(compiled, driver={driver!r}).main(*narrowed)
    return [np.array(each.to_host()) for each in (results if len(model.graph.output) > 1 else [results])]"""


def narrow_interface(graph: onnx.GraphProto) -> None:
    """Where IREE demotes an input or an output, it still asks for float64, and takes the bytes for float32."""
    wide, narrow = onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT
    weights = {weight.name for weight in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    for index, each in enumerate([*inputs, *graph.output]):
        if each.type.tensor_type.elem_type != wide:
            continue
        inner, outer = each.name, f"{each.name}/float32/{index}"
        each.name, each.type.tensor_type.elem_type = outer, narrow
        if index < len(inputs):
            graph.node.insert(0, onnx.helper.make_node("Cast", [outer], [inner], to=wide))
        else:
            graph.node.append(onnx.helper.make_node("Cast", [inner], [outer], to=narrow))


def to_mlir(model: onnx.ModelProto, path: Path) -> None:
    """As iree-import-onnx does."""
    if max((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=99) < OLDEST_OPSET:
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    model.graph.name = "main"
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    with path.open("wb") as file:
        module.write_bytecode(file)


def run_tool(tool: str, model: onnx.ModelProto, *arguments: str) -> str:
    """What one of IREE's programs prints when it is given the model."""
    with tempfile.TemporaryDirectory() as scratch:
        to_mlir(model, source := Path(scratch, "model.mlirbc"))
        command = [find_tool(tool), str(source), "--mlir-print-op-on-diagnostic=false", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode < 0:
        raise Failure("crashed", f"{tool}: {signal.strsignal(-done.returncode)}")
    if done.returncode != 0:
        raise Failure("refused", "; ".join(re.findall("error: (.*)", done.stderr)) or done.stderr)
    return done.stdout


class Iree(Backend):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = with_defaults("iree", options, DEFAULTS)
        one_of(self.options, "pipeline", ("O0", "O1", "O2", "O3"))
        self.driver = DRIVERS[one_of(self.options, "target", DRIVERS)]
        self.version = metadata.version("iree-base-compiler")
        self.cache = Cache(self.options["cache"])
        if threads := whole_number(self.options, "threads"):
            runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        self.config = runtime.Config(self.driver)
        # It then computes float64 in float32.
        self.demotes = "demote-f64-to-f32=false" not in self.options["flags"]

    def flags(self, changes: Options) -> list[str]:
        options = {**self.options, **changes}
        flags = [f"--iree-hal-target-device={options['target']}"]
        if self.driver == "local-task":
            flags = ["--iree-hal-target-device=local", f"--iree-hal-local-target-device-backends={options['target']}"]
        if options["target"] == "llvm-cpu":
            flags.append(f"--iree-llvmcpu-target-cpu={options['cpu']}")
        return [*flags, f"--iree-opt-level={options['pipeline']}", *options["flags"].split()]

    def describe(self, reply: Message) -> None:
        target = self.options["target"]
        reply.add("title", "IREE").add("version", self.version).add("library", find_tool("iree-compile"))
        reply.add("device", "CPU" if self.driver == "local-task" else target).add("precision", "fp32")
        reply.add("settings", f"{target} at {self.options['pipeline']}").add("ability", "fixed-shapes", "paths")
        reply.add("ability", "frozen-weights")
        narrowing = inspect.getsource(narrow_interface) + "narrow_interface(model.graph)\n"
        script = SCRIPT.format(
            opset=OLDEST_OPSET,
            flags=self.flags({}),
            demotes=self.demotes,
            narrowing=textwrap.indent(narrowing, "    ") if self.demotes else "",
            driver=self.driver,
        )
        reply.add("script", script + "\n")

    def list_variants(self, reply: Message) -> None:
        if self.options["pipeline"] != "O0":
            reply.add("option", "pipeline=O0")

    def load(self, request: Message) -> Run:
        model = model_in(request)
        inputs = fed_inputs(model.graph)
        types = [each.type.tensor_type.elem_type for each in model.graph.output]
        if self.demotes:
            narrow_interface(model.graph)
        flags = self.flags(request.options())
        sources = (self.version, repr(flags), model.SerializeToString())

        def compile_to(path: Path) -> None:
            run_tool("iree-compile", model, "-o", str(path), *flags)

        with self.cache.file(".vmfb", compile_to, *sources) as file:
            compiled = runtime.VmModule.copy_buffer(self.config.vm_instance, file.read_bytes())
        function = runtime.load_vm_module(compiled, self.config).main

        def run(feeds: dict[str, Array]) -> Sequence[Any]:
            results = function(*(self.narrowed(feeds[name]) for name in inputs))
            return list(map(as_declared, results if len(types) > 1 else [results], types))

        return run

    def narrowed(self, array: Array) -> Array:
        return array.astype(np.float32) if self.demotes and array.dtype == np.float64 else array


def as_declared(result: Any, number: int) -> Array:
    """Its integers have no sign, and its float64 may have been demoted."""
    array = np.array(result.to_host())
    declared = dtype_of(number) if number else array.dtype
    is_signless = array.dtype.kind in "iu" and declared.kind in "iub" and array.itemsize == declared.itemsize
    if is_signless:
        return array.view(declared)
    return array.astype(declared) if array.dtype == np.float32 and declared == np.float64 else array


open_backend = Iree
