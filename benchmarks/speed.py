"""Times `assay verify` beside Polygraphy and `assay run`, as whole processes, in turns, on one ONNX Runtime."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import onnx

from common import ASSAY, ENVIRONMENT, print_header, print_row, verify

ROUNDS = 5


def seconds(*commands: Sequence[str | Path]) -> float:
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=True, capture_output=True, env=ENVIRONMENT)
    return time.perf_counter() - start


def spread(times: Sequence[float]) -> str:
    return f"{statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})"


def loads_of_each_weight(model: Path) -> float:
    """The bytes of weights in all that the engine loads, over those of the model."""
    with tempfile.TemporaryDirectory() as scratch:
        log, runtime = Path(scratch, "log"), Path(__file__).with_name("counting_runtime.py")
        verify(model, "--engine", f"python:class={runtime}:Counting,python={sys.prefix},log={log}")
        own = sum(len(weight.raw_data) for weight in onnx.load(model).graph.initializer)
        return sum(map(int, log.read_text().split())) / own


def measure_beside_a_run(models: Sequence[Path]) -> None:
    print_header("Beside one run", "Model", "assay verify", "assay run", "Ratio", "Loads of each weight")
    for model in (model for model in models if model.parent.name in ("resnet50", "bert-base")):
        turns = [[seconds([ASSAY, command, model]) for command in ("verify", "run")] for _ in range(ROUNDS + 1)]
        verifying, running = zip(*turns[1:], strict=True)
        ratio = statistics.median(verifying) / statistics.median(running)
        print_row(
            model.parent.name, spread(verifying), spread(running), f"{ratio:.1f}", f"{loads_of_each_weight(model):.2f}"
        )


def measure(models: Sequence[Path]) -> None:
    measure_beside_a_run(models)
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
