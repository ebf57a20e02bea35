"""The zoo's models in the precisions of a GPU and an NPU, and copies of them with planted faults."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers import qnn

from common import CACHE, ENVIRONMENT, ROOT, ZOO, report_of

ACCELERATORS = ROOT / ".toolchain" / "accelerators"
WEBGPU = f"ort:provider=webgpu,python={ACCELERATORS}"
QNN = f"ort:provider=qnn,python={ACCELERATORS}"
FOLDER = CACHE / "accelerators"

# A mask of the lowest float would take all 8 bits for itself.
QUANTISED_MASK = -100

FIRST_OPSET_WITH_NORMS = 17


def use_software_vulkan() -> None:
    """Unless a driver is named already."""
    driver = str(ROOT / ".toolchain/test-env/share/vulkan/icd.d/lvp_icd.x86_64.json")
    ENVIRONMENT["VK_ICD_FILENAMES"] = os.environ.setdefault("VK_ICD_FILENAMES", driver)


class OneSample(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self.samples = iter([dict(np.load(path))])

    def get_next(self) -> Any:
        return next(self.samples, None)


def quantise_for_qnn(name: str, to: Path) -> None:
    """By ONNX Runtime's own recipe for QNN: static shapes, fused norms, uint8 activations and int8 weights."""
    sample, static, fused = ZOO / name / "real.npz", to.with_suffix(".static.onnx"), to.with_suffix(".fused.onnx")
    shapes = [f"--shape={key}:{'x'.join(map(str, array.shape))}" for key, array in np.load(sample).items()]
    source = ZOO / name / "model.onnx"
    if onnx.load(source, load_external_data=False).opset_import[0].version < FIRST_OPSET_WITH_NORMS:
        raised = static.with_suffix(".onnx.raised.onnx")
        report_of("convert", source, "--opset", str(FIRST_OPSET_WITH_NORMS), "--inputs", sample, "-o", raised)
        source = raised
    report_of("optimize", source, *shapes, "--inputs", sample, "-o", static)
    model = onnx.load(static)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and (array := numpy_helper.to_array(weight)).min() < -1e30:
            weight.CopyFrom(numpy_helper.from_array(np.maximum(array, np.float32(QUANTISED_MASK)), weight.name))
    onnx.save(model, fused)
    settings = qnn.get_qnn_qdq_config(
        fused, OneSample(sample), weight_type=quantization.QuantType.QInt8, per_channel=True
    )
    quantization.quantize(fused, to, settings)
    for scratch in (*FOLDER.glob(f"{static.name}*"), fused):
        scratch.unlink()


def in_precision(name: str, precision: str) -> tuple[Path, Path]:
    """The model and its real inputs."""
    folder = ZOO / name
    if precision == "float16" and (folder / "half").exists():
        folder /= "half"
    if precision == "float32" or folder.name == "half":
        return folder / "model.onnx", folder / "real.npz"
    FOLDER.mkdir(exist_ok=True)
    made = FOLDER / f"{name}-{precision}.onnx"
    if not made.exists() and precision == "float16":
        report_of("convert", folder / "model.onnx", "--to", "fp16", "--inputs", folder / "real.npz", "-o", made)
    elif not made.exists():
        quantise_for_qnn(name, made)
    return made, folder / "real.npz"


def layers_of(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The products with weights, which may be dequantised."""
    weights = {each.name for each in graph.initializer}
    weights |= {
        node.output[0] for node in graph.node if node.op_type == "DequantizeLinear" and node.input[0] in weights
    }
    return [node for node in graph.node if node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in weights]


def give_scale_to_each_channel(graph: onnx.GraphProto, dequantise: onnx.NodeProto) -> None:
    """The recipe for QNN gives the weights of a MatMul one scale for all columns."""
    weights = {each.name: each for each in graph.initializer}
    if weights[dequantise.input[1]].dims:
        return
    for index, name in list(enumerate(dequantise.input))[1:]:
        dequantise.input[index] = f"{name}/columns"
        columns = np.full(weights[dequantise.input[0]].dims[-1], numpy_helper.to_array(weights[name]))
        graph.initializer.append(numpy_helper.from_array(columns, dequantise.input[index]))
    dequantise.attribute.append(helper.make_attribute("axis", 1))


def plant_gain(graph: onnx.GraphProto, node: onnx.NodeProto, gain: float) -> None:
    """In the middle channel, whether or not that is a strong one."""
    source = next((each for each in graph.node if each.output[0] == node.input[1]), None)
    reader = node if source is None else source
    if source is not None:
        give_scale_to_each_channel(graph, source)
    weight = next(each for each in graph.initializer if each.name == reader.input[1])
    array = numpy_helper.to_array(weight).copy()
    is_transposed = any(each.name == "transB" and each.i for each in node.attribute)
    channels = array if node.op_type == "Conv" or is_transposed or source is not None else array.T
    channels[len(channels) // 2] = channels[len(channels) // 2].astype(np.float64) * (1 + gain)
    reader.input[1] = f"{node.name}/planted"
    graph.initializer.append(numpy_helper.from_array(array, reader.input[1]))


def plant_padding(graph: onnx.GraphProto, taken: list[str]) -> str | None:
    """A Conv's padding moves from before the image to behind it. None if the model has no such Conv."""
    for node in layers_of(graph)[5:]:
        for pads in (each.ints for each in node.attribute if each.name == "pads" and node.name not in taken):
            if pads[1] > 0:
                pads[1], pads[3] = pads[1] - 1, pads[3] + 1
                return str(node.name)
    return None


def plant_fusion(model: onnx.ModelProto) -> None:
    """Pads with zeros and takes maxima, which ONNX Runtime 1.30 fuses wrongly for any provider.

    The two nodes, "pad" and "pool", come right before the first layer.
    """
    graph = model.graph
    reader = layers_of(graph)[0]
    producers = {name: node for node in graph.node for name in node.output}
    # In a quantised model they come before the layer's quantiser.
    while (before := producers.get(reader.input[0])) and before.op_type.endswith("uantizeLinear"):
        reader = before
    axes = 2 if layers_of(graph)[0].op_type == "Conv" else 1
    is_matrix = layers_of(graph)[0].op_type == "Gemm"
    constants = {"planted/pads": ([0, 0] + [1] * axes) * 2, "planted/axis": [0]}
    graph.initializer.extend(numpy_helper.from_array(np.array(value), key) for key, value in constants.items())
    nodes = [
        helper.make_node("Unsqueeze", [reader.input[0], "planted/axis"], ["planted/x"]),
        helper.make_node("Pad", ["planted/x" if is_matrix else reader.input[0], "planted/pads"], ["planted/p"], "pad"),
        helper.make_node("MaxPool", ["planted/p"], ["planted/m"], "pool", kernel_shape=[3] * axes),
        helper.make_node("Squeeze", ["planted/m", "planted/axis"], ["planted/y"]),
    ]
    reader.input[0] = "planted/y" if is_matrix else "planted/m"
    at = list(graph.node).index(reader)
    for node in reversed(nodes if is_matrix else nodes[1:3]):
        graph.node.insert(at, node)
