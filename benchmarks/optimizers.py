"""`assay optimize` beside onnxslim, onnxsim and onnxscript: nodes, time taken, and the result's speed."""

import importlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from common import ASSAY, ENVIRONMENT, print_header, print_row, report_of

TRANSFORMERS = ("bert-base", "detr", "distilgpt2", "minilm", "vit-base", "whisper-tiny-encoder")
# Each peer at its defaults, from `a` to `b`.
PEERS = {
    "onnxslim": "import onnxslim; onnxslim.slim(a, b)",
    "onnxsim": "import onnx, onnxsim; onnx.save(onnxsim.simplify(a)[0], b)",
    "onnxscript": "import onnx_ir as ir; from onnxscript import optimizer; m = ir.load(a); optimizer.optimize(m); "
    "ir.external_data.load_to_model(m); ir.save(m, b)",
}
SECONDS_OF_RUNS, FEWEST_RUNS = 3, 7


def timed(*command: str | Path) -> tuple[float, bool]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, env=ENVIRONMENT, check=False)
    return time.perf_counter() - start, done.returncode == 0


def on_ort(model: Path, feeds: dict[str, Any], scratch: Path) -> tuple[Callable[[], object], Counter[str]]:
    """With the operators of its own that it has fused nodes into."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # An idle session's threads would spin, and take a core from the other.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.optimized_model_filepath = str(scratch / "fused.onnx")
    session = onnxruntime.InferenceSession(model, options)
    fused = onnx.load(scratch / "fused.onnx", load_external_data=False).graph.node
    return lambda: session.run(None, feeds), Counter(node.op_type for node in fused if node.domain)


def on_openvino(model: Path, feeds: dict[str, Any], _: Path) -> tuple[Callable[[], object], Counter[str]]:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # It would send telemetry.
    compiled = importlib.import_module("openvino").Core().compile_model(model, "CPU")
    kinds = Counter(op.get_rt_info()["layerType"].astype(str) for op in compiled.get_runtime_model().get_ops())
    request = compiled.create_infer_request()
    return lambda: request.infer(feeds), Counter({kind: kinds[kind] for kind in ("MVN", "ScaledDotProductAttention")})


def speed_on(engine: Any, models: Sequence[Path], feeds: dict[str, Any], scratch: Path) -> tuple[str, Counter[str]]:
    """The median of the ratios of runs in turns, with its quartiles; and the fused nodes that are no longer there."""
    (before, fused), (after, fused_after) = (engine(model, feeds, scratch) for model in models)
    rounds: list[list[float]] = []
    start = time.perf_counter()
    while len(rounds) <= FEWEST_RUNS or time.perf_counter() - start < SECONDS_OF_RUNS:
        rounds.append([])
        for run in (before, after):
            begun = time.perf_counter()
            run()
            rounds[-1].append(time.perf_counter() - begun)
    low, ratio, high = statistics.quantiles((new / old for old, new in rounds[1:]), n=4)
    old = statistics.median(each[0] for each in rounds[1:])
    return f"{old * 1e3:.3g} ms × {ratio:.2f} ({low:.2f} to {high:.2f})", fused - fused_after  # noqa: RUF001


def on_compilers(model: Path) -> list[str]:
    """The model is optimised with its axes dynamic. Then both get the real inputs' sizes, which the compilers need."""
    inputs = model.with_name("real.npz")
    sizes = [f"--shape={name}:{'x'.join(map(str, array.shape))}" for name, array in np.load(inputs).items()]
    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before.onnx"), Path(scratch, "after.onnx")
        report_of("optimize", model, "-o", after)
        for source, fixed in ((model, before), (after, after)):
            report_of("convert", source, "-o", fixed, "--no-verify", *sizes)
        command = [ASSAY.with_name("python"), Path(__file__).with_name("compiled_speed.py"), inputs, before, after]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def measure_on_compilers(models: Sequence[Path]) -> None:
    print_header("Before and after, on compilers", "Model", "TVM", "IREE")
    for model in (model for model in models if model.parent.name in ("minilm", "resnet18")):
        print_row(model.parent.name, *on_compilers(model))


def measure(models: Sequence[Path]) -> None:
    columns = ("Nodes", "assay", *PEERS, "Time: assay, onnxslim", "ONNX Runtime", "OpenVINO", "Fused nodes gone")
    print_header("Optimisers", "Model", *columns)
    ratios = []
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            scratch, inputs = Path(folder), model.with_name("real.npz")
            ours = scratch / "ours.onnx"
            seconds, is_same = timed(ASSAY, "optimize", model, "-o", ours)
            counts: dict[str, int | str] = {}
            times = {}
            for name, script in PEERS.items():
                theirs = scratch / f"{name}.onnx"
                times[name], has_run = timed(
                    sys.executable, "-c", f"import sys; a, b = sys.argv[1:]; {script}", model, theirs
                )
                verdict = report_of("diff", model, theirs, "--reproducers", "").get("verdict") if has_run else "failed"
                counts[name] = (
                    report_of("inspect", theirs)["nodes"] if verdict in ("same", "incomplete") else str(verdict)
                )
                theirs.unlink(missing_ok=True)
            nodes = report_of("inspect", ours)["nodes"]
            if model.parent.name in TRANSFORMERS:
                ratios.append(nodes / min(count for count in counts.values() if isinstance(count, int)))
            speeds = [
                speed_on(engine, (model, ours), dict(np.load(inputs)), scratch) for engine in (on_ort, on_openvino)
            ]
            gone = ", ".join(f"{count} {op}" for _, lost in speeds for op, count in lost.items())
            cells = (
                report_of("inspect", model)["nodes"],
                nodes if is_same else f"{nodes}, not compared",
                *counts.values(),
            )
            print_row(
                model.parent.name,
                *cells,
                f"{seconds:.1f} s, {times['onnxslim']:.1f} s",
                *(text for text, _ in speeds),
                gone,
            )
    if ratios:
        print(f"\nOn the transformers, {1 - statistics.geometric_mean(ratios):.1%} fewer nodes than the best peer.")
    measure_on_compilers(models)
