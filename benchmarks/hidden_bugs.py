"""Bugs that one run of a flat graph does not show, and crashes, each buried in ResNet-50."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from cases import OLD_ORT, bury, cases
from common import CACHE, print_header, print_row, verify
from culprits import HOST, INPUTS

OLDEST_ORT = CACHE / "onnxruntime-1.20.1"


def oldest_ort() -> str:
    if not OLDEST_ORT.exists():
        install = ["pip", "install", "--quiet", "--no-deps", "--target", str(OLDEST_ORT), "onnxruntime==1.20.1"]
        subprocess.run([sys.executable, "-m", *install], check=True)
    return f"ort:lib={next(OLDEST_ORT.glob('onnxruntime/capi/libonnxruntime.so*'))}"


def measure(_: Sequence[Path]) -> None:
    engines = {"1.30.0": "ort", "1.24.2": OLD_ORT, "1.20.1": oldest_ort(), "2026.5.1": "openvino:precision=f32"}
    host, image = onnx.load(HOST), dict(np.load(INPUTS))
    print_header("Hidden bugs and crashes, buried", "Case", "Engine", "Found at its culprits as", "Time")
    every = cases("hidden-bugs") + cases("engine-crashes")
    for case in sorted(every, key=lambda each: each.facts["engine"] in ("tvm", "iree")):
        version = case.facts["wrong_on"][-1]
        with tempfile.TemporaryDirectory() as scratch:
            buried = Path(scratch, "buried.onnx")
            onnx.save(bury(host, case, keeps_inputs=True), buried)
            inputs = case.inputs_beside(image, Path(scratch, "samples"))
            run = verify(buried, *inputs, "--engine", engines.get(version, case.facts["engine"]), reproducers=scratch)
        rules = ", ".join(dict.fromkeys(each["rule"] for each in run["findings"] if each["severity"] != "note"))
        found = rules if case.is_named_in(run["findings"]) else f"missed ({rules or run['verdict']})"
        print_row(case.folder.name, f"{case.facts['engine']} {version}", found, f"{run['seconds']:.1f} s")
