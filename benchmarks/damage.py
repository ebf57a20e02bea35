"""How `assay evaluate` ranks the layers of models that ONNX Runtime has quantised: planted damage, and time."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from common import print_header, print_row, report_of
from quantizers import crops, sentences

MODELS = ("resnet50", "mobilenetv3", "minilm")
SAMPLES, CALIBRATING, TRIALS = 40, 16, 12
FACTORS = (0.25, 30)
LAYERS = ("Conv", "Gemm", "MatMul")

Feeds = list[dict[str, Any]]


def quantized(model: Path, feeds: Feeds, output: Path) -> onnx.ModelProto:
    """With 7-bit weights, which no CPU overflows with. A transformer has only its products with weights quantised."""
    from onnxruntime import quantization as q

    samples = iter(feeds)

    class Reader(q.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(samples, None)

    graph = onnx.load(model).graph
    weights = {each.name for each in graph.initializer}
    products = [node.name for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights]
    settings = {"per_channel": True, "reduce_range": True, "activation_type": q.QuantType.QUInt8}
    q.quantize_static(model, output, Reader(), nodes_to_quantize=products, **settings)
    return onnx.load(output)


def result_of(node: onnx.NodeProto, graph: onnx.GraphProto) -> str:
    """The quantiser folds a Relu into the range of the layer before it."""
    readers = [each for each in graph.node if node.output[0] in each.input]
    return str((readers[0] if [each.op_type for each in readers] == ["Relu"] else node).output[0])


def plant(copy: onnx.ModelProto, layer: onnx.NodeProto, result: str, factor: float, in_weights: bool) -> None:
    """Multiplies a range, and quantises anew what depends on it."""
    stored = {each.name: each for each in copy.graph.initializer}
    producers = {node.output[0]: node for node in copy.graph.node}

    def rescale(scale: str, integers: str = "", limit: float = 2**31 - 256) -> None:
        stored[scale].CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(stored[scale]) * np.float32(factor), scale)
        )
        if integers:
            old = numpy_helper.to_array(stored[integers])
            new = np.round(old / factor).clip(-limit, limit).astype(old.dtype)
            stored[integers].CopyFrom(numpy_helper.from_array(new, integers))

    changed = producers[next(node for node in copy.graph.node if node.name == layer.name).input[1]].input
    scale = changed[1] if in_weights else f"{result}_scale"
    rescale(scale, changed[0] if in_weights else "", 64)
    for node in copy.graph.node:
        sources = [producers.get(name) for name in node.input] if node.op_type in LAYERS else []
        if len(sources) == 3 and sources[2] and any(each and each.input[1] == scale for each in sources[:2]):
            rescale(sources[2].input[1], sources[2].input[0])


def worst_alone(model: onnx.ModelProto, copy: onnx.ModelProto, feeds: Feeds) -> list[str]:
    """Without assay: the five nodes that move the output most, with the copy's weights and its rounded result."""
    import onnxruntime

    def outputs_of(each: onnx.ModelProto) -> list[Any]:
        session = onnxruntime.InferenceSession(each.SerializeToString())
        return [session.run(None, sample)[0] for sample in feeds]

    stored = {each.name: numpy_helper.to_array(each) for each in copy.graph.initializer}
    exact, harms = outputs_of(model), {}
    for index, node in enumerate(model.graph.node):
        result = result_of(node, model.graph)
        if f"{result}_scale" not in stored or node.op_type == "Relu":
            continue
        trial = onnx.ModelProto()
        trial.CopyFrom(model)
        for weight in (each for each in trial.graph.initializer if each.name in node.input[1:2]):
            if f"{weight.name}_quantized" in stored:
                integers, scales = stored[f"{weight.name}_quantized"], stored[f"{weight.name}_scale"]
                rounded = integers * scales if node.op_type == "MatMul" else (integers.T * scales).T
                weight.CopyFrom(numpy_helper.from_array(rounded, weight.name))
        last = next(i for i, each in enumerate(trial.graph.node) if i >= index and each.output[0] == result)
        trial.graph.node[last].output[0] = "exact"
        grid = [f"{result}_scale", f"{result}_zero_point"]
        trial.graph.initializer.extend(numpy_helper.from_array(stored[name], name) for name in grid)
        trial.graph.node.insert(last + 1, helper.make_node("QuantizeLinear", ["exact", *grid], ["integers"]))
        trial.graph.node.insert(last + 2, helper.make_node("DequantizeLinear", ["integers", *grid], [result]))
        harms[node.name] = sum(np.var(got - own) for got, own in zip(outputs_of(trial), exact, strict=True))
    return sorted(harms, key=lambda name: -harms[name])[:5]


def measure_model(path: Path, scratch: Path) -> None:
    title = path.parent.name
    data = sentences()[1] if title == "minilm" else crops(200)
    files = sorted(data.iterdir())[: CALIBRATING + SAMPLES]
    feeds = [dict(np.load(file)) for file in files]
    (scratch / "data").mkdir()
    for file in files[CALIBRATING:]:
        shutil.copy(file, scratch / "data")
    if title == "minilm":  # Its own opset has no scale for each channel.
        path = Path(report_of("convert", path, "--opset", "13", "-o", scratch / "minilm.onnx")["written"][0])
    model, sound = onnx.load(path), quantized(path, feeds[:CALIBRATING], scratch / "copy.onnx")

    def evaluated(copy: onnx.ModelProto) -> tuple[Any, Any, float]:
        onnx.save(copy, scratch / "copy.onnx")
        flags = ("--data", scratch / "data", "--no-timing", "--worst", "0")
        report = report_of("evaluate", path, scratch / "copy.onnx", *flags)
        drops = report["models"][1]["drops"]
        return report, report["models"][1], drops.get("divergence", drops.get("cosine"))

    report, result, usual_drop = evaluated(sound)
    ranked = [name for damage in result["damage"][:5] for name in damage["nodes"]]
    agreed = sum(name in ranked for name in worst_alone(model, sound, feeds[CALIBRATING:]))
    stored = {each.name for each in sound.graph.initializer}
    layers = [node for node in model.graph.node if node.op_type in LAYERS and f"{node.input[1]}_quantized" in stored]
    random = np.random.default_rng(0)
    costly = first = named = 0
    for trial in range(TRIALS):
        copy, layer = onnx.ModelProto(), layers[random.integers(len(layers))]
        copy.CopyFrom(sound)
        plant(copy, layer, result_of(layer, model.graph), FACTORS[trial % 2], trial % 4 >= 2)
        _, planted, drop = evaluated(copy)
        if drop > 1.5 * usual_drop:
            worst = planted["damage"][0]
            costly += 1
            first += layer.name in worst["nodes"]
            named += layer.name in worst["nodes"] and worst["cause"] == ("clipped-range", "wide-range")[trial % 2]
    seconds = report["quality_seconds"], result["damage_seconds"]
    times = f"{seconds[0]:.1f} s", f"{seconds[1]:.1f} s", f"{seconds[1] / seconds[0]:.1f}"
    print_row(title, len(result["damage"]), *times, f"{agreed} of 5", f"{costly} of {TRIALS}", first, named)


def measure(models: Sequence[Path]) -> None:
    columns = ("Evaluating", "Ranking", "Ratio", "Worst five shared", "Plants that cost", "Ranked first", "Cause named")
    print_header("Damage by layer", "Model", "Layers", *columns)
    for path in (model for model in models if model.parent.name in MODELS):
        with tempfile.TemporaryDirectory() as scratch:
            measure_model(path, Path(scratch))
