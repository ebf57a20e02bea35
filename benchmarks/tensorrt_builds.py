"""Whether TensorRT for RTX builds the zoo's models, as they are and as assay writes them. Nothing is run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from accelerator_models import ACCELERATORS
from common import print_header, print_row, report_of

TENSORRT = f"tensorrt:python={ACCELERATORS},cache=off"

WAYS = {
    "Optimised": ("optimize", "--target", "tensorrt", "--inputs"),
    "float16": ("convert", "--to", "fp16", "--inputs"),
    "Quantised": (
        "quantize",
        "--target",
        "tensorrt",
        "--mode",
        "static",
        "--max-drop",
        "100%",
        "--no-verify",
        "--data",
    ),
}


def outcome_of(model: Path, sample: Path, scratch: str) -> str:
    if not model.exists():
        return "not written"
    result = report_of("repair", model, "--target", TENSORRT, "--inputs", sample, "-o", Path(scratch, "fixed.onnx"))
    if not result.get("written") or result["verdict"] == "wrong":
        return "does not build"
    rules = sorted({rule for repair in result["repairs"] for rule in repair["rules"]})
    return f"repaired ({', '.join(rules)})" if rules else "builds"


def measure(models: Sequence[Path]) -> None:
    print_header("TensorRT for RTX", "Model", "As it is", *WAYS)
    for model in models:
        sample = model.with_name("real.npz")
        with tempfile.TemporaryDirectory() as scratch:
            cells = [outcome_of(model, sample, scratch)]
            for title, (command, *flags) in WAYS.items():
                report_of(command, model, *flags, sample, "-o", Path(scratch, f"{title}.onnx"))
                cells.append(outcome_of(Path(scratch, f"{title}.onnx"), sample, scratch))
        print_row(model.parent.name, *cells)
