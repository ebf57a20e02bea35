"""From a PyTorch module to a checked ONNX file, and on to engines."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from assay import commands
from assay._call import Names
from assay._files import Location
from assay._program import Error
from assay._scratch import scratch_folder
from assay.exporting.caching import keeps_cache, with_cache
from assay.exporting.checks import BRANCH_HELP, Checks, frozen_help, source_at
from assay.exporting.placing import move_model, require_free
from assay.exporting.report import ExportError, ExportReport, ExportWarning, Step, text_of
from assay.exporting.watch import Course, run
from assay.exporting.writer import Request, write
from assay.reports import Finding, Run

# Later opsets have operators for whole layers, which engines take only in some forms.
USUAL_OPSET = 20


def export(
    model: torch.nn.Module,
    args: Any,
    path: Location,
    *,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamic_shapes: Any = None,
    opset_version: int | None = None,
    dynamo: bool = True,
    target: Names = (),
    engines: Names = (),
    raises: bool = True,
    **options: Any,
) -> ExportReport:
    """Exports a module as `torch.onnx.export` does, lints the file, and checks it against the module.

    `target`, such as "tensorrt:8.6", chooses the opset and is linted for. Each of `engines` is verified on the example.
    A Hugging Face decoder is exported with its cache.
    A wrong step raises ExportError, unless `raises` is false. Further options go to `torch.onnx.export`.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"assay.export takes a torch.nn.Module, not {type(model).__name__}")
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"{path} is a folder" if path.is_dir() else f"there is no folder {path.parent}")
    opset = opset_version or options.pop("opset", None) or opset_for(target)
    options = {"verbose": False, **options, "dynamo": dynamo, "opset_version": opset}
    options |= {"input_names": input_names, "output_names": output_names}
    options |= {"dynamic_axes": dynamic_axes, "dynamic_shapes": dynamic_shapes}
    require_free(path, [f"{path.name}.data"] if dynamo and options.get("external_data", True) else [])
    args, kwargs = args if isinstance(args, tuple | list) else (args,), kwargs or {}
    has_cache = keeps_cache(model, kwargs, bool(input_names or dynamic_axes or dynamic_shapes))
    if has_cache:
        model, args, named = with_cache(model, args, kwargs)
        kwargs, options = {}, options | named
    request = Request.of(model, args, kwargs, options)

    first = run(model, request.example)
    findings = training_findings(request, first)
    try:
        written = write(request, path)
    except (OSError, Error):
        raise
    except Exception as error:  # PyTorch's exporters fail in many ways.
        failure = failure_of(error, first)
        report = ExportReport(path, steps=[Step("PyTorch to ONNX", "wrong", failure.message, [*findings, failure])])
        if raises:
            raise ExportError(report) from error
        return report

    obstacles = lower_opset(path, opset) if opset else []
    linted = commands.lint(path, target)
    if "ir-version" in linted.fixable:
        commands.lint(path, target, select="ir-version", fix=True)
        linted = commands.lint(path, target)
    if opset and linted.opset != opset:
        message = f"opset {opset} was asked for, and PyTorch wrote opset {linted.opset}"
        help = "assay could not convert it either; dynamo=False writes older opsets directly"
        findings.append(Finding(rule="wrong-opset", message=message, details=obstacles, help=help))
    checks = Checks(request, written, path, commands.inspect(path), first)
    shown = [each for each in linted.findings if each.severity != "note"]
    summary = ", ".join(dict.fromkeys(each.rule for each in shown)) or "nothing was found"
    report = ExportReport(path, linted.opset, [checks.step(findings), Step("lint", linted.verdict, summary, shown)])
    if engines:
        report.verify = commands.verify(path, engines, None if has_cache else checks.feeds(request.example))
        report.steps += map(step_of, report.verify.runs)

    if raises and report.verdict == "wrong":
        raise ExportError(report)
    for finding in report.findings if raises else ():
        if finding.severity == "warning":
            warnings.warn(text_of(finding), ExportWarning, stacklevel=2)
    return report


def opset_for(target: Names) -> int | None:
    limits = [each.newest_opset or USUAL_OPSET for each in commands.lint(None, target).targets] if target else []
    return min(USUAL_OPSET, *limits) if limits else None


def lower_opset(path: Path, opset: int) -> list[str]:
    """Converts a file that PyTorch has left at another opset, or says why it cannot."""
    if commands.inspect(path).opsets.get("") == opset:
        return []
    try:
        with scratch_folder(path.parent) as folder:
            # The whole is checked against PyTorch afterwards.
            findings = commands.convert(path, folder / path.name, to="onnx", opset=opset, verify=False).findings
            if (folder / path.name).exists():
                move_model(folder, path)
    except Error as error:
        return [error.message]
    return [": ".join([each.message, *each.details]) for each in findings]


def training_findings(request: Request, evaluated: Course) -> list[Finding]:
    """A module that was never put in evaluation mode is no trouble unless it computes something else there."""
    training = {name: module for name, module in request.model.named_modules() if module.training}
    if not training:
        return []
    try:
        outputs = run(request.model, request.example, evaluates=False).outputs
        pairs = zip(outputs, evaluated.outputs, strict=True)
        if all(torch.equal(own.nan_to_num(), other.nan_to_num()) for own, other in pairs):
            return []
    except (RuntimeError, ValueError):  # BatchNorm refuses a batch of one in that mode.
        pass
    layers = [
        name
        for name, module in training.items()
        if "Dropout" in type(module).__name__ or hasattr(module, "running_mean")
    ]
    details = (
        [f"that affects {', '.join(layers[:4])}{f' and {len(layers) - 4} more' if layers[4:] else ''}"]
        if any(layers)
        else []
    )
    return [
        Finding(
            rule="training-mode",
            severity="warning",
            message="the module is in training mode, so it was exported and checked as in evaluation mode",
            details=details,
            help="call model.eval(); until then its own results differ from the file's",
        )
    ]


def failure_of(error: BaseException, course: Course) -> Finding:
    while error.__cause__ is not None:
        error = error.__cause__
    words = [line[:300] for line in f"{type(error).__name__}: {error}".splitlines() if line.strip()][:3]
    if re.search("specialized|conflicts between user-specified ranges", str(error)):
        message = "an axis was to be dynamic, but PyTorch finds that the code fixes its size"
        return Finding(rule="frozen-axis", message=message, details=words, help=frozen_help())
    if "DataDependent" in type(error).__name__ and course.decisions:
        message = "the code decides by a tensor's values, which PyTorch cannot export"
        return Finding(
            rule="baked-branch",
            message=message,
            details=words,
            sources=[source_at(course.decisions[0][0])],
            help=BRANCH_HELP,
        )
    help = "the exception's cause has all that PyTorch says; its other exporter (dynamo=False, or True) may succeed"
    return Finding(rule="export-failed", message="PyTorch could not export the module", details=words, help=help)


def step_of(run: Run) -> Step:
    faults = [each.message for each in run.findings if each.severity != "note"]
    errors = [each.message for each in run.findings if each.severity == "error"]
    summary = (
        f"{run.nodes_judged} nodes are right in {run.engine.precision}" if run.verdict == "ok" else (errors + faults)[0]
    )
    return Step(f"ONNX to {run.spec}", run.verdict, summary, run.findings)
