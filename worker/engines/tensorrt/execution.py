"""Runs a TensorRT engine. This follows TensorRT's documentation and source, and has never been run on a GPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from assay.worker.arrays import Array, dtype_of
from assay.worker.engines.tensorrt.cuda import Buffer, Gpu
from assay.worker.engines.tensorrt.library import Log, trt
from assay.worker.wire import Failure

# ONNX's number for each of its types that numpy can hold.
TYPES = {"FLOAT": 1, "UINT8": 2, "INT8": 3, "INT32": 6, "INT64": 7, "BOOL": 9, "HALF": 10, "BF16": 16, "FP8": 17}


class Output(trt.IOutputAllocator):  # type: ignore[misc]
    """Memory for an output whose shape may be known only while the model runs.

    A context keeps each allocator that it was given alive, so there is one for each output, which serves every run.
    """

    def __init__(self, gpu: Gpu) -> None:
        trt.IOutputAllocator.__init__(self)
        self.gpu, self.buffer = gpu, Buffer(gpu, 0)
        self.shape: tuple[int, ...] = ()

    def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
        if size > self.buffer.size:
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
    def __init__(self, engine: Any, gpu: Gpu, log: Log, inner: set[str], context: Any, *kept: Any) -> None:
        """Of `inner`, it shows the tensors that were marked for debugging when the engine was built."""
        self.engine, self.gpu, self.log = engine, gpu, log
        self.context, self.kept = context, kept
        self.names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        for name in self.names:
            if (
                engine.get_tensor_format(name) != trt.TensorFormat.LINEAR
                or engine.get_tensor_dtype(name).name not in TYPES
            ):
                raise Failure("refused", f'its tensor "{name}" is packed, or not in the linear format')
        outputs = [name for name in self.names if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT]
        self.inputs = [name for name in self.names if name not in outputs]
        self.host_outputs = [name for name in outputs if engine.get_tensor_location(name) == trt.TensorLocation.HOST]
        self.allocators = {name: Output(gpu) for name in outputs if name not in self.host_outputs}
        for name, allocator in self.allocators.items():
            self.context.set_output_allocator(name, allocator)
        self.listener = Listener(gpu, inner)
        if inner:
            self.context.set_debug_listener(self.listener)
            self.context.set_all_tensors_debug_state(True)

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
        bound = []
        for name in self.inputs:
            if name not in feeds or feeds[name].dtype != self.dtype(name):
                raise Failure("refused", f'its input "{name}" of {self.dtype(name)} is not the ONNX model\'s')
            self.log.require(self.context.set_input_shape(name, feeds[name].shape), f'take the shape of "{name}"')
            bound.append(self.bind(name, feeds[name]))

        on_host: dict[str, Array] = {}
        for name in self.host_outputs:
            on_host[name] = np.empty(tuple(self.context.get_tensor_shape(name)), self.dtype(name))
            self.bind(name, on_host[name])
        for name in self.allocators:
            self.context.set_tensor_address(name, 0)

        self.listener.seen = {}
        self.log.require(self.context.execute_async_v3(self.gpu.stream), "run the model")
        self.gpu.wait(self.gpu.stream)
        for name, output in self.allocators.items():
            on_host[name] = self.gpu.download(output.buffer.address, output.shape, self.dtype(name))
        return self.listener.seen | on_host
