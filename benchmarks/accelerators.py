"""`verify` on WebGPU and on Qualcomm's emulator: false alarms, planted faults and speed."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx

from accelerator_models import (
    QNN,
    WEBGPU,
    in_precision,
    layers_of,
    plant_fusion,
    plant_gain,
    plant_padding,
    use_software_vulkan,
)
from common import ASSAY, ENVIRONMENT, errors, print_header, print_row, report_of, verify
from repairs import measure_conformance

MODELS = ("resnet18", "mobilenetv3", "minilm", "distilgpt2")
SETUPS = (("WebGPU", WEBGPU, "float32"), ("WebGPU", WEBGPU, "float16"), ("QNN", QNN, "float16"), ("QNN", QNN, "INT8"))

# Each is planted in three layers, which lie apart.
GAINS = (0.02, 0.01, 0.005, 0.0025, 0.001)
PLACES = 3

CONFORM_SECONDS = "100"


def named_in(run: dict[str, Any], rule: str) -> set[str]:
    return {node for finding in errors(run) if finding["rule"] == rule for node in finding["nodes"]}


def planted(path: Path, sample: Path, engine: str, blamed: set[str], scratch: str) -> list[str]:
    """The table's cells on faults that are planted at nodes other than `blamed`."""
    model = onnx.load(path)
    plant_fusion(model)
    onnx.save(model, Path(scratch, "right.onnx"))
    layers = [node for node in layers_of(model.graph) if node.name not in blamed]
    count = PLACES * len(GAINS)
    gains = {layers[i * len(layers) // count].name: GAINS[i % len(GAINS)] for i in range(count)}
    for node in (each for each in layers if each.name in gains):
        plant_gain(model.graph, node, gains[node.name])
    padded = plant_padding(model.graph, [*gains, *blamed])
    onnx.checker.check_model(model)
    onnx.save(model, Path(scratch, "wrong.onnx"))
    spec = f"{engine},model={Path(scratch, 'wrong.onnx')}"
    run = verify(Path(scratch, "right.onnx"), "--inputs", sample, "--engine", spec)
    wrong = named_in(run, "wrong-node")
    seen = [gain for node, gain in gains.items() if node in wrong]
    return [
        f"{seen.count(GAINS[0])} of {PLACES}",
        f"{min(seen):.2%}" if seen else "none",
        "" if padded is None else "named" if padded in wrong else "missed",
        "named" if {"pad", "pool"} <= named_in(run, "wrong-rewrite") else "missed",
    ]


def seconds_of(command: str, path: Path, sample: Path, engine: str) -> float:
    start = time.perf_counter()
    words: list[str | Path] = [ASSAY, command, path, "--inputs", sample, "--engine", engine]
    done = subprocess.run(words, capture_output=True, env=ENVIRONMENT, check=False)
    if done.returncode not in (0, 1):  # Status 1 is a fault that was found.
        done.check_returncode()
    return time.perf_counter() - start


def measure_speed() -> None:
    print_header("MiniLM on accelerators", "Engine", "Precision", "`assay run`", "`assay verify`", "Ratio")
    for title, engine, precision in (*SETUPS[:2], ("QNN", QNN, "float32"), *SETUPS[2:]):
        files = in_precision("minilm", precision)
        pairs = [[seconds_of(command, *files, engine) for command in ("run", "verify")] for _ in range(4)][1:]
        run, whole = (statistics.median(each) for each in zip(*pairs, strict=True))
        print_row(title, precision, f"{run:.2f} s", f"{whole:.2f} s", f"{whole / run:.1f}")


def measure(models: Sequence[Path]) -> None:
    use_software_vulkan()
    for engine in (WEBGPU, QNN):
        report_of("probe", "--engine", engine)
    columns = ("Errors", "Not judged", "Seconds", "Gain of 2%", "Smallest gain", "Padding", "Fusion")
    print_header("Accelerators", "Model", "Engine", "Precision", *columns)
    names = [name for name in MODELS if name in (model.parent.name for model in models)]
    for name in names:
        for title, engine, precision in SETUPS:
            path, sample = in_precision(name, precision)
            run = verify(path, "--inputs", sample, "--engine", engine)
            blamed = {node for finding in errors(run) for node in finding["nodes"]}
            # The bundled ONNX Runtime 1.30 has the faulty fusion.
            with tempfile.TemporaryDirectory() as scratch:
                cells = planted(path, sample, f"{engine},lib=bundled", blamed, scratch)
            print_row(
                name, title, precision, len(errors(run)), len(run["unjudged_nodes"]), f"{run['seconds']:.0f}", *cells
            )
    if "minilm" in names:
        measure_speed()
    if len(models) > 1:
        print_header("Faults that conform finds", "Engine", "Faults", "Repaired", "The rest")
        for title, engine in (("WebGPU", WEBGPU), ("QNN", QNN)):
            measure_conformance(title, engine, CONFORM_SECONDS)
