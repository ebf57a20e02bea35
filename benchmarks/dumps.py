"""Dumps with shuffled names: how many tensors are matched, and whether a planted fault is found in its group."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tomllib
from onnx import helper, numpy_helper
from onnxruntime import quantization

from accelerator_models import layers_of, plant_gain
from common import errors, print_header, print_row, verify

Arrays = dict[str, Any]
MODELS = ("resnet50", "mobilenetv3")
KINDS = ("float32", "float16", "INT8", "INT8, one scale for a weight")
SHARE_SAVED = 1 / 3


class Variations(quantization.CalibrationDataReader):  # type: ignore[misc]
    """The picture mirrored, turned and at other contrasts, but never as it is."""

    def __init__(self, feeds: Arrays) -> None:
        changes = [(axis, gain) for axis in (1, 2, 3) for gain in (0.7, 1.3)]
        self.samples = iter([{name: np.flip(x, axis) * gain for name, x in feeds.items()} for axis, gain in changes])

    def get_next(self) -> Any:
        return next(self.samples, None)


def results_of(model: onnx.ModelProto, feeds: Arrays, names: Sequence[str]) -> Arrays:
    known = {each.name for each in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in known)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip(names, session.run(list(names), feeds), strict=True))


def in_float16(model: onnx.ModelProto, feeds: Arrays, names: Sequence[str]) -> Arrays:
    """Each weight and each result is rounded to float16."""
    for weight in model.graph.initializer:
        if (array := numpy_helper.to_array(weight)).dtype == np.float32:
            weight.CopyFrom(numpy_helper.from_array(array.astype(np.float16).astype(np.float32), weight.name))
    nodes = []
    for node in model.graph.node:
        name, node.output[0] = node.output[0], node.output[0] + "/wide"
        nodes += [node, helper.make_node("Cast", [name + "/wide"], [name + "/half"], to=onnx.TensorProto.FLOAT16)]
        nodes.append(helper.make_node("Cast", [name + "/half"], [name], to=onnx.TensorProto.FLOAT))
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return {name: array.astype(np.float16) for name, array in results_of(model, feeds, names).items()}


def in_int8(model: onnx.ModelProto, feeds: Arrays, per_channel: bool, scratch: Path) -> Arrays:
    """The integers that ONNX Runtime's quantiser has for each tensor. It has none between a Conv and its Relu."""
    names = {name for node in model.graph.node for name in node.output}
    onnx.save(model, scratch / "float.onnx")
    quantization.quantize_static(scratch / "float.onnx", scratch / "q.onnx", Variations(feeds), per_channel=per_channel)
    quantised = onnx.load(scratch / "q.onnx")
    ends = {node.output[0] for node in quantised.graph.node if node.op_type == "QuantizeLinear"}
    chosen = {name: f"{name}_QuantizeLinear_Output" for name in names if f"{name}_QuantizeLinear_Output" in ends}
    results = results_of(quantised, feeds, list(chosen.values()))
    return {name: results[end] for name, end in chosen.items()}


def tensors_of(model: onnx.ModelProto, feeds: Arrays, kind: str, scratch: Path) -> Arrays:
    names = [node.output[0] for node in model.graph.node]
    if kind.startswith("INT8"):
        return in_int8(model, feeds, kind == "INT8", scratch)
    return (in_float16 if kind == "float16" else results_of)(model, feeds, names)


def save_shuffled(tensors: Arrays, last: str, count: int, folder: Path, seed: int) -> dict[str, str]:
    """Gives the tensor in each file. They are raw, and channels-last."""
    generator = np.random.default_rng(seed)
    others = generator.permutation(sorted(tensors.keys() - {last}))[: count - 1]
    files = {f"layer_{i:03}.bin": str(name) for i, name in enumerate(generator.permutation([*others, last]))}
    folder.mkdir()
    for file, name in files.items():
        (tensors[name].transpose(0, 2, 3, 1) if tensors[name].ndim == 4 else tensors[name]).tofile(folder / file)
    return files


def move_padding(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
    pads = next(each.ints for each in node.attribute if each.name == "pads")
    pads[1], pads[3] = pads[1] - 1, pads[3] + 1


def mix_up_channels(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
    weight = next(each for each in graph.initializer if each.name == node.input[1])
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight)[::-1].copy(), weight.name))


FAULTS: dict[str, Callable[[onnx.GraphProto, onnx.NodeProto], None]] = {
    "Padding": move_padding,
    "Filters reversed": mix_up_channels,
    "One channel doubled": lambda graph, node: plant_gain(graph, node, 1.0),
}


def trials(path: Path, kind: str) -> Iterator[tuple[str, str, dict[str, Any], tuple[int, int, int]]]:
    """The fault, its node, the run, and how many tensors were saved, matched rightly and matched wrongly."""
    feeds = {name: array[:1] for name, array in np.load(path.with_name("real.npz")).items()}
    for seed, fault in enumerate(["", *FAULTS, *FAULTS]):
        model = onnx.load(path)
        padded = [
            node for node in layers_of(model.graph) if any(a.name == "pads" and a.ints[1] for a in node.attribute)
        ]
        node = padded[seed * len(padded) // (2 * len(FAULTS) + 1)]
        name, last, count = node.name, model.graph.output[0].name, round(len(model.graph.node) * SHARE_SAVED)
        unshaped = {each.output[0]: each.input[0] for each in model.graph.node if each.op_type == "Reshape"}
        if fault:
            FAULTS[fault](model.graph, node)
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            tensors = tensors_of(model, feeds, kind, scratch)
            files = save_shuffled(tensors, last, count, scratch / "dump", seed)
            np.savez(scratch / "sample.npz", **feeds)
            call = ("--inputs", scratch / "sample.npz", "--engine", f"dump:path={scratch / 'dump'}")
            run = verify(path, *call, reproducers=str(scratch / "out"))
            mapping = tomllib.loads((scratch / "out" / "suggested_mapping.toml").read_text())["tensors"]
        # The two sides of a Reshape hold the same bytes.
        pairs = [(own, files[entry["file"]]) for own, entry in mapping.items()]
        right = sum(unshaped.get(own, own) == unshaped.get(true, true) for own, true in pairs)
        yield fault, name, run, (len(files), right, len(mapping) - right)


def measure(models: Sequence[Path]) -> None:
    columns = ("Matched", "Wrongly", "Errors if healthy", *FAULTS, "Errors elsewhere", "Seconds")
    print_header("Dumps with no mapping", "Model", "Stored in", *columns)
    for path in (model for model in models if model.parent.name in MODELS):
        for kind in KINDS:
            found = dict.fromkeys(FAULTS, 0)
            counts, elsewhere, healthy = np.zeros(3, int), 0, {}
            for fault, node, run, own in trials(path, kind):
                counts += own
                if not fault:
                    healthy = run
                    continue
                found[fault] += any(node in each["nodes"] for each in errors(run))
                elsewhere += sum(node not in each["nodes"] for each in errors(run))
            cells = (f"{counts[1]} of {counts[0]}", counts[2], len(errors(healthy)))
            faults = (f"{count} of 2" for count in found.values())
            print_row(path.parent.name, kind, *cells, *faults, elsewhere, f"{healthy['seconds']:.1f}")
