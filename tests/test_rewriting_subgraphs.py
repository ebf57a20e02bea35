"""quantize, convert, lint and optimize work inside branches and loops."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from quantizing import ANY, distance, in_float, quantize
from support import assay, normal, outputs, report, rules, save_model, verify

MERGED = """g (int64[n, 6] ids, bool[1] use_cache) => (float[n, 6, 600] y) {
  y = If(use_cache) <
    then_branch = step () => (float[n, 6, 600] z) {
      [look1] x = Gather(table, ids)  [up1] a = MatMul(x, w)  b = Relu(a)
      t = Transpose<perm = [1, 0]>(table)  [head1] z = MatMul(b, t) },
    else_branch = prefill () => (float[n, 6, 600] z) {
      [look2] x = Gather(table, ids)  [up2] a = MatMul(x, w)  b = Tanh(a)
      t = Transpose<perm = [1, 0]>(table)  [head2] z = MatMul(b, t) }>
}"""
LOOP = """g (float[n, 32] x) => (float[n, 32] y) {
  y = Loop(rounds, yes, x) <body = step (int64 i, bool on, float[n, 32] h) => (bool more, float[n, 32] next) {
    more = Identity(on)  [product] a = MatMul(h, w)  %s
  }>
}"""


def merged():
    for flag in (False, True):
        Path("samples").mkdir(exist_ok=True)
        for index in range(6):
            ids = np.random.default_rng(index).integers(0, 600, (1, 6))
            np.savez(f"samples/{flag}{index}.npz", ids=ids, use_cache=[flag])
    return save_model(MERGED, table=normal(600, 128), w=normal(128, 128, seed=1, scale=0.1))


def loop(rest="[squash] next = Tanh(a)", **weights):
    return save_model(
        LOOP % rest, **{"rounds": np.int64(4), "yes": np.array(True), "w": normal(32, 32, scale=0.15)} | weights
    )


def worst_distance(copy):
    samples = [f"samples/{flag}0.npz" for flag in (False, True)]
    return max(
        distance(*(outputs(each, "--inputs", sample)["y"] for each in (copy, "model.onnx"))) for sample in samples
    )


def share(copy):
    return Path(copy).stat().st_size / Path("model.onnx").stat().st_size


@pytest.mark.parametrize("mode", ["dynamic", "static", "int8-weights"])
def test_both_branches_are_quantised_and_share_their_weights(mode):
    whole = quantize(merged(), "--mode", mode, "--data", "samples", "--holdout", "samples", "--max-drop", "100%")
    assert in_float(whole).keys() <= {name for name, reason in in_float(whole).items() if reason == "engine"}
    assert share("out.onnx") < 0.3
    assert 0 < worst_distance("out.onnx") < 0.06
    onnx.checker.check_model("out.onnx", full_check=True)


@pytest.mark.parametrize("mode", ["int8-weights", "int4-weights"])
def test_weights_alone_are_quantised_in_a_loop(mode):
    model = loop()
    np.save("x.npy", normal(20, 32))
    assert in_float(quantize(model, "--mode", mode, *ANY)) == {}
    assert 0 < distance(*(outputs(each, "--inputs", "x.npy")["y"] for each in ("out.onnx", model))) < 0.3


def test_generated_samples_take_both_branches():
    assert in_float(quantize(merged(), *ANY)) == {}


def test_a_branch_that_no_sample_takes_is_not_quantised():
    model = merged()
    for sample in Path("samples").glob("True*"):
        sample.unlink()
    assert in_float(quantize(model, "--data", "samples", *ANY)).keys() == {"look1", "up1", "head1"}


def test_a_layer_after_a_branch_that_no_sample_takes_keeps_that_branch_right():
    graph = """g (float[1, 4, 16] x, bool c) => (float[1, 4, 12] y) {
      h = If(c) <then_branch = t () => (float[1, 4, 14] a) { [signed] a = Conv(x, u) },
                 else_branch = e () => (float[1, 4, 14] r) { [inner] b = Conv(x, v, bias)  r = Relu(b) }>
      [after] y = Conv(h, w) }"""
    model = save_model(graph, bias=normal(4), **{name: normal(4, 4, 3, seed=i) for i, name in enumerate("uvw")})
    Path("samples").mkdir()
    for i in range(40):
        np.savez(f"samples/{i}.npz", x=normal(1, 4, 16, seed=i), c=np.bool_(False))
    whole = quantize(model, "--data", "samples", "--mode", "static", *ANY)
    assert (whole["quantized"], in_float(whole).keys()) == (["inner"], {"signed", "after"})
    for taken in (False, True):
        np.savez("x.npz", x=normal(1, 4, 16), c=np.bool_(taken))
        assert distance(*(outputs(each, "--inputs", "x.npz")["y"] for each in ("out.onnx", model))) < 0.05


def test_so_does_a_layer_after_a_branch_that_only_hands_on_another_tensor():
    graph = """g (float[1, 4, 16] x, bool c) => (float[1, 4, 14] y) { [before] b = Conv(x, v)  r = Relu(b)
      h = If(c) <then_branch = t () => (float[1, 4, 16] p) { p = Identity(x) },
                 else_branch = e () => (float[1, 4, 16] q) { q = Identity(r) }>
      [after] y = Conv(h, w) }"""
    model = save_model(graph, v=normal(4, 4, 1), w=normal(4, 4, 3))
    Path("samples").mkdir()
    for i in range(40):
        np.savez(f"samples/{i}.npz", x=normal(1, 4, 16, seed=i), c=np.bool_(False))
    assert in_float(quantize(model, "--data", "samples", "--mode", "static", *ANY)).keys() == {"after"}


def test_fixing_an_input_adds_no_data_file():
    model = save_model(
        "g (float[2, 64] x, float k) => (float[2, 64] y) { a = MatMul(x, w)  y = Mul(a, k) }", w=normal(64, 64)
    )
    assay("optimize", model, "--constant", "k=1", "-o", "out.onnx")
    assert [each.name for each in Path().glob("out*")] == ["out.onnx"]


def test_a_loops_body_is_calibrated_on_all_its_rounds():
    model = loop("next = Add(h, a)")
    np.save("x.npy", normal(200, 32))
    assert in_float(quantize(model, "--mode", "static", "--data", "x.npy", *ANY)) == {}
    assert 0 < distance(*(outputs(each, "--inputs", "x.npy")["y"] for each in ("out.onnx", model))) < 0.05


def test_both_branches_go_to_float16():
    precision = report("convert", merged(), "--to", "fp16", "-o", "half.onnx")["precision"]
    assert (precision["nodes"], precision["kept"]) == (10, [])
    assert share("half.onnx") < 0.51
    assert 0 < worst_distance("half.onnx") < 0.01
    assert verify("half.onnx")["verdict"] == "ok"


def test_a_branch_that_no_sample_takes_stays_in_float32_and_the_file_does_not_grow():
    whole = report("convert", merged(), "--to", "fp16", "--inputs", "samples/False0.npz", "-o", "half.onnx", status=3)
    precision = whole["precision"]
    assert "no-gain" in [each["rule"] for each in whole["findings"]]
    assert {each["reason"] for each in precision["kept"]} == {"untried"}
    assert share("half.onnx") < 1.01
    assert 0 < worst_distance("half.onnx") < 0.01


@pytest.mark.parametrize(
    ("rest", "kept"),
    [
        ("big = Mul(a, huge)  [shrink] c = Div(big, huge)  next = Tanh(c)", ("shrink", "overflow")),
        ("[count] f = Cast<to = 1>(i)  s = Sin(f)  next = Mul(a, s)", ("count", "positions")),
        ("t = Tanh(a)  [total] next = Add(h, t)", ("total", "positions")),
    ],
)
def test_what_float16_cannot_hold_in_a_loop_stays_in_float32(rest, kept):
    precision = report("convert", loop(rest, huge=np.float32(30000)), "--to", "fp16", "-o", "half.onnx")["precision"]
    assert kept in [(each["name"], each["reason"]) for each in precision["kept"]]
    assert "product" not in [each["name"] for each in precision["kept"]]
    onnx.checker.check_model("half.onnx", full_check=True)


def conflicts(model, status):
    found = rules(report("lint", model, "--select", "shape-conflict,lost-dynamic-axis", status=status))
    return [(severity, nodes) for severity, _, nodes in found]


def test_lint_finds_shapes_that_do_not_fit_in_a_loop():
    assert conflicts(loop(), 0) == []
    assert conflicts(loop("[bad] next = Add(a, b)", b=normal(5)), 1) == [("error", ["bad"])]
    baked = "[baked] r = Reshape(a, fixed)  next = Tanh(r)"
    assert conflicts(loop(baked, fixed=np.array([1, 32])), 1) == [("error", ["baked"])]


def test_lint_warns_of_a_branch_that_cannot_run_unless_it_is_never_taken():
    graph = """g (float[2, 8] x%s) => (float[2, 8] y) { y = If(c) <
      then_branch = t () => (float[2, 8] a) { [bad] a = Add(x, b) },
      else_branch = e () => (float[2, 8] n) { n = Neg(x) }> }"""
    assert conflicts(save_model(graph % ", bool c", b=normal(5)), 0) == [("warning", ["bad"])]
    assert conflicts(save_model(graph % "", b=normal(5), c=np.array(False)), 0) == []
    assert conflicts(save_model(graph % "", b=normal(5), c=np.array(True)), 1) == [("error", ["bad"])]


@pytest.mark.parametrize(("value", "sample"), [("false", "False0"), ("True", "True0"), ("flag.npy", "True0")])
def test_optimize_folds_a_branch_once_its_input_is_fixed(value, sample):
    np.save("flag.npy", [True])
    assay(
        "optimize", merged(), "--constant", f"use_cache={value}", "--inputs", f"samples/{sample}.npz", "-o", "one.onnx"
    )
    graph = onnx.load("one.onnx").graph
    assert ([each.name for each in graph.input], "If" in {node.op_type for node in graph.node}) == (["ids"], False)
    np.savez("ids.npz", ids=np.load(f"samples/{sample}.npz")["ids"])
    right = outputs("model.onnx", "--inputs", f"samples/{sample}.npz")["y"]
    np.testing.assert_allclose(outputs("one.onnx", "--inputs", "ids.npz")["y"], right, atol=1e-3)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("use_cache", "INPUT=VALUE"),
        ("cache=1", "use_cache"),
        ("use_cache=2", "holds bool"),
        ("use_cache=1,0", "2 values"),
    ],
)
def test_a_constant_that_does_not_fit_is_refused(setting, words):
    assert words in assay("optimize", merged(), "--constant", setting, "-o", "one.onnx", status=2).stderr
    assert not Path("one.onnx").exists()
