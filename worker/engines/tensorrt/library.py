"""TensorRT, or else TensorRT for RTX, which has the same Python API under another name."""

from __future__ import annotations

import importlib
import importlib.util
import re
from typing import Any

from assay.worker.wire import Failure

IS_RTX = importlib.util.find_spec("tensorrt") is None and importlib.util.find_spec("tensorrt_rtx") is not None
trt: Any = importlib.import_module("tensorrt_rtx" if IS_RTX else "tensorrt")

# What changes with the rest of the graph, or tells only of TensorRT's own source. A refusal is traced to its nodes for
# as long as its words stay the same.
INCIDENTAL = re.compile(r"\{ForeignNode\[.*?\]\}| ?In \S+ at \S+:\d+|\[\w+\.cpp::[^\]]*\] ")


def rtx_runs_on(capability: int) -> bool:
    """TensorRT for RTX runs on the GPUs that it lists and on later ones, so not on an H100 or a B200."""
    listed = [int(name[2:]) for name in trt.ComputeCapability.__members__ if name.startswith("SM")]
    return capability in listed or capability > max(listed)


def plain(message: str) -> str:
    return " ".join(INCIDENTAL.sub("", message).split())


class Log(trt.ILogger):  # type: ignore[misc]
    """TensorRT says that a call failed by its result, and why only here."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.ERROR):
            self.errors.append(plain(message))

    def require(self, result: Any, what: str) -> Any:
        errors, self.errors = self.errors, []
        if result is None or result is False:
            raise Failure("refused", f"TensorRT cannot {what}: {' '.join(errors) or 'it gave no reason'}")
        return result
