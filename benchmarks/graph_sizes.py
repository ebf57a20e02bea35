"""How time and memory grow with the number of nodes, in deep graphs and in wide ones."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from playwright.sync_api import Browser

from common import print_header, print_row
from scale import MIB, peak_bytes
from viewers import browser_for_timing, opened

COUNTS = (1_000, 10_000, 100_000)
WIDTH = 16
KINDS = ("deep", "wide", "separate")
CALLS = [*itertools.product(("lint", "optimize -o out.onnx", "view -o out.html", "verify --engine sim"), KINDS)]
# These also load the file in ONNX Runtime, and `run` does little else.
CALLS += itertools.product(("verify", "run"), KINDS[:2])
LONG_RUN = 30  # seconds, past which a call is not repeated


def save_graph(path: Path, count: int, kind: str) -> None:
    """Residual blocks of five nodes, of which `optimize` removes one.

    They form a chain, or all read the input, or each has an input and an output of its own.
    """
    random = np.random.default_rng(0)
    graph = onnx.GraphProto(name="blocks")
    blocks = count // 5
    for i in range(blocks):
        source = {"deep": f"x{i}", "wide": "x0", "separate": f"in{i}"}[kind]
        matrix = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32((WIDTH * blocks) ** 0.5)
        graph.initializer.append(numpy_helper.from_array(matrix, f"w{i}"))
        steps = [("Tanh", [source], f"t{i}"), ("MatMul", [f"t{i}", f"w{i}"], f"m{i}"), ("Identity", [f"m{i}"], f"i{i}")]
        steps += [("Sin", [f"i{i}"], f"s{i}"), ("Add", [source, f"s{i}"], f"x{i + 1}")]
        graph.node.extend(helper.make_node(op, inputs, [output], f"{op}_{i}") for op, inputs, output in steps)
    results = [f"x{i + 1}" for i in range(blocks)][-1 if kind == "deep" else 0 :]
    if kind == "separate":
        inputs, outputs, rows = [f"in{i}" for i in range(blocks)], results, 4
    else:
        inputs, outputs, rows = ["x0"], ["y"], 4 * len(results)
        graph.node.append(helper.make_node("Concat", results, outputs, axis=0))
    graph.input.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4, WIDTH]) for name in inputs)
    graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [rows, WIDTH]) for name in outputs)
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)]), path)


def command_cost(call: str, model: Path) -> tuple[float, int]:
    patience = ["--load-timeout=3600"] if call in ("verify", "run") else []
    start = time.perf_counter()
    with contextlib.chdir(model.parent):
        peak = peak_bytes(*call.split(), model, *patience)
    return time.perf_counter() - start, peak


def page_cost(browser: Browser, model: Path) -> tuple[float, int]:
    """From the command to a drawn graph, and the page's heap then."""
    with opened(browser, "assay", model) as (page, seconds):
        return seconds, int(page.context.new_cdp_session(page).send("Runtime.getHeapUsage")["totalSize"])


def print_growth(label: str, kind: str, folder: Path, cost: Callable[[Path], tuple[float, int]]) -> None:
    def usual(model: Path) -> tuple[float, int]:
        first = cost(model)
        return first if first[0] > LONG_RUN else sorted([first, cost(model), cost(model)])[1]

    costs = [usual(folder / f"{kind}-{count}.onnx") for count in COUNTS]
    seconds, memory = (np.array(costs[1:]) / np.array(costs[:-1])).max(0)
    cells = (f"{took:.2f} s, {peak / MIB:.0f} MiB" for took, peak in costs)
    print_row(label, kind, *cells, f"{seconds:.1f}, {memory:.1f}")


def measure(_: Sequence[Path]) -> None:
    print_header("Nodes", "Command", "Graph", *(f"{count:,} nodes" for count in COUNTS), "The worst tenfold")
    with tempfile.TemporaryDirectory() as scratch:
        for kind, count in itertools.product(KINDS, COUNTS):
            save_graph(Path(scratch, f"{kind}-{count}.onnx"), count, kind)
        with browser_for_timing() as browser:
            for kind in KINDS:
                print_growth("`view`, in Chromium", kind, Path(scratch), partial(page_cost, browser))
        for call, kind in CALLS:
            print_growth(f"`{call.replace(' -o out.onnx', '')}`", kind, Path(scratch), partial(command_cost, call))
