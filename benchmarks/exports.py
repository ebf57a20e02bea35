"""Exports each PyTorch model of the zoo through `assay.export`, and lints and inspects each file of the zoo."""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import zoo
from common import ROOT, ZOO, print_header, print_row

sys.path.insert(0, str(ROOT / "python"))

import assay


def shapes_in(model: Path) -> str:
    content = assay.inspect(model)
    return f"{content.tensors - len(content.unknown_shapes)} of {content.tensors}"


def measure(models: Sequence[Path]) -> None:
    print_header("Export", "Model", "Verdict", "Checked against PyTorch", "Shapes known", "Time")
    for name in (model.parent.name for model in models if model.parent.name in zoo.MODULES):
        module, feeds, options = zoo.MODULES[name]()
        if "dynamic_shapes" not in options:
            feeds = {key: tensor.repeat(2, *[1] * (tensor.dim() - 1)) for key, tensor in feeds.items()}
            options["dynamic_axes"] = {key: {0: "batch"} for key in feeds}
        with tempfile.TemporaryDirectory() as scratch:
            start, path = time.perf_counter(), Path(scratch, "model.onnx")
            report = assay.export(
                module.eval(), tuple(feeds.values()), path, input_names=list(feeds), raises=False, **options
            )
            print_row(
                name, report.verdict, report.steps[0].summary, shapes_in(path), f"{time.perf_counter() - start:.0f} s"
            )
            if report.findings:
                print(report, file=sys.stderr)

    print_header("Lint", "Model", "Findings", "Shapes known")
    for model in (each for own in models for each in (own, own.parent / zoo.HALF / own.name) if each.exists()):
        counts = Counter(f"{each.severity} {each.rule}" for each in assay.lint(model).findings)
        print_row(model.parent.relative_to(ZOO), ", ".join(counts) or "none", shapes_in(model))
