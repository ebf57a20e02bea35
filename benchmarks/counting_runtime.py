"""ONNX Runtime as a Python class, which notes how many bytes of weights each model that it loads has."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

import assay


def weight_bytes(model: onnx.ModelProto) -> int:
    return sum(len(weight.raw_data) for weight in model.graph.initializer)


class Counting(assay.Runtime):
    def __init__(self, log: str) -> None:
        self.log = Path(log)

    def load(self, model: bytes) -> Callable[[Any], Any]:
        with self.log.open("a") as file:
            print(weight_bytes(onnx.load_from_string(model)), file=file)
        session = onnxruntime.InferenceSession(model)
        return lambda feeds: session.run(None, feeds)
