"""Times `assay lint` and Python's `onnx` as whole processes, in turns."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from common import ASSAY, ENVIRONMENT, print_header, print_row

ROUNDS = 9
PEER = "import sys, onnx; m = onnx.load(sys.argv[1]); onnx.checker.check_model(m); onnx.shape_inference.infer_shapes(m)"
# A child's peak starts at its parent's, so the parent must be small.
PARENT = (
    "import os, sys, time; start = time.perf_counter(); pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ); "
    "_, status, usage = os.wait4(pid, 0); print(time.perf_counter() - start, usage.ru_maxrss * 1024); "
    "sys.exit(status > 0)"
)


def cost(*command: str | Path) -> tuple[float, float]:
    """Seconds, and the most resident bytes."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", PARENT, *command], env=ENVIRONMENT, capture_output=True, check=True
    )
    seconds, peak = done.stdout.splitlines()[-1].split()
    return float(seconds), float(peak)


def measure(models: Sequence[Path]) -> None:
    print_header("Lint's speed", "Model", "assay lint", "onnx", "Times as fast", "Share of the memory")
    for model in (model for model in models if model.parent.name.startswith(("resnet50", "bert"))):
        rounds = [(*cost(ASSAY, "lint", model), *cost(sys.executable, "-c", PEER, model)) for _ in range(ROUNDS + 1)]
        time, memory, their_time, their_memory = map(statistics.median, zip(*rounds[1:], strict=True))
        ours, theirs = f"{time:.3f} s, {memory / 1e6:.0f} MB", f"{their_time:.2f} s, {their_memory / 1e6:.0f} MB"
        print_row(model.parent.name, ours, theirs, f"{their_time / time:.1f}", f"{memory / their_memory:.0%}")
