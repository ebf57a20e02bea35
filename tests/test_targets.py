"""`assay lint --target`, by the tables and by asking the installed engines."""

import numpy as np
import onnx
import pytest

from cases import OLD_ORT
from support import DIGITS, assay, normal, report, rules, save_model

NORM = "g (float[2, 4] x) => (float[2, 4] y) { [n] y = LayerNormalization(x, w) }"
DET = "g (float[3, 3] x) => (float y) { r = Relu(x) [n] y = Det(r) }"


def lint(model, target):
    return report("lint", model, "--target", target, status=None)


def test_an_opset_that_is_too_new_comes_with_the_one_to_use():
    finding = lint(DIGITS, "tensorrt:8.6")["findings"][0]
    assert (finding["rule"], finding["severity"]) == ("unsupported-opset", "error")
    assert finding["help"].startswith("export it with opset 17")
    assert "onnx-tensorrt" in finding["details"][0]
    assert lint(DIGITS, "tensorrt:10.0")["findings"] == []


def test_an_operator_that_came_later_comes_with_an_opset_that_lacks_it():
    model = save_model(NORM, opset=17, w=normal(4))
    assert lint(model, "tensorrt:8.6")["findings"] == []
    (finding,) = lint(model, "tensorrt:8.5.3")["findings"]
    assert (finding["rule"], finding["nodes"]) == ("unsupported-operator", ["n"])
    assert "opset 16" in finding["help"]
    assert "TensorRT 8.6" in finding["help"]


def test_a_version_between_two_tables_is_sure_only_where_both_agree():
    assert rules(lint(save_model(DET), "tensorrt:10.3")) == [("error", "unsupported-operator", ["n"])]
    window = save_model("g (int64 x) => (float[?] y) { [n] y = HannWindow(x) }")
    assert rules(lint(window, "tensorrt:10.3")) == [("warning", "unsupported-operator", ["n"])]


def test_tensorrt_takes_only_symmetric_int8():
    graph = "g (float[4] x) => (float[4] y) { [q] i = QuantizeLinear(x, s, z) [dq] y = DequantizeLinear(i, s, z) }"

    def with_zero(zero):
        return rules(lint(save_model(graph, opset=17, s=np.array(0.1, np.float32), z=np.array(zero)), "tensorrt:8.6"))

    assert with_zero(np.int8(0)) == []
    assert with_zero(np.int8(3)) == [("error", "unsupported-form", ["q"]), ("error", "unsupported-form", ["dq"])]
    assert with_zero(np.uint8(0)) == [("error", "unsupported-type", ["dq"])]


@pytest.mark.parametrize(
    ("graph", "installed", "older", "rule"),
    [
        (DET, "openvino", "openvino:2025.4", "unsupported-operator"),
        (
            "g (bool[2] c, int16[2] x) => (int16[2] y) { n = Not(c) [n] y = Where(n, x, x) }",
            "ort",
            "ort:1.20",
            "unsupported-type",
        ),
    ],
)
def test_the_installed_engine_and_the_table_name_the_same_node(graph, installed, older, rule):
    for target, is_asked in ((installed, True), (older, False)):
        document = lint(save_model(graph), target)
        assert rules(document) == [("error", rule, ["n"])]
        assert document["targets"][0]["asked"] == is_asked
        assert document["findings"][0]["details"][0].startswith("it says" if is_asked else "by a table")
        assert lint(DIGITS, target)["findings"] == []


def test_an_engine_with_options_is_asked():
    model = onnx.load(save_model("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=26))
    assert lint("model.onnx", "ort")["findings"] == []
    assert rules(lint("model.onnx", OLD_ORT)) == [("error", "unsupported-opset", [])]
    model.opset_import[0].version, model.ir_version = 17, 10
    onnx.save(model, "model.onnx")
    assert rules(lint("model.onnx", "ort:1.17")) == [("error", "ir-version", [])]
    assert report("lint", "model.onnx", "--target", "ort:1.17", "--fix")["findings"] == []


def test_a_target_that_cannot_be_had_is_said():
    assert "engine-missing" in assay("lint", DIGITS, "--target", "ort:lib=/nowhere.so", status=3).stdout
    assert "tensorrt:8.6" in assay("lint", DIGITS, "--target", "coreml", status=2).stderr
    assert "begins with 8.2" in assay("lint", DIGITS, "--target", "tensorrt:7", status=2).stderr
    assert "no version" in assay("lint", DIGITS, "--target", "ort:new", status=2).stderr
    assert report("lint", "--target", "tensorrt:8.6")["targets"][0]["newest_opset"] == 17
