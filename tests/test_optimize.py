"""`assay optimize`. Results are held to ONNX Runtime without its own optimisers, and not only to the reference."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from random_graphs import random_model
from support import DIGITS, ROOT, assay, normal, outputs, report, residual_blocks, save_model

PLAIN = ("--engine", "ort:level=none")
F = np.float32


def optimized(model, *arguments, sizes=()):
    done = report("optimize", model, "-o", "out.onnx", *arguments)
    assert (done["verdict"], done["findings"]) == ("same", [])
    onnx.checker.check_model("out.onnx", full_check=True)
    before, after = (outputs(each, *PLAIN, *sizes) for each in (model, "out.onnx"))
    assert list(before) == list(after)
    for name, array in before.items():
        np.testing.assert_allclose(
            after[name], array, rtol=1e-4, atol=1e-5 * max(1, np.abs(array).max(initial=0)), strict=True
        )
    return done


def operators(path="out.onnx"):
    return " ".join(node.op_type for node in onnx.load(path).graph.node)


WEIGHTS = {
    "w": normal(4, 4, 3, 3),
    "b": normal(4),
    "v": 1 + normal(4, seed=1) ** 2,
    "c": normal(4, 1, 1, seed=2),
    "m": normal(6, 6),
}
WEIGHTS |= {
    "row": normal(6),
    "gain": normal(6, seed=3),
    "zero": F(0),
    "one": F(1),
    "two": F(2),
    "half": F(0.5),
    "three": F(3),
}
WEIGHTS |= {"root": F(2**0.5), "eps": F(1e-5), "last": [-1], "pads": [0, 0, 1, 1] * 2, "rows": [-1, 6], "yes": True}
WEIGHTS |= {"i0": [0], "i1": [1], "i2": [2], "i3": [3], "end": [2**62], "slope": F(0.7978845608), "bend": F(0.044715)}
CENTRED = "u = ReduceMean(x, last) d = Sub(x, u) p = Pow(d, two) s = ReduceMean(p, last) e = Add(s, eps) r = Sqrt(e) "
ATTENTION = "k = Transpose<perm = [0,1,3,2]>(x) s = MatMul(x, k) d = Div(s, two) a = Add(d, m) p = Softmax(a) "


def graph_of(nodes, opset=20, rank=4):
    graph = f"g (float[N, 4, 6, 6] x) => (float[{', '.join('?' * rank)}] y) {{ {nodes} }}"
    used = {name: np.asarray(value) for name, value in WEIGHTS.items() if re.search(rf"\b{name}\b", nodes)}
    return save_model(graph, opset=opset, **used)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("k = Mul(two, c) y = Max(x, k)", "Max"),
        ("a = Exp(x) e = Exp(x) y = Max(a, e)", "Exp Max"),
        ("a = Identity(x) d = Dropout(a) e = Add(d, zero) f = Mul(one, e) y = Exp(f)", "Exp"),
        ("y = Identity(x)", "Identity"),
        ("d = Cast<to = 11>(x) f = Cast<to = 1>(d) y = Exp(f)", "Exp"),
        ("a = Transpose<perm = [0,2,3,1]>(x) r = Relu(a) y = Transpose<perm = [0,3,1,2]>(r)", "Relu"),
        (
            "a = Transpose<perm = [0,1,3,2]>(x) e = Exp(x) t = Transpose<perm = [0,1,3,2]>(e) y = Add(a, t)",
            "Exp Add Transpose",
        ),
        ("s = Shape(x) r = Reshape(x, rows) e = Exp(r) y = Reshape(e, s)", "Exp"),
        ("s = Shape(x) r = Reshape(x, rows) g = Gemm<transB = 1>(r, m, row) y = Reshape(g, s)", "MatMul Add"),
        ("a = Slice(x, i1, end, i2) y = Slice(a, i1, i3, i3)", "Slice"),
        ("a = Concat<axis = 1>(x, x) y = Concat<axis = -3>(a, x)", "Concat"),
        ("s = Shape(x) e = Expand(c, s) y = Add(x, e)", "Add"),
        ("a = Conv(x, w) n = BatchNormalization(a, b, b, b, v) s = Mul(n, c) y = Sub(s, c)", "Conv"),
        ("a = ConvTranspose<group = 2>(x, w) k = Concat<axis = 0>(c, c) y = Mul(a, k)", "ConvTranspose"),
        ("p = Pad(x, pads) y = Conv(p, w, b)", "Conv"),
        ("r = Relu(x) p = Pad(r, pads) y = MaxPool<kernel_shape = [3,3]>(p)", "Relu MaxPool"),
        ("p = Pad(x, pads) y = AveragePool<kernel_shape = [3,3]>(p)", "AveragePool"),
        (
            "p = MatMul(x, m) a = Add(p, row) t = Transpose<perm = [0,2,1,3]>(a) y = Mul(t, half)",
            "MatMul Add Transpose",
        ),
        ("a = Mul(x, half) e = Exp(x) f = Mul(e, three) y = MatMul(a, f)", "Exp Mul MatMul"),
        ("d = Div(x, root) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)", "Gelu"),
        (
            "h = Mul(half, x) p = Pow(x, three) q = Mul(p, bend) a = Add(x, q) s = Mul(a, slope) "
            "t = Tanh(s) u = Add(t, one) y = Mul(h, u)",
            "Gelu",
        ),
        ("g = HardSigmoid<alpha = 0.16666667>(x) y = Mul(x, g)", "HardSwish"),
        (CENTRED + "n = Div(d, r) g = Mul(n, gain) y = Add(g, row)", "LayerNormalization"),
        (
            "y = If(yes) <then_branch = t () => (float[?,?,?,?] p) { p = Exp(x) }, "
            "else_branch = e () => (float[?,?,?,?] q) { q = Abs(x) }>",
            "Exp",
        ),
    ],
)
def test_a_pattern_is_rewritten(nodes, expected):
    optimized(graph_of(nodes), sizes=("--shape", "N=3"))
    assert operators() == expected


def test_what_a_later_opset_has_is_recognised_there_and_if_the_target_has_it():
    rms = "p = Mul(x, x) s = ReduceMean(p, last) e = Add(s, eps) r = Sqrt(e) i = Reciprocal(r) n = Mul(x, i) "
    rms += "y = Mul(gain, n)"
    for nodes, name in ((rms, "RMSNormalization"), (ATTENTION + "y = MatMul(p, x)", "Attention")):
        optimized(graph_of(nodes, opset=23))
        assert operators() == name
        for opset, target in ((20, ()), (23, ("--target", "tensorrt:10.0"))):
            assert f"no {name}" in optimized(graph_of(nodes, opset), *target)["not_applied"][0]["reason"]
            assert name not in operators()


@pytest.mark.parametrize("target", ["tensorrt", "tensorrt:10.15"])
def test_tensorrt_gets_no_attention_which_it_may_fail_to_build(target):
    done = optimized(graph_of(ATTENTION + "y = MatMul(p, x)", 23), "--target", target)
    assert ("no Attention" in done["not_applied"][0]["reason"], "Attention" in operators()) == (True, False)


@pytest.mark.parametrize("given", [True, False])
def test_an_optional_is_not_folded_into_a_tensor(given):
    graph = """g (bool c, float[6] x) => (float[6] y) {
        o = If(c) <then_branch = t () => (optional(float[6]) some) { some = Optional(row) },
                   else_branch = e () => (optional(float[6]) none) { none = Optional<type = float[6]>() }>
        has = OptionalHasElement(o)
        y = If(has) <then_branch = u () => (float[6] p) { b = OptionalGetElement(o) p = Add(x, b) },
                     else_branch = v () => (float[6] q) { q = Neg(x) }> }"""
    np.savez("feeds.npz", c=given, x=normal(6, seed=1))
    done = optimized(save_model(graph, row=normal(6)), sizes=("--inputs", "feeds.npz"))
    assert done["after"]["operators"]["Optional"] == 2


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("h = Cast<to = 10>(x) y = Cast<to = 1>(h)", "float16 cannot hold every float32 value"),
        ("p = Pad(x, pads) y = MaxPool<kernel_shape = [3,3]>(p)", "pads with 0, and MaxPool with nothing"),
        ("a = Conv(x, w) n = BatchNormalization(a, b, b, b, v) y = Add(a, n)", "other nodes read the result"),
        ("d = Div(x, two) e = Erf(d) a = Add(e, one) p = Mul(x, a) y = Mul(p, half)", "not those of GELU"),
        (CENTRED.replace("(x, last)", "(x, i2)") + "y = Div(d, r)", "not over the same axes"),
        (ATTENTION + "n = IsNaN(p) z = Where(n, zero, p) y = MatMul(z, x)", "turns each NaN into 0"),
    ],
)
def test_a_near_match_stays_and_says_why(nodes, reason):
    model = graph_of(nodes, opset=23)
    assert reason in optimized(model)["not_applied"][0]["reason"]
    assert operators() == operators(model)


def test_a_rewrite_that_fails_its_check_is_dropped_and_reported():
    graph = """g (float[64] x) => (float[64] y) {
        d = Div(x, k) e = Erf(d) a = Add(e, one) p = Mul(x, a) [n] y = Mul(p, half) }"""
    done = report("optimize", save_model(graph, k=np.array(F(1.413)), one=np.array(F(1)), half=np.array(F(0.5))))
    assert [(each["rule"], each["nodes"]) for each in done["findings"]] == [("rewrite-dropped", ["n"])]
    assert (done["verdict"], operators("model.optimized.onnx")) == ("same", "Div Erf Add Mul Mul")


def test_shape_arithmetic_goes_and_dynamic_axes_stay():
    nodes = "s = Shape(x) n = Gather(s, i0) h = Gather(s, i2) t = Concat<axis = 0>(n, last, h) y = Reshape(x, t)"
    optimized(graph_of(nodes, rank=3), sizes=("--shape", "N=5"))
    assert (operators(), report("inspect", "out.onnx")["outputs"][0]["shape"]) == ("Reshape", ["N", 24, 6])
    report("optimize", "model.onnx", "-o", "out.onnx", "--shape", "N=2")
    assert [dim.dim_value for dim in onnx.load("out.onnx").graph.output[0].type.tensor_type.shape.dim] == [2, 24, 6]


def test_a_bias_joins_a_product_of_matrices_unless_it_enlarges_it():
    for bias, expected in ((normal(6), "Gemm"), (normal(2, 1, 6), "Transpose MatMul Add")):
        graph = f"g (float[6, N] x) => (float[{'?, ' * (bias.ndim > 1)}N, 6] y) "
        graph += "{ t = Transpose(x) p = MatMul(t, m) y = Add(p, k) }"
        optimized(save_model(graph, m=normal(6, 6), k=bias))
        assert operators() == expected


def test_folding_keeps_to_its_limit_and_equal_weights_are_stored_once():
    graph = "g (float[1] x) => (float[?, ?] y) { big = Expand(w, size) a = Max(x, big) y = Min(a, twin) }"
    model = save_model(graph, w=normal(1000), twin=normal(1000), size=np.array([1000, 1000]))
    done = optimized(model)
    assert ("--fold-limit" in done["not_applied"][0]["reason"], done["after"]["weight_bytes"]) == (True, 4016)
    assert optimized(model, "--fold-limit", "4")["after"]["operators"] == {"Max": 1, "Min": 1}


def test_what_must_not_be_touched_stays():
    graph = "g (float[2] x, float[2] w) => (float[2] y, float[2] z) { e = Exp(w) y = Add(x, e) z = Identity(y) }"
    optimized(save_model(graph, w=normal(2)))
    assert operators() == "Exp Add Identity"
    save_model("g (float[2] x) => (float[2] y) { a = RandomUniformLike(x) b = RandomUniformLike(x) y = Sub(a, b) }")
    assert report("optimize", "model.onnx")["after"]["nodes"] == 3
    onnx.save(residual_blocks(is_quantised=True), "quantised.onnx")
    done = optimized("quantised.onnx")
    assert done["before"]["operators"] == done["after"]["operators"] | {"Identity": 2}


def test_a_custom_operator_stays_and_the_whole_is_not_called_the_same():
    save_model("g (float[2] x) => (float[2] y) { i = Identity(x) y = custom.Op(i) }")
    assert report("optimize", "model.onnx", "-o", "out.onnx", status=3)["verdict"] == "incomplete"
    assert operators() == "Op"


def test_subgraphs_and_functions_are_optimised_too():
    graph = """g (bool c, float[2] x) => (float[2] y) { y = If(c) <
        then_branch = t () => (float[2] p) { i = Identity(x) n = Neg(i) o = Neg(n) p = Exp(o) },
        else_branch = e () => (float[2] q) { q = custom.Twice(x) }> z = custom.Twice(x) }
        <domain: "custom", opset_import: ["" : 20]> Twice (a) => (b) { b = Add(a, a) }"""
    assert optimized(save_model(graph))["after"]["operators"] == {"If": 1, "Exp": 1, "Add": 1}


def test_names_and_metadata_survive():
    model = onnx.load(graph_of("[conv] a = Conv(x, w) [norm] y = BatchNormalization(a, b, b, b, v)"))
    model.graph.node[0].metadata_props.add(key="origin", value="stem")
    model.metadata_props.add(key="author", value="us")
    onnx.save(model, "model.onnx", save_as_external_data=True, location="model.onnx.data", size_threshold=0)
    optimized("model.onnx")
    made = onnx.load("out.onnx")
    assert (made.graph.input, made.graph.output, made.metadata_props) == (
        model.graph.input,
        model.graph.output,
        model.metadata_props,
    )
    assert (made.graph.node[0].name, made.graph.node[0].metadata_props[0].value) == ("conv", "stem")


@pytest.mark.parametrize("case", sorted(ROOT.glob("tests/cases/*-bugs/*")), ids=lambda path: path.name)
def test_a_case_that_others_get_wrong_stays_right(case):
    inputs = ("--inputs", case / "test_data_set_0")
    assert report("optimize", case / "model.onnx", "-o", "out.onnx")["findings"] == []
    got = outputs("out.onnx", "--engine", "reference", *inputs)
    for index, array in enumerate(got.values()):
        wanted = onnx.numpy_helper.to_array(onnx.load_tensor(case / "test_data_set_0" / f"output_{index}.pb"))
        is_float = wanted.dtype.kind == "f"
        assert np.allclose(array, wanted, 1e-4, 1e-4, equal_nan=True) if is_float else np.array_equal(array, wanted)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_graph_keeps_its_results(seed):
    onnx.save(random_model(seed), "model.onnx")
    done = optimized("model.onnx", sizes=("--shape", "batch=5"))
    assert done["after"]["nodes"] <= done["before"]["nodes"]


def test_passes_are_listed_chosen_and_skipped():
    names = {each["name"] for each in report("optimize", "--list")["passes"]}
    assert set(re.findall(r"^\| `([a-z-]+)` \| [A-Z]", (ROOT / "docs/guides/optimize.md").read_text(), re.M)) >= names
    model = graph_of("i = Identity(x) a = Conv(i, w) y = Mul(a, c)")
    assert optimized(model, "--only", "drop-no-ops")["applied"] == {"drop-no-ops": 1}
    assert optimized(model, "--skip", "drop-no-ops")["applied"] == {"fold-into-weights": 1}
    assert 'did you mean "fold-constants"?' in assay("optimize", model, "--skip", "fold-constant", status=2).stderr


def test_a_failed_run_leaves_both_files_as_they_were():
    broken = save_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=normal(3))
    content = broken.read_bytes()
    Path("out.onnx").write_text("older")
    for command in (["optimize"], ["convert", "--opset", "13"]):
        assert (
            json.loads(assay(*command, broken, "-o", "out.onnx", "--json", status=2).stdout)["error"]["cause"]
            == "invalid-model"
        )
    assay("optimize", DIGITS, "-o", "out.onnx", "--inputs", "absent.npz", status=2)
    assert (broken.read_bytes(), Path("out.onnx").read_text()) == (content, "older")
    assert sorted(path.name for path in Path().iterdir()) == ["model.onnx", "out.onnx"]


def test_float64_is_not_fused_into_an_operator_that_engines_lack_for_it():
    nodes = "a = Add(x, three) c = Clip(a, zero, six) m = Mul(x, c) y = Div(m, six)"
    numbers = {"three": np.array(3.0), "zero": np.array(0.0), "six": np.array(6.0)}
    model = save_model(f"g (double[N, 4] x) => (double[N, 4] y) {{ {nodes} }}", opset=22, **numbers)
    assay("optimize", model, "-o", "out.onnx")
    np.testing.assert_allclose(outputs("out.onnx")["y"], outputs(model)["y"])
