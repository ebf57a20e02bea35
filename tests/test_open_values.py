"""Values that an operator leaves open raise no alarm, and hide no fault beside them."""

import numpy as np

from support import normal, report, rules, save_model, verify

BUCKETS = """g (float[16] x) => (int64[16] y) {
  a = Abs(x)  p = Mul(a, keep)  l = Log(p)  [cast] c = Cast<to = 7>(l)  small = Less(p, one)
  [last] y = Where(small, %s, c)
}"""
WEIGHTS = {"keep": np.float32([0] + [50] * 15), "one": np.float32(1), "zero": np.int64(0), "two": np.int64(2)}


def test_an_infinity_that_is_cast_and_then_discarded_is_no_gap():
    model = save_model(BUCKETS % "zero", **WEIGHTS)
    assert verify(model)["nodes_judged"] == 6
    other = save_model(BUCKETS % "two", "other.onnx", **WEIGHTS)
    assert rules(report("diff", model, other, status=1)) == [("error", "models-part", ["last"])]


def test_the_other_values_of_such_a_cast_are_judged():
    model = save_model(BUCKETS % "zero", **WEIGHTS)
    other = (BUCKETS % "zero").replace("[cast] c = Cast<to = 7>(l)", "r = Round(l)  [cast] c = Cast<to = 7>(r)")
    run = verify(model, "--engine", f"ort:model={save_model(other, 'other.onnx', **WEIGHTS)}", status=1)
    assert rules(run) == [("error", "wrong-node", ["cast"])]


def test_small_float16_values_hide_no_fault():
    graph = "g (float16[4, 64] x) => (float16[4, 64] y) { s = Mul(x, x)  [sum] y = Add(s, epsilon) }"
    np.savez("x.npz", x=(0.02 * normal(4, 64)).astype(np.float16))
    model = save_model(graph, epsilon=np.float16(1e-6))
    other = save_model(graph, "other.onnx", epsilon=np.float16(1e-5))
    assert rules(verify(model, "--inputs", "x.npz")) == []
    assert rules(verify(model, "--inputs", "x.npz", "--engine", f"ort:model={other}", status=1)) == [
        ("error", "wrong-node", ["sum"])
    ]
    assert rules(report("diff", model, other, "--inputs", "x.npz", status=1)) == [("error", "models-part", ["sum"])]


def test_a_subnormal_half_may_be_finer_inside_the_engine():
    graph = "g (float16[1, 1, 64, 64] x) => (float16[1, 1, 64, 64] y) { small = Conv(x, tiny)  y = Mul(small, large) }"
    tiny = np.float16([[[[1e-6]]]])
    model = save_model(graph, tiny=tiny, large=np.float16([[[[100]]]]))
    assert verify(model)["verdict"] == "ok"
    other = save_model(graph, "other.onnx", tiny=tiny, large=np.float16([[[[120]]]]))
    verify(model, "--engine", f"ort:model={other}", status=1)
