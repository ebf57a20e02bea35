"""The zoo's latency on each engine, by `assay bench`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import CACHE, first_sample, print_header, print_row, report_of

NATIVE = ("ort", "openvino:precision=f32", "openvino")
COMPILERS = ("tvm", "iree")
COMPILED = ("minilm", "resnet18")


def resnet_with_a_batch_axis() -> Path:
    import torch

    import zoo

    folder = CACHE / "resnet50-batched"
    if not (folder / "real.npz").exists():
        folder.mkdir(exist_ok=True)
        model, feeds = zoo.resnet("resnet50.a1_in1k")
        zoo.export(folder, model, {"image": torch.cat([feeds["image"]] * 2)}, {"dynamic_shapes": ({0: "batch"},)})
    return folder / "model.onnx"


def cell(run: dict[str, Any]) -> str:
    if not run["runs"]:
        return "not run"
    remarks = [run["engine"]["precision"]] * (run["engine"]["precision"] != "float32") + [run["verdict"]] * (
        run["verdict"] != "ok"
    )
    times = f"{run['latency_ms']['p50']:.4g}, {run['latency_ms']['p99']:.4g}"
    return times + (f" ({', '.join(remarks)})" if remarks else "")


def runs_of(model: Path, engines: Sequence[str], *flags: str | Path) -> list[dict[str, Any]]:
    specs = [word for spec in engines for word in ("--engine", spec)]
    runs: list[dict[str, Any]] = report_of("bench", model, *specs, "--seconds", "3", "--rounds", "4", *flags)["runs"]
    return runs


def measure(models: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_header("The zoo's p50 and p99, in ms", "Model", *NATIVE)
        for model in models:
            print_row(
                model.parent.name, *map(cell, runs_of(model, NATIVE, "--inputs", first_sample(model, Path(scratch))))
            )
        if any(model.parent.name == "resnet50" for model in models):
            print_row("resnet50 at batch 32", *map(cell, runs_of(resnet_with_a_batch_axis(), NATIVE, "--batch", "32")))
        print_header("The compilers, with their defaults", "Model", "Engine", "p50 and p99", "Compiling")
        for model in (model for model in models if model.parent.name in COMPILED):
            for run in runs_of(model, COMPILERS, "--inputs", first_sample(model, Path(scratch))):
                print_row(model.parent.name, run["spec"], cell(run), f"{(run['load_ms'] or 0) / 1000:.0f} s")
