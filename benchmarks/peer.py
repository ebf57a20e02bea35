"""Polygraphy's layer-wise comparison, through its Python API and at its default tolerances."""

from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from polygraphy import constants
from polygraphy.backend.onnx import modify_outputs
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import CompareFunc, IterationResult
from polygraphy.logger import G_LOGGER

G_LOGGER.module_severity = G_LOGGER.CRITICAL
onnxruntime.set_default_logger_severity(3)  # errors only

Tensors = dict[str, Any]


def with_all_outputs(model: Path) -> onnx.ModelProto:
    marked: onnx.ModelProto = modify_outputs(onnx.load(model), outputs=constants.MARK_ALL)
    return marked


def run_all_tensors(model: Path, feeds: Tensors) -> Tensors:
    with OnnxrtRunner(SessionFromOnnx(with_all_outputs(model).SerializeToString())) as runner:
        return dict(runner.infer(feeds))


def failing_tensors(got: Tensors, expected: Tensors) -> list[str]:
    """In the order of `expected`. Tensors that are equal are passed over, which saves time and changes nothing."""
    names = [name for name, tensor in expected.items() if name in got and (got[name] != tensor).any()]
    if not names:
        return []
    results = [IterationResult({name: tensors[name] for name in names}) for tensors in (got, expected)]
    outcome = CompareFunc.simple()(*results)
    return [name for name in names if not outcome[name]]
