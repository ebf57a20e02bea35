"""A node that saw only an empty tensor, NaN or zeros does not count as right until it has had real values."""

import numpy as np
import pytest

from support import assay, normal, rules, save_model, verify

EMPTY = """g (float[100] x) => (float[K] y) {
  m = Greater(x, high)  k = Compress<axis = 0>(x, m)  [last] y = %s(k)
}"""
NAN = "g (float[2, 8] x) => (float[2, 8] y) { a = MatMul(x, w1)  b = Sqrt(a)  [last] y = MatMul(b, %s) }"
DEAD = "g (float[2, 8] x) => (float[2, 8] y) { a = Sub(x, high)  b = Relu(a)  [last] y = MatMul(b, %s) }"
WEIGHTS = {"high": np.float32(30), "w1": normal(8, 8), "w2": normal(8, 8, seed=1)}
CASES = {"an empty tensor": (EMPTY, "Sigmoid", "Neg"), "NaN": (NAN, "w1", "w2"), "zeros": (DEAD, "w1", "w2")}


def errors(run):
    return [each for each in rules(run) if each[0] == "error"]


@pytest.mark.parametrize("what", CASES)
def test_a_fault_that_the_inputs_hide_is_found(what):
    graph, right, wrong = CASES[what]
    model, other = save_model(graph % right, **WEIGHTS), save_model(graph % wrong, "other.onnx", **WEIGHTS)
    run = verify(model, "--engine", f"ort:model={other}", status=1)
    assert errors(run) == [("error", "wrong-node", ["last"])]
    assert f"found on values of assay's own, since the inputs left only {what} here" in run["findings"][0]["details"]
    assert "effects" not in run["findings"][0]


@pytest.mark.parametrize("engine", ["ort", "openvino:precision=f32", "sim"])
@pytest.mark.parametrize("what", CASES)
def test_a_right_engine_passes_and_the_report_names_the_nodes(what, engine):
    graph, right, _ = CASES[what]
    assert "last" in verify(save_model(graph % right, **WEIGHTS), "--engine", engine)["exercised_nodes"]


def test_a_dump_cannot_be_given_other_values_so_the_node_is_not_judged():
    model = save_model(DEAD % "w1", **WEIGHTS)
    assay("run", model, "--all-tensors", "-o", "dump")
    run = verify(model, "--engine", "dump:path=dump", status=3)
    assert [each["name"] for each in run["unjudged_nodes"]] == ["last"]


def test_zeros_that_no_input_can_change_are_no_gap():
    graph = "g (float[N, 8] x) => (float[N, 8] y) { s = Shape(x)  z = ConstantOfShape(s)  n = Neg(z)  y = Add(x, n) }"
    assert verify(save_model(graph))["exercised_nodes"] == []
