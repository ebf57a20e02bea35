"""ncnn, and its converter pnnx."""

import importlib.util
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from assay.worker.ports import (
    Array,
    ConverterError,
    Network,
    Options,
    Port,
    Ports,
    as_declared,
    complaints_in,
    narrowed,
)

# ncnn's number for a tensor with no batch axis.
NO_BATCH = 233

# The tag before weights in float16.
HALF_WEIGHTS = (0x01306B47).to_bytes(4, "little")

# A layer ignores a parameter that it does not know. These two of each Input layer keep what pnnx tells only in the
# script that it writes: the batch axis of that input, and in the first of them those of the outputs.
INPUT_AXIS, OUTPUT_AXES = "28", "-23329"

PNNX_TYPES = {"float32": "f32", "float16": "f16", "float64": "f64", "int64": "i64", "int32": "i32", "int16": "i16"}
PNNX_TYPES |= {"int8": "i8", "uint8": "u8", "bool": "bool", "bfloat16": "bf16"}


def pnnx_program() -> Path:
    """The package is not imported, since that would import PyTorch."""
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'pnnx'")
    return Path(package.origin).with_name("pnnx")


def with_batch_axes(param: str, script: str) -> str:
    outputs = re.findall(r"out\d+\.numpy\(batch_index=(\d+)\)", script)
    for name, axis in re.findall(r'ex\.input\("(in\d+)", ncnn\.Mat\(in\d+\.numpy\(\), batch_index=(\d+)\)', script):
        note = f" {INPUT_AXIS}={axis} {OUTPUT_AXES}={','.join([str(len(outputs)), *outputs])}"
        param = re.sub(rf"^Input +\S+ +0 1 {name}\b.*", rf"\g<0>{note}", param, flags=re.MULTILINE)
    return param


def convert(model: bytes, ports: Ports, options: Options, scratch: Path) -> list[bytes]:
    (scratch / "model.onnx").write_bytes(model)
    if lacking := {port.dtype.name for port in ports.inputs} - PNNX_TYPES.keys():
        raise ConverterError(f"it takes no input of {min(lacking)}")
    command = [str(pnnx_program()), "model.onnx", f"fp16={int(options['weights'] == 'fp16')}"]
    command.append(f"optlevel={options['level']}")
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=scratch, env=variables, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode < 0:
        raise ConverterError(str(signal.strsignal(-done.returncode)), has_crashed=True)
    if done.returncode != 0 or not (scratch / "model.ncnn.param").exists():
        raise ConverterError(complaints_in(done.stderr, "error|fail|unsupported|not support"))
    param = (scratch / "model.ncnn.param").read_text(errors="replace")
    # What pnnx has no layer for stays in the file, under the name that PyTorch or ONNX has for it.
    kinds = {line.split()[0] for line in param.splitlines()[2:] if line.strip()}
    if left := sorted(kind for kind in kinds if not is_layer(kind)):
        raise ConverterError(f"ncnn has no layer for {', '.join(left)}")
    script = (scratch / "model_ncnn.py").read_text(errors="replace")
    return [with_batch_axes(param, script).encode(), (scratch / "model.ncnn.bin").read_bytes()]


def is_layer(kind: str) -> bool:
    return bool(ncnn.layer_to_index(kind) >= 0)


def options_of(files: list[bytes]) -> list[str]:
    words = np.frombuffer(files[1], "<u4", len(files[1]) // 4)
    return ["weights=fp16"] if np.frombuffer(HALF_WEIGHTS, "<u4")[0] in words else []


def batch_axis(port: Port, noted: str | None) -> int:
    """Without a note, it is where pnnx puts it for a network of images."""
    if noted is not None:
        return int(noted)
    shape = port.shape or ()
    return 0 if len(shape) > 3 or (len(shape) > 1 and shape[0] == 1) else NO_BATCH


def feeds_lookup(net: Any, blob: int) -> bool:
    """Only Embed reads integers. Every other layer takes floats."""
    layer = net.layers()[net.blobs()[blob].consumer] if net.blobs()[blob].consumer >= 0 else None
    if layer is not None and layer.type in ("Split", "Reshape", "Squeeze", "ExpandDims", "Crop"):
        return any(feeds_lookup(net, top) for top in layer.tops)
    return layer is not None and layer.type == "Embed"


def set_up(opt: Any, options: Options) -> None:
    if options["threads"]:
        opt.num_threads = int(options["threads"])
    is_plain = options["kernels"] == "plain"
    if options["fp16"] == "off" or is_plain:
        opt.use_fp16_storage = opt.use_fp16_packed = opt.use_fp16_arithmetic = False
    if options["winograd"] == "off" or is_plain:
        opt.use_winograd_convolution = False
    if is_plain:
        opt.use_packing_layout = opt.use_sgemm_convolution = False


def in_order(names: list[str], ports: list[Port], usual: str) -> list[str | None]:
    """The blob of each port: pnnx numbers them, and other converters keep the names."""
    numbered = [f"{usual}{index}" for index in range(len(ports))]
    for wanted in (numbered, [port.name for port in ports]):
        if set(wanted) & set(names):
            return [name if name in names else None for name in wanted]
    if len(names) != len(ports):
        raise RuntimeError(f"the file has {len(names)} {usual}puts, and the model {len(ports)}")
    return [*names]


def load(files: list[bytes], ports: Ports, options: Options, shows_all: bool = False) -> Network:
    param = files[0].decode(errors="replace").replace("\r\n", "\n").removeprefix("\ufeff")
    net = ncnn.Net()
    set_up(net.opt, options)
    net.opt.lightmode = not shows_all
    if net.load_param_mem(param) != 0:
        raise RuntimeError("it cannot read the layers")
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(files[1])
        if net.load_model(file.name) != 0:
            raise RuntimeError("it cannot read the weights")
    blobs = [blob.name for blob in net.blobs()]
    inputs = in_order(net.input_names(), ports.inputs, "in")
    outputs = in_order(blobs if "out0" in blobs else net.output_names(), ports.outputs, "out")
    input_axes = dict(re.findall(rf"^Input +\S+ +0 1 (\S+).* {INPUT_AXIS}=(\d+)", param, re.MULTILINE))
    noted = re.search(rf"^Input .* {OUTPUT_AXES}=\d+,(\S+)", param, re.MULTILINE)
    output_axes = dict(enumerate(noted[1].split(","))) if noted else {}
    types = {name: np.int32 if feeds_lookup(net, blobs.index(name)) else np.float32 for name in inputs if name}
    copies = {
        blobs[top] for layer in net.layers() if layer.type in ("Split", "Input", "MemoryData") for top in layer.tops
    }

    def run(arrays: list[Array]) -> dict[str, Array]:
        extractor = net.create_extractor()

        def extract(name: str | None, axis: int) -> Array:
            if name is None:
                raise RuntimeError("the converted model lacks an output")
            status, blob = extractor.extract(name)
            if status != 0 or blob.empty():
                raise RuntimeError(f"a layer failed, with the status {status}")
            return np.array(blob.numpy(batch_index=axis if blob.n > 1 else NO_BATCH))

        for name, port, array in zip(inputs, ports.inputs, arrays, strict=True):
            if name is not None:
                held = np.atleast_1d(narrowed(array, types[name])).copy()
                extractor.input(name, ncnn.Mat(held, batch_index=batch_axis(port, input_axes.get(name))).clone())
        found = {name: extract(name, 0) for name in blobs if shows_all and name not in copies | {*outputs}}
        for index, (name, port) in enumerate(zip(outputs, ports.outputs, strict=True)):
            found[port.name] = as_declared(extract(name, batch_axis(port, output_axes.get(index))), port)
        return found

    return run
