"""The newest opsets, ONNX's corrections to older ones, and opsets that assay does not know."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import provision
from support import assay, normal, outputs, report, rules, verify

F = np.float32
NEWEST = onnx.defs.onnx_opset_version()
OLDER_ORT = f"ort:lib={provision.ENVIRONMENT / 'lib/libonnxruntime.so'}"


def save(graph, opset=NEWEST, others="", **weights):
    version = helper.find_min_ir_version_for([helper.make_opsetid("", min(opset, NEWEST))])
    model = onnx.parser.parse_model(f'<ir_version: {max(version, 8)}, opset_import: ["" : {opset} {others}]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items())
    onnx.save(model, "model.onnx")
    return model


def computed(path="model.onnx", engine="reference", **feeds):
    np.savez("x.npz", **feeds)
    return outputs(path, "--engine", engine, *(["--inputs", "x.npz"] if feeds else []))["y"]


def by_onnx(model, **feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)[0]


def operators_in(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def lint(status=0):
    return rules(report("lint", "model.onnx", status=status))


def test_assay_and_its_tests_have_one_onnx_and_assay_knows_its_newest_opset():
    assert onnx.__version__ == provision.ONNX
    save("g (float[2] x) => (float[2] y) { y = Expm1(x) }")
    assert lint() == []
    save("g (float[2] x) => (float[2] y) { y = Expm1(x) }", NEWEST + 1)
    assert lint() == [("warning", "unknown-opset", [])]


def test_an_ir_version_is_too_new_only_if_the_model_can_do_without():
    model = save("g (float[2] x) => (float[2] y) { y = Relu(x) }", 26)
    model.ir_version = 14
    onnx.save(model, "model.onnx")
    assert lint() == [("warning", "ir-version", [])]


def test_a_new_operator_is_checked_by_its_own_definition():
    save("g (float[2] x) => (float[2] y) { [n] y = Expm1(x) }", 28)
    assert lint(1) == [("error", "invalid-node", ["n"])]
    save("g (float[2] x, float[1] w) => (float[2] y) { [n] y = SwiGLU(x, w) }")
    assert lint(1) == [("error", "shape-conflict", ["n"])]


STATIC_CACHE = """g (float[2, 2, 3, 8] q, float[2, 2, 8, 8] k, float[2, 2, 8, 8] v) => (float[2, 2, 3, 8] y) {
    [n] y = Attention<is_causal = 1>(q, k, v, "", "", "", filled) }"""
HEADS = {"q": normal(2, 2, 3, 8), "k": normal(2, 2, 8, 8, seed=1), "v": normal(2, 2, 8, 8, seed=2)}


def test_causal_attention_on_a_static_cache_ends_at_the_last_filled_place():
    save(STATIC_CACHE, 24, filled=[5, 8])
    assert verify("model.onnx")["verdict"] == "ok"
    assert rules(verify("model.onnx", "--engine", OLDER_ORT, status=1)) == [("error", "wrong-node", ["n"])]


@pytest.mark.parametrize("opset", [13, 21, 23, 29])
def test_attention_is_converted_with_its_corrections(opset):
    model = save(STATIC_CACHE, 24, filled=[5, 2])
    expected = by_onnx(model, **HEADS)
    assert not expected[1, :, 0].any()  # This query has no key.
    assay("convert", "model.onnx", "--opset", opset, "-o", "out.onnx")
    engine = "ort" if opset < 27 else "reference"
    np.testing.assert_allclose(computed("out.onnx", engine, **HEADS), expected, atol=1e-5)


def test_rms_normalization_gives_the_type_of_its_scale():
    save("g (float16[2, 4] x) => (float[2, 4] y) { y = RMSNormalization(x, w) }", 23, w=normal(4))
    assert lint() == []
    assert computed().dtype == F


@pytest.mark.parametrize(
    ("graph", "withdrawn"),
    [
        (
            'y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, "", scales)',
            F([[[1, 3.142857]]]),
        ),
        ("y = MaxUnpool<kernel_shape = [1]>(x, at, shape)", F([[[1, 2, 3, 4, 0]]])),
    ],
)
def test_a_reading_that_onnx_has_withdrawn_is_wrong(graph, withdrawn):
    weights = {"scales": F([1, 1, 0.6]), "at": [[[0, 1, 2, 3]]], "shape": [1, 1, 5]}
    x = F([[[1, 2, 3, 4]]])
    if "Unpool" in graph:
        x, weights["at"], weights["shape"] = F([[[1, 2], [3, 4]]]), [[[0, 1], [2, 3]]], [1, 2, 3]
        withdrawn = F([[[1, 2, 0], [3, 4, 0]]])
    head = f"g (float{list(x.shape)} x) => (float[?, ?, ?] y)"
    save(f"{head} {{ y = Identity(w) }}", 22, w=withdrawn)
    Path("model.onnx").rename("withdrawn.onnx")
    save(f"{head} {{ [n] {graph} }}", 22, **{name: each for name, each in weights.items() if name in graph})
    np.savez("x.npz", x=x)
    assert verify("model.onnx", "--inputs", "x.npz")["verdict"] == "ok"
    run = verify("model.onnx", "--inputs", "x.npz", "--engine", "ort:model=withdrawn.onnx", status=1)
    assert rules(run) == [("error", "wrong-node", ["n"])]


X = np.concatenate([F([0, -0.0, 1e-9, -1e-9, 3, -0.9, 20, -3]), normal(16)]).reshape(2, 3, 4)
WEIGHTS = {
    "w": normal(4, 5, seed=1),
    "divisors": F([3, -3, 0.3, -0.7]),
    "rows": np.int32([[1], [0]]),
    "length": np.int64(4),
    "experts": normal(3, 4, 5, seed=2),
    "chosen": [[2], [0], [1], [1], [0], [2]],
    "taps": normal(3, 1, 2, seed=3),
    "matrix": [6, 4],
    "image": [1, 3, 2, 4],
}


def save_nodes(nodes, opset=NEWEST):
    used = {
        name: each
        for name, each in WEIGHTS.items()
        if f" {name})" in nodes or f"{name}," in nodes or f"({name})" in nodes
    }
    model = save(f"g (float[2, 3, 4] x) => (y) {{ {nodes} }}", opset, **used)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", 1, by_onnx(model, x=X).shape))
    onnx.save(model, "model.onnx")
    return model


@pytest.mark.parametrize("opset", [13, 23])
@pytest.mark.parametrize(
    "nodes",
    [
        "y = Expm1(x)",
        "y = Log1p(x)",
        "y = Mod(x, divisors)",
        "y = SwiGLU<alpha = 2.0>(x, x)",
        "a = Abs(x) y = GeGLU(a, x)",
        "y = Gemm<alpha = 2.0>(x, w)",
        "y = GatherND(x, rows)",
        "y = ScatterND(x, rows, x)",
        "h = HammingWindow(length) y = Mul(x, h)",
        "h = HammingWindow<alpha = 0.75, beta = 0.25>(length) y = Mul(x, h)",
        "y = MeanVarianceNormalization<axes = [2], epsilon = 0.5>(x)",
        'i = Reshape(x, image) y = SpaceToDepth<blocksize = 2, mode = "CRD">(i)',
        'i = Reshape(x, image) y = SpaceToDepth<blocksize = 2, mode = "DCR">(i)',
        "m = Reshape(x, matrix) y = GroupedMatMul(m, experts, chosen)",
        "y, state = CausalConvWithState<dilation = 2>(x, taps)",
        "i = Reshape(x, image) y = Attention<left_window_size = 0>(i, i, i)",
    ],
)
def test_the_newest_forms_go_down_to_what_onnxruntime_computes_alike(nodes, opset):
    expected = by_onnx(save_nodes(nodes), x=X)
    np.testing.assert_allclose(computed(x=X), expected, rtol=1e-4)
    assay("convert", "model.onnx", "--opset", opset, "-o", "out.onnx")
    onnx.checker.check_model("out.onnx", full_check=True)
    np.testing.assert_allclose(computed("out.onnx", "ort", x=X), expected, rtol=1e-4)


def test_a_window_whose_length_is_an_input_is_not_tried_at_the_largest_integer():
    save("g (int32 n) => (float[?] y) { y = HammingWindow(n) }")
    assert report("convert", "model.onnx", "--opset", 17, "--range", "n:2,9")["verdict"] == "same"


def test_a_hamming_window_keeps_its_coefficients_up_and_down_again():
    expected = by_onnx(save_nodes("h = HammingWindow(length) y = Mul(x, h)", 17), x=X)
    assay("convert", "model.onnx", "--opset", 29, "-o", "up.onnx")
    assay("convert", "up.onnx", "--opset", 17, "-o", "down.onnx")
    for path in ("up.onnx", "down.onnx"):
        assert operators_in(path) == ["HammingWindow", "Mul"]
        np.testing.assert_allclose(by_onnx(path, x=X), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "nodes",
    [
        '[n] y = ScatterND<reduction = "mean">(x, rows, x)',
        "[n] y = LogCumSumExp(x)",
        'i = Cast<to = 6>(x) [n] s = BitShift<direction = "RIGHT">(i, i) y = Cast<to = 1>(s)',
    ],
)
def test_a_new_form_with_no_older_one_is_not_converted(nodes):
    save_nodes(nodes)
    assert rules(report("convert", "model.onnx", "--opset", 27, status=3)) == [("warning", "not-convertible", ["n"])]


CODEBOOKS = {f"gguf:iq{name}" for name in ("1_s", "1_m", "2_xxs", "2_xs", "2_s", "3_xxs", "3_s")}


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_each_format_of_gguf_is_decoded_as_by_onnx_or_not_at_all(name):
    values, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = np.random.default_rng(0).integers(0, 256, 300 * size, np.uint8)
    node = f'y = DequantizePacked<format = "{name}", shape = [300, {values}]>(x)'
    model = save(f"g (uint8[{x.size}] x) => (float[300, {values}] y) {{ {node} }}")
    assert lint() == []
    if name in CODEBOOKS:
        assert "codebook" in assay("run", "model.onnx", "--engine", "reference", status=3).stderr
    else:
        np.testing.assert_array_equal(computed(x=x), by_onnx(model, x=x))


@pytest.mark.parametrize("is_raw", [True, False])
@pytest.mark.parametrize("dtype", [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn])
def test_each_code_of_float6_is_read_and_written(dtype, is_raw):
    weight = np.arange(1, 64, dtype=np.uint8).view(dtype)
    model = save("g () => (float[63] y) { y = Cast<to = 1>(w) }", w=weight)
    if not is_raw:
        model.graph.initializer[0].ClearField("raw_data")
        model.graph.initializer[0].int32_data.extend(range(1, 64))
        onnx.save(model, "model.onnx")
    assay("convert", "model.onnx", "--to", "text")
    assay("convert", "model.onnxtxt", "-o", "again.onnx")
    assert numpy_helper.to_array(onnx.load("again.onnx").graph.initializer[0]).tobytes() == weight.tobytes()
    for path in ("model.onnx", "again.onnx"):
        np.testing.assert_array_equal(computed(path), weight.astype(F))


@pytest.mark.parametrize(
    "command",
    [
        ["run", "--engine", "reference"],
        ["optimize"],
        ["convert", "--opset", 21],
        ["convert", "--to", "fp16"],
        ["quantize", "--mode", "int8-weights"],
    ],
    ids=lambda command: " ".join(map(str, command)),
)
def test_a_model_of_an_unknown_opset_is_not_computed_or_changed(command):
    save("g (float[2, 64] x) => (float[2, 64] y) { y = MatMul(x, w) }", NEWEST + 1, w=normal(64, 64))
    done = assay(command[0], "model.onnx", *command[1:], status=3)
    assert f"knows up to opset {NEWEST}" in done.stdout + done.stderr
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]


BRANCHES = "then_branch = a () => (float[2] t) { t = com.microsoft.Gelu(w) },"
BRANCHES += "else_branch = b () => (float[2] e) { e = Neg(w) }"
FUNCTION = '<domain: "own", opset_import: ["" : {}]> F (a) => (b) {{ b = Neg(a) }}'


@pytest.mark.parametrize(
    ("node", "others", "function", "known"),
    [
        ("ai.onnx.ml.Binarizer(w)", ', "ai.onnx.ml" : {}', "", onnx.defs.onnx_ml_opset_version()),
        ("com.microsoft.Gelu(w)", ', "com.microsoft" : {}', "", 1),
        (f"If<{BRANCHES}>(yes)", ', "com.microsoft" : {}', "", 1),
        ("own.F(w)", ', "own" : 1', FUNCTION, NEWEST),
    ],
    ids=["ml", "microsoft", "subgraph", "function"],
)
def test_nodes_of_an_unknown_opset_are_left_alone_wherever_they_are(node, others, function, known):
    def save_with(opset):
        graph = f"g (float[2] x) => (float[2] y) {{ [n] k = {node} y = Add(x, k) }} {function.format(opset)}"
        save(graph, NEWEST, others.format(opset), w=F([-1, 2]), **({"yes": True} if "If" in node else {}))

    save_with(known)
    assay("optimize", "model.onnx", "-o", "folded.onnx")
    assert operators_in("folded.onnx") == ["Add"]

    save_with(known + 1)
    assert ("warning", "unknown-opset", []) in lint()
    assert "knows up to opset" in assay("run", "model.onnx", "--engine", "reference", status=3).stderr
    run = verify("model.onnx", "--engine", "reference:model=folded.onnx", status=3)
    assert ("warning", "node-not-judged", ["n"]) in rules(run)
    assay("optimize", "model.onnx", "-o", "out.onnx", "--no-verify")
    assert len(operators_in("out.onnx")) == 2


def test_the_highest_version_counts_where_a_domain_is_imported_twice():
    save("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=20, others=f', "ai.onnx" : {NEWEST + 1}')
    assert f"{NEWEST + 1}" in assay("run", "model.onnx", "--engine", "reference", status=3).stderr
