"""What the adapters of MNN, ncnn and LiteRT share. A reproducer holds this text, so it imports nothing of assay."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
Options = Mapping[str, str]

# From the inputs, in order, to the outputs by name. Any further entry is an inner tensor, under the engine's own name.
Network = Callable[[list[Array]], dict[str, Array]]


class Port(NamedTuple):
    """An input or an output, as the ONNX model has it. A size that depends on the data is -1."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None


class Ports(NamedTuple):
    inputs: list[Port]
    outputs: list[Port]


class ConverterError(Exception):
    def __init__(self, words: str, has_crashed: bool = False) -> None:
        super().__init__(words)
        self.has_crashed = has_crashed


def complaints_in(log: str, pattern: str) -> str:
    """The first lines of a converter's log that match, or else its last."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    found = [line for line in dict.fromkeys(lines) if re.search(pattern, line, re.IGNORECASE)]
    return "; ".join(found[:3] or lines[-1:])


def narrowed(array: Array, dtype: Any) -> Array:
    """An input in the type that the engine has for it."""
    with np.errstate(all="ignore"):
        return np.require(array, dtype, "C")


def has_sizes_of(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    return [size for size in shape if size != 1] == [size for size in wanted if size != 1]


def as_declared(array: Array, port: Port) -> Array:
    """These engines have few types, and add or drop axes of one. Any other difference is left for assay to find."""
    if port.shape is not None and has_sizes_of(array.shape, port.shape):
        array = array.reshape(port.shape)
    typed = narrowed(array, port.dtype)
    return typed if port.dtype.kind not in "iu" or np.array_equal(typed, array) else array
