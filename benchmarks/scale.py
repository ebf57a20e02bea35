"""How `assay verify` grows: its memory beside the engine's own, and its time with the batch and the depth."""

import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from common import ASSAY, ENVIRONMENT, ZOO, print_header, print_row
from speed import seconds

ROUNDS = 3
MIB = 1 << 20
TOKENS = ("--shape", "batch=1", "--shape", "sequence=128")


def resident_bytes(pid: int) -> int:
    """Of a process and all below it. A page that two of them share counts twice."""
    with contextlib.suppress(OSError, StopIteration):
        process = Path("/proc", str(pid))
        own = next(line for line in (process / "status").read_text().splitlines() if line.startswith("VmRSS"))
        children = [child for task in process.glob("task/*/children") for child in task.read_text().split()]
        return 1024 * int(own.split()[1]) + sum(resident_bytes(int(child)) for child in children)
    return 0


def peak_bytes(*arguments: str | Path) -> int:
    peak = 0
    with subprocess.Popen([ASSAY, *arguments], stdout=subprocess.DEVNULL, env=ENVIRONMENT) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.002)
    if process.returncode != 0:
        raise RuntimeError(f"assay {arguments[0]} ended with {process.returncode}")
    return peak


def save_layers(path: Path, layers: int, width: int) -> int:
    """Residual blocks of LayerNormalization, MatMul and Gelu, with seeded weights. Gives their size."""
    random = np.random.default_rng(0)
    nodes, weights = [], [numpy_helper.from_array(np.ones(width, np.float32), "gain")]
    for i in range(layers):
        matrix = random.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        weights.append(numpy_helper.from_array(matrix, f"w{i}"))
        nodes += [
            helper.make_node("LayerNormalization", [f"x{i}", "gain"], [f"n{i}"]),
            helper.make_node("MatMul", [f"n{i}", f"w{i}"], [f"m{i}"]),
            helper.make_node("Gelu", [f"m{i}"], [f"g{i}"]),
            helper.make_node("Add", [f"x{i}", f"g{i}"], [f"x{i + 1}"]),
        ]
    ends = [helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [128, width]) for i in (0, layers)]
    model = helper.make_model(helper.make_graph([], "layers", ends[:1], ends[1:]), ir_version=10)
    model.opset_import[0].version = 20
    model.graph.node.extend(nodes)
    for weight in weights:
        model.graph.initializer.add().CopyFrom(weight)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")
    return layers * width * width * 4


def memory_row(name: str, size: int, *arguments: str | Path) -> None:
    alone = max(peak_bytes("run", *arguments) for _ in range(ROUNDS))
    whole = max(peak_bytes("verify", *arguments) for _ in range(ROUNDS))
    print_row(name, *(f"{each / MIB:.0f} MiB" for each in (size, alone, whole)), f"{(whole - alone) / size:.2f}")


def growth_row(name: str, small: Sequence[str | Path], large: Sequence[str | Path]) -> None:
    rounds = [[seconds([ASSAY, "verify", *arguments]) for arguments in (small, large)] for _ in range(ROUNDS)]
    before, after = (statistics.median(times) for times in zip(*rounds, strict=True))
    print_row(name, f"{before:.2f} s", f"{after:.2f} s", f"{after / before:.1f}")


def measure(_: Sequence[Path]) -> None:
    bert = ZOO / "bert-base" / "model.onnx"
    with tempfile.TemporaryDirectory() as scratch:
        large, shallow, deep = (Path(scratch, f"{name}.onnx") for name in ("large", "shallow", "deep"))
        print_header("Memory", "Model", "Weights", "The engine alone", "verify", "Excess, in file sizes")
        memory_row("bert-base", sum(file.stat().st_size for file in bert.parent.glob("model.*")), bert, *TOKENS)
        memory_row("36 layers of 4096", save_layers(large, 36, 4096), large)

        print_header("Growth", "Ten times", "Before", "After", "Ratio")
        growth_row("the batch: bert-base", [bert, *TOKENS], [bert, "--shape", "batch=10", *TOKENS[2:]])
        save_layers(shallow, 100, 512)
        save_layers(deep, 1000, 512)
        growth_row("the depth: 100 layers of 512", [shallow], [deep])
