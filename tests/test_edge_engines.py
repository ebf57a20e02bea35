"""MNN, ncnn and LiteRT, each through its converter."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import ASSAY, LITERT, LITERT_ENVIRONMENT, assay, normal, outputs, report, rules, save_model, verify

MNN, NCNN = "mnn:threads=1", "ncnn:threads=1"
ENDINGS = {MNN: ".mnn", NCNN: ".param", LITERT: ".tflite"}
ALL = pytest.mark.parametrize("engine", ENDINGS, ids=["mnn", "ncnn", "litert"])

# Its channels are as many as its sides, so that no shape tells a layout. The pool leaves one pixel for `gate`.
NETWORK = """g (float[1, 16, 16, 16] "/in:0") => (float[1, 10] y) {
    [stem] a = Conv<pads = [1, 1, 1, 1]>("/in:0", u)  b = Relu(a)  [mix] c = Conv<pads = [1, 1, 1, 1]>(b, v)
    d = Add(c, b)  p = GlobalAveragePool(d)  [gate] q = Conv(p, s)  r = Sigmoid(q)  e = Mul(d, r)
    m = GlobalAveragePool(e)  f = Flatten(m)  [head] y = Gemm<transB = 1>(f, w, k) }"""


def network(path="model.onnx", gain=1.0):
    shapes = {"u": (16, 16, 3, 3), "v": (16, 16, 3, 3), "s": (16, 16, 1, 1), "w": (10, 16), "k": (10,)}
    weights = {name: normal(*shape, seed=seed, scale=0.1) for seed, (name, shape) in enumerate(shapes.items())}
    weights["v"][5] *= gain
    return save_model(NETWORK, path, **weights)


def errors(run):
    return [(rule, nodes) for severity, rule, nodes in rules(run) if severity == "error"]


def script_fails(engine, finding):
    python = LITERT_ENVIRONMENT / "bin/python" if engine == LITERT else sys.executable
    script = Path(finding["reproducer"], "reproduce.py")
    assert "import assay" not in script.read_text().replace("from assay", "import assay")
    done = subprocess.run([python, script], capture_output=True, text=True, check=False)
    return done.returncode == 1 and "\nwrong" in f"\n{done.stdout}\n{done.stderr}"


@ALL
def test_a_healthy_model_verifies_and_a_gain_is_named_at_its_node(engine):
    model = network()
    before = model.read_bytes()
    run = verify(model, "--engine", engine)
    assert (errors(run), run["nodes_judged"]) == ([], 11)
    assert (model.read_bytes(), [path.name for path in Path().iterdir()]) == (before, ["model.onnx"])
    run = verify(model, "--engine", f"{engine},model={network('wrong.onnx', 1.02)}", status=1)
    assert errors(run) == [("wrong-node", ["mix"])]
    assert script_fails(engine, run["findings"][0])


@ALL
def test_a_converted_file_is_judged_on_its_own_tensors(engine):
    right, wrong = f"right{ENDINGS[engine]}", f"wrong{ENDINGS[engine]}"
    assay("convert", network(), "--engine", engine, "-o", right)
    assay("convert", network("wrong.onnx", 1.02), "--engine", engine, "-o", wrong, "--no-verify")
    ((rule, nodes),) = errors(verify("model.onnx", wrong, "--engine", engine, status=1))
    assert (rule, nodes[0], len(nodes) <= 2) == ("wrong-node", "mix", True)
    np.testing.assert_allclose(
        outputs("model.onnx", right, "--engine", engine)["y"], outputs("model.onnx")["y"], atol=1e-3
    )


def test_a_file_that_pnnx_wrote_with_its_float16_weights_is_one_warning():
    pnnx = next(ASSAY.parent.parent.glob("lib/*/site-packages/pnnx/pnnx"))
    subprocess.run([pnnx, network()], capture_output=True, check=True)
    run = verify("model.onnx", "model.ncnn.param")
    assert any("float16" in each["message"] and "conv" in each["message"] for each in run["findings"])


MAKERS_CALLS = {
    MNN: "import _tools; _tools.mnnconvert('m -f ONNX --modelFile wrong.onnx --MNNModel wrong.mnn'.split())",
    LITERT: "import onnx2tf; onnx2tf.convert('wrong.onnx', output_folder_path='.', not_use_onnxsim=True)",
}


@pytest.mark.parametrize(
    ("engine", "file"), [(MNN, "wrong.mnn"), (LITERT, "wrong_float32.tflite")], ids=["mnn", "litert"]
)
def test_a_file_from_the_makers_own_call_is_judged(engine, file):
    network("wrong.onnx", 1.02)
    python = LITERT_ENVIRONMENT / "bin/python" if engine == LITERT else sys.executable
    subprocess.run([python, "-c", MAKERS_CALLS[engine]], capture_output=True, check=True)
    assert [nodes[0] for _, nodes in errors(verify(network(), file, "--engine", engine, status=1))] == ["mix"]


def test_engines_says_how_to_get_litert():
    (litert,) = (each for each in report("engines")["engines"] if each["name"] == "litert")
    assert (litert["available"], "-m venv" in litert["help"]) == (False, True)


@ALL
def test_an_operator_that_the_converter_lacks_is_named_with_it(engine):
    model = save_model("g (float[8, 2] x) => (float[8, 2] y) { r = Relu(x)  [odd] y = custom.Flip(r) }")
    run = verify(model, "--engine", engine, status=None)
    assert run["verdict"] != "ok"
    assert any("in its converter" in " ".join([each["message"], *each["details"]]) for each in run["findings"])


@pytest.mark.parametrize("target", ["mnn", "ncnn", "litert"])
def test_lint_knows_what_each_lacks(target):
    model = save_model("g (float[1, 8, 1] x) => (y) { r = Relu(x)  [text] y = ai.onnx.ml.Binarizer(r) }")
    findings = report("lint", model, "--target", target, status=None)["findings"]
    assert [each["nodes"] for each in findings if each["rule"].startswith("unsupported")] == [["text"]]


def test_the_converters_approximate_gelu_is_one_warning_and_hides_no_gain():
    graph = """g (float[4, 256] x) => (float[4, 256] y) <float one = {1}, float half = {0.5}> {
        a = Div(x, root)  b = Erf(a)  c = Add(b, one)  d = Mul(x, c)  y = Mul(d, half) }"""
    model = save_model(graph, root=np.float32(2**0.5))
    assert ["gelu=exact" in each["help"] for each in verify(model, "--engine", MNN)["findings"]] == [True]
    wrong = save_model(graph, "wrong.onnx", root=np.float32(1.4))
    assert errors(verify(model, "--engine", f"{MNN},model={wrong}", status=1))


def test_a_fault_that_only_taps_bring_out_is_a_note_unless_the_model_has_those_outputs():
    graph = "g (float[1, 64] x) => (float[1, 32] y{}) {{ [gemm] a = Gemm<transB = 1>(x, w)  y = HardSwish(a) }}"
    run = verify(save_model(graph.format(""), w=normal(32, 64)), "--engine", MNN)
    assert {rule for _, rule, _ in rules(run)} == {"latent-rewrite"}
    assert errors(verify(save_model(graph.format(", float[1, 32] a"), w=normal(32, 64)), "--engine", MNN, status=1))


def test_bench_times_each():
    flags = [word for engine in ENDINGS for word in ("--engine", engine)]
    runs = report("bench", network(), *flags, "--seconds", 0.1)["runs"]
    assert [run["engine"]["name"] for run in runs] == ["mnn", "ncnn", "litert"]


# The engine, the graph, its input, the right output, and ONNX's words for that.
FAULTS = {
    "ties-round-away": (
        MNN, "(float[1] x) => (float[1] y) { y = Round(x) }", [-2.5], [-2], "round them to the nearest even integer",
    ),
    "softplus-saturates": (
        MNN, "(float[1] x) => (float[1] y) { y = Softplus(x) }", [187], [187], "y = ln(exp(x) + 1)",
    ),
    "shrink-keeps-small-values": (
        MNN, "(float[1] x) => (float[1] y) { y = Shrink(x) }", [-0.25], [0], "Otherwise, y = 0",
    ),
    "negative-index-of-gather": (
        MNN, "(float[2] x) => (float[1] y) <int64[1] i = {-1}> { y = GatherElements(x, i) }",
        [1, 2], [2], "All index values are expected to be within bounds [-s, s-1]",
    ),
    "scatter-forgets-its-reduction": (
        MNN, """(float[1] x) => (float[1] y) <int64[1] i = {0}, float[1] u = {3}> {
            y = ScatterElements<reduction = "min">(x, i, u) }""",
        [1], [1], "'min': reduction using the minimum operation",
    ),
    "third-operand-is-not-broadcast": (
        MNN, "(float[2] x) => (float[2] y) <float c = {3}> { n = Neg(x)  y = Max(x, n, c) }",
        [1, 1], [3, 3], "multidirectional (i.e., Numpy-style) broadcasting",
    ),
    "negative-bound": (
        MNN, "(float[1] x) => (bool[1] y) <float[1] c = {-0.05}> { y = Less(x, c) }",
        [-2.7], [1], "performing the `less` logical operation elementwise",
    ),
    "pool-forgets-dilation": (
        MNN, """(float[1, 1, 3, 1] x) => (float[1, 1, 1, 1] y) {
            y = AveragePool<dilations = [2, 1], strides = [1, 1], kernel_shape = [2, 1]>(x) }""",
        [[[[1], [5], [3]]]], [2], "Dilation value along each spatial axis of filter",
    ),
    "elu-forgets-alpha": (
        LITERT, "(float[1] x) => (float[1] y) { y = Elu<alpha = 2.0>(x) }",
        [-40], [-2], "f(x) = alpha * (exp(x) - 1.) for x < 0",
    ),
    "flatten-forgets-its-axis": (
        LITERT, "(float[2, 2] x) => (float[4, 1] y) { y = Flatten<axis = 2>(x) }",
        [[1, 2], [3, 4]], [1, 2, 3, 4], "(d_0 X d_1 ... d_(axis-1), d_axis X d_(axis+1) ... X dn)",
    ),
    "index-past-the-depth-wraps": (
        LITERT, "(int64[1] x) => (float[1, 1] y) <int64 d = {1}, float[2] v = {5, 7}> { y = OneHot(x, d, v) }",
        [1], [5], "outside the range [-depth, depth-1] will result in one-hot representation with all 'off_value'",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_that_conform_found_shows_in_a_script_without_assay(name):
    engine, graph, x, right, words = FAULTS[name]
    model = save_model(f"g {graph}")
    proto = onnx.load(model).graph
    schema = onnx.defs.get_schema(proto.node[-1].op_type)
    texts = [schema.doc, *(each.description for each in (*schema.inputs, *schema.attributes.values()))]
    assert words in " ".join(" ".join(texts).split())
    np.save("x.npy", np.array(x, onnx.helper.tensor_dtype_to_np_dtype(proto.input[0].type.tensor_type.elem_type)))
    np.testing.assert_allclose(outputs(model, "--inputs", "x.npy", "--engine", "reference")["y"].ravel(), right)
    assert script_fails(engine, verify(model, "--inputs", "x.npy", "--engine", engine, status=1)["findings"][0])


def test_a_fault_of_the_converter_is_repaired():
    model = save_model("g (float[16] x) => (float[16] y) { y = Elu<alpha = 2.0>(x) }")
    assert report("repair", model, "--engine", LITERT, "-o", "fixed.onnx")["repairs"]
    np.testing.assert_allclose(outputs("fixed.onnx", "--engine", LITERT)["y"], outputs(model)["y"], atol=1e-5)


def test_a_refusal_is_traced_to_its_node():
    model = save_model("g (float[1, 8] x) => (float[1, 8] y) { r = Relu(x)  [odd] y = Softsign(r) }")
    assert ("warning", "model-refused", ["odd"]) in rules(verify(model, "--engine", NCNN, status=3))


def test_a_converter_that_crashes_on_a_whole_type_is_one_fault():
    flags = "--op", "Concat,Flatten,Tile", "--type", "bool", "--opset", 20, "--rounds", 1
    done = report("conform", "--engine", NCNN, *flags, status=1)
    assert [each["explanations"][0]["kind"] for each in done["findings"]] == ["any-graph"]


# As PyTorch exports `x.view(x.size(0), 4, -1)` and an LSTM with its zero state.
SIZES = """g (float[1, 8, 6] x) => (float[1, 4, 16] y)
    <int64[1] first = {0}, int64[2] rest = {4, -1}, int64[1] one = {1}, int64[1] hidden = {8}> {
    t = Transpose<perm = [1, 0, 2]>(x)  s = Shape(x)  n = Gather(s, first)  z = Concat<axis = 0>(one, n, hidden)
    h = ConstantOfShape<value = float[1] {0}>(z)
    [lstm] a, last, cell = LSTM<hidden_size = 8>(t, w, r, b, "", h, h)  d = Squeeze(a, one)
    e = Transpose<perm = [1, 0, 2]>(d)  shape = Concat<axis = 0>(n, rest)  f = Reshape(e, shape)  y = Mul(f, k) }"""


@pytest.mark.parametrize("engine", [MNN, NCNN], ids=["mnn", "ncnn"])
def test_nodes_that_the_converter_folds_or_knows_only_in_groups_are_judged(engine):
    weights = {"w": normal(1, 32, 6), "r": normal(1, 32, 8, scale=0.3), "b": normal(1, 64), "k": normal(16)}
    model = save_model(SIZES, **weights)
    assert verify(model, "--engine", engine)["nodes_judged"] == 11
    wrong = save_model(SIZES, "wrong.onnx", **weights | {"r": 1.1 * weights["r"]})
    assert ["lstm" in nodes for _, nodes in errors(verify(model, "--engine", f"{engine},model={wrong}", status=1))] == [
        True
    ]


def test_a_crash_of_the_converter_on_a_cut_out_is_no_fault_of_the_model():
    model = save_model("g (float[1, 8] x) => (float[1, 8] y) { r = Relu(x)  same = Identity(r)  y = Tanh(same) }")
    assert verify(model, "--engine", NCNN, "--tap-budget", 0)["nodes_judged"] == 3


def test_each_end_of_a_file_whose_shape_hides_its_layout_is_tried():
    cube = "float[1, 8, 8, 8]"
    graph = f"g ({cube} x, {cube} z) => ({cube} y) {{ [conv] c = Conv(x, w)  y = Sub(c, z) }}"
    model = save_model(graph, w=normal(8, 8, 1, 1))
    assay("convert", model, "--engine", LITERT, "-o", "right.tflite", "--no-verify")
    findings = verify(model, "right.tflite", "--engine", LITERT)["findings"]
    assert sorted(each["message"] for each in findings if each["rule"] == "file-layout") == [
        'the file has "x" channels-last',
        'the file has "y" in the order of the model',
        'the file has "z" in the order of the model',
    ]
    wrong = save_model(graph, "wrong.onnx", w=1.02 * normal(8, 8, 1, 1))
    assay("convert", wrong, "--engine", LITERT, "-o", "wrong.tflite", "--no-verify")
    assert ["conv" in nodes for _, nodes in errors(verify(model, "wrong.tflite", "--engine", LITERT, status=1))] == [
        True
    ]


@pytest.mark.parametrize(
    ("engine", "graph", "rule"),
    [
        (MNN, "=> (float[8, 32] y, float[8, 32] a) { a = Gemm<transB = 1>(x, v)  y = HardSwish(a) }", "wrong-rewrite"),
        (MNN, "=> (bool[8, 6] y) { c = Constant<value = float[1] {-0.05}>()  y = Less(x, c) }", "wrong-node"),
        (LITERT, """=> (float[8, 1, 1, 8] y) <int64[1] one = {1}> {
            t = Unsqueeze(x, one)  y = LSTM<hidden_size = 8>(t, w, r) }""", "depends-on-history"),
    ],
    ids=["inner-output", "constant-node", "state"],
)  # fmt: skip
def test_conform_finds_the_faults_of_a_models_own_nodes(engine, graph, rule):
    model = save_model(f"g (float[8, 6] x) {graph}", v=normal(32, 6), w=normal(1, 32, 6), r=normal(1, 32, 8))
    done = report("conform", "--engine", engine, "--like", model, "--rounds", 1, status=1)
    assert [each["rule"] for each in done["findings"] if each["severity"] == "error"] == [rule]


def test_a_sum_that_starts_from_a_folded_shift_is_right_and_hides_no_gain():
    graph = """g (float[1, 256, 12, 10] x) => (float[1, 16, 12, 10] y) <float[1] scale = {0.6}, float[1] shift = {2}> {
        [conv] c = Conv(x, w)  m = Mul(c, scale)  y = Add(m, shift) }"""
    for name, gain in (("right", 1), ("wrong", 1.02)):
        model = save_model(graph, f"{name}.onnx", w=gain * normal(16, 256, 1, 1, scale=0.001))
        assay("convert", model, "--engine", LITERT, "-o", f"{name}.tflite", "--no-verify")
    assert errors(verify("right.onnx", "right.tflite", "--engine", LITERT)) == []
    assert errors(verify("right.onnx", "wrong.tflite", "--engine", LITERT, status=1))[0][1][0] == "conv"
