"""ONNX's own node tests, for each operator in docs/operators.md."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support import ROOT, assay, node_cases, rules, verify

OPERATORS = set(
    re.findall(
        r"\w+", " ".join(re.findall(r"^\| (?:\d+|By .*?) \|(.*)\|", (ROOT / "docs/operators.md").read_text(), re.M))
    )
)

# What docs/operators.md lists as left out, by the reference's own words for it.
LEFT_OUT = re.compile(
    "does not (cast|scatter|crop)|aligns corners|for inference only|result is random|"
    "ONNX leaves|ONNX gives no result|arithmetic on string"
)


# For a causally masked score, ONNX Runtime 1.30 gives the lowest float where ONNX and its stored outputs have -inf.
ENGINE_FAULTS = re.compile("test_attention_4d_with_past_and_present_qk_matmul_bias_[34]d_mask_causal")


def is_covered(case):
    graph = case.model.graph
    has_tensors = all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))
    return has_tensors and all(node.op_type in OPERATORS and not node.domain for node in graph.node)


def as_proto(tensor, name):
    return tensor if isinstance(tensor, onnx.TensorProto) else numpy_helper.from_array(np.asarray(tensor), name)


def save(case):
    case.model.ir_version = min(case.model.ir_version, 11)
    # The bundled ONNX Runtime reads opsets up to 26, in which these operators mean the same.
    case.model.opset_import[0].version = min(case.model.opset_import[0].version, 26)
    onnx.save(case.model, "model.onnx")
    Path("data").mkdir()
    for index, (value, tensor) in enumerate(zip(case.model.graph.input, case.data_sets[0][0], strict=True)):
        onnx.save_tensor(as_proto(tensor, value.name), f"data/input_{index}.pb")


@pytest.mark.parametrize("case", [*filter(is_covered, node_cases())], ids=lambda case: case.name)
def test_the_reference_gives_the_stored_outputs_and_its_bars_hold_onnxruntime(case):
    save(case)
    done = assay("run", "model.onnx", "--engine", "reference", "--inputs", "data", "-o", "out.npz", status=None)
    if LEFT_OUT.search(done.stderr):
        assert done.returncode == 3
        return
    assert done.returncode == 0, done.stderr
    with np.load("out.npz") as got:
        for value, stored in zip(case.model.graph.output, case.data_sets[0][1], strict=True):
            want = numpy_helper.to_array(as_proto(stored, value.name))
            assert got[value.name].shape == want.shape
            if got[value.name].dtype.kind == "f":
                # The stored values are themselves rounded, in the model's type.
                slack = 1e-6 if want.itemsize > 2 else 2e-3
                np.testing.assert_allclose(
                    got[value.name], want.astype(float), rtol=max(case.rtol, 4 * slack), atol=slack
                )
            else:
                np.testing.assert_array_equal(got[value.name], want.astype(got[value.name].dtype))

    run = verify("model.onnx", "--inputs", "data", status=None)
    found = {rule for _, rule, _ in rules(run)} - {"model-refused"}
    assert found == ({"wrong-node"} if ENGINE_FAULTS.fullmatch(case.name) else set()), run["findings"]
