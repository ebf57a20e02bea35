"""Holds `assay advise` to an exhaustive sweep. Their winners then meet in one run of `assay bench`."""

import itertools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import first_sample, print_header, print_row, report_of

MODELS = ("resnet18", "mobilenetv3", "minilm")
THREADS = [str(count) for count in range(1, len(os.sched_getaffinity(0)) + 1)]
GRID = {
    "ort": {
        "threads": THREADS,
        "level": ["all", "extended", "basic"],
        "pin": ["off", "on"],
        "spin": ["on", "off"],
        "arena": ["on", "off"],
    },
    "openvino": {
        "threads": THREADS,
        "precision": ["f32", "bf16"],
        "pin": ["off", "on"],
        "hint": ["latency", "throughput"],
    },
    "iree": {"pipeline": ["O0", "O3"]},
    "tvm": {"pipeline": ["default", "fused"]},
}
SPECS = [
    f"{engine}:{','.join(map('='.join, zip(knobs, values, strict=True)))}"
    for engine, knobs in GRID.items()
    for values in itertools.product(*knobs.values())
]


def p50s(model: Path, sample: Path, specs: Sequence[str], seconds: float, rounds: int) -> dict[str, float]:
    engines = [word for spec in dict.fromkeys(specs) for word in ("--engine", spec)]
    flags = ["--inputs", str(sample), "--seconds", str(seconds), "--rounds", str(rounds), "--no-verify"]
    runs: list[Any] = report_of("bench", model, *engines, *flags)["runs"]
    return {run["spec"]: run["latency_ms"]["p50"] for run in runs if run["runs"]}


def measure(models: Sequence[Path]) -> None:
    columns = ["Advised", "Took", "The sweep's best", "Advised over that", "Gain over ort", "Over openvino"]
    print_header(f"Advice against a sweep of {len(SPECS)} settings", "Model", *columns)
    for model in (model for model in models if model.parent.name in MODELS):
        with tempfile.TemporaryDirectory() as scratch:
            sample = first_sample(model, Path(scratch))
            advice = report_of("advise", model, "--inputs", sample, "--budget", "2m")
            swept = p50s(model, sample, SPECS, 0.6, 2)
            leaders = sorted(swept, key=swept.__getitem__)[:3]
            advised = advice["best"]["spec"]
            final = p50s(model, sample, [advised, *leaders, "ort", "openvino"], 3, 10)
        best = min(leaders, key=final.__getitem__)
        ratios = (final[advised] / final[best], final["ort"] / final[advised], final["openvino"] / final[advised])
        cells = (
            f"`{advised}`, {final[advised]:.2f} ms",
            f"{advice['seconds']:.0f} s",
            f"`{best}`, {final[best]:.2f} ms",
        )
        print_row(model.parent.name, *cells, *(f"{ratio:.2f}" for ratio in ratios))
