"""Each rule of `assay lint`, on a model that breaks it and on one that comes close."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import DIGITS, ROOT, assay, node_cases, normal, outputs, report, residual_blocks, rules, save_model

F16 = np.float16


def lint(*arguments):
    done = assay("lint", *arguments, "--json", status=None)
    document = json.loads(done.stdout)
    assert done.returncode == any(each["severity"] == "error" for each in document["findings"])
    return document


def found(graph, *arguments, opset=20, **weights):
    return rules(lint(save_model(graph, opset=opset, **{k: np.asarray(v) for k, v in weights.items()}), *arguments))


@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases/broken-files").iterdir()), ids=lambda path: path.name)
def test_a_broken_file_is_an_error_that_names_its_cause(case):
    said = assay("lint", case / "model.onnx", status=1).stdout.lower()
    for word in json.loads((case / "case.json").read_text())["must_mention"]:
        assert word in said


def test_healthy_models_have_no_finding():
    assert lint(DIGITS)["findings"] == []
    onnx.save(residual_blocks(is_quantised=True), "quantised.onnx")
    assert lint("quantised.onnx")["findings"] == []


def test_no_test_of_onnxs_own_has_a_conflict():
    for case in [*node_cases()[::7], *(each for each in node_cases() if each.name == "test_mvn")]:
        onnx.save(case.model, "case.onnx")
        ignored = "training-leftover,constant-output,unused-input,dead-node,custom-operator,float16-overflow,broken-qdq"
        assert lint("case.onnx", "--ignore", ignored)["findings"] == [], case.name


def test_a_page_that_was_saved_as_a_model_is_named():
    Path("page.onnx").write_text("<!DOCTYPE html><html></html>")
    assert "HTML page" in lint("page.onnx", "--select", "dead-node")["findings"][0]["message"]
    assert "No such file" in assay("lint", "absent.onnx", status=2).stderr


def test_the_other_rules_run_without_the_weights():
    graph = "g (float[1, 3, 4, 4] x) => (float[1, 8, 4, 4] y) { [conv] y = Conv(x, w, b) }"
    model = onnx.load(save_model(graph, w=normal(8, 3, 1, 1), b=normal(7)))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    Path("weights.bin").unlink()
    assert rules(lint("model.onnx")) == [("error", "missing-data", []), ("error", "shape-conflict", ["conv"])]
    assert "weights.bin" in assay("lint", "model.onnx", "--fix", status=2).stderr


@pytest.mark.parametrize(
    ("nodes", "rule"),
    [
        ("[n] y = Conv(x, w, seven)", "shape-conflict"),
        ("[n] y = Add(x, seven)", "shape-conflict"),
        ("[n] y = Add(x, count)", "type-conflict"),
        ("c = Sqrt(count) [n] y = Cast<to = 1>(x) z = Relu(c)", None),
        ("[n] y = Relu<alpha = 1.0>(x)", "invalid-node"),
        ("[n] y = Relu(x, x)", "invalid-node"),
        ("[n] y = RMSNormalization(x, x)", "invalid-node"),
        ("[n] y = Rleu(x)", "invalid-node"),
        ("[n] y = other.Relu(x)", "invalid-node"),
    ],
)
def test_a_node_that_cannot_run_is_one_error(nodes, rule):
    graph = f"g (float[N, 3, 4, 4] x) => (float[N, 3, 4, 4] y) {{ {nodes} }}"
    got = found(
        graph, "--ignore", "unused-weight,dead-node,custom-operator", w=normal(3, 3, 1, 1), seven=normal(7), count=[3]
    )
    assert got == [("error", rule, ["n"]) if rule else ("error", "type-conflict", ["c"])]


def test_every_invalid_node_is_found_and_not_only_the_first():
    graph = """g (bool c, float[2] x) => (float[2] y) { [a] r = Relu<k = 1>(x)  y = If(c) <
        then_branch = t () => (float[2] p) { [b] p = Exp<j = 1>(r) },
        else_branch = e () => (float[2] q) { q = Abs(r) }> }"""
    assert found(graph) == [("error", "invalid-node", ["a"]), ("error", "invalid-node", ["b"])]


def test_what_only_onnxs_checker_finds_is_passed_on():
    model = onnx.load(save_model("g (float[2] x) => (float[2] y) { y = Relu(x) }"))
    model.graph.name = ""
    onnx.save(model, "model.onnx")
    assert rules(lint("model.onnx")) == [("error", "onnx-checker", [])]
    assert found("g (float[2] x) => (float[2] y) { y = Add(x, ghost) }") == [("error", "broken-graph", ["y"])]
    assert found("g (float[2] x) => (float[3] y) { y = Relu(x) }") == [("error", "wrong-declaration", [])]
    assert found("g (float[2] x) => (float[2] y) { [n] y = custom.Op(x) }") == [("warning", "custom-operator", ["n"])]
    assert found("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=99) == [("warning", "unknown-opset", [])]


@pytest.mark.parametrize("command", ["lint", "optimize -o out.onnx", "convert --opset 24 -o out.onnx"])
def test_a_model_that_crashes_onnxs_checker_does_not_crash_assay(command):
    node = "[n] y = Attention <q_num_heads = 2, kv_num_heads = 0> (x, x, x)"
    model = save_model(f"g (float[1, 2, 4] x) => (float[1, 2, 4] y) {{ {node} }}", opset=23)
    done = assay(*command.split(), model, status=None)
    assert done.returncode in (1, 2)
    assert "n (Attention): Expand: the shapes" in done.stdout + done.stderr


def test_what_is_cut_off_is_found():
    graph = "g (float[2] x, float[2] u) => (float[2] y, float[2] k) { y = Relu(x) [dead] d = Exp(x) [c] k = Abs(w) }"
    assert found(graph, w=normal(2), spare=normal(2)) == [
        ("warning", "constant-output", ["c"]),
        ("warning", "dead-node", ["dead"]),
        ("warning", "unused-input", []),
        ("warning", "unused-weight", []),
    ]
    assert ("error", "constant-output", ["c"]) in found(
        "g (float[2] x) => (float[2] k) { [c] k = Abs(w) }", w=normal(2)
    )
    assert found("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=normal(2)) == [
        ("note", "weight-is-input", [])
    ]


@pytest.mark.parametrize(
    ("nodes", "shape", "expected"),
    [
        ("[n] r = Reshape(x, shape) y = MatMul(r, w)", [7, 12], "error"),
        ("[n] r = Reshape(x, shape) s = Relu(r) y = MatMul(s, w)", [1, -1], "error"),
        ("[n] r = Reshape(x, shape) y = MatMul(r, w)", [-1, 12], None),
        ("[n] r = Reshape(x, shape) y = MatMul(r, w)", [0, -1], None),
        ("t = Reshape(x, shape) r = Flatten<axis = 2>(t) y = MatMul(r, w)", [-1, 37, 12], None),
    ],
)
def test_a_size_that_was_baked_in_is_traced_to_its_reshape(nodes, shape, expected):
    graph = f"g (float[batch, 3, 4] x) => (float[?, 5] y) {{ {nodes} }}"
    assert found(graph, shape=shape, w=normal(12, 5)) == ([(expected, "lost-dynamic-axis", ["n"])] if expected else [])


def test_an_axis_that_the_weights_fix_is_a_warning():
    graph = "g (float[N, C, H, W] x) => (float[N, 4, ?, ?] y) { [n] y = Conv(x, w) }"
    assert found(graph, w=normal(4, 3, 5, 5)) == [("warning", "lost-dynamic-axis", ["n"])]
    assert found("g (float[N, 3] x) => (float[1, 3] y) { y = Relu(x) }") == [("warning", "lost-dynamic-axis", [])]


def test_training_leftovers():
    dropout = "g (float[2] x) => (float[2] y) { [n] y = Dropout(x, ratio, mode) }"
    assert found(dropout, ratio=np.float32(0.5), mode=True) == [("error", "training-leftover", ["n"])]
    assert found(dropout, ratio=np.float32(0.5), mode=False) == [("note", "training-leftover", ["n"])]
    norm = "g (float[2, 2] x) => (float[2, 2] y) { [n] y, m, v = BatchNormalization<training_mode = 1>(x, w, w, w, w) }"
    assert found(norm, w=np.ones(2, np.float32)) == [("error", "training-leftover", ["n"])]


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_a_weight_that_is_not_finite_is_an_error_and_a_mask_is_none(dtype):
    kind = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    for bad, op, expected in ((np.nan, "Add", True), (np.inf, "Mul", True), (-np.inf, "Add", False)):
        w = np.ones(700_001, dtype)
        w[-1] = bad
        got = found(f"g ({kind}[1] x) => ({kind}[700001] y) {{ [n] y = {op}(x, w) }}", w=w)
        assert got == [("error", "non-finite-weight", ["n"])] * expected


def test_float16_overflow():
    half = "g (float16[4] x) => (float16[?] y) {{ {} }}".format
    assert found(half("[n] y = Mul(x, k)"), k=F16(-np.inf)) == [("error", "float16-overflow", ["n"])]
    assert found(half("[n] h = Cast<to = 10>(k) y = Add(x, h)"), k=np.float32(-1e9)) == [
        ("warning", "float16-overflow", ["n"])
    ]
    assert found(half("[n] h = Cast<to = 10>(k) y = Add(x, h)"), k=np.float32(-1e4)) == []
    assert found(half("[n] s = Pow(x, k) y = ReduceMean(s)"), k=F16(2)) == [("warning", "float16-overflow", ["n"])]
    graph = "g (float[4] x) => (float[4] y) { [n] y = Mul(x, k) }"
    assert found(graph, k=np.float32(-1e9)) == [("note", "float16-overflow", ["n"])]


def test_quantisers_that_do_not_go_together():
    pair = "g (float[4] x) => (float[4] y) { [q] i = QuantizeLinear(x, s, z) [dq] y = DequantizeLinear(i, t, u) }"
    good = {"s": np.float32(0.1), "t": np.float32(0.1), "z": np.uint8(3), "u": np.uint8(3)}
    assert found(pair, **good) == []
    for change in ({"t": np.float32(0.2)}, {"u": np.uint8(4)}):
        assert found(pair, **good | change) == [("error", "broken-qdq", ["q", "dq"])]
    assert found(pair, **good | {"s": np.float32(0), "t": np.float32(0)}) == [("error", "broken-qdq", ["q"])]
    wrong_bias = lint(ROOT / "tests/cases/engine-bugs/quantized-conv-ignores-bias-scale/model.onnx")
    assert [each[:2] for each in rules(wrong_bias)] == [("warning", "broken-qdq")]


def test_repairs_leave_a_valid_model_that_computes_the_same():
    graph = """g (float[2] x) => (float[2] y) <int64[5] r> {
        [n] y = Add(r, w)  [n] r = Relu(x)  d = Mul(x, only_dead) }"""
    model = onnx.load(save_model(graph, w=normal(2), only_dead=normal(2), spare=normal(500)))
    model.ir_version = 30
    onnx.save(model, "model.onnx", save_as_external_data=True, location="model.onnx.data", size_threshold=0)
    before = Path("model.onnx").read_bytes()
    fixed = lint("model.onnx", "--fix", "-o", "fixed.onnx")
    names = {"dead-node", "ir-version", "repeated-name", "unsorted-nodes", "unused-weight", "wrong-declaration"}
    assert ({each["rule"] for each in fixed["fixed"]}, fixed["findings"]) == (names, [])
    assert Path("model.onnx").read_bytes() == before
    onnx.checker.check_model("fixed.onnx", full_check=True)
    assert np.array_equal(outputs("fixed.onnx")["y"], outputs("model.onnx", "--engine", "reference")["y"])

    lint("model.onnx", "--fix", "--select", "dead-node")
    assert {each["rule"] for each in lint("model.onnx")["findings"]} == names - {"dead-node", "unsorted-nodes"}


def test_a_healthy_file_is_not_written_again():
    shutil.copy(DIGITS, "model.onnx")
    assert lint("model.onnx", "--fix")["written"] == ""


def test_each_rule_is_explained_and_documented():
    page = (ROOT / "docs/guides/lint.md").read_text()
    listed = report("lint", "--rules")["rules"]
    assert set(re.findall(r"^\| `([a-z0-9-]+)` \| (?:error|warning|note)", page, re.M)) == {
        each["name"] for each in listed
    }
    assert all(each["summary"] and each["explanation"] for each in listed)
    assert "Python int" in " ".join(assay("lint", "--explain", "lost-dynamic-axis").stdout.split())
    assert 'did you mean "dead-node"?' in assay("lint", DIGITS, "--ignore", "dead-nodes", status=2).stderr


def test_an_accepted_finding_does_not_fail():
    save_model("g (float[2] x) => (float[3] y) { y = Relu(x) }")
    assay("lint", "model.onnx", "--accepted", "known.toml", "--accept-new", "--junit", "lint.xml")
    assert "wrong-declaration" in Path("lint.xml").read_text()


@pytest.mark.parametrize(("opset", "version"), [(3, 8), (4, 9), (5, 10)])
def test_a_lowered_ir_version_still_holds_the_opset_for_classical_models(opset, version):
    model = onnx.load(save_model("g (float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }", opset=13))
    model.opset_import[1].CopyFrom(onnx.helper.make_opsetid("ai.onnx.ml", opset))
    model.ir_version = 99
    onnx.save(model, "model.onnx")
    lint("model.onnx", "--fix")
    assert onnx.load("model.onnx").ir_version == version


@pytest.mark.parametrize("operator", ["SimplifiedLayerNormalization", "LayerNormalization"])
def test_what_onnx_runtime_adds_to_the_default_domain_is_a_note(operator):
    graph = f"g (float[2, 8] x) => (float[2, 8] y) {{ [norm] y = {operator}<axis = -1, epsilon = 0.001>(x, gain) }}"
    model = save_model(graph, opset=14, gain=normal(8))
    assert rules(report("lint", model, "--target", "ort")) == [("note", "custom-operator", ["norm"])]


def test_an_axis_that_only_has_a_limit_is_not_lost():
    """As in a text recogniser, heights from 16 to 80 come out as one row."""
    graph = """g (float[1, 1, height, 8] x) => (float[1, 1, 8] y) {
      p = MaxPool<kernel_shape = [16, 1], strides = [65, 1]>(x)  y = Reshape(p, row) }"""
    assert rules(report("lint", save_model(graph, row=np.array([1, 1, 8])))) == []
