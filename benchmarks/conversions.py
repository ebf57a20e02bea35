"""Converts the zoo to float16 and to older opsets, and holds each result to other tools."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxruntime

from common import print_header, print_row, report_of

OPSETS = (11, 13, 17)


def require_loads(model: Path) -> None:
    onnx.checker.check_model(model, full_check=True)
    onnxruntime.InferenceSession(model)


def measure(models: Sequence[Path]) -> None:
    onnxruntime.set_default_logger_severity(3)
    print_header("To float16", "Model", "Nodes in float16", "Kept in float32", "Error", "NaN under sim", "Time")
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "made.onnx")
        for model in (model for model in models if model.parent.name != "piper"):
            start, inputs = time.perf_counter(), ("--inputs", str(model.with_name("real.npz")))
            found = report_of("convert", model, "--to", "fp16", "-o", made, *inputs)["precision"]
            seconds = time.perf_counter() - start
            require_loads(made)
            results = report_of("run", made, "--engine", "sim:precision=fp16", *inputs)["samples"][0]["outputs"]
            nans = sum(each["nans"] for each in results)
            print_row(
                model.parent.name, found["nodes"], len(found["kept"]), f"{found['error']:.2%}", nans, f"{seconds:.0f} s"
            )

        print_header("To older opsets", "Model", *map(str, OPSETS))
        for model in (model for model in models if model.parent.name in ("resnet50", "bert-base")):
            cells = []
            for opset in OPSETS:
                nodes = report_of("convert", model, "--opset", str(opset), "-o", made)["after"]["nodes"]
                require_loads(made)
                cells.append(f"{report_of('diff', model, made)['verdict']}, {nodes} nodes")
            print_row(model.parent.name, *cells)
