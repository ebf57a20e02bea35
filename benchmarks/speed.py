"""Times `assay verify` and Polygraphy's layer-wise comparison as whole processes, in turns, on one ONNX Runtime."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from common import ASSAY, ENVIRONMENT, print_header, print_row

ROUNDS = 5


def seconds(*commands: Sequence[str | Path]) -> float:
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, capture_output=True, env=ENVIRONMENT)
    return time.perf_counter() - start


def spread(times: Sequence[float]) -> str:
    return f"{statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})"


def measure(models: Sequence[Path]) -> None:
    print_header("Speed", "Model", "assay verify", "Polygraphy, save and compare", "Ratio")
    polygraphy = Path(sys.executable).with_name("polygraphy")
    for model in (model for model in models if model.parent.name.startswith("resnet50")):
        ours, theirs = [], []
        with tempfile.TemporaryDirectory() as scratch:
            results = Path(scratch, "results.json")
            layers: list[str | Path] = [polygraphy, "run", model, "--onnxrt", "--onnx-outputs", "mark", "all"]
            for _ in range(ROUNDS + 1):  # The first round warms the file cache.
                ours.append(seconds([ASSAY, "verify", model, "--engine", f"ort:lib={sys.prefix}"]))
                theirs.append(seconds([*layers, "--save-outputs", results], [*layers, "--load-outputs", results]))
        ratio = statistics.median(theirs[1:]) / statistics.median(ours[1:])
        print_row(model.parent.name, spread(ours[1:]), spread(theirs[1:]), f"{ratio:.1f}")
