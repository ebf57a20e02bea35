"""The little of CUDA's driver that it takes to move tensors. It comes with the GPU's driver, and needs no package."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from assay.worker.arrays import Array
from assay.worker.wire import Failure

# The numbers of two attributes of a device.
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


class Buffer:
    """Memory on the GPU, which is freed with this object."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        address = ctypes.c_uint64()
        gpu.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(max(size, 1)))
        self.address, self.size = address.value, size
        weakref.finalize(self, gpu.driver.cuMemFree_v2, address)


class Gpu:
    def __init__(self, ordinal: int) -> None:
        """Makes that device's primary context current, which is the one that CUDA's runtime uses."""
        self.driver = ctypes.CDLL("libcuda.so.1")
        device, context, stream = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_void_p()
        name = ctypes.create_string_buffer(256)
        self.call("cuInit", 0, cause="missing")
        self.call("cuDeviceGet", ctypes.byref(device), ordinal, cause="missing")
        self.call("cuDeviceGetName", name, len(name), device)
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.call("cuDeviceGetAttribute", ctypes.byref(major), CAPABILITY_MAJOR, device)
        self.call("cuDeviceGetAttribute", ctypes.byref(minor), CAPABILITY_MINOR, device)
        self.capability = 10 * major.value + minor.value
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device, cause="missing")
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreate", ctypes.byref(stream), 0)
        self.name, self.stream = name.value.decode(), stream.value or 0

    def call(self, function: str, *arguments: Any, cause: str = "refused") -> None:
        if status := getattr(self.driver, function)(*arguments):
            reason = ctypes.c_char_p()
            self.driver.cuGetErrorString(status, ctypes.byref(reason))
            raise Failure(cause, f"CUDA's {function} failed: {(reason.value or b'').decode() or status}")

    def wait(self, stream: int) -> None:
        self.call("cuStreamSynchronize", ctypes.c_void_p(stream))

    def upload(self, array: Array) -> Buffer:
        dense, buffer = np.ascontiguousarray(array), Buffer(self, array.nbytes)
        if dense.nbytes:
            source = ctypes.c_void_p(dense.ctypes.data)
            self.call("cuMemcpyHtoD_v2", ctypes.c_uint64(buffer.address), source, ctypes.c_size_t(dense.nbytes))
        return buffer

    def download(self, address: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        array = np.empty(shape, dtype)
        if array.nbytes:
            target = ctypes.c_void_p(array.ctypes.data)
            self.call("cuMemcpyDtoH_v2", target, ctypes.c_uint64(address), ctypes.c_size_t(array.nbytes))
        return array
