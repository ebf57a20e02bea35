"""What `assay repair` mends: real bugs, the faults that `conform` finds, bugs buried in ResNet-50, and an overflow."""

import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from cases import OLD_ORT, bury, cases
from common import ZOO, print_header, print_row, report_of, verify
from culprits import HOST

OPENVINO = "openvino:precision=f32"
ENGINES = {
    "ONNX Runtime 1.30": "ort",
    "ONNX Runtime 1.24.2": OLD_ORT,
    "OpenVINO": OPENVINO,
    "TVM": "tvm",
    "IREE": "iree",
}
KINDS = ("engine-bugs", "hidden-bugs", "engine-crashes")
# No rule was written with the cases of this seed at hand.
CONFORM_SEED = "7301"
CONFORM_SECONDS = "600"


def repair(model: Path, engine: str, scratch: str, *inputs: str | Path) -> Any:
    return report_of("repair", model, "--engine", engine, *inputs, "-o", Path(scratch, "fixed.onnx"))


def outcome_of(result: Any) -> str:
    if not result.get("repairs") and result.get("verdict") != "wrong":
        return "not shown again"
    return {"ok": "repaired", "incomplete": "written, not all judged"}.get(result["verdict"], "not repaired")


def measure_cases(scratch: str) -> None:
    print_header("Real bugs", "Engine", "Cases that it has", "Repaired", "The rest")
    for title, engine in ENGINES.items():
        outcomes = {}
        for case in (case for kind in KINDS for case in cases(kind, engine.split(":")[0])):
            stored: dict[str, list[str | Path]] = {"generated": [], "all": ["--inputs", case.folder]}
            inputs = stored.get(case.facts.get("inputs", ""), ["--inputs", case.folder / "test_data_set_0"])
            outcome = outcome_of(repair(case.folder / "model.onnx", engine, scratch, *inputs))
            if outcome != "not shown again":
                outcomes[case.folder.name] = outcome
        rest = [name for name, outcome in outcomes.items() if outcome != "repaired"]
        print_row(title, len(outcomes), len(outcomes) - len(rest), ", ".join(rest))


def slowdown_of(before: Path, after: Path, sample: Path) -> float:
    """On ONNX Runtime's own package: the median ratio of 200 pairs of runs."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    sessions = [onnxruntime.InferenceSession(path, options) for path in (before, after)]
    feeds = dict(np.load(sample))

    def seconds(session: Any) -> float:
        start = time.perf_counter()
        session.run(None, feeds)
        return time.perf_counter() - start

    return statistics.median(1 / seconds(sessions[0]) * seconds(sessions[1]) for _ in range(200))


def measure_buried(scratch: str) -> None:
    print_header("Buried in ResNet-50", "Case", "verify", "repair", "Ratio", "Time of the model, after over before")
    host, buried, fixed = onnx.load(HOST), Path(scratch, "buried.onnx"), Path(scratch, "fixed.onnx")
    np.savez(
        sample := Path(scratch, "sample.npz"),
        **{name: each[:1] for name, each in np.load(HOST.with_name("real.npz")).items()},
    )
    for case in (case for case in cases("engine-bugs", "ort") if case.is_wrong_on("1.30.0")):
        onnx.save(bury(host, case), buried)
        times: dict[str, list[float]] = {"verify": [], "repair": []}
        for _ in range(3):
            start = time.perf_counter()
            verify(buried, "--inputs", sample, reproducers=scratch)
            times["verify"].append(time.perf_counter() - start)
            start = time.perf_counter()
            outcome = outcome_of(repair(buried, "ort", scratch, "--inputs", sample))
            times["repair"].append(time.perf_counter() - start)
        found, mended = (statistics.median(each) for each in times.values())
        slowdown = f"{slowdown_of(buried, fixed, sample):.3f}" if outcome == "repaired" else outcome
        print_row(case.folder.name, f"{found:.2f} s", f"{mended:.2f} s", f"{mended / found:.1f}", slowdown)


def measure_overflow(scratch: str) -> None:
    print_header("DistilGPT-2 from model.half()", "Model", "Nodes that overflow", "Nodes in float32", "Bytes")
    model, fixed = ZOO / "distilgpt2" / "half" / "model.onnx", Path(scratch, "fixed.onnx")
    inputs = ("--inputs", model.with_name("real.npz"))
    widened = sum(len(each["nodes"]) for each in repair(model, "sim", scratch, *inputs)["repairs"])
    for name, path, count in (("As exported", model, 0), ("Repaired", fixed, widened)):
        findings = verify(path, *inputs, "--engine", "sim")["findings"]
        overflows = sum(len(each["nodes"]) for each in findings if each["rule"] == "overflow")
        print_row(name, overflows, count, f"{sum(file.stat().st_size for file in path.parent.glob(path.name + '*')):,}")


def measure_conformance(title: str, engine: str, seconds: str = CONFORM_SECONDS) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        flags = (
            "--engine",
            engine,
            "--seed",
            CONFORM_SEED,
            "--budget",
            seconds,
            "--reproducers",
            scratch,
        )
        outcomes: dict[str, list[str]] = {}
        for fault in (each for each in report_of("conform", *flags)["findings"] if each["severity"] == "error"):
            folder = Path(fault.get("reproducer", ""))
            inputs = ("--inputs", folder / "test_data_set_0")
            outcome = (
                outcome_of(repair(folder / "model.onnx", engine, scratch, *inputs)) if folder.name else "no reproducer"
            )
            outcomes.setdefault(outcome, []).append(fault["message"].split(":")[0])
    total, repaired = sum(map(len, outcomes.values())), len(outcomes.pop("repaired", []))
    print_row(
        title, total, f"{repaired} ({repaired / total:.0%})", "; ".join(f"{len(v)} {k}" for k, v in outcomes.items())
    )
    for outcome, messages in outcomes.items():
        print(f"  {outcome}: " + "; ".join(messages))


def measure(_: Sequence[Path]) -> None:
    for part in (measure_cases, measure_buried, measure_overflow):
        with tempfile.TemporaryDirectory() as scratch:
            part(scratch)
    print_header("Faults that conform finds", "Engine", "Faults", "Repaired", "The rest")
    for title in ("ONNX Runtime 1.30", "OpenVINO"):
        measure_conformance(title, ENGINES[title])
