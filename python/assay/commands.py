"""A function for each command of the program, whose flags are its keyword arguments. See docs/reference/python.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from assay import quantizing, reports, timing
from assay._files import Inputs, Location, Model, Scratch, Tensors, load_tensors, scratch
from assay._options import (
    Advising,
    Diffing,
    ForCI,
    Names,
    OfModel,
    OneSample,
    Packaging,
    Quantizing,
    Running,
    Samples,
    Shapes,
    Spreading,
    Threads,
    Timing,
    Verifying,
    spelt,
)
from assay._program import Answer, Error, call

if TYPE_CHECKING:
    from typing import Unpack

R = TypeVar("R", bound=reports.Report)


def _report(
    kind: type[R],
    command: str,
    files: Scratch,
    paths: Sequence[Location | None],
    flags: Mapping[str, Any],
    answer: Answer | None = None,
) -> R:
    try:
        data, text, status = call(command, [Path(path) for path in paths if path], spelt(flags), files.folder, answer)
    except Error as error:
        raise files.hidden_in(error) from None
    return reports.read(kind, data | {"data": data, "text": files.hide(text), "status": status})


def verify(
    model: Model,
    engine: Names = (),
    inputs: Inputs | None = None,
    *,
    compiled: Location | None = None,
    **options: Unpack[Verifying],
) -> reports.VerifyReport:
    """Says whether each engine, by default ONNX Runtime, computes the model correctly."""
    with scratch() as files:
        flags = {"engine": engine, "inputs": files.tensors(inputs), **options}
        return _report(reports.VerifyReport, "verify", files, [files.model(model), compiled], flags)


def verify_many(
    models: Sequence[Model], engine: Names = (), inputs: Inputs | None = None, **options: Unpack[Verifying]
) -> reports.ManyReport:
    """The same for several models, with one summary. One that cannot be read is in `models` with its `error`."""
    with scratch() as files:
        flags = {"engine": engine, "inputs": files.tensors(inputs), **options}
        paths = [files.model(model, f"model{index}") for index, model in enumerate(models)]
        return _report(reports.ManyReport, "verify", files, paths, flags)


def package(
    model: Model,
    for_: Literal["triton", "kserve", "k8s", "docker"],
    output: Location | None = None,
    *,
    engine: str | None = None,
    inputs: Inputs | None = None,
    verify: bool = True,
    **options: Unpack[Packaging],
) -> reports.PackageReport:
    """Writes what a cluster or a container needs to serve the model."""
    with scratch() as files:
        flags = {"for": for_, "output": output, "engine": engine, "inputs": files.tensors(inputs)}
        flags_given = {**flags, "no_verify": not verify, **options}
        return _report(reports.PackageReport, "package", files, [files.model(model)], flags_given)


def inspect(
    model: Model,
    inputs: Inputs | None = None,
    *,
    ir: bool = False,
    node: Names = (),
    tensor: Names = (),
    from_: Names = (),
    to: Names = (),
    output: Location | None = None,
    **options: Unpack[OneSample],
) -> reports.InspectReport:
    """Says what is in a model, or cuts the part between `from_` and `to` out to `output`."""
    with scratch() as files:
        flags = {"inputs": files.tensors(inputs), "ir": ir, "node": node, "tensor": tensor, "from": from_, "to": to}
        return _report(
            reports.InspectReport, "inspect", files, [files.model(model)], {**flags, "output": output, **options}
        )


def lint(
    model: Model | None,
    target: Names = (),
    *,
    select: Names = (),
    ignore: Names = (),
    shape: Shapes = (),
    fix: bool = False,
    output: Location | None = None,
    **options: Unpack[OfModel],
) -> reports.LintReport:
    """Says what is wrong with a model. Without one, the report has only what is known of each target."""
    with scratch() as files:
        path = None if model is None else files.model(model)
        if fix and output is None and path is not None and path.parent == files.folder:
            raise ValueError("a model in memory is not repaired in place, so give output=PATH")
        flags = {"target": target, "select": select, "ignore": ignore, "shape": shape, "fix": fix, "output": output}
        return _report(reports.LintReport, "lint", files, [path], {**flags, **options})


def diff(a: Model, b: Model, inputs: Inputs | None = None, **options: Unpack[Diffing]) -> reports.DiffReport:
    """Says whether two models compute the same, and if not, where they part."""
    with scratch() as files:
        flags = {"inputs": files.tensors(inputs), **options}
        return _report(reports.DiffReport, "diff", files, [files.model(a, "a"), files.model(b, "b")], flags)


def compare(
    expected: Tensors,
    actual: Tensors,
    *,
    mode: Literal["strict", "loose", "statistical", "auto"] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    model: Model | None = None,
    top_k: int | None = None,
    ignore_types: bool = False,
    **options: Unpack[ForCI],
) -> reports.CompareReport:
    """Says how far tensors are from the expected ones."""
    with scratch() as files:
        flags = {"mode": mode, "rtol": rtol, "atol": atol, "top_k": top_k, "ignore_types": ignore_types, **options}
        paths = [files.tensors(expected, "expected"), files.tensors(actual, "actual")]
        flags["model"] = None if model is None else files.model(model)
        return _report(reports.CompareReport, "compare", files, paths, flags)


def run(
    model: Model,
    engine: str | None = None,
    inputs: Inputs | None = None,
    *,
    compiled: Location | None = None,
    output: Location | None = None,
    all_tensors: bool = False,
    format: Literal["npy", "bin"] | None = None,
    mapping: Location | None = None,
    **options: Unpack[Running],
) -> reports.RunReport:
    """Runs a model. Without `output`, the report holds the results as arrays."""
    with scratch() as files:
        own = files.folder / ("outputs.npz" if all_tensors else "outputs")
        if not all_tensors:
            own.mkdir()
        flags = {"engine": engine, "inputs": files.tensors(inputs), "output": output or own, "all_tensors": all_tensors}
        flags |= {"format": format, "mapping": mapping}
        report = _report(reports.RunReport, "run", files, [files.model(model), compiled], {**flags, **options})
        for sample in report.samples if output is None else ():
            sample.arrays, sample.saved_to = load_tensors(sample.saved_to), ""
        return report


def conform(
    engine: str | None = None,
    *,
    op: Names = (),
    type: Names = (),
    opset: int | None = None,
    budget: float | None = None,
    rounds: int | None = None,
    seed: int | None = None,
    state: Location | None = None,
    junit: Location | None = None,
    html: Location | None = None,
    reproducers: Location | None = None,
    **options: Unpack[Spreading],
) -> reports.ConformReport:
    """Says which operators an engine gets right."""
    flags = {"engine": engine, "op": op, "type": type, "opset": opset, "budget": budget, "rounds": rounds, "seed": seed}
    flags |= {"state": state, "junit": junit, "html": html, "reproducers": reproducers}  # type: ignore[dict-item]
    with scratch() as files:
        return _report(reports.ConformReport, "conform", files, [], {**flags, **options})


def optimize(
    model: Model,
    output: Location | None = None,
    *,
    target: Names = (),
    only: Names = (),
    skip: Names = (),
    fold_limit: float | None = None,
    inputs: Inputs | None = None,
    verify: bool = True,
    **options: Unpack[Samples],
) -> reports.OptimizeReport:
    """Makes a model simpler, checking each rewrite and then the whole."""
    with scratch() as files:
        flags = {"output": output, "target": target, "only": only, "skip": skip, "fold_limit": fold_limit}
        more = {"inputs": files.tensors(inputs), "no_verify": not verify}
        return _report(reports.OptimizeReport, "optimize", files, [files.model(model)], {**flags, **more, **options})


def convert(
    model: Model,
    output: Location | None = None,
    *,
    to: str | None = None,
    opset: int | None = None,
    budget: float | None = None,
    external_data: bool = False,
    one_file: bool = False,
    engine: str | None = None,
    inputs: Inputs | None = None,
    verify: bool = True,
    **options: Unpack[Running],
) -> reports.ConvertReport:
    """Saves a model in another form, and checks the result."""
    with scratch() as files:
        flags = {"output": output, "to": to, "engine": engine, "inputs": files.tensors(inputs), "no_verify": not verify}
        more = {"opset": opset, "budget": budget, "external_data": external_data, "one_file": one_file}
        return _report(reports.ConvertReport, "convert", files, [files.model(model)], {**flags, **more, **options})


def quantize(
    model: Model,
    data: quantizing.Data | None = None,
    output: Location | None = None,
    *,
    target: str = "ort",
    holdout: quantizing.Data | None = None,
    metric: Literal["auto", "top1", "cosine", "divergence", "agreement"] | quantizing.Metric = "auto",
    samples: int = 0,
    equalize: bool = True,
    bias_correction: bool = True,
    verify: bool = True,
    **options: Unpack[Quantizing],
) -> quantizing.QuantizeReport:
    """Makes the fastest INT8 model that keeps its accuracy."""
    with scratch() as files:
        spool = quantizing.Spool(files.folder, metric if callable(metric) else None)
        calibrating, held = samples or quantizing.USUAL_SAMPLES, options.get("holdout_samples", quantizing.MOST_HELD)
        flags = {
            "data": spool.path_of(data, "data", calibrating + (held if holdout is None else 0)),
            "holdout": spool.path_of(holdout, "holdout", held),
            "output": output,
            "target": target,
            "metric": "python" if callable(metric) else metric,
            "samples": samples,
            "no_equalize": not equalize,
            "no_bias_correction": not bias_correction,
            "no_verify": not verify,
            **options,
        }
        answer = spool.answer if callable(metric) else None
        return _report(quantizing.QuantizeReport, "quantize", files, [files.model(model)], flags, answer)


def bench(
    model: Model,
    engine: Names = (),
    inputs: Inputs | None = None,
    *,
    with_: Sequence[Model] = (),
    compiled: Location | None = None,
    verify: bool = True,
    **options: Unpack[Timing],
) -> timing.BenchReport:
    """Times engines on a model in turns, and verifies what they compute."""
    with scratch() as files:
        others = [files.model(each, f"other {index + 1}") for index, each in enumerate(with_)]
        flags = {"engine": engine, "inputs": files.tensors(inputs), "with": others, "no_verify": not verify, **options}
        return _report(timing.BenchReport, "bench", files, [files.model(model), compiled], flags)


def advise(
    model: Model, engine: Names = (), inputs: Inputs | None = None, **options: Unpack[Advising]
) -> timing.AdviseReport:
    """Says which engine and settings to ship, for a goal."""
    with scratch() as files:
        flags = {"engine": engine, "inputs": files.tensors(inputs), **options}
        report = _report(timing.AdviseReport, "advise", files, [files.model(model)], flags)
        report.code = files.hide(report.code)
        return report


def engines(engine: Names = (), **options: Unpack[Threads]) -> reports.EnginesReport:
    """Says which engines work here."""
    with scratch() as files:
        return _report(reports.EnginesReport, "engines", files, [], {"engine": engine, **options})
