"""Real bugs buried in ResNet-50: whether each is traced to its nodes, and how fast beside Polygraphy's bisection."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import onnx

from cases import OLD_ORT, bury, cases
from common import ASSAY, ENVIRONMENT, ZOO, print_header, print_row, verify
from speed import spread
from variants import qdq

# Its operators mean the same in every opset from 13 on.
HOST = ZOO / "resnet50-torchscript" / "model.onnx"
INPUTS = HOST.with_name("real.npz")


def host_in(precision: str, scratch: str) -> onnx.ModelProto:
    if precision == "float32":
        return onnx.load(HOST)
    qdq(HOST, Path(scratch, "int8.onnx"))
    return onnx.load(Path(scratch, "int8.onnx"))


def measure_buried(scratch: str) -> None:
    print_header("Buried bugs", "Host", "ONNX Runtime", "Found at the culprits", "Passed without the bug", "Time")
    buried, shortfalls = Path(scratch, "buried.onnx"), []
    for precision in ("float32", "INT8"):
        host = host_in(precision, scratch)
        for version, engine in (("1.30.0", "ort"), ("1.24.2", OLD_ORT)):
            held: dict[bool, list[bool]] = {True: [], False: []}
            times = []
            for case in cases("engine-bugs", "ort"):
                onnx.save(bury(host, case), buried)
                run = verify(buried, "--inputs", INPUTS, "--engine", engine, reproducers=scratch)
                is_wrong = case.is_wrong_on(version)
                lack = case.shortfall(run["findings"], "case/") if is_wrong else run["verdict"].replace("ok", "")
                held[is_wrong].append(not lack)
                times += [run["seconds"]] * is_wrong
                shortfalls += [f"{case.folder.name}, {precision}, {version}: {lack}"] * bool(lack)
            print_row(precision, version, *(f"{sum(each)} of {len(each)}" for each in held.values()), spread(times))
    print("\nShort:", *shortfalls or ["none"], sep="\n  ")


def seconds(scratch: str, *commands: tuple[int, Sequence[str | Path]]) -> float:
    start = time.perf_counter()
    for status, command in commands:
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, env=ENVIRONMENT, check=False)
        if done.returncode != status:
            raise RuntimeError(done.stdout[-2000:] + done.stderr[-2000:])
    return time.perf_counter() - start


def measure_speed(scratch: str) -> None:
    """With all tensors as outputs the engine does not fuse, so Polygraphy takes those as the right values."""
    case = next(case for case in cases("engine-bugs") if case.facts.get("rewrite") == "Pad_Fusion")
    model = Path(scratch, "wrong.onnx")
    onnx.save(bury(onnx.load(HOST), case), model)
    tool = Path(sys.executable).with_name("polygraphy")
    judged = ["--onnxrt", "--load-outputs", "right.json", "--rtol", "1e-3", "--atol", "1e-3", "--load-inputs"]
    check: list[str | Path] = [tool, "run", "polygraphy_debug.onnx", *judged, "all.json"]
    save = ["--save-inputs", "in.json", "--save-outputs", "right.json"]
    theirs: list[tuple[int, Sequence[str | Path]]] = [
        (0, [tool, "run", model, "--onnxrt", "--onnx-outputs", "mark", "all", *save]),
        (1, [tool, "run", model, *judged, "in.json"]),
        (0, [tool, "data", "merge", "in.json", "right.json", "-o", "all.json"]),
        (0, [tool, "debug", "reduce", model, "-o", "reduced.onnx", "--load-inputs", "all.json", "--check", *check]),
    ]
    ours: list[str | Path] = [ASSAY, "verify", model, "--engine", f"ort:lib={sys.prefix}"]
    own_times = [seconds(scratch, (1, ours)) for _ in range(2)]
    their_time = seconds(scratch, *theirs)
    own_times += [seconds(scratch, (1, ours)) for _ in range(2)]

    print_header("From a wrong model to a reproducer", "Tool", "Time", "Nodes in the reproducer", "Ratio")
    own, other = (
        len(onnx.load(Path(scratch, file)).graph.node) for file in ("assay-out/case_n2/model.onnx", "reduced.onnx")
    )
    print_row("assay", spread(own_times), own, f"{their_time / statistics.median(own_times):.1f}")
    print_row("Polygraphy", f"{their_time:.0f} s", other, "")


def measure(_: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measure_buried(scratch)
        measure_speed(scratch)
