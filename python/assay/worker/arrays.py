"""The tensors of a message as numpy's arrays."""

from __future__ import annotations

import importlib
import struct
from typing import Any

import numpy as np

from assay.worker.wire import Failure, Message, Reader, as_bytes, packed

Array = np.ndarray[Any, Any]

NOTHING, STRING = -1, 8

# By ONNX's numbers. numpy has the second lot through the package ml_dtypes.
TYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool"}
TYPES |= {10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64", 15: "complex128"}
NARROW = {16: "bfloat16", 17: "float8_e4m3fn", 18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz"}
NUMBERS = {name: number for number, name in (TYPES | NARROW).items()}


def dtype_of(number: int) -> np.dtype[Any]:
    if number in NARROW:
        importlib.import_module("ml_dtypes")
    elif number not in TYPES:
        raise Failure("refused", "numpy has no array for a sequence, or for a type of less than a byte")
    return np.dtype((TYPES | NARROW)[number])


def arrays_in(message: Message) -> list[tuple[str, Array | None]]:
    arrays: list[tuple[str, Array | None]] = []
    for name, kind, data in zip(message.texts("tensor"), message.all("type"), message.all("data"), strict=True):
        number, *shape = struct.unpack(f"<{len(kind) // 8}q", kind)
        if number == NOTHING:
            arrays.append((name, None))
        elif number == STRING:
            arrays.append((name, np.array(list(Reader(data).strings()), object).reshape(shape)))
        else:
            arrays.append((name, np.frombuffer(data, dtype_of(number)).reshape(shape)))
    return arrays


def add_array(message: Message, name: str, value: object) -> None:
    """What is no array, such as a sequence, goes as "not a tensor"."""
    array = np.asarray(None if isinstance(value, list | tuple | dict) else value)
    data: bytes | memoryview = b""
    number = NUMBERS.get(array.dtype.name, 0)
    if number:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    elif array.dtype.kind in "OU" and all(isinstance(each, str) for each in array.flat):
        number, data = STRING, packed(*map(as_bytes, array.flat))
    message.add("tensor", name).add("type", struct.pack(f"<{array.ndim + 1}q", number, *array.shape)).add("data", data)
