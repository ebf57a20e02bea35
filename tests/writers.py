"""A call of each command that writes something, all under `out/`."""

import shutil
from pathlib import Path

import numpy as np

from support import DIGITS, PAD_THEN_POOL, normal

CALLS = {
    "run": "run m.onnx --shape batch=400 -o out/y.npz",
    "golden": "run m.onnx --engine reference --shape batch=40 --all-tensors --format bin -o out/golden",
    "verify": "verify pad.onnxtxt --engine ort:lib=bundled --reproducers out --html out/r.html --junit out/r.xml",
    "view": "view m.onnx -o out/m.html",
    "optimize": "optimize m.onnx -o out/m.onnx",
    "convert with data": "convert m.onnx --opset 19 -o out/m.onnx --external-data",
    "convert": "convert m.onnx --to fp16 -o out/m.onnx",
    "convert to two files": "convert m.onnx --to openvino -o out/m.xml",
    "quantize": "quantize m.onnx --data x.npy --max-drop 100% --no-verify -o out/m.onnx --calibration out/c.json",
    "conform": "conform --engine ort --op Relu --rounds 2 --reproducers out --state out/state.json",
    "package": "package m.onnx --for triton -o out/package",
}


def prepare():
    shutil.copy(DIGITS, "m.onnx")
    shutil.copy(PAD_THEN_POOL, "pad.onnxtxt")
    np.save("x.npy", np.abs(normal(200, 1, 8, 8)))
    Path("out").mkdir()


def files_in(folder):
    return {str(path): path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()}
