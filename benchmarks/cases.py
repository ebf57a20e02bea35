"""The real bugs in tests/cases: what a report on each must say, and how to bury one in a larger model."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from common import ROOT

# The toolchain has this older ONNX Runtime for its header.
OLD_ORT = f"ort:lib={ROOT / '.toolchain/env/lib/libonnxruntime.so.1.24.2'}"


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = json.loads((self.folder / "case.json").read_text())
        return facts

    def is_wrong_on(self, version: str) -> bool:
        return version in self.facts["wrong_on"] and not self.facts.get("rounding_only")

    def shortfall(self, findings: list[dict[str, Any]], prefix: str = "") -> str:
        """What the errors in a report lack, or nothing."""
        errors = [finding for finding in findings if finding["severity"] == "error"]
        named = {node for finding in errors for node in finding["nodes"]}
        culprits = {prefix + node for node in self.facts["culprits"]}
        if not named or not named <= culprits or (self.facts.get("hidden_by_taps") and len(named) < 2):
            return f"it blames {sorted(named)}"
        rewrite = self.facts.get("rewrite")
        if rewrite and not any(rewrite in name for name in errors[0].get("optimizers", [])):
            return f"it does not name {rewrite}"
        nodes = onnx.load(Path(errors[0]["reproducer"], "model.onnx")).graph.node
        return "" if sum(node.op_type != "Constant" for node in nodes) <= len(culprits) else "the reproducer is large"

    def inputs_beside(self, host_inputs: dict[str, Any], folder: Path) -> list[str | Path]:
        """The flags that give a host its own inputs, and those of the case that is buried in it."""
        if self.facts.get("inputs") == "generated":
            return []
        folder.mkdir()
        names = [value.name for value in onnx.load(self.folder / "model.onnx").graph.input]
        for sample in sorted(self.folder.glob("test_data_set_*")):
            tensors = (onnx.load_tensor(sample / f"input_{index}.pb") for index in range(len(names)))
            own: dict[str, Any] = {
                f"case/{name}": numpy_helper.to_array(each) for name, each in zip(names, tensors, strict=True)
            }
            np.savez(folder / f"{sample.name}.npz", **host_inputs, **own)
        return ["--inputs", folder]

    def is_named_in(self, findings: list[dict[str, Any]]) -> bool:
        """Whether the findings on a buried case name some of its culprits, and no other node."""
        is_mild = self.facts.get("unsupported") or self.facts.get("rounding_only")
        own = [each for each in findings if each["severity"] == ("warning" if is_mild else "error")]
        named = {node for each in own if not each["rule"].endswith("-not-judged") for node in each["nodes"]}
        return bool(named) and named <= {f"case/{node}" for node in self.facts["culprits"]}


def cases(kind: str, engine: str = "") -> list[Case]:
    every = [Case(folder) for folder in sorted((ROOT / "tests" / "cases" / kind).iterdir())]
    return [case for case in every if engine in ("", case.facts["engine"])]


def bury(host: onnx.ModelProto, case: Case, file: str = "model.onnx", keeps_inputs: bool = False) -> onnx.ModelProto:
    """Puts the case, under the prefix "case/", on the host's main path after its middle Conv.

    It gets its own inputs plus zero times the host's tensor, and that tensor is scaled by a mean of its output.
    With `keeps_inputs` its inputs become the model's.
    The host takes the case's opset, so its operators must mean the same in all from 13 on.
    """
    guest = compose.add_prefix(onnx.load(case.folder / file), "case/")
    # ONNX leaves out the prefix where a subgraph reads an outer weight.
    weights = {each.name for each in guest.graph.initializer}
    for inner in (node for owner in guest.graph.node for each in owner.attribute for node in each.g.node):
        inner.input[:] = [f"case/{name}" if f"case/{name}" in weights else name for name in inner.input]
    model = onnx.ModelProto()
    model.CopyFrom(host)
    graph = model.graph
    nodes: list[onnx.NodeProto] = []

    def constant(value: Any) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), f"glue/c{len(graph.initializer)}"))
        return str(graph.initializer[-1].name)

    def add(op_type: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op_type, inputs, [f"glue/t{len(nodes)}"], f"glue/n{len(nodes)}", **attributes))
        return str(nodes[-1].output[0])

    convs = [node for node in graph.node if node.op_type == "Conv"]
    reader = convs[len(convs) // 2]
    middle = reader.input[0]
    zero = add("Mul", add("Gather", add("Reshape", middle, constant([-1])), constant(0)), constant(np.float32(0)))
    graph.input.extend(guest.graph.input if keeps_inputs else [])
    for index, value in enumerate([] if keeps_inputs else guest.graph.input):
        given = numpy_helper.to_array(onnx.load_tensor(case.folder / "test_data_set_0" / f"input_{index}.pb"))
        add("Add", constant(given), add("Cast", zero, to=value.type.tensor_type.elem_type))
        nodes[-1].output[0] = value.name
    nodes.extend(guest.graph.node)
    graph.initializer.extend(guest.graph.initializer)

    flat = add("Reshape", add("Cast", guest.graph.output[0].name, to=onnx.TensorProto.FLOAT), constant([1, 1, -1]))
    mean = add("GlobalAveragePool", add("Sin", add("Mul", flat, constant(np.float32(8)))))
    reader.input[0] = add("Mul", middle, add("Add", mean, constant(np.float32(1))))
    source = next(node for node in graph.node if middle in node.output)
    if source.op_type == "DequantizeLinear":
        reader.input[0] = add(
            "DequantizeLinear", add("QuantizeLinear", reader.input[0], *source.input[1:]), *source.input[1:]
        )

    at = list(graph.node).index(reader)
    for offset, node in enumerate(nodes):
        graph.node.insert(at + offset, node)
    del model.opset_import[:]
    model.opset_import.extend(guest.opset_import)
    model.ir_version = max(model.ir_version, guest.ir_version)
    return model
