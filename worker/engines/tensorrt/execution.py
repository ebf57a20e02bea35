"""Runs a TensorRT engine. This follows TensorRT's documentation and source, and has never been run on a GPU."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorrt as trt

from assay.worker.arrays import Array, dtype_of
from assay.worker.engines.tensorrt.cuda import Buffer, Gpu
from assay.worker.wire import Failure

# ONNX's number for each of its types that numpy can hold.
TYPES = {"FLOAT": 1, "UINT8": 2, "INT8": 3, "INT32": 6, "INT64": 7, "BOOL": 9, "HALF": 10, "BF16": 16, "FP8": 17}


class Log(trt.ILogger):  # type: ignore[misc]
    """TensorRT says that a call failed by its result, and why only here."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.ERROR):
            self.errors.append(message)

    def require(self, result: Any, what: str) -> Any:
        errors, self.errors = self.errors, []
        if result is None or result is False:
            raise Failure("refused", f"TensorRT cannot {what}: {' '.join(errors) or 'it gave no reason'}")
        return result


class Output(trt.IOutputAllocator):  # type: ignore[misc]
    """Memory for an output whose shape may be known only while the model runs."""

    def __init__(self, gpu: Gpu) -> None:
        trt.IOutputAllocator.__init__(self)
        self.gpu, self.buffer = gpu, Buffer(gpu, 0)
        self.shape: tuple[int, ...] = ()

    def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
        self.buffer = Buffer(self.gpu, size)
        return self.buffer.address

    def reallocate_output_async(self, name: str, memory: int, size: int, alignment: int, stream: int) -> int:
        return self.reallocate_output(name, memory, size, alignment)

    def notify_shape(self, name: str, shape: Any) -> None:
        self.shape = tuple(shape)


class Listener(trt.IDebugListener):  # type: ignore[misc]
    def __init__(self, gpu: Gpu, wanted: set[str]) -> None:
        trt.IDebugListener.__init__(self)
        self.gpu, self.wanted = gpu, wanted
        self.seen: dict[str, Array] = {}

    def process_debug_tensor(self, address: int, location: Any, kind: Any, shape: Any, name: str, stream: int) -> None:
        if name in self.wanted and kind.name in TYPES and location == trt.TensorLocation.DEVICE:
            self.gpu.wait(stream)
            self.seen[name] = self.gpu.download(address, tuple(shape), dtype_of(TYPES[kind.name]))


class Execution:
    def __init__(self, engine: Any, gpu: Gpu, log: Log, inner: set[str]) -> None:
        """Of `inner`, it shows the tensors that were marked for debugging when the engine was built."""
        self.engine, self.gpu, self.log = engine, gpu, log
        self.context = log.require(engine.create_execution_context(), "make a context")
        self.names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        for name in self.names:
            if (
                engine.get_tensor_format(name) != trt.TensorFormat.LINEAR
                or engine.get_tensor_dtype(name).name not in TYPES
            ):
                raise Failure("refused", f'its tensor "{name}" is packed, or not in the linear format')
        self.listener = Listener(gpu, inner)
        if inner:
            self.context.set_debug_listener(self.listener)
            self.context.set_all_tensors_debug_state(True)
            if hasattr(self.context, "unfused_tensors_debug_state"):
                self.context.unfused_tensors_debug_state = True

    def dtype(self, name: str) -> np.dtype[Any]:
        return dtype_of(TYPES[self.engine.get_tensor_dtype(name).name])

    def bind(self, name: str, array: Array) -> Array | Buffer:
        """What it returns must live through the run. Sizes that are given as a tensor stay on the host."""
        if self.engine.get_tensor_location(name) == trt.TensorLocation.HOST:
            self.context.set_tensor_address(name, array.ctypes.data)
            return array
        buffer = self.gpu.upload(array)
        self.context.set_tensor_address(name, buffer.address)
        return buffer

    def __call__(self, feeds: dict[str, Array]) -> dict[str, Array]:
        inputs = [name for name in self.names if self.engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]
        bound = []
        for name in inputs:
            if name not in feeds or feeds[name].dtype != self.dtype(name):
                raise Failure("refused", f'its input "{name}" of {self.dtype(name)} is not the ONNX model\'s')
            self.log.require(self.context.set_input_shape(name, feeds[name].shape), f'take the shape of "{name}"')
            bound.append(self.bind(name, feeds[name]))

        on_host, on_device = dict[str, Array](), dict[str, Output]()
        for name in self.names:
            if name not in inputs and self.engine.get_tensor_location(name) == trt.TensorLocation.HOST:
                on_host[name] = np.empty(tuple(self.context.get_tensor_shape(name)), self.dtype(name))
                self.bind(name, on_host[name])
            elif name not in inputs:
                on_device[name] = Output(self.gpu)
                self.context.set_tensor_address(name, 0)
                self.context.set_output_allocator(name, on_device[name])

        self.listener.seen = {}
        self.log.require(self.context.execute_async_v3(self.gpu.stream), "run the model")
        self.gpu.wait(self.gpu.stream)
        for name, output in on_device.items():
            on_host[name] = self.gpu.download(output.buffer.address, output.shape, self.dtype(name))
        return self.listener.seen | on_host
