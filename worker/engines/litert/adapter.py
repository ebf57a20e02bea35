"""LiteRT, and the converter onnx2tf."""

import contextlib
import functools
import gc
import io
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from assay.worker.ports import (
    Array,
    ConverterError,
    Network,
    Options,
    Port,
    Ports,
    as_declared,
    has_sizes_of,
    narrowed,
)

KERNELS = {
    "xnnpack": OpResolverType.AUTO,
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
}

# The ending of the name of an output that was made flat.
FLAT = "_made_flat"


def channels_last(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (shape[0], *shape[2:], shape[1]) if len(shape) > 2 else shape


def hides_its_layout(port: Port) -> bool:
    """onnx2tf moves the channels of some inputs and outputs to the end, and only their shapes tell which."""
    shape = port.shape or ()
    return len(shape) > 2 and shape[1] != 1 and (-1 in shape or shape == channels_last(shape))


def with_plain_inputs(model: Any, ports: Ports) -> list[str]:
    """The inputs whose shapes would hide their layout. They get names that onnx2tf does not change."""
    import onnx

    names = {port.name: f"input_{i}_as_it_is" for i, port in enumerate(ports.inputs) if hides_its_layout(port)}
    for value in model.graph.input:
        if value.name in names:
            model.graph.node.insert(0, onnx.helper.make_node("Identity", [names[value.name]], [value.name]))
            value.name = names[value.name]
    return list(names.values())


def with_flat_outputs(model: Any, ports: Ports, flattens_all: bool) -> None:
    """An output whose shape would hide its layout becomes flat."""
    import onnx

    graph = model.graph
    for index, (value, port) in enumerate(zip(graph.output, ports.outputs, strict=True)):
        if not (hides_its_layout(port) or (flattens_all and len(port.shape or ()) > 2)):
            continue
        value.name = f"output_{index}{FLAT}"
        graph.initializer.append(onnx.numpy_helper.from_array(np.array([-1]), f"{value.name}_shape"))
        graph.node.append(onnx.helper.make_node("Reshape", [port.name, f"{value.name}_shape"], [value.name]))
        value.type.tensor_type.ClearField("shape")
        value.type.tensor_type.shape.dim.add()


@functools.cache
def own_folder() -> tempfile.TemporaryDirectory[str]:
    """For each new folder of results, onnx2tf compiles its schema anew, which takes longer than a small model."""
    return tempfile.TemporaryDirectory()


def convert(model: bytes, ports: Ports, options: Options, scratch: Path) -> list[bytes]:
    import onnx
    import onnx2tf
    import onnxsim

    graph = onnx.load_from_string(model)
    is_own = "is-own" in options
    kept = with_plain_inputs(graph, ports) if is_own else []
    if is_own:
        with_flat_outputs(graph, ports, options.get("outputs") == "flat")
    with contextlib.redirect_stdout(io.StringIO()) as log, contextlib.redirect_stderr(log):
        # onnx2tf would start this as a program, three times, and likewise go on if it fails.
        with contextlib.suppress(Exception):
            graph = onnxsim.simplify(graph)[0] if options["simplify"] == "on" else graph
        try:
            onnx2tf.convert(
                onnx_graph=graph,
                output_folder_path=own_folder().name,
                not_use_onnxsim=True,
                keep_shape_absolutely_input_names=kept or None,
                non_verbose=True,
            )
        except (Exception, SystemExit) as error:
            raise ConverterError(str(error).strip() or type(error).__name__) from error
    gc.freeze()  # onnx2tf collects garbage in each call, and would go through all its modules again.
    written = Path(own_folder().name, "model_float32.tflite")
    content = written.rename(scratch / written.name).read_bytes()
    root = schema.Model.GetRootAs(content, 0)
    custom = [(root.OperatorCodes(i).CustomCode() or b"").decode() for i in range(root.OperatorCodesLength())]
    if left := [name for name in custom if name.startswith("ONNX_")]:
        raise ConverterError(f"it leaves {', '.join(left)} as a custom operator, which LiteRT lacks")
    return [content]


def options_of(files: list[bytes]) -> list[str]:
    return []


def with_all_outputs(content: bytes) -> bytes:
    """The option that preserves all tensors would turn XNNPACK off, and so show other kernels than those deployed."""
    import flatbuffers

    model = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    made = [int(index) for operator in graph.operators for index in operator.outputs]
    graph.outputs = list(dict.fromkeys([*map(int, graph.outputs), *made]))
    builder = flatbuffers.Builder(len(content) + (1 << 16))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def details_for(ports: list[Port], details: list[dict[str, Any]]) -> list[dict[str, Any] | None]:
    """onnx2tf changes some names and drops an input that nothing reads, but keeps the order."""
    by_name = {each["name"]: each for each in details}
    if by_name.keys() <= {port.name for port in ports}:
        return [by_name.get(port.name) for port in ports]
    if len(details) != len(ports):
        raise RuntimeError(f"the file has {len(details)} of the model's {len(ports)} inputs or outputs")
    return [*details]


def to_engine(array: Array, port: Port, detail: dict[str, Any], is_kept: bool) -> Array:
    shape = tuple(detail["shape"])
    if array.ndim > 2 and shape == channels_last(array.shape) and not (is_kept and shape == array.shape):
        array = np.moveaxis(array, 1, -1)
    scale, zero_point = detail["quantization"]
    if scale and port.dtype.kind == "f":
        limits = np.iinfo(detail["dtype"])
        array = np.clip(np.rint(array / scale) + zero_point, limits.min, limits.max)
    return narrowed(array.reshape(shape) if has_sizes_of(array.shape, shape) else array, detail["dtype"])


def from_engine(array: Array, port: Port, detail: dict[str, Any], is_kept: bool) -> Array:
    scale, zero_point = detail["quantization"]
    if scale and port.dtype.kind == "f":
        array = (array.astype(np.float32) - zero_point) * np.float32(scale)
    shape = port.shape or ()
    if detail["name"].endswith(FLAT):
        array = array.reshape(shape) if shape.count(-1) == 1 or array.size == np.prod(shape) else array
    elif len(shape) > 2 and array.shape == channels_last(shape) and not is_kept:
        array = np.moveaxis(array, -1, 1)
    return as_declared(array, port)


def load(
    files: list[bytes], ports: Ports, options: Options, shows_all: bool = False, kept: Collection[str] = ()
) -> Network:
    """Of the inputs and outputs whose shapes hide their layout, those in `kept` are not channels-last."""

    def start(content: bytes) -> Any:
        threads = int(options["threads"]) if options["threads"] else None
        kernels = KERNELS[options["kernels"]]
        return Interpreter(model_content=content, num_threads=threads, experimental_op_resolver_type=kernels)

    interpreter = start(files[0])
    inputs = details_for(ports.inputs, interpreter.get_input_details())
    outputs = details_for(ports.outputs, interpreter.get_output_details())
    inner = []
    if shows_all:
        interpreter = start(with_all_outputs(files[0]))
        inner = [
            each
            for each in interpreter.get_output_details()
            if each["index"] not in [d and d["index"] for d in outputs]
        ]
    interpreter.allocate_tensors()

    def run(arrays: list[Array]) -> dict[str, Array]:
        for array, port, detail in zip(arrays, ports.inputs, inputs, strict=True):
            if detail is not None:
                is_kept = "is-own" in options or port.name in kept
                interpreter.set_tensor(detail["index"], to_engine(array, port, detail, is_kept))
        interpreter.invoke()
        found = {each["name"]: interpreter.get_tensor(each["index"]) for each in inner}
        for port, detail in zip(ports.outputs, outputs, strict=True):
            if detail is None:
                raise RuntimeError(f'the converted model has no output "{port.name}"')
            found[port.name] = from_engine(interpreter.get_tensor(detail["index"]), port, detail, port.name in kept)
        return found

    return run
