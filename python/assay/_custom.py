"""The commands that need more of Python than a call of the program.

A function here that has a command's name is the body of the generated one, and gets all its arguments by name.
"""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from assay import _options, quantizing, reports
from assay._call import Command, Names, R
from assay._files import Inputs, Model, Scratch, load_tensors, scratch

if TYPE_CHECKING:
    from typing import Unpack


def verify_many(
    models: Sequence[Model],
    engine: Names | None = None,
    inputs: Inputs | None = None,
    **options: Unpack[_options.VerifyOptions],
) -> reports.ManyReport:
    """Verify several models, with one summary. One that cannot be read is in `models` with its `error`."""
    with scratch() as files:
        paths = [files.model(model, f"model{index}") for index, model in enumerate(models)]
        given = {"model": paths, "engine": engine, "inputs": inputs, **options}
        if len(paths) > 1:
            return _options.VERIFY.run_in(files, reports.ManyReport, given)
        # Given one model, the program prints the report on that alone.
        one = _options.VERIFY.run_in(files, reports.VerifyReport, given)
    return reports.ManyReport(
        data=one.data, text=one.text, status=one.status, verdict=one.verdict, models=[], runs=one.runs
    )


def lint(given: dict[str, Any]) -> reports.LintReport:
    is_in_memory = not isinstance(given["model"], str | os.PathLike | None)
    if is_in_memory and given.get("fix") and given.get("output") is None:
        raise ValueError("a model in memory is not repaired in place, so give output=PATH")
    return _options.LINT.run(reports.LintReport, given)


def run(given: dict[str, Any]) -> reports.RunReport:
    """Without `output`, the report holds the results as arrays."""
    if given.get("output"):
        return _options.RUN.run(reports.RunReport, given)
    with scratch() as files:
        output = files.folder / ("outputs.npz" if given.get("all_tensors") else "outputs")
        if not given.get("all_tensors"):
            output.mkdir()
        report = _options.RUN.run_in(files, reports.RunReport, given | {"output": output})
        for sample in report.samples:
            if sample.saved_to:
                sample.arrays, sample.saved_to = load_tensors(sample.saved_to), ""
        return report


def quantize(given: dict[str, Any]) -> reports.QuantizeReport:
    """Samples may come from an iterable, and the metric may be a function."""
    metric = given["metric"] if callable(given.get("metric")) else None
    holdout = given.get("holdout")
    calibrating = given.get("samples") or quantizing.USUAL_SAMPLES
    held = given.get("holdout_samples") or quantizing.MOST_HELD
    with scratch() as files:
        spool = quantizing.Spool(files.folder, metric)
        spooled = {
            "data": spool.path_of(given["data"], "data", calibrating + (held if holdout is None else 0)),
            "holdout": spool.path_of(holdout, "holdout", held),
            "metric": "python" if metric else given.get("metric"),
        }
        answer = spool.answer if metric else None
        return _options.QUANTIZE.run_in(files, reports.QuantizeReport, given | spooled, answer)


def _measured(
    command: Command, kind: type[R], given: dict[str, Any], files: Scratch, most: float = quantizing.MOST_HELD
) -> R:
    """Runs a command whose samples may come from an iterable, and whose metric may be a function."""
    metric = given["metric"] if callable(given.get("metric")) else None
    spool = quantizing.Spool(files.folder, metric)
    spooled = {
        "data": spool.path_of(given.get("data"), "data", most),
        "metric": "python" if metric else given.get("metric"),
    }
    return command.run_in(files, kind, given | spooled, spool.answer if metric else None)


def evaluate(given: dict[str, Any]) -> reports.EvaluateReport:
    with scratch() as files:
        return _measured(_options.EVALUATE, reports.EvaluateReport, given, files, given.get("samples") or math.inf)


def repair(given: dict[str, Any]) -> reports.RepairReport:
    with scratch() as files:
        return _measured(_options.REPAIR, reports.RepairReport, given, files)


def convert(given: dict[str, Any]) -> reports.ConvertReport:
    with scratch() as files:
        return _measured(_options.CONVERT, reports.ConvertReport, given, files)


def advise(given: dict[str, Any]) -> reports.AdviseReport:
    """The code that is advised must not name the temporary folder of a model in memory."""
    with scratch() as files:
        report = _measured(_options.ADVISE, reports.AdviseReport, given, files)
        report.code = files.hide(report.code)
        return report
