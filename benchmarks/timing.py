"""Holds `assay bench` to a direct loop over ONNX Runtime, to OpenVINO's benchmark_app, and to known delays."""

import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from common import ENVIRONMENT, ROOT, first_sample, print_header, print_row, report_of

TURNS = 15
SECONDS = 2
LOOP = f"""
import statistics, sys, time, numpy, onnxruntime
session, feeds, times = onnxruntime.InferenceSession(sys.argv[1]), dict(numpy.load(sys.argv[2])), []
for seconds in (0.3, {SECONDS}):
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
print("Median:", 1000 * statistics.median(times), "ms")
"""
# The converter, which sends telemetry, is kept from loading.
APP = """
import sys
sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None
from openvino.tools.benchmark.main import main
main()
"""


def peer(engine: str, model: Path, sample: Path) -> float:
    arguments = [LOOP, str(model), str(sample)]
    if engine != "ort":
        feeds = dict(np.load(sample))
        for name, array in feeds.items():
            np.save(sample.with_name(f"{name}.npy"), array)
        files = ",".join(f"{name}:{sample.with_name(name)}.npy" for name in feeds)
        arguments = [APP, "-m", str(model), "-hint", "latency", "-api", "sync", "-t", str(SECONDS), "-i", files]
        arguments += ["-infer_precision", "f32"] if engine.endswith("f32") else []
        arguments += ["-ip", "f32"] if "image" in feeds else []  # It would make an image uint8.
    done = subprocess.run(
        [sys.executable, "-c", *arguments], capture_output=True, text=True, env=ENVIRONMENT, check=True
    )
    return float(re.findall(r"Median:\s+([\d.]+) ms", done.stdout)[0])


def ours(engine: str, model: Path, sample: Path) -> float:
    flags = ["--engine", engine, "--seconds", str(SECONDS), "--rounds", "2", "--no-verify"]
    return float(report_of("bench", model, "--inputs", sample, *flags)["runs"][0]["latency_ms"]["p50"])


def measure(models: Sequence[Path]) -> None:
    print_header("Bench against direct timings", "Model", "Engine", "assay's p50", "The peer's", "Ratio")
    for model in (model for model in models if model.parent.name in ("resnet50", "minilm")):
        for engine in ("ort", "openvino:precision=f32"):
            with tempfile.TemporaryDirectory() as scratch:
                sample = first_sample(model, Path(scratch))
                turns = [(ours(engine, model, sample), peer(engine, model, sample)) for _ in range(TURNS)]
            own, theirs = map(statistics.median, zip(*turns, strict=True))
            ratios = sorted(a / b for a, b in turns)
            ratio = f"{statistics.median(ratios):.3f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print_row(model.parent.name, engine, f"{own:.2f} ms", f"{theirs:.2f} ms", ratio)

    print_header("Known delays", "Sleeps", "p50", "p90", "p99", "max")
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "relu.onnxtxt")
        model.write_text('<ir_version: 10, opset_import: ["" : 20]> g (float[8] x) => (float[8] y) { y = Relu(x) }')
        for every in (50, 200):
            engine = f"plugin:lib={ROOT}/build/tests/libtimed_runtime.so,delay=5,stall=50,every={every}"
            times = report_of("bench", model, "--engine", engine, "--seconds", "12")["runs"][0]["latency_ms"]
            print_row(
                f"5 ms, and 50 ms once in {every}", *(f"{times[key]:.2f} ms" for key in ("p50", "p90", "p99", "max"))
            )
