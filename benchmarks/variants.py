"""Verifies the zoo as ONNX Runtime's own optimisers and quantisers rewrite it."""

import collections
import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.transformers.optimizer import optimize_model

from common import print_header, print_row, verify, without_verify_only

TRANSFORMERS = {"bert-base": "bert", "minilm": "bert", "distilgpt2": "gpt2", "vit-base": "vit"}


class RealSample:
    def __init__(self, model: Path) -> None:
        self.samples = iter([dict(np.load(model.with_name("real.npz")))])

    def get_next(self) -> Any:
        return next(self.samples, None)


def optimised(model: Path, to: Path) -> None:
    """At the highest level whose result is not tied to one kind of processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(to)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{to.name}.data")
    onnxruntime.InferenceSession(model, options)


def fused(model: Path, to: Path) -> None:
    if model.parent.name in TRANSFORMERS:
        optimize_model(onnx.load(model), TRANSFORMERS[model.parent.name], opt_level=0).save_model_to_file(str(to))


def without_shapes(model: Path) -> onnx.ModelProto:
    """The quantiser stumbles over the shapes that PyTorch declares for weights."""
    loaded = onnx.load(model)
    loaded.graph.ClearField("value_info")
    return loaded


def static(form: Any, per_channel: bool = True) -> Callable[[Path, Path], None]:
    # Weights of 7 bits, since products of 8 saturate on processors without VNNI.
    settings = {"activation_type": quantization.QuantType.QUInt8, "per_channel": per_channel, "reduce_range": True}
    return lambda model, to: quantization.quantize_static(
        without_shapes(model), to, RealSample(model), form, **settings
    )


def dynamic(model: Path, to: Path) -> None:
    settings = {
        "weight_type": quantization.QuantType.QUInt8,
        "extra_options": {"DefaultTensorType": onnx.TensorProto.FLOAT},
    }
    quantization.quantize_dynamic(without_shapes(model), to, **settings)


def in_turn(first: Callable[[Path, Path], None], second: Callable[[Path, Path], None]) -> Callable[[Path, Path], None]:
    def both(model: Path, to: Path) -> None:
        between = to.with_name("between.onnx")
        first(model, between)
        if between.exists():
            second(between, to)

    return both


qdq = static(quantization.QuantFormat.QDQ)

VARIANTS = {
    "optimised": optimised,
    "fused": fused,
    "QOperator": static(quantization.QuantFormat.QOperator),
    "QDQ, optimised": in_turn(qdq, optimised),
    "dynamic, optimised": in_turn(dynamic, optimised),
    "fused, dynamic": in_turn(fused, dynamic),
}


def measure(models: Sequence[Path]) -> None:
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    print_header("Variants", "Model", "Variants", "Nodes", "Unjudged", "Findings", "Not made")
    operators: set[str] = set()
    for model in without_verify_only(models):
        runs, findings, failures = [], collections.Counter[str](), []
        for name, make in VARIANTS.items():
            with tempfile.TemporaryDirectory() as scratch:
                variant = Path(scratch, "variant.onnx")
                try:
                    make(model, variant)
                except Exception:  # These tools fail in many ways of their own.
                    failures.append(name)
                    continue
                if not variant.exists():
                    continue
                nodes = onnx.load(variant, load_external_data=False).graph.node
                runs.append(verify(variant, "--inputs", model.with_name("real.npz")))
            operators |= {node.op_type for node in nodes if node.domain}
            kinds = {node.name or node.output[0]: f" at {node.op_type}" for node in nodes}
            for each in runs[-1]["findings"]:
                findings["".join([each["rule"], *sorted({kinds.get(node, "") for node in each["nodes"]})])] += 1
        print_row(
            model.parent.name,
            len(runs),
            sum(run["nodes_judged"] for run in runs),
            sum(len(run["unjudged_nodes"]) for run in runs),
            "; ".join(f"{count} {finding}" for finding, count in sorted(findings.items())) or 0,
            "; ".join(failures),
        )
    print(f"\nThey hold these operators of com.microsoft: {', '.join(sorted(operators))}.")
