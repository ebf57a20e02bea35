"""`assay repair` on real bugs, and on engines that lack something. tests/unit/repair_test.cpp has each rule alone."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import assay as library
from cases import OLD_ORT, bury, cases
from support import (
    CLASSES,
    DIGITS,
    PAD_THEN_POOL,
    ROOT,
    TIMED,
    assay,
    normal,
    outputs,
    report,
    residual_blocks,
    rules,
    save_model,
    verify,
)

ENGINES = {
    "1.30.0": "ort",
    "1.24.2": OLD_ORT,
    "2026.4.0": "openvino:precision=f32",
    "2026.5.1": "openvino:precision=f32",
    "0.27.0": "tvm",
    "3.14.0": "iree",
}
# OpenVINO cuts an int64 input to 32 bits before any node sees it.
BEYOND_REPAIR = ("int64-clip-sees-low-bits", "int64-cumsum-wraps-at-32-bits")
MENDED_BY_MAKERS = ("constant-integer-div-floors", "reducel1-axes-ignored")
EVERY = cases("engine-bugs") + cases("hidden-bugs") + cases("engine-crashes")
# Whether a real race shows depends on how busy the machine is.
REAL = [
    pytest.param(case, ENGINES[version], id=case.folder.name)
    for case in EVERY
    for version in case.facts["wrong_on"][-1:]
    if version in ENGINES
    and case.folder.name not in MENDED_BY_MAKERS
    and not (case.facts.get("intermittent") or case.facts.get("rounding_only"))
]


def named(name):
    return next(case for case in EVERY if case.folder.name == name)


def operators(path="fixed.onnx"):
    return [node.op_type for node in onnx.load(path).graph.node]


def repair(model, *arguments, **options):
    return report("repair", model, *arguments, "-o", "fixed.onnx", **options)


def test_there_are_cases():
    assert len(REAL) >= 28


@pytest.mark.parametrize(("case", "engine"), REAL)
def test_a_real_bug_is_repaired(case, engine):
    model, stored = case.folder / "model.onnx", case.folder / "test_data_set_0"
    inputs = {"generated": [], "all": ["--inputs", case.folder]}.get(case.facts.get("inputs"), ["--inputs", stored])
    if case.folder.name in BEYOND_REPAIR:
        (finding,) = repair(model, "--engine", engine, *inputs, status=1)["findings"]
        assert (finding["rule"], finding["nodes"], Path("fixed.onnx").exists()) == (
            "not-repaired",
            case.facts["culprits"],
            False,
        )
        return
    result = repair(model, "--engine", engine, *inputs)
    assert {node.split("/")[-1] for each in result["repairs"] for node in each["nodes"]} & set(case.facts["culprits"])
    onnx.checker.check_model("fixed.onnx")
    got = outputs("fixed.onnx", "--engine", engine, "--inputs", stored)
    for index, output in enumerate(onnx.load(model).graph.output):
        right = numpy_helper.to_array(onnx.load_tensor(stored / f"output_{index}.pb"))
        if right.dtype.kind == "f":
            tolerance = 4e-3 if right.dtype == np.float16 else 1e-4
            np.testing.assert_allclose(got[output.name], right, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(got[output.name], right)


POOLS = """g (float[N, 2, H, W] x) => (float[N, 2, A, B] y, float[N, 2, C, D] z, float[N, 2, H, W] w) {
    [pad] p = Pad(x, pads)  [pool] y = MaxPool<kernel_shape = [3, 3]>(p)
    high = Add(x, shift)  [pad2] q = Pad(high, pads)  [pool2] z = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(q)
    [alone] w = MaxPool<kernel_shape = [1, 1]>(x) }"""


def pools():
    return save_model(POOLS, pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1]), shift=np.float32(20))


def test_a_place_that_the_inputs_do_not_show_is_mended_too():
    model = pools()
    assert rules(verify(model, status=1)) == [("error", "wrong-rewrite", ["pad", "pool"])]
    result = repair(model)
    assert [(each["nodes"], each["places"]) for each in result["repairs"]] == [(["pad", "pool", "pad2", "pool2"], 2)]
    assert (result["compared"], result["checks"][0]["verdict"], result["other_sample"]) == ("same", "ok", "seed 1")
    assert result["costs"][0]["before_ms"] > 0 < result["costs"][0]["after_ms"]
    np.savez("low.npz", x=normal(1, 2, 6, 6) - 40)
    verify("fixed.onnx", "--inputs", "low.npz")


@pytest.mark.parametrize("no_op", ["Identity(r)", "Dropout(r)", "Cast<to = 1>(r)"])
def test_a_node_that_does_nothing_hides_no_place(no_op):
    graph = POOLS.replace("q = Pad(high, pads)", f"r = Pad(high, pads)  q = {no_op}")
    model = save_model(graph, pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1]), shift=np.float32(20))
    assert repair(model)["repairs"][0]["places"] == 2


def test_a_related_operator_with_the_same_fault_is_mended_too():
    graph = "g (int64[4] x, int64[4] z) => (int64[4] a, int64[4] b) { a = Max(x, k)  b = Min(z, k) }"
    np.savez("one.npz", x=np.int64([3_000_000_000] * 4), z=np.int64([1, 2, 3, 4]))
    np.savez("both.npz", x=np.int64([3_000_000_000] * 4), z=np.int64([3_000_000_000] * 4))
    repair(save_model(graph, k=np.int64([5] * 4)), "--engine", OLD_ORT, "--inputs", "one.npz")
    verify("fixed.onnx", "--engine", OLD_ORT, "--inputs", "both.npz")


def test_a_function_that_is_called_in_a_loop_is_repaired():
    Path("model.onnxtxt").write_text("""<ir_version: 10, opset_import: ["" : 20, "local" : 1]>
        g (float[1, 2, 6, 6] x) => (float[1, 2, 6, 6] y, float[1, 2, 6, 6] z) <int64 n = {2}, bool yes = {1}> {
            y = local.Pool(x)
            z = Loop<body = b (int64 i, bool go, float[1, 2, 6, 6] s) => (bool on, float[1, 2, 6, 6] t) {
                on = Identity(go)  t = local.Pool(s) }>(n, yes, x) }
        <domain: "local", opset_import: ["" : 20]> Pool(v) => (w) {
            pads = Constant<value_ints = [0, 0, 1, 1, 0, 0, 1, 1]>()
            a = Abs(v)  low = Neg(a)  p = Pad(low, pads)  w = MaxPool<kernel_shape = [3, 3]>(p) }""")
    assert sum(each["places"] for each in repair("model.onnxtxt")["repairs"]) == 2


def test_a_place_that_the_rule_does_not_fit_leaves_the_verdict_open():
    graph = """g (float[35] x, float[N] z) => (float[9] v, int64[9] i, float[9] w, int64[9] j) {
        [fixed] v, i = TopK(x, k)  [open] w, j = TopK(z, k) }"""
    np.savez("ties.npz", x=np.round(normal(35)), z=normal(40))
    result = repair(
        save_model(graph, k=np.int64([9])), "--engine", ENGINES["2026.5.1"], "--inputs", "ties.npz", status=3
    )
    assert rules(result) == [("warning", "not-repaired", ["open"])]


def test_a_form_that_the_targets_opset_lacks_is_rewritten_first():
    graph = """g (float[2, N] x) => (float[2, A] y, float[2, B] z) {
        p = Pad<mode = "wrap">(x, pads)  y, z = Split<axis = 1, num_outputs = 2>(p) }"""
    repair(save_model(graph, pads=np.int64([0, 1, 0, 2])), "--target", "tensorrt:8.6")
    assay("lint", "fixed.onnx", "--target", "tensorrt:8.6")


def test_the_interface_and_the_metadata_stay():
    model = onnx.load(pools())
    model.doc_string, model.producer_name, model.graph.node[1].doc_string = "About it", "me", "A pool"
    onnx.helper.set_model_props(model, {"classes": "a,b"})
    onnx.save(model, "model.onnx")
    repair("model.onnx")
    fixed = onnx.load("fixed.onnx")
    assert (fixed.graph.input, fixed.graph.output) == (model.graph.input, model.graph.output)
    assert (fixed.metadata_props, fixed.doc_string, fixed.producer_name) == (model.metadata_props, "About it", "me")
    assert [node.doc_string for node in fixed.graph.node if node.name == "pool"] == ["A pool"]


@pytest.mark.parametrize(
    "name", ["zero-pad-lost-before-maxpool", "layernorm-large-mean-cancels", "int64-clip-miscompares"]
)
def test_optimize_leaves_a_repair_in_place(name):
    folder = named(name).folder
    flags = ("--engine", OLD_ORT, "--inputs", folder / "test_data_set_0")
    repair(folder / "model.onnx", *flags)
    assay("optimize", "fixed.onnx", "-o", "small.onnx")
    verify("small.onnx", *flags)


def test_other_layers_with_the_same_operators_keep_their_fusion():
    onnx.save(bury(residual_blocks(is_quantised=True), named("quantized-conv-ignores-bias-scale")), "buried.onnx")
    (made,) = repair("buried.onnx", "--engine", OLD_ORT)["repairs"]
    assert (made["places"], all(node.startswith("case/") for node in made["nodes"])) == (1, True)


def test_an_attribute_that_the_fault_needs_is_part_of_its_pattern():
    norm = """{0}m = ReduceMean<axes = [-1], keepdims = {1}>(x)  {0}c = Sub(x, {0}m)  {0}p = Pow({0}c, two)
        {0}v = ReduceMean<axes = [-1], keepdims = {1}>({0}p)  {0}e = Add({0}v, epsilon)  {0}s = Sqrt({0}e)
        {0}d = Div({0}c, {0}s)  {0}g = Mul({0}d, gain)  {0} = Add({0}g, gain) """
    nodes = norm.format("odd", 0) + norm.format("usual", 1)
    graph = f"g (float[4, 4] x) => (float[4, 4] odd, float[4, 4] usual) {{ {nodes} }}"
    (made,) = repair(save_model(graph, opset=17, two=np.float32(2), epsilon=np.float32(1e-5), gain=normal(4)))[
        "repairs"
    ]
    assert all(node.startswith("odd") for node in made["nodes"])


def test_the_result_is_right_on_each_engine():
    graph = """g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) {
        p = Pad(x, pads)  m = MaxPool<kernel_shape = [3, 3]>(p)  n = Neg(m)  y = Tanh(n) }"""
    model, other = save_model(graph, pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1])), f"{CLASSES}:Saboteur,fuses=Neg-Tanh"
    result = repair(model, "--engine", "ort", "--engine", other)
    assert [each["engine"] for each in result["repairs"]] in (["ort", other], [other, "ort"])
    assay("verify", "fixed.onnx", "--engine", "ort", "--engine", other)


def test_what_cannot_be_repaired_is_named_and_nothing_is_written():
    graph = """g (float[1, 1, 4, 4] x, float[500, 4] chance) => (float[1, 1, 4, 4] y, float[500, 4] z) {
        p = Pad(x, pads)  y = MaxPool<kernel_shape = [3, 3]>(p)
        low = Sigmoid(chance)  few = Mul(low, tenth)  [draw] z = Bernoulli(few) }"""
    model = save_model(graph, pads=np.int64([0, 0, 1, 1, 0, 0, 1, 1]), tenth=np.float32(0.1))
    result = repair(model, status=1)
    assert (rules(result), result["written"], Path("fixed.onnx").exists()) == (
        [("error", "not-repaired", ["draw"])],
        [],
        False,
    )
    assert repair(model, "--partial", status=1)["written"] == ["fixed.onnx"]
    assert [finding["nodes"] for finding in verify("fixed.onnx", status=1)["findings"]] == [["draw"]]


def test_a_fault_that_stays_away_from_the_last_check_is_not_forgotten():
    model = save_model("g (float[4] x) => (float[4] y) { y = Relu(x) }", unread=np.zeros(1, np.float32))
    result = repair(model, "--engine", f"{CLASSES}:WrongOnce", status=1)
    assert (rules(result), result["written"]) == ([("error", "not-repaired", [])], [])


def test_a_doubt_of_the_table_leaves_the_verdict_open():
    model = save_model("g (float[4] x) => (float[4] y) { [own] y = custom.Flip(x) }")
    assert ("warning", "not-repaired", ["own"]) in rules(repair(model, "--target", "tensorrt:10.0", status=3))


def test_an_engine_that_is_wrong_on_every_graph_gets_no_model():
    model = save_model("g (float[1, 64] x) => (float[1, 64] y) { y = Relu(x) }")
    assert repair(model, "--engine", f"{TIMED},wrong=1", status=1)["written"] == []


def test_a_healthy_model_is_written_as_it_is():
    assert repair(DIGITS)["repairs"] == []
    assert Path("fixed.onnx").read_bytes() == DIGITS.read_bytes()


def test_an_engine_that_is_missing_or_runs_no_model_gives_no_file():
    assert repair(DIGITS, "--engine", "ort:lib=bundled,provider=cuda", status=3)["written"] == []
    assert "cannot try a repair" in assay("repair", DIGITS, "--engine", "dump:path=x", status=2).stderr


def test_a_type_and_an_opset_that_the_engine_lacks():
    model = save_model("g (int16[2, 8] x) => (int16[2, 8] y) { y = Relu(x) }", opset=28)
    verify(model, status=3)
    result = repair(model)
    assert [each["nodes"] for each in result["repairs"]] == [[], ["y"]]


def test_a_target_needs_no_engine():
    graph = """g (float[N, 4, 8, 8] x) => (float[N, 4, 3, 3] y) {
        a = Gelu(x)  b = Mish(a)  c = RMSNormalization(b, gain)
        y = MaxPool<kernel_shape = [2, 2], dilations = [2, 2], strides = [2, 2]>(c) }"""
    model = save_model(graph, opset=23, gain=normal(8))
    assert "`assay repair`" in assay("lint", model, "--target", "tensorrt:8.6", status=1).stdout
    result = repair(model, "--target", "tensorrt:8.6")
    assert (result["checks"], result["compared"], "ran on no engine" in result["summary"]) == ([], "same", True)
    assay("lint", "fixed.onnx", "--target", "tensorrt:8.6")
    assert not {"Gelu", "Mish", "RMSNormalization", "MaxPool"} & set(operators())


def test_what_no_rule_can_write_for_a_target_is_named():
    model = save_model("g (float[8] x) => (float[N] y) { [only] y = Unique(x) }", opset=17)
    assert rules(repair(model, "--target", "tensorrt:8.6", status=1)) == [("error", "not-repaired", ["only"])]


NORM = """g (float16[2, 64] x) => (float16[2, 64] y) { [big] h = MatMul(x, w)  [square] p = Pow(h, two)
    [mean] m = ReduceMean(p, axes)  [add] e = Add(m, epsilon)  [root] s = Sqrt(e)
    [divide] d = Div(h, s)  [last] y = MatMul(d, w) }"""


def test_the_fewest_nodes_go_to_float32():
    weights = {"w": normal(64, 64, scale=100).astype(np.float16), "two": np.float16(2), "epsilon": np.float16(1e-3)}
    model = save_model(NORM, axes=np.int64([1]), **weights)
    assert "`assay repair`" in assay("verify", model, "--engine", "sim").stdout
    (made,) = repair(model, "--engine", "sim")["repairs"]
    assert made["nodes"] == ["square", "mean", "add", "root"]
    assert rules(verify("fixed.onnx", "--engine", "sim")) == []
    assert {weight.data_type for weight in onnx.load("fixed.onnx").graph.initializer} == {
        onnx.TensorProto.FLOAT16,
        onnx.TensorProto.INT64,
    }


def test_an_overflow_that_no_cast_can_stop_is_named():
    graph = "g (%s[64] x) => (%s[64] y) { [grow] y = Mul(x, k) }"
    half = save_model(graph % ("float16", "float16"), k=np.float16(60000))
    assert rules(repair(half, "--engine", "sim", status=1))[0] == ("error", "not-repaired", ["grow"])
    full = save_model(graph % ("float", "float"), k=np.float32(60000))
    assert "--to fp16" in repair(full, "--engine", "sim:precision=fp16", status=1)["findings"][0]["help"]


def test_verify_points_to_it_and_python_has_it():
    assert "`assay repair`" in assay("verify", PAD_THEN_POOL, status=1).stdout
    result = library.repair(PAD_THEN_POOL, "ort", output="fixed.onnx")
    assert (result.verdict, result.repairs[0].nodes) == ("ok", ["pad", "pool"])


def test_the_guide_has_each_rule():
    sources = " ".join(path.read_text() for path in (ROOT / "src/assay/repair/rules").iterdir())
    names = re.findall(r'\.name = "([a-z-]+)"', sources)
    guide = (ROOT / "docs/guides/repair.md").read_text()
    assert (len(names) > 30, [name for name in names if f"`{name}`" not in guide]) == (True, [])
