"""`diff` compares what a sample leaves untried: branches, later rounds, and nodes behind blank tensors."""

import numpy as np
import pytest

from support import normal, report, rules, save_model

BRANCHES = """g (float[2, 8] x) => (float[2, 8] y) {
  m = ReduceMax<keepdims = 0>(x)  c = %s(m, high)
  [if] y = If(c) <then_branch = t () => (float[2, 8] o) { a = Abs(x)  [then] o = %s },
                  else_branch = e () => (float[2, 8] p) { p = Tanh(x) }>
}"""
LOOP = """g (float[2, 8] x, int64 n) => (float[2, 8] y) {
  y = Loop(n, "", x) <body = b (int64 i, bool c, float[2, 8] v) => (bool co, float[2, 8] vo) {
    co = Identity(c)  [step] vo = %s
  }>
}"""
EMPTY = "g (float[100] x) => (float[K] y) { m = Greater(x, high)  k = Compress<axis = 0>(x, m)  [last] y = %s }"
DEAD = "g (float[2, 8] x) => (float[2, 8] y) { a = Sub(x, high)  b = Relu(a)  [last] c = %s  y = Add(c, x) }"
WEIGHTS = {"high": np.float32(1000), "two": np.float32(2), "w1": normal(8, 8), "w2": normal(8, 8, seed=1)}

# Each with the node as it is, another way to write it, a wrong one, and the name to blame.
CASES = {
    "a branch that is taken": (BRANCHES % ("Less", "%s"), "Add(a, a)", "Mul(a, two)", "Mul(a, a)", "then"),
    "a branch that is not": (BRANCHES % ("Greater", "%s"), "Add(a, a)", "Mul(a, two)", "Mul(a, a)", "then"),
    "a second round": (LOOP, "Add(v, v)", "Mul(v, two)", "Add(v, x)", "step"),
    "an empty tensor": (EMPTY, "Add(k, k)", "Mul(k, two)", "Mul(k, k)", "last"),
    "zeros": (DEAD, "MatMul(b, w1)", "Gemm(b, w1)", "MatMul(b, w2)", "last"),
}


def diff(first, second, status):
    return report("diff", save_model(first, **WEIGHTS), save_model(second, "other.onnx", **WEIGHTS), status=status)


@pytest.mark.parametrize("what", CASES)
def test_a_difference_is_named_at_its_node_and_another_spelling_is_the_same(what):
    graph, own, equal, wrong, culprit = CASES[what]
    assert rules(diff(graph % own, graph % equal, 0)) == []
    assert rules(diff(graph % own, graph % wrong, 1)) == [("error", "models-part", [culprit])]


def test_a_branch_that_b_has_dropped_and_that_never_ran_is_not_compared():
    flat = "g (float[2, 8] x) => (float[2, 8] y) { y = Tanh(x) }"
    assert rules(diff(BRANCHES % ("Greater", "Neg(a)"), flat, 3)) == [("warning", "node-not-judged", ["if"])]


def test_a_factor_that_moved_across_a_blank_tensor_is_no_difference():
    graph = "g (float[2, 8] x) => (float[2, 8] y) { a = Sub(x, high)  b = Relu(a)  %s  y = Add(d, x) }"
    assert (
        rules(diff(graph % "c = Mul(b, two)  d = MatMul(c, w1)", graph % "c = MatMul(b, w1)  d = Mul(c, two)", 0)) == []
    )


def test_the_nodes_after_a_dropped_one_are_not_blamed():
    first = "g (float[2, 8] x, float[2, 8] u) => (float[2, 8] y) { [sum] s = Add(x, u)  y = Neg(s) }"
    second = "g (float[2, 8] x, float[2, 8] u) => (float[2, 8] y) { y = Neg(u) }"
    assert rules(diff(first, second, 1)) == [("error", "models-part", ["sum"])]


def test_a_threshold_that_no_sample_reaches_is_not_compared():
    graph = "g (float[2, 8] x) => (float[2, 8] y) { n = Neg(x)  [limit] c = Greater(x, %s)  y = Where(c, n, x) }"
    first = save_model(graph % "high", **WEIGHTS)
    second = save_model(graph % "higher", "other.onnx", higher=np.float32(2000))
    assert rules(report("diff", first, second, status=3)) == [("warning", "node-not-judged", ["limit"])]


def test_a_lone_edit_that_the_samples_hide_is_not_compared():
    graph = (
        "g (float[2, 8] x) => (float[2, 8] y) { [edit] m = %s(x)  c = Less(m, high)  n = Neg(x)  y = Where(c, n, x) }"
    )
    assert rules(diff(graph % "Sin", graph % "Cos", 3)) == [("warning", "node-not-judged", ["edit"])]


def test_a_difference_in_a_late_round_is_named_at_its_node():
    graph = LOOP.replace("[step] vo = %s", "[when] late = Greater(i, %s)  t = Sin(v)  vo = Where(late, v, t)")
    np.savez("x.npz", x=normal(2, 8), n=np.int64(12))
    first = save_model(graph % "k", k=np.int64(5))
    second = save_model(graph % "k", "other.onnx", k=np.int64(7))
    assert rules(report("diff", first, second, "--inputs", "x.npz", status=1)) == [("error", "models-part", ["when"])]
