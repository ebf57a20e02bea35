"""Writes the tables of what each engine's releases support, for `assay lint --target`.

ONNX Runtime and OpenVINO are installed one release after another, and asked. Most of TensorRT's need a GPU, so its
table is made from the pages docs/operators.md of onnx-tensorrt up to version 10, which are given as files.
The tables of MNN, ncnn and LiteRT are made from reports of `assay conform --json`, also given as files.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parent
ENGINES = TOOLS.parent / "worker" / "engines"

RELEASES = {
    "onnxruntime": [f"1.{minor}" for minor in range(17, 33)],
    "openvino": ["2024.1", "2024.6", "2025.0", "2025.2", "2025.4", "2026.0", "2026.2", "2026.4", "2026.5"],
}
CONVERTING = ["mnn", "ncnn", "litert"]
TENSORRT_TYPES = {"FP32": "float32", "FP16": "float16", "BF16": "bfloat16", "FP8": "float8e4m3fn", "INF64": "int64"}
TENSORRT_TYPES |= {"FP4": "float4e2m1"}
# The operators that later releases have added, by their release notes. They take the usual floats.
TENSORRT_ADDITIONS = {"11.0": ["Swish"], "11.2": ["DFT"]}


@dataclass
class Release:
    version: str
    opsets: list[int]  # the oldest and the newest; 0 for no limit
    ir_version: int
    operators: dict[str, list[str]]  # the types of its data; "*" for any


def asked(package: str, version: str) -> Release:
    with tempfile.TemporaryDirectory() as folder:
        install = ["pip", "install", "--quiet", "--no-compile", "--target", folder, f"{package}=={version}.*"]
        # Older releases were built for NumPy 1.
        older = ["numpy<2", "ml_dtypes==0.5.*"] if version in ("1.17", "1.18", "2024.1") else []
        subprocess.run([sys.executable, "-m", *install, "--no-deps", *older], check=True)
        probe = [sys.executable, str(TOOLS / "target_probe.py"), package]
        done = subprocess.run(probe, env={"PYTHONPATH": folder}, stdout=subprocess.PIPE, text=True, check=True)
    return Release(version, **json.loads(done.stdout.splitlines()[-1]))


def documented(page: str) -> Release:
    heading = re.search(r"TensorRT ([\d.]+) supports operators (.*?)\. ", page)
    if heading is None:
        sys.exit("error: this is not onnx-tensorrt's docs/operators.md")
    opsets = [0, *map(int, re.findall(r"\d+", heading[2]))][-2:]
    operators = {}
    for name, listed in re.findall(r"^\| *(\w+) *\| *Y *\|([^|\n]*)", page, re.M):
        types = {TENSORRT_TYPES.get(each, each.lower()) for each in re.findall(r"\w+", listed)}
        # The parser narrows these.
        types |= {"float64"} if "float32" in types else set()
        types |= {"int64"} if "int32" in types else set()
        operators[name] = sorted(types)
    return Release(heading[1], opsets, 0, operators)


def tried(reports: list[dict[str, Any]]) -> list[Release]:
    """From reports of `assay conform --json`. Add one with --like for operators that need constant weights."""
    taken: dict[str, set[str]] = {}
    for report in reports:
        own = taken.setdefault(".".join(report["engine"]["version"].split(".")[:2]), {"Constant"})
        cells = [cell for cell in report["cells"] if "+" not in cell["op"]]
        own |= {cell["op"] for cell in cells if any(cell["cases"][each] for each in ("right", "open", "wrong"))}
    return [Release(version, [0, 0], 0, {name: ["*"] for name in names}) for version, names in taken.items()]


def write(name: str, source: str, releases: list[Release]) -> None:
    lines = [f"source {source}"]
    lines += [f"release {each.version} {each.opsets[0]} {each.opsets[1]} {each.ir_version}" for each in releases]
    for operator in sorted({operator for each in releases for operator in each.operators}):
        line, last = operator, ""
        for each in releases:
            types = ",".join(each.operators.get(operator, []))
            line += f" {each.version}={types}" if types != last else ""
            last = types
        lines.append(line)
    body = "\n".join(lines)
    (ENGINES / name / "operators.inc").write_text(f'// Written by tools/target_tables.py.\nR"({body})"\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["ort", "openvino", "tensorrt", *CONVERTING])
    parser.add_argument("pages", nargs="*", type=Path, help="for tensorrt, or the reports; oldest first")
    arguments = parser.parse_args()
    if arguments.engine == "tensorrt":
        releases = [documented(page.read_text()) for page in arguments.pages]
        for version, added in TENSORRT_ADDITIONS.items():
            operators = releases[-1].operators | dict.fromkeys(added, releases[-1].operators["Sigmoid"])
            releases.append(Release(version, releases[-1].opsets, 0, operators))
        write("tensorrt", "docs/operators.md of onnx-tensorrt, and from 11.0 on its release notes", releases)
    elif arguments.engine in CONVERTING:
        releases = tried([json.loads(report.read_text()) for report in arguments.pages])
        write(arguments.engine, "the operators that it took in `assay conform`", releases)
    elif arguments.engine == "ort":
        source = "the CPU kernels that its Python package lists, and the versions that it loads"
        write("ort", source, [asked("onnxruntime", version) for version in RELEASES["onnxruntime"]])
    else:
        source = "the operators that its Python package has a conversion for"
        write("openvino", source, [asked("openvino", version) for version in RELEASES["openvino"]])


if __name__ == "__main__":
    main()
