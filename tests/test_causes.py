"""One cause is one finding, the gravest comes first, and rounding that wrecks an output is told."""

from pathlib import Path

import numpy as np

from support import normal, report, rules, save_model, verify

POOLS = """g (float[1, 2, 6, 6] x) => (float[] y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
  p1 = Pad(x, pads)  m1 = MaxPool<kernel_shape = [2, 2]>(p1)  n = Neg(m1)
  p2 = Pad(n, pads)  y = MaxPool<kernel_shape = [2, 2]>(p2) }"""
THREE = """g (float[4, 8] x) => (float[4, 8] y) {
  [slight] a = %s(x)  [grave] b = %s(x)  [unused] c = %s(x)
  s = Mul(a, small)  t = Add(s, b)  never = Greater(x, high)  y = Where(never, c, t) }"""
WEIGHTS = {"small": np.float32(0.01), "high": np.float32(1000)}


def test_a_fusion_that_is_wrong_in_two_places_is_one_finding():
    (finding,) = verify(save_model(POOLS), status=1)["findings"]
    assert sorted(finding["nodes"]) == ["m1", "p1", "p2", "y"]
    assert "1 more place" in finding["message"]


def test_accepting_one_place_leaves_the_other():
    Path("known.toml").write_text('format = 1\n[[finding]]\nrule = "wrong-rewrite"\nnodes = ["p1", "m1"]\n')
    assert rules(verify(save_model(POOLS), "--accepted", "known.toml", status=1)) == [
        ("error", "wrong-rewrite", ["p2", "y"]),
        ("note", "wrong-rewrite", ["p1", "m1"]),
    ]
    verify("model.onnx", "--accepted", "known.toml", "--accept-new")
    verify("model.onnx", "--accepted", "known.toml")


def test_nodes_that_overflow_for_one_reason_are_one_finding():
    lines = " ".join(f"t{i} = Add(x, x)  [square{i}] s{i} = Mul(t{i}, t{i})" for i in range(5))
    model = save_model(f"g (float[8] x) => (float[8] y) {{ {lines}  y = Min(x, s0, s1, s2, s3, s4) }}")
    run = verify(model, "--engine", "sim:precision=fp16", "--range", "200,300")
    assert [found for found in rules(run) if found[0] != "note"] == [
        ("warning", "overflow", [f"square{i}" for i in range(5)])
    ]


def test_faults_are_ordered_by_their_effect():
    model = save_model(THREE % ("Sin", "Tanh", "Abs"), **WEIGHTS)
    other = save_model(THREE % ("Cos", "Erf", "Neg"), "other.onnx", **WEIGHTS)
    run = verify(model, "--engine", f"ort:model={other}", status=1)
    assert [finding["nodes"] for finding in run["findings"]] == [["grave"], ["slight"], ["unused"]]
    assert [each["nodes"] for each in report("diff", model, other, status=1)["findings"]][:2] == [["grave"], ["slight"]]


def test_diff_reports_one_edit_in_several_places_once():
    graph = "g (float[4, 8] x) => (float[4, 8] y) { [a] a = OP(x)  b = Sin(a)  [c] c = OP(b)  y = Exp(c) }"
    first, second = save_model(graph.replace("OP", "Tanh")), save_model(graph.replace("OP", "Erf"), "other.onnx")
    (finding,) = report("diff", first, second, status=1)["findings"]
    assert sorted(finding["nodes"]) == ["a", "c"]


def test_rounding_that_wrecks_an_output_is_a_warning():
    graph = "g (float16[64] x) => (float16[64] y) { a = Add(x, far)  s = Sqrt(a)  [back] b = Sub(s, root)  y = Neg(b) }"
    np.savez("x.npz", x=normal(64).astype(np.float16))
    model = save_model(graph, far=np.float16(4096), root=np.float16(64))
    assert rules(verify(model, "--inputs", "x.npz", "--engine", "sim")) == [("warning", "lost-to-rounding", ["back"])]
    model = save_model(graph, far=np.float16(4), root=np.float16(2))
    assert rules(verify(model, "--inputs", "x.npz", "--engine", "sim")) == []
