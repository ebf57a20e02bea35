"""MNN's converter and its Module interface."""

import ctypes
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

# The program `mnnconvert` is a wrapper around this module. It also installs packages and uploads a log of its use.
import _tools
import MNN
import numpy as np
from MNN import expr

from assay.worker.ports import Array, ConverterError, Network, Options, Ports, as_declared, complaints_in, narrowed

WINOGRAD_HINT = 3
PRECISIONS = {"normal": 0, "high": 1, "low": 2}
INPUT_TYPES = {expr.float: np.float32, expr.int: np.int32, expr.uint8: np.uint8, expr.int8: np.int8}


def run_converter(arguments: list[str], log: Path) -> None:
    """In a process of its own, so that a crash there is known for the converter's."""
    if (child := os.fork()) == 0:
        try:
            os.chdir(log.parent)  # It keeps the weights in a file of a fixed name, wherever it runs.
            with log.open("wb") as file:
                os.dup2(file.fileno(), 1)
                os.dup2(file.fileno(), 2)
                _tools.mnnconvert(["mnnconvert", *arguments])
                ctypes.CDLL(None).fflush(None)
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        raise ConverterError(str(signal.strsignal(-status)), has_crashed=True)


def convert(model: bytes, ports: Ports, options: Options, scratch: Path) -> list[bytes]:
    source, target, log = scratch / "model.onnx", scratch / "model.mnn", scratch / "log"
    source.write_bytes(model)
    arguments = ["-f", "ONNX", "--modelFile", str(source), "--MNNModel", str(target)]
    arguments += ["--fp16"] if options["weights"] == "fp16" else []
    arguments += ["--useGeluApproximation=0"] if options["gelu"] == "exact" else []
    arguments += ["--convertMatmulToConv=0"] if options["matmul"] == "plain" else []
    run_converter(arguments, log)
    if not target.exists():
        raise ConverterError(complaints_in(log.read_text(errors="replace"), "not support|n't support|error"))
    return [target.read_bytes()]


def options_of(files: list[bytes]) -> list[str]:
    return []


def array_of(variable: Any) -> Array:
    if variable.data_format == expr.NC4HW4:
        variable = expr.convert(variable, expr.NCHW)
    if variable.shape is None:
        raise RuntimeError("it cannot work out the shape of a result")
    if 0 in variable.shape:
        return np.zeros(variable.shape)
    return np.array(variable.read()).reshape(variable.shape)


def load(files: list[bytes], ports: Ports, options: Options, shows_all: bool = False) -> Network:
    config = {"backend": 0, "precision": PRECISIONS[options["precision"]], "numThread": int(options["threads"] or 1)}
    manager = MNN.nn.create_runtime_manager((config,))
    if options["winograd"] == "small":
        manager.set_hint(WINOGRAD_HINT, 0)
    with tempfile.NamedTemporaryFile(suffix=".mnn") as file:
        Path(file.name).write_bytes(files[0])
        variables = expr.load_as_dict(file.name)
        inputs = [port for port in ports.inputs if port.name in variables]
        for port in ports.outputs:
            if port.name not in variables:
                raise RuntimeError(f'the converted model has no tensor "{port.name}"')
        names = [port.name for port in ports.outputs]
        if shows_all:
            computed = [name for name, each in variables.items() if each.op_type not in ("Input", "Const")]
            names = list(dict.fromkeys(names + computed))
        module = MNN.nn.load_module_from_file(file.name, [p.name for p in inputs], names, runtime_manager=manager)
    types = {port.name: variables[port.name].dtype for port in inputs}

    def run(arrays: list[Array]) -> dict[str, Array]:
        given = {port.name: array for port, array in zip(ports.inputs, arrays, strict=True)}
        held = [narrowed(given[name], INPUT_TYPES[dtype]) for name, dtype in types.items()]
        fed = [expr.const(a, list(a.shape), expr.NCHW, t) for a, t in zip(held, types.values(), strict=True)]
        results = module.forward(fed)
        if len(results) != len(names):
            raise RuntimeError("it gave no results")
        found = dict(zip(names, map(array_of, results), strict=True))
        return found | {port.name: as_declared(found[port.name], port) for port in ports.outputs}

    return run
