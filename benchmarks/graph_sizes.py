"""How time and memory grow with the number of nodes, in deep graphs and in wide ones."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from common import print_header, print_row
from scale import MIB, peak_bytes

COUNTS = (1_000, 10_000, 100_000)
WIDTH = 16
CALLS = {"lint": [], "optimize": ["-o", "out.onnx"], "verify": [], "view": ["-o", "out.html"]}


def save_graph(path: Path, count: int, is_deep: bool) -> None:
    """Residual blocks of five nodes, of which `optimize` removes one. They form a chain, or all read the input."""
    random = np.random.default_rng(0)
    graph = onnx.GraphProto(name="blocks")
    blocks = count // 5
    for i in range(blocks):
        source = f"x{i}" if is_deep else "x0"
        matrix = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32((WIDTH * blocks) ** 0.5)
        graph.initializer.append(numpy_helper.from_array(matrix, f"w{i}"))
        steps = [("Tanh", [source], f"t{i}"), ("MatMul", [f"t{i}", f"w{i}"], f"m{i}"), ("Identity", [f"m{i}"], f"i{i}")]
        steps += [("Sin", [f"i{i}"], f"s{i}"), ("Add", [source, f"s{i}"], f"x{i + 1}")]
        graph.node.extend(helper.make_node(op, inputs, [output], f"{op}_{i}") for op, inputs, output in steps)
    last = [f"x{blocks}"] if is_deep else [f"x{i + 1}" for i in range(blocks)]
    graph.node.append(helper.make_node("Concat", last, ["y"], axis=0))
    graph.input.append(helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, [4, WIDTH]))
    graph.output.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [4 * len(last), WIDTH]))
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)]), path)


def cost(folder: str, *arguments: str) -> tuple[float, int]:
    start = time.perf_counter()
    with contextlib.chdir(folder):
        peak = peak_bytes(*arguments)
    return time.perf_counter() - start, peak


def measure(_: Sequence[Path]) -> None:
    print_header("Nodes", "Command", "Graph", *(f"{count:,} nodes" for count in COUNTS), "The worst tenfold")
    with tempfile.TemporaryDirectory() as scratch:
        for kind, count in itertools.product(("deep", "wide"), COUNTS):
            save_graph(Path(scratch, f"{kind}-{count}.onnx"), count, kind == "deep")
        for (command, flags), kind in itertools.product(CALLS.items(), ("deep", "wide")):
            costs = [
                sorted(cost(scratch, command, f"{kind}-{count}.onnx", *flags) for _ in range(3))[1] for count in COUNTS
            ]
            seconds, memory = (np.array(costs[1:]) / np.array(costs[:-1])).max(0)
            cells = (f"{took:.2f} s, {peak / MIB:.0f} MiB" for took, peak in costs)
            print_row(f"`{command}`", kind, *cells, f"{seconds:.1f}, {memory:.1f}")
