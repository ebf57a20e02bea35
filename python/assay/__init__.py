"""assay takes an ONNX model from PyTorch to an engine, and checks each step. The work is done by its program."""

import importlib
from typing import TYPE_CHECKING

from assay._program import Error, program
from assay.engine import Kernels, Node, Runtime

if TYPE_CHECKING:
    from assay._custom import verify_many
    from assay.asserts import assert_close, assert_verified
    from assay.commands import (
        advise,
        bench,
        compare,
        conform,
        convert,
        diff,
        engines,
        evaluate,
        inspect,
        lint,
        optimize,
        package,
        probe,
        quantize,
        repair,
        run,
        verify,
    )
    from assay.exporting.export import export
    from assay.exporting.report import ExportError, ExportReport, ExportWarning
    from assay.reports import Finding
    from assay.serving import Server, serve
    from assay.viewer import Viewer, view

__all__ = [
    "Error",
    "ExportError",
    "ExportReport",
    "ExportWarning",
    "Finding",
    "Kernels",
    "Node",
    "Runtime",
    "Server",
    "Viewer",
    "advise",
    "assert_close",
    "assert_verified",
    "bench",
    "compare",
    "conform",
    "convert",
    "diff",
    "engines",
    "evaluate",
    "export",
    "inspect",
    "lint",
    "optimize",
    "package",
    "probe",
    "program",
    "quantize",
    "repair",
    "run",
    "serve",
    "verify",
    "verify_many",
    "view",
]


def __getattr__(name: str) -> object:
    """Each worker imports this package, and only `export` needs PyTorch."""
    modules = ("reports", "commands", "_custom", "asserts", "viewer", "serving", "exporting.report", "exporting.export")
    if name in modules:
        return importlib.import_module(f"assay.{name}")
    for module in modules if name in __all__ else ():
        if found := getattr(importlib.import_module(f"assay.{module}"), name, None):
            return found
    raise AttributeError(f"module 'assay' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
