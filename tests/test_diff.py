import subprocess
import sys

import numpy as np
import onnx
import pytest

from support import DIGITS, WITH_ORT, assay, normal, report, rules, save_model

WEIGHTS = {f"w{i}": normal(8, 8, 3, 3, seed=i, scale=0.15) for i in range(3)} | {"k": normal(8, 1, 1, seed=9) + 3}
CONV = "Conv<pads = [1, 1, 1, 1]>"
SIGNATURE = "g (float[1, 8, 6, 6] x) => (float[1, 8, 6, 6] y)"


def layers(path="a.onnx", **changed):
    body = " ".join(f"c{i} = {CONV}(r{i}, w{i})  s{i} = Mul(c{i}, k)  r{i + 1} = Tanh(s{i})" for i in range(3))
    return save_model(f"{SIGNATURE} {{ r0 = Neg(x) {body} y = Add(r3, x) }}", path, **WEIGHTS | changed)


def folded(**gains):
    """The same with each Mul folded into its Conv, and every name another: those inside are A's, shifted by one."""
    body = " ".join(f"c{i + 1} = {CONV}(r{i + 1}, v{i})  r{i + 2} = Tanh(c{i + 1})" for i in range(3))
    weights = {
        f"v{i}": WEIGHTS[f"w{i}"] * WEIGHTS["k"][..., None] * np.float32(gains.get(f"v{i}", 1)) for i in range(3)
    }
    signature = SIGNATURE.replace(" x)", " input)").replace(" y)", " output)")
    return save_model(f"{signature} {{ r1 = Neg(input) {body} output = Add(input, r4) }}", "b.onnx", **weights)


def diff(*arguments, **options):
    return report("diff", "a.onnx", "b.onnx", *arguments, **options)


def changes(document, kind):
    return [(change["a"] or change["b"], change["text"]) for change in document["changes"] if change["kind"] == kind]


def test_other_names_and_structure_can_compute_the_same():
    layers(), folded()
    document = diff("--samples", 5)
    assert (document["verdict"], document["findings"], document["identical"]) == ("same", [], False)
    assert [name for name, _ in changes(document, "removed")] == ["s0", "s1", "s2"]
    assert len(changes(document, "changed")) == 3
    assert changes(document, "interface")[0][1] == 'the input "x" is "input" in B'


@pytest.mark.parametrize("gain", [1.0001, 1.5])
@pytest.mark.parametrize("faulty", [[0], [1], [2], [0, 2]], ids=str)
def test_each_parting_is_found_though_the_names_mislead(faulty, gain):
    layers(), folded(**{f"v{i}": gain for i in faulty})
    document = diff(status=1)
    assert rules(document) == [("error", "models-part", [f"c{i}", f"s{i}"]) for i in faulty]
    assert f"gain of {gain}" in document["findings"][0]["explanations"][0]["text"]


def test_a_changed_weight_is_named():
    w = WEIGHTS["w1"].copy()
    w[5] *= 1.01
    layers(), layers("b.onnx", w1=w)
    (finding,) = diff(status=1)["findings"]
    assert (finding["nodes"], finding["explanations"][0]["kind"]) == (["c1"], "one-channel")
    assert 'the constant "w1" differs at 72 of 576 values' in finding["details"][-1]


@pytest.mark.parametrize("attribute", ["value_float = K", "value = float {K}"])
def test_a_changed_constant_node_is_named_at_its_reader(attribute):
    source = f"g (float[4] x) => (float[4] y) {{ k = Constant<{attribute}>()  y = Mul(x, k) }}"
    save_model(source.replace("K", "2.0"), "a.onnx"), save_model(source.replace("K", "3.0"), "b.onnx")
    ((node, text),) = changes(diff(status=1), "changed")
    assert (node, text.startswith('the constant "k"')) == ("y", True)


def test_a_model_in_another_layout_is_followed_to_its_fault():
    save_model(
        "g (float[2, 3, 4] x) => (float[2, 3, 4] y) { a = Exp(x) b = Sin(a) c = Softmax<axis = 1>(b) y = Neg(c) }",
        "a.onnx",
    )
    other = """g (float[2, 3, 4] x) => (float[2, 3, 4] y) { t = Transpose<perm = [0, 2, 1]>(x)
      p = Exp(t) q = Sin(p) r = Softmax<axis = AXIS>(q) s = Neg(r) y = Transpose<perm = [0, 2, 1]>(s) }"""
    save_model(other.replace("AXIS", "2"), "b.onnx")
    assert diff()["verdict"] == "same"
    save_model(other.replace("AXIS", "1"), "b.onnx")
    assert diff(status=1)["findings"][0]["nodes"][0] == "c"


def test_identical_graphs_need_no_run_whatever_their_operators():
    source = "g (float[4] x) => (float[4] y) { NAME = custom.Mystery<k = 2>(x)  y = RandomNormalLike(NAME) }"
    save_model(source.replace("NAME", "a"), "a.onnx"), save_model(source.replace("NAME", "b"), "b.onnx")
    assert (diff()["identical"], changes(diff(), "renamed")) == (True, [("a", "")])
    save_model(source.replace("NAME", "a").replace("2", "3"), "b.onnx")
    document = diff(status=3)
    assert (document["verdict"], changes(document, "changed")) == ("incomplete", [("a", "k is 2 in A, and 3 in B")])


def test_the_same_nodes_wired_another_way_or_with_another_branch_are_not_identical():
    source = "g (float[4] x) => (float[4] y) { a = Exp(x)  y = Sub(ORDER) }"
    save_model(source.replace("ORDER", "a, x"), "a.onnx"), save_model(source.replace("ORDER", "x, a"), "b.onnx")
    document = diff(status=1)
    assert (rules(document), len(changes(document, "rewired"))) == ([("error", "models-part", ["y"])], 1)
    source = """g (float[4] x) => (float[4] y) <bool c = {1}> { y = If<then_branch = t () => (float[4] p) { p = OP(x) },
      else_branch = e () => (float[4] q) { q = Abs(x) }>(c) }"""
    save_model(source.replace("OP", "Exp"), "a.onnx"), save_model(source.replace("OP", "Neg"), "b.onnx")
    assert changes(diff(status=1), "changed") == [("y", "then_branch differs")]


def test_both_models_get_the_same_random_numbers():
    save_model("g (float[64] x) => (float[64] y) { r = RandomNormalLike(x)  y = Add(r, x) }", "a.onnx")
    save_model("g (float[64] x) => (float[64] y) { n = RandomNormalLike(x)  y = Add(x, n) }", "b.onnx")
    assert diff()["verdict"] == "same"
    save_model("g (float[64] x) => (float[64] y) { n = RandomNormalLike<scale = 2.0>(x)  y = Add(x, n) }", "b.onnx")
    assert changes(diff(status=3), "changed") == [("r", "scale is not set in A, and 2 in B")]
    save_model("g (float[64] x) => (float[64] y) { n = RandomNormalLike(x)  y = Sub(x, n) }", "b.onnx")
    assert diff(status=1)["findings"][0]["nodes"] == ["y"]


TWO_DRAWS = "g (float[800] x) => (float[800] y) {{ {} }}"


@pytest.mark.parametrize(
    ("nodes", "verdict"),
    [
        ("p = RandomNormalLike(x)  q = RandomNormalLike(x)  y = Sub(q, p)", "same"),
        ("a = RandomNormalLike(x)  b = RandomNormalLike(x)  n = Neg(b)  y = Add(n, a)", "same"),
        ("a = RandomNormalLike(x)  b = RandomNormalLike(x)  y = Sub(a, a)", "different"),
        ("a = RandomNormalLike(x)  y = Sub(a, a)", "different"),
    ],
)
def test_two_draws_are_not_one(nodes, verdict):
    save_model(TWO_DRAWS.format("a = RandomNormalLike(x)  b = RandomNormalLike(x)  y = Sub(a, b)"), "two.onnx")
    save_model(TWO_DRAWS.format(nodes), "other.onnx")
    for pair in (("two.onnx", "other.onnx"), ("other.onnx", "two.onnx")):
        assert report("diff", *pair, status=int(verdict == "different"))["verdict"] == verdict


@pytest.mark.parametrize(
    "draw",
    [
        "Bernoulli(x)",
        "custom.Noise(x)",
        "If(c) <then_branch = t () => (float[800] r) { r = RandomNormalLike(x) }, else_branch = e () => (float[800] r) "
        "{ r = Neg(x) }>",
    ],
)
def test_merging_nodes_that_may_draw_is_never_called_the_same(draw):
    save_model(TWO_DRAWS.format(f"a = {draw}  b = {draw}  y = Sub(a, b)"), "a.onnx", c=np.array(True))
    save_model(TWO_DRAWS.format(f"a = {draw}  y = Sub(a, a)"), "b.onnx", c=np.array(True))
    assert report("diff", "a.onnx", "a.onnx")["identical"]
    assert report("diff", "a.onnx", "b.onnx", "--range", "0.2,0.8", status=None)["verdict"] != "same"


def test_a_half_precision_copy_is_the_same_with_a_warning_and_a_quantised_one_is_not():
    w = normal(64, 64, scale=0.1)
    save_model("g (float[8, 64] x) => (float[8, 64] y) { y = MatMul(x, w) }", "a.onnx", w=w)
    half = "g (float16[8, 64] x) => (float16[8, 64] y) { y = MatMul(x, w) }"
    save_model(half, "b.onnx", w=w.astype(np.float16))
    assert rules(diff()) == [("warning", "narrower-model", [])]
    save_model(half, "b.onnx", w=(w * 1.05).astype(np.float16))
    assert rules(diff(status=1)) == [("error", "models-part", ["y"])]
    quantised = (
        "g (float[8, 64] x) => (float[8, 64] y) <float s = {0.004}> { w = DequantizeLinear(q, s) y = MatMul(x, w) }"
    )
    save_model(quantised, "b.onnx", q=np.round(w / 0.004).astype(np.int8))
    assert rules(diff(status=1)) == [("error", "models-part", ["y"])]


@pytest.mark.parametrize(
    ("other", "rule", "words"),
    [
        ("(float[5] x) => (float[5] y, float[5] z) { y = Exp(x) z = Neg(x) }", "different-interface", "does not take"),
        ("(float[4] x) => (float[4] y) { y = Exp(x) }", "different-interface", 'the output "z"'),
        (
            "(float[4] x) => (float[4] y, int64[4] z) { y = Exp(x) n = Neg(x) z = Cast<to = 7>(n) }",
            "models-part",
            "int64",
        ),
        (
            "(float[4] x) => (float[4] y, float[] z) <int64[1] s = {3}> { y = Exp(x) z = Reshape(x, s) }",
            "models-part",
            "cannot run",
        ),
    ],
)
def test_a_model_that_does_not_fit_is_different(other, rule, words):
    save_model("g (float[4] x) => (float[4] y, float[4] z) { y = Exp(x) z = Neg(x) }", "a.onnx")
    save_model(f"g {other}", "b.onnx")
    assert diff(status=1)["findings"][0]["rule"] == rule
    assert words in assay("diff", "a.onnx", "b.onnx", status=1).stdout


def test_a_difference_that_only_some_shapes_show():
    save_model("g (float[n, 4] x) => (float[n, 4] y) { y = Softmax(x) }", "a.onnx")
    save_model(
        """g (float[n, 4] x) => (float[n, 4] y) <int64[1] flat = {-1}> {
      f = Reshape(x, flat)  s = Softmax(f)  size = Shape(x)  y = Reshape(s, size) }""",
        "b.onnx",
    )
    assert diff("--shape", "n=1")["verdict"] == "same"
    assert diff(status=1)["findings"][0]["details"][-1].endswith("at other sizes")
    assert diff("--min-shape", "n=1", "--max-shape", "n=3", status=1)["findings"][0]["details"][-1].endswith(
        "max shape"
    )


def test_onnx_runtimes_own_rewrite_is_the_same():
    script = f"""import onnxruntime as o; s = o.SessionOptions(); s.optimized_model_filepath = "b.onnx"
s.graph_optimization_level = o.GraphOptimizationLevel.ORT_ENABLE_EXTENDED; o.InferenceSession({str(DIGITS)!r}, s)"""
    subprocess.run([sys.executable, "-c", script], env=WITH_ORT, check=True)
    onnx.save(onnx.load(DIGITS), "a.onnx")
    printed = assay("diff", "a.onnx", "b.onnx").stdout
    assert "added    2 com.microsoft.FusedConv" in printed
    assert printed.endswith("same: on 3 samples the outputs agree to within rounding\n")


def test_a_16_bit_copy_of_a_model_without_weights_is_only_narrower():
    save_model("g (float[64] x) => (float[64] y) { t = Tanh(x)  y = Mul(t, x) }", "a.onnx")
    casts = "h = Cast<to = 10>(x)  t = Tanh(h)  m = Mul(t, h)  y = Cast<to = 1>(m)"
    save_model(f"g (float[64] x) => (float[64] y) {{ {casts} }}", "b.onnx")
    assert [each["rule"] for each in report("diff", "a.onnx", "b.onnx")["findings"]] == ["narrower-model"]


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        ("[edited] k = Neg(w)  [user] m = Mul(x, k)  y = Tanh(m)", "Neg", "Abs"),
        ("[beside] t = Tanh(x)  [edited] r = Reshape(x, four)  y = Add(t, r)", "(x, four)", "(x, five)"),
        ("s = SplitToSequence(x)  [edited] y = ConcatFromSequence<axis = 0>(s)", "axis = 0", "axis = 1"),
        (
            "cube = Constant<value_ints = [2, 2, 2, 2]>()  r = Reshape(x, cube)"
            "  [edited] t = Transpose<perm = [0, 2, 1, 3]>(r)  n = Neg(t)  [user] y = MatMul(n, r)",
            "2, 1, 3",
            "2, 3, 1",
        ),
    ],
    ids=["maker of a constant", "B cannot run", "behind a sequence", "another order"],
)
def test_a_node_that_b_has_as_it_is_gets_no_blame(body, old, new):
    graph = f"g (float[4, 4] x) => (float[] y) <int64[2] four = {{4, -1}}, int64[2] five = {{5, -1}}> {{ {body} }}"
    save_model(graph, "a.onnx", w=normal(4) + 1)
    save_model(graph.replace(old, new), "b.onnx", w=normal(4) + 1)
    assert rules(diff(status=1)) == [("error", "models-part", ["edited"])]
