"""The zoo in float32, in half precision and quantised: the findings as it is, and the smallest planted fault seen."""

import bisect
import collections
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantFormat

from common import errors, print_header, print_row, verify, without_verify_only
from variants import dynamic, static

GAINS = (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 2e-3, 3e-3, 1e-2, 3e-2)
PRODUCTS = ("Conv", "ConvInteger", "Gemm", "MatMul", "MatMulInteger")


def forms(model: Path, scratch: str) -> Iterator[tuple[str, Path, Path]]:
    """Each with its file and its real inputs."""
    real, half = model.with_name("real.npz"), model.parent / "half" / "model.onnx"
    yield "float32", model, real
    if half.exists():
        yield "half", half, half.with_name("real.npz")
    opsets = {each.domain: each.version for each in onnx.load(model, load_external_data=False).opset_import}
    qdq = static(QuantFormat.QDQ, per_channel=opsets[""] >= 13)  # Older opsets have one scale for a tensor.
    for name, make in (("QDQ", qdq), ("dynamic", dynamic)):
        make(model, Path(scratch, "quantised.onnx"))
        yield name, Path(scratch, "quantised.onnx"), real


def middle_product(graph: onnx.GraphProto) -> onnx.NodeProto:
    """Of those with weights."""
    weights = {tensor.name for tensor in graph.initializer}
    weights |= {
        node.output[0] for node in graph.node if node.op_type == "DequantizeLinear" and node.input[0] in weights
    }
    nodes = [node for node in graph.node if node.op_type in PRODUCTS and node.input[1] in weights]
    chosen: onnx.NodeProto = nodes[len(nodes) // 2]
    return chosen


def plant(path: Path, gain: float) -> tuple[Path, str]:
    """Multiplies the first channel of the middle product's result by 1 + gain, before it is rounded to its type."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    node = middle_product(graph)
    name, types = node.output[0], onnx.TensorProto
    is_half = any(tensor.data_type == types.FLOAT16 for tensor in graph.initializer)
    is_integer = node.op_type.endswith("Integer")
    wide = types.FLOAT if is_half else types.DOUBLE
    own = types.INT32 if is_integer else types.FLOAT16 if is_half else types.FLOAT
    steps: list[onnx.NodeProto] = []

    def add(op_type: str, *inputs: str, **attributes: Any) -> str:
        steps.append(helper.make_node(op_type, inputs, [f"planted/{len(steps)}"], **attributes))
        return f"planted/{len(steps) - 1}"

    def constant(value: Any) -> str:
        return add("Constant", value=numpy_helper.from_array(np.asarray(value)))

    node.output[0] = "planted/right"
    is_conv = node.op_type.startswith("Conv")
    channels = add("Gather", add("Shape", node.output[0]), constant(1 if is_conv else -1))
    is_first = add("Equal", add("Range", constant(0), channels, constant(1)), constant(0))
    if is_conv:
        is_first = add("Reshape", is_first, constant([-1, 1, 1]))
    number = helper.tensor_dtype_to_np_dtype(wide).type
    gains = add("Add", add("Mul", add("Cast", is_first, to=wide), constant(number(gain))), constant(number(1)))
    scaled = add("Mul", add("Cast", node.output[0], to=wide), gains)
    add("Cast", add("Round", scaled) if is_integer else scaled, to=own)
    steps[-1].output[0] = name
    at = list(graph.node).index(node)
    for offset, step in enumerate(steps):
        graph.node.insert(at + 1 + offset, step)
    planted = path.with_name("planted.onnx")
    planted.write_bytes(model.SerializeToString())
    return planted, node.name


def smallest_seen(path: Path, inputs: Path, known: list[list[str]], gains: Sequence[float]) -> str:
    """The smallest gain that adds one error, at its node."""

    def is_seen(gain: float) -> bool:
        planted, node = plant(path, gain)
        run = verify(path, "--inputs", inputs, "--engine", f"ort:model={planted}")
        planted.unlink()
        return [finding["nodes"] for finding in errors(run) if finding["nodes"] not in known] == [[node]]

    first = bisect.bisect(gains, False, key=is_seen)
    return f"{gains[first]:.0e}" if first < len(gains) else "none"


def cell(form: str, path: Path, inputs: Path) -> str:
    run = verify(path, "--inputs", inputs)
    if run["nodes_judged"] == 0:
        return "refused"
    kinds = {node.name: node.op_type for node in onnx.load(path, load_external_data=False).graph.node}
    found = collections.Counter(
        " at ".join([each["rule"], *sorted({kinds[node] for node in each["nodes"] if "uantize" not in kinds[node]})])
        for each in run["findings"]
        if each["severity"] != "note"
    )
    smallest = smallest_seen(
        path, inputs, [each["nodes"] for each in errors(run)], GAINS[4:] if form == "half" else GAINS[:7]
    )
    return "; ".join([smallest, *(f"{count} {rule}" for rule, count in found.items())])


def measure(models: Sequence[Path]) -> None:
    logging.disable(logging.WARNING)
    columns = ("float32", "half", "QDQ", "dynamic")
    print_header("Precisions", "Model", *columns)
    for model in without_verify_only(models):
        with tempfile.TemporaryDirectory() as scratch:
            cells = {form: cell(form, path, inputs) for form, path, inputs in forms(model, scratch)}
        print_row(model.parent.name, *(cells.get(form, "") for form in columns))
