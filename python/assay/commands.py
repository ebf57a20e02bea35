"""A function for each command. See docs/reference/python.md.

`make docs` writes this file from the declarations in src/assay/cli/. Do not edit it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from assay import _custom, _options, reports
from assay._call import Names
from assay._files import Inputs, Location, Model, Tensors
from assay.quantizing import Data

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Unpack


def verify(
    model: Model, engine: Names | None = None, inputs: Inputs | None = None, **options: Unpack[_options.VerifyOptions]
) -> reports.VerifyReport:
    """Say whether an engine computes a model correctly, and if not, at which node."""
    return _options.VERIFY.run(reports.VerifyReport, {"model": model, "engine": engine, "inputs": inputs, **options})


def inspect(
    model: Model, inputs: Inputs | None = None, **options: Unpack[_options.InspectOptions]
) -> reports.InspectReport:
    """Say what is in a model: inputs, operators, shapes, parameters, FLOPs and memory."""
    return _options.INSPECT.run(reports.InspectReport, {"model": model, "inputs": inputs, **options})


def lint(
    model: Model | None = None, target: Names | None = None, **options: Unpack[_options.LintOptions]
) -> reports.LintReport:
    """Say what is wrong with a model, before any engine sees it."""
    return _custom.lint({"model": model, "target": target, **options})


def diff(
    a: Model, b: Model, inputs: Inputs | None = None, **options: Unpack[_options.DiffOptions]
) -> reports.DiffReport:
    """Say whether two models compute the same, and if not, where they first part."""
    return _options.DIFF.run(reports.DiffReport, {"a": a, "b": b, "inputs": inputs, **options})


def compare(expected: Tensors, actual: Tensors, **options: Unpack[_options.CompareOptions]) -> reports.CompareReport:
    """Say how far the tensors in two files agree, or how one was made from a picture."""
    return _options.COMPARE.run(reports.CompareReport, {"expected": expected, "actual": actual, **options})


def run(
    model: Model, engine: str | None = None, inputs: Inputs | None = None, **options: Unpack[_options.RunOptions]
) -> reports.RunReport:
    """Run a model, and show or save its outputs."""
    return _custom.run({"model": model, "engine": engine, "inputs": inputs, **options})


def conform(engine: str | None = None, **options: Unpack[_options.ConformOptions]) -> reports.ConformReport:
    """Say which operators an engine gets right, in each type."""
    return _options.CONFORM.run(reports.ConformReport, {"engine": engine, **options})


def probe(
    engine: str | None = None, output: Location | None = None, **options: Unpack[_options.ProbeOptions]
) -> reports.ProbeReport:
    """Measure an engine's arithmetic, and write it as a profile."""
    return _options.PROBE.run(reports.ProbeReport, {"engine": engine, "output": output, **options})


def optimize(
    model: Model | None = None, output: Location | None = None, **options: Unpack[_options.OptimizeOptions]
) -> reports.OptimizeReport:
    """Make a model simpler, checking each rewrite and then the whole."""
    return _options.OPTIMIZE.run(reports.OptimizeReport, {"model": model, "output": output, **options})


def repair(
    model: Model, engine: Names | None = None, inputs: Inputs | None = None, **options: Unpack[_options.RepairOptions]
) -> reports.RepairReport:
    """Write an equivalent model that an engine computes correctly."""
    return _custom.repair({"model": model, "engine": engine, "inputs": inputs, **options})


def convert(
    model: Model, output: Location | None = None, **options: Unpack[_options.ConvertOptions]
) -> reports.ConvertReport:
    """Give a model another opset, precision or format, and check the result."""
    return _custom.convert({"model": model, "output": output, **options})


def quantize(
    model: Model, data: Data | None = None, output: Location | None = None, **options: Unpack[_options.QuantizeOptions]
) -> reports.QuantizeReport:
    """Make the fastest INT8 model that keeps its accuracy."""
    return _custom.quantize({"model": model, "data": data, "output": output, **options})


def evaluate(
    model: Model,
    copies: Model | Sequence[Model] | None = None,
    data: Data | None = None,
    **options: Unpack[_options.EvaluateOptions],
) -> reports.EvaluateReport:
    """Say how good models are at their task, and which layers of a copy lose the quality."""
    return _custom.evaluate({"model": model, "copies": copies, "data": data, **options})


def bench(
    model: Model, engine: Names | None = None, inputs: Inputs | None = None, **options: Unpack[_options.BenchOptions]
) -> reports.BenchReport:
    """Time engines on a model in turns, and verify what they compute."""
    return _options.BENCH.run(reports.BenchReport, {"model": model, "engine": engine, "inputs": inputs, **options})


def advise(
    model: Model, engine: Names | None = None, inputs: Inputs | None = None, **options: Unpack[_options.AdviseOptions]
) -> reports.AdviseReport:
    """Say which engine and settings to ship, for a goal."""
    return _custom.advise({"model": model, "engine": engine, "inputs": inputs, **options})


def package(
    model: Model,
    for_: Literal["triton", "kserve", "k8s", "docker"] | None = None,
    output: Location | None = None,
    **options: Unpack[_options.PackageOptions],
) -> reports.PackageReport:
    """Write what Triton, KServe, Kubernetes or Docker needs to serve a model."""
    return _options.PACKAGE.run(reports.PackageReport, {"model": model, "for_": for_, "output": output, **options})


def engines(engine: Names | None = None, **options: Unpack[_options.EnginesOptions]) -> reports.EnginesReport:
    """Show which engines work here, and how to get the others."""
    return _options.ENGINES.run(reports.EnginesReport, {"engine": engine, **options})
