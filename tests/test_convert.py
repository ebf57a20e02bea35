"""`assay convert`, to other opsets, precisions and formats. Engines' own files are tested with their engines."""

import re
import runpy
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_cases import results_of
from support import ASSAY, DIGITS, assay, node_cases, normal, outputs, report, save_model

F = np.float32
WEIGHTS = {
    "gain": normal(6),
    "last": [-1],
    "first": [0],
    "sizes": [2, 4],
    "pads": [1, 2],
    "low": F(0),
    "twice": F([1, 1, 2]),
}


def converted(model, opset, *sizes):
    done = report("convert", model, "--opset", opset, "-o", "out.onnx")
    assert (done["verdict"], done["findings"], onnx.load("out.onnx").opset_import[0].version) == ("same", [], opset)
    onnx.checker.check_model("out.onnx", full_check=True)
    expected = outputs(model, "--engine", "reference", *sizes)
    for name, array in outputs("out.onnx", *sizes).items():
        np.testing.assert_allclose(array, expected[name], rtol=1e-4, atol=1e-5, strict=True)


def graph_of(nodes, opset):
    used = {name: np.asarray(value) for name, value in WEIGHTS.items() if name in nodes}
    return save_model(f"g (float[N, 4, 6] x) => (float[?, ?, ?] y) {{ {nodes} }}", opset=opset, **used)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = LayerNormalization(x, gain, gain)",
        "y = RMSNormalization(x, gain)",
        'a = Gelu(x) h = HardSwish(a) m = Mish(h) y = Gelu<approximate = "tanh">(m)',
        "u = Unsqueeze(x, first) s = Squeeze(u, first) r = ReduceSum(s, first) y = ReduceMax(r, last)",
        "a, y = Split<axis = -1>(x, sizes)",
        "a, b, c, y = Split<axis = 1, num_outputs = 4>(x)",
        "y = Softmax<axis = 1>(x)",
        "s = Shape<end = 2>(x) t = Concat<axis = 0>(s, last) y = Reshape<allowzero = 1>(x, t)",
        "t = Trilu(x) y = Trilu<upper = 0>(t)",
        "y = Pad(x, pads, low, last)",
        "y = Resize(x, , twice)",
        "i = Cast<to = 7>(x) m = Max(i, first) g = GreaterOrEqual(m, last) y = CastLike(g, x)",
        "k = Constant<value_float = 2.0>() y = Mul(x, k)",
        "u = Unsqueeze(x, first) a = Attention<is_causal = 1>(u, u, u) y = Squeeze(a, first)",
    ],
)
@pytest.mark.parametrize("opset", [11, 13, 17])
def test_down(nodes, opset):
    converted(graph_of(nodes, 23), opset, "--shape", "N=3")


@pytest.mark.parametrize(
    ("nodes", "opset"),
    [
        ("u = Unsqueeze<axes = [0]>(x) s = Squeeze<axes = [0]>(u) y = ReduceMean<axes = [1]>(s)", 11),
        ("a, y = Split<axis = 1>(x)", 11),
        ("y = Softmax(x)", 11),
        (
            "c = Clip<min = 0.0>(x) p = Pad<pads = [0,0,1,0,0,1], value = 2.0>(c) "
            "y = Slice<starts = [1], ends = [3], axes = [1]>(p)",
            9,
        ),
        ("u = Upsample(x, twice) d = Dropout<ratio = 0.1>(u) y, i = TopK<k = 2>(d)", 9),
    ],
)
def test_up(nodes, opset):
    converted(graph_of(nodes, opset), 21, "--shape", "N=3")


def test_onnxs_own_tests_convert_to_what_is_the_same_or_say_why_not():
    # Bernoulli's body draws other numbers than the operator, so only the check of results refuses it.
    left_out = re.compile("expanded|training|bernoulli")
    cases = [
        case for case in node_cases() if case.model.opset_import[0].version > 11 and not left_out.search(case.name)
    ]
    outcomes = Counter()
    for case, result in results_of("convert", 11, cases):
        assert "other results" not in str(result), (case.name, result)
        outcomes[(result["is_written"], *{each["rule"] for each in result["findings"]})] += 1
    # Three give only zeros or an empty tensor, whatever they are fed.
    assert outcomes == {(True,): 896, (True, "node-not-judged"): 3, (False, "not-convertible"): 576}


@pytest.mark.parametrize("name", ["identity_sequence", "loop13_seq", "maxpool_2d_ceil_output_size_reduce_by_one"])
def test_types_and_shapes_that_an_older_opset_lacks_are_no_bug_of_ours(name):
    onnx.save(next(case.model for case in node_cases() if case.name == f"test_{name}"), "case.onnx")
    assert "cannot be had in opset 11" in assay("convert", "case.onnx", "--opset", 11, status=3).stdout


def test_what_an_opset_cannot_say_is_named_and_nothing_is_written():
    save_model('g (float[2, 2] x) => (float[2] y) { [n] y = Einsum<equation = "ii->i">(x) }')
    (finding,) = report("convert", "model.onnx", "--opset", 11, "-o", "out.onnx", status=3)["findings"]
    assert (finding["rule"], finding["nodes"], "came with opset 12" in finding["details"][0]) == (
        "not-convertible",
        ["n"],
        True,
    )
    assert not Path("out.onnx").exists()
    assert "from 11 to" in assay("convert", "model.onnx", "--opset", 9, status=2).stderr


@pytest.mark.parametrize(
    ("node", "opset", "other"),
    [
        ('ScatterElements<reduction = "max">(x, i, x)', 18, 16),
        ('Resize<coordinate_transformation_mode = "half_pixel_symmetric">(x, "", s)', 19, 18),
        ("DequantizeLinear<axis = 0>(q, s)", 13, 12),
        ('Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">(x, s, s)', 11, 13),
    ],
)
def test_a_form_that_another_opset_lacks_is_not_written(node, opset, other):
    weights = {"i": np.zeros((2, 2), np.int64), "s": F([1.5, 2.5]), "q": np.ones((2, 2), np.int8)}
    save_model(f"g (float[2, 2] x) => (float[a, b] y) {{ y = {node} }}", opset=opset, **weights)
    findings = report("convert", "model.onnx", "--opset", other, status=3)["findings"]
    assert [each["rule"] for each in findings] == ["not-convertible"]


def test_a_number_with_a_leading_zero_is_decimal():
    assay("convert", DIGITS, "--opset", "021", "-o", "out.onnx")
    assert onnx.load("out.onnx").opset_import[0].version == 21


def test_weights_go_out_and_in_and_text_holds_the_model():
    assert report("convert", DIGITS, "--external-data", "-o", "apart.onnx")["written"] == [
        "apart.onnx",
        "apart.onnx.data",
    ]
    assert report("convert", "apart.onnx", "--one-file", "-o", "whole.onnx")["written"] == ["whole.onnx"]
    assert Path("whole.onnx").read_bytes() == DIGITS.read_bytes()
    assert report("convert", DIGITS, "--to", "text")["written"] == ["digits.onnxtxt"]
    assert report("convert", "digits.onnxtxt", "--to", "onnx")["written"] == ["digits.onnx"]
    assert report("diff", DIGITS, "digits.onnx")["identical"]


def in_half(model, *arguments):
    precision = report("convert", model, "--to", "fp16", "-o", "half.onnx", *arguments)["precision"]
    onnx.checker.check_model("half.onnx", full_check=True)
    expected = outputs(model, "--engine", "reference")
    for engine in ("ort", "sim"):
        for name, array in outputs("half.onnx", "--engine", engine).items():
            assert array.dtype == expected[name].dtype
            assert np.linalg.norm(array - expected[name]) <= precision["budget"] * np.linalg.norm(expected[name])
    return precision


def test_a_healthy_model_goes_to_16_bits_whole():
    precision = in_half(DIGITS)
    assert (precision["kept"], precision["nodes"]) == ([], 11)
    assert {weight.data_type for weight in onnx.load("half.onnx").graph.initializer} <= {10, 7}
    assert (
        "--opset 22"
        in report(
            "convert",
            save_model("g (float[1, 1, 3] x) => (float[1, 1, 1] y) { y = Conv(x, x) }"),
            "--to",
            "bf16",
            status=3,
        )["findings"][0]["help"]
    )
    assert report("convert", DIGITS, "--to", "bf16", "--opset", 22)["precision"]["nodes"] == 11


def test_only_the_nodes_that_overflow_stay():
    graph = "g (float[64] x) => (float[64] y) { a = Mul(x, k) [square] s = Mul(a, a) [root] r = Sqrt(s) y = Log(r) }"
    kept = in_half(save_model(graph, k=np.array(F(1000))))["kept"]
    assert kept == [{"name": "square", "reason": "overflow"}, {"name": "root", "reason": "overflow"}]


def test_only_the_nodes_that_lose_the_result_stay():
    graph = "g (float[64] x) => (float[64] y) { t = Tanh(x) [up] a = Add(t, k) [down] s = Sub(a, k) y = Exp(s) }"
    model = save_model(graph, k=np.array(F(500)))
    assert sorted(each["name"] for each in in_half(model)["kept"]) == ["down", "up"]
    assert in_half(model, "--budget", "30%")["kept"] == []


def test_a_mask_is_brought_into_range():
    graph = """g (float[4, 8] x) => (float[4, 8] y) {
        r = Relu(x) on = Sign(r) m = Mul(on, mask) a = Add(x, m) y = Softmax(a) }"""
    precision = in_half(save_model(graph, mask=np.array(F(-3e38))))
    assert (precision["kept"], precision["limited"]) == ([], ["mask"])
    assert np.isfinite(outputs("half.onnx", "--engine", "sim:precision=fp16")["y"]).all()


@pytest.mark.parametrize(
    ("target", "operation", "tool"),
    [
        ("mlir-torch", "torch.aten.convolution", "iree-opt"),
        ("mlir-linalg", "linalg.conv_2d", "iree-opt"),
        ("mlir-tosa", "tosa.conv2d", "torch-mlir-opt"),
    ],
)
def test_each_level_of_mlir_is_read_by_its_own_tool(target, operation, tool):
    (path,) = report("convert", DIGITS, "--to", target)["written"]
    assert operation in Path(path).read_text()
    subprocess.run([ASSAY.with_name(tool), path, "-o", "again.mlir"], check=True)


def test_relax_is_read_by_tvm():
    (path,) = report("convert", DIGITS, "--to", "relax")["written"]
    assert "R.nn.conv2d" in runpy.run_path(path)["Module"].script()
