"""Prints, as JSON, what the release of an engine that Python finds supports. target_tables.py runs this."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

import onnx
from onnx import TensorProto, helper

# ONNX Runtime's own operators, of which other engines have some.
CONTRIB = ["Attention", "BiasGelu", "EmbedLayerNormalization", "FastGelu", "FusedConv", "FusedGemm", "FusedMatMul"]
CONTRIB += ["GatherBlockQuantized", "Gelu", "GroupQueryAttention", "MatMulIntegerToFloat", "MatMulNBits", "QLinearAdd"]
CONTRIB += ["MultiHeadAttention", "QLinearMul", "QuickGelu", "RotaryEmbedding", "SkipLayerNormalization"]
CONTRIB += ["SkipSimplifiedLayerNormalization", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeMatMul"]
TYPES = {"float": "float32", "double": "float64"}


def lone_node(op_type: str, domain: str = "", opset: int = 13, ir_version: int = 7, inputs: int = 1) -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1, 1, 1]) for name in "xy")
    graph = helper.make_graph([helper.make_node(op_type, ["x"] * inputs, ["y"], domain=domain)], "g", [x], [y])
    opsets = [helper.make_opsetid("", opset), *([helper.make_opsetid(domain, 1)] if domain else [])]
    content: bytes = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version).SerializeToString()
    return content


def name_of(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}" if domain else op_type


def ask_onnxruntime() -> dict[str, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    ort = importlib.import_module("onnxruntime")

    def loads(**versions: Any) -> bool:
        try:
            ort.InferenceSession(lone_node("Relu", **versions), providers=["CPUExecutionProvider"])
        except Exception:
            return False
        return True

    newest = max(opset for opset in range(13, 40) if loads(opset=opset))
    schemas = {(each.domain, each.name): each for each in onnx.defs.get_all_schemas()}
    operators: dict[str, set[str]] = {"Constant": {"*"}}
    for kernel in ort.capi.onnxruntime_pybind11_state.get_all_opkernel_def():
        if kernel.provider != "CPUExecutionProvider" or kernel.domain.startswith(("com.ms.", "com.microsoft.")):
            continue
        schema = schemas.get((kernel.domain, kernel.op_name))
        data = schema.inputs[kernel.op_name == "Where"].type_str if schema and schema.inputs else ""
        constraints = kernel.type_constraints
        listed = constraints.get(data, next(iter(constraints.values())) if data and len(constraints) == 1 else ["*"])
        types = {each.rstrip(")").rpartition("(")[2] for each in listed}
        # It computes float16 in float32 where it has no kernel.
        types |= {"float16"} if "float" in types else set()
        operators.setdefault(name_of(kernel.domain, kernel.op_name), set()).update(TYPES.get(t, t) for t in types)
    # It falls back on the body by which ONNX defines an operator.
    for each in onnx.defs.get_all_schemas_with_history():
        has_body = each.has_function or each.has_context_dependent_function  # type: ignore[attr-defined]
        if has_body and not each.domain and each.since_version <= newest:
            operators[each.name] = {"*"}
    return {
        "opsets": [7, newest],
        "ir_version": max(version for version in range(7, 20) if loads(ir_version=version)),
        "operators": {name: ["*"] if "*" in types else sorted(types) for name, types in operators.items()},
    }


def ask_openvino() -> dict[str, Any]:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # It would send telemetry.
    openvino = importlib.import_module("openvino")

    def converts(domain: str, op_type: str, inputs: int) -> bool:
        """The node is seldom valid, and a conversion that fails or crashes on it exists all the same."""
        if (child := os.fork()) == 0:
            try:
                openvino.Core().read_model(lone_node(op_type, domain, onnx.defs.onnx_opset_version(), inputs=inputs))
            except Exception as error:
                os._exit(
                    any(words in str(error) for words in ("No conversion rule found", "does not support the following"))
                )
            os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 1

    if converts("", "NoSuchOperator", 1):
        sys.exit("error: this release has other words for an operator that it lacks")
    known = [(each.domain, each.name, each.min_input) for each in onnx.defs.get_all_schemas()]
    known += [("com.microsoft", name, 1) for name in CONTRIB]
    operators = {name_of(domain, name): ["*"] for domain, name, inputs in known if converts(domain, name, inputs)}
    return {"opsets": [0, 0], "ir_version": 0, "operators": operators}


if __name__ == "__main__":
    print(json.dumps(ask_onnxruntime() if sys.argv[1] == "onnxruntime" else ask_openvino()))
