"""What a Python class needs in order to be an engine: `--engine python:class=my_chip.py:MyChip`.

The class is made in a process of its own, with the engine's other options as keyword arguments. It may derive from
`Runtime` or from `Kernels`, or only have the same method.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Node:
    name: str
    op: str  # "Conv", "com.microsoft.Gelu"
    opset: int  # of that operator's domain
    attributes: Mapping[str, Any]  # numbers, strings, lists of them, and arrays; without ONNX's defaults
    outputs: Sequence[Array | None]  # arrays of the types and shapes that the results must have


class Engine:
    name = ""  # by default the class's
    version = ""
    device = "CPU"
    precision = ""  # what float32 is computed in: "fp32", "tf32", "bf16" or "fp16"; if empty, that is measured


class Runtime(Engine, ABC):
    @abstractmethod
    def load(self, model: bytes) -> Callable[[dict[str, Array]], Sequence[Array] | Mapping[str, Array]]:
        """Takes a serialised ONNX model: the user's, or one of many parts of it.

        The function that it returns takes the inputs by name, and gives the outputs in order or by name.
        """


class Kernels(Engine, ABC):
    operators: Collection[str] = ()  # the reference computes the nodes of all others

    @abstractmethod
    def compute(self, node: Node, inputs: Sequence[Array | None]) -> Sequence[Array | None] | None:
        """The node's outputs, or None to leave it to the reference. An optional input that is left out is None."""
