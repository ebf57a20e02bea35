"""Crashes, hangs and refusals are traced to their nodes, and the rest of the model is still judged."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support import CLASSES, assay, normal, rules, save_model, verify

CHAIN = """g (float[2, 8] x) => (float[2, 8] y) {
  [a] a = Abs(x) [b] b = Sin(a) [c] c = Neg(b) [d] d = Sin(c) [e] y = Exp(d) }"""


def fragile(how, operators="Sin"):
    return ["--engine", f"{CLASSES}:Fragile,how={how},on={operators}"]


def operators_in(finding):
    return [node.op_type for node in onnx.load(Path(finding["reproducer"], "model.onnx")).graph.node]


def test_a_real_crash_is_traced_and_its_reproducer_crashes_too():
    model = save_model("g (int32[2] a, int32[2] b) => (int32[2] y) { n = Neg(b) [mod] m = Mod(a, n) y = Add(m, b) }")
    np.savez("inputs.npz", a=np.int32([-(2**31), -(2**31)]), b=np.int32([1, 1]))
    run = verify(model, "--inputs", "inputs.npz", status=1)
    assert (rules(run), run["nodes_judged"]) == ([("error", "engine-crash", ["mod"])], 2)
    folder = Path(run["findings"][0]["reproducer"])
    assert (
        "engine-crash" in assay("run", folder / "model.onnx", "--inputs", folder / "test_data_set_0", status=1).stderr
    )


def test_a_real_fusion_that_throws_names_its_optimiser_and_a_setting_that_works():
    graph = """g (double[3, 6] x) => (double[3, 6] y) <double lo = {-1}, double hi = {0.5}> {
      a = Neg(x)  [relu] r = Relu(a)  [clip] c = Clip(r, lo, hi)  y = Neg(c)
    }"""
    run = verify(save_model(graph, opset=17), status=1)
    assert (rules(run), run["nodes_judged"]) == ([("error", "engine-failure", ["relu", "clip"])], 4)
    (finding,) = run["findings"]
    assert (finding["optimizers"], operators_in(finding)) == (["FuseReluClip"], ["Relu", "Clip"])
    assert verify("model.onnx", "--engine", finding["workaround"])["findings"] == []


@pytest.mark.parametrize(
    ("how", "severity", "rule", "status"),
    [
        ("crash", "error", "engine-crash", 1),
        ("hang", "error", "engine-hang", 1),
        ("refuse", "warning", "model-refused", 3),
    ],
)
def test_one_cause_at_two_nodes_is_one_finding_and_the_other_nodes_are_judged(how, severity, rule, status):
    run = verify(save_model(CHAIN), *fragile(how), "--run-timeout", 1.5, status=status)
    assert [(each[0], each[1], sorted(each[2])) for each in rules(run)] == [(severity, rule, ["b", "d"])]
    assert ([each["name"] for each in run["unjudged_nodes"]], run["nodes_judged"]) == (["b", "d"], 3)
    assert operators_in(run["findings"][0]) == ["Sin"]


def test_nodes_that_are_refused_only_together_are_an_error():
    run = verify(save_model(CHAIN), *fragile("refuse", "Abs+Exp"), status=1)
    assert (rules(run), run["nodes_judged"]) == ([("error", "engine-failure", ["a", "e"])], 5)


def test_a_wrong_node_behind_a_crash_is_found_too():
    other = save_model(CHAIN.replace("Exp", "Cos"), "other.onnx")
    engine = f"{fragile('crash', 'Abs')[1]},model={other}"
    run = verify(save_model(CHAIN), "--engine", engine, status=1)
    assert rules(run) == [("error", "engine-crash", ["a"]), ("error", "wrong-node", ["e"])]


@pytest.mark.parametrize("condition", [True, False])
def test_a_crash_in_a_branch_is_named_at_its_node(condition):
    graph = """g (float[2, 8] x, bool c) => (float[2, 8] y) {
      y = If(c) <then_branch = t () => (float[2, 8] o) { a = Abs(x) [sin] o = Sin(a) },
        else_branch = e () => (float[2, 8] p) { p = Neg(x) }>
    }"""
    np.savez("inputs.npz", x=normal(2, 8), c=np.bool_(condition))
    run = verify(save_model(graph), "--inputs", "inputs.npz", *fragile("crash"), status=1)
    assert rules(run) == [("error", "engine-crash", ["sin"])]


def test_no_node_is_blamed_if_the_engine_fails_on_any_model():
    run = verify(save_model(CHAIN), *fragile("crash", "any"), status=1)
    assert (rules(run), run["nodes_judged"]) == ([("error", "engine-crash", [])], 0)
