"""The layers that lose a copy's quality, their causes, and `repair --like`."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import assay as package
from detecting import ENDINGS, detector, scenes, with_quantiser
from quantizing import ANY, computed, distance, encoder, images, residual, stack, uneven
from support import CLASSES, ROOT, WITH_ORT, assay, normal, only, report, save_model

BY_ORT = """
import sys, numpy as np
from onnxruntime import quantization as q
model, form = sys.argv[1:]
rows = iter(np.load("x.npy")[:50, None]) if form != "dynamic" else None
class Reader(q.CalibrationDataReader):
    def get_next(self):
        return next(({"x": row} for row in rows), None)
if form == "dynamic":
    q.quantize_dynamic(model, "copy.onnx", reduce_range=True)
else:
    q.quantize_static(model, "copy.onnx", Reader(), getattr(q.QuantFormat, form), activation_type=q.QuantType.QUInt8,
                      reduce_range=True)
"""


def by_ort(model, form):
    subprocess.run([sys.executable, "-c", BY_ORT, model, form], env=only(**WITH_ORT), check=True, capture_output=True)
    return "copy.onnx"


def damage(model, copy, data, status=0):
    whole = report("evaluate", model, copy, "--data", data, "--no-timing", status=status)
    assert "damage-unexplained" not in [each["rule"] for each in whole["findings"]]
    return whole["models"][1]["damage"]


def worst(*arguments, **options):
    first = damage(*arguments, **options)[0]
    assert first["share"] > 0.6
    return first["nodes"], first["cause"]


def scale(path, name, factor):
    model = onnx.load(path)
    [weight] = [each for each in model.graph.initializer if each.name == name]
    weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(factor), name))
    onnx.save(model, path)
    return path


def test_boxes_and_scores_under_one_scale_are_named_and_repaired():
    data, model = scenes(), detector()
    copy = with_quantiser(with_quantiser(model, "b", 0, 1.2), "y", 0, 640)
    assert worst(model, copy, data) == (["join"], "shared-scale")
    whole = report("repair", copy, "--like", model, "--data", data, "-o", "fixed.onnx")
    assert [each["nodes"] for each in whole["repairs"]] == [["join"]]
    assert whole["quality"]["drop_before"] > 0.5
    assert [node.op_type for node in onnx.load("fixed.onnx").graph.node].count("QuantizeLinear") == 1
    measured = report("evaluate", model, "fixed.onnx", "--data", data, "--no-timing", "--no-damage")
    assert measured["models"][1]["drops"]["map"] < 0.01


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(("factor", "cause"), [(0.1, "clipped-range"), (100, "wide-range")])
def test_a_wrong_range_in_onnx_runtimes_copy_is_ranked_first_and_repaired(form, factor, cause):
    model, data = residual(), stack(120)
    copy = scale(by_ort(model, form), "h_scale", factor)
    assert worst(model, copy, data) == (["block_2"], cause)
    whole = report("repair", copy, "--like", model, "--data", data, "-o", "fixed.onnx")
    assert [each["nodes"] for each in whole["repairs"]] == [["block_2"]]
    said = package.run("fixed.onnx", inputs={"x": images(50, 9)}).samples[0].arrays["y"]
    assert distance(computed(model, images(50, 9)), said) < 0.15


def test_a_bias_with_the_wrong_scale_is_not_called_rounding():
    model, data = residual(), stack(60)
    assert worst(model, scale(by_ort(model, "QDQ"), "b4_quantized_scale", 30), data) == (["head"], "other")


def test_a_quantised_scalar_is_no_weight():
    model = save_model(
        "g (float[n, 3, 12, 12] x) => (float[n, 3, 12, 12] y) { [times] y = Mul(x, k) }", k=np.float32(8)
    )
    data = stack(60)
    assert worst(model, by_ort(model, "QDQ"), data)[0] == ["times"]


def test_an_outlier_channel_is_named():
    model = uneven()
    assert worst(model, with_quantiser(model, "b", 0, 25000), stack(20)) == (["first"], "outlier-channel")


def test_tensors_that_a_quantiser_has_rescaled_are_no_damage():
    model, data = uneven(), stack(40)
    assert report("quantize", model, "--data", data, "-o", "copy.onnx", *ANY)["equalized"]
    # No tensor between the three is the model's own, so they are one layer.
    assert [each["nodes"] for each in damage(model, "copy.onnx", data)] == [["first", "depthwise", "last"]]


def test_a_copy_with_other_names_is_matched_by_its_values():
    model, data = residual(), stack(20)
    copy = onnx.load(with_quantiser(model, "f", 0, 0.5))
    ends = {"x", "y"} | {each.name for each in copy.graph.initializer}
    for index, node in enumerate(copy.graph.node):
        node.name = f"op{index}"
        for names in (node.input, node.output):
            names[:] = [name if name in ends else f"t:{name[::-1]}" for name in names]
    onnx.save(copy, "copy.onnx")
    nodes, cause = worst(model, "copy.onnx", data)
    assert ("block_1" in nodes, len(nodes) <= 2, cause) == (True, True, "clipped-range")


def test_dynamic_quantisation_is_ranked():
    model = encoder()
    ranked = damage(model, by_ort(model, "dynamic"), "ids.npy")
    assert {"up", "down"} <= {name for each in ranked for name in each["nodes"]}
    assert sum(each["share"] for each in ranked) == pytest.approx(1)


@pytest.mark.parametrize(("size", "cause"), [(400, "overflow"), (1e-4, "underflow")])
def test_float16_is_measured_as_a_device_computes_it(size, cause):
    graph = """g (float[n, 16] x) => (float[n, 16] embedding) {{ h = Cast<to = {}>(x)
        [mix] a = MatMul(h, w)  [square] b = Mul(a, a)  [mean] c = ReduceMean<axes = [1]>(b)
        [root] d = Sqrt(c)  [norm] e = Div(a, d)  embedding = Cast<to = 1>(e) }}"""
    weight = normal(16, 16, scale=size / 4)
    model = save_model(graph.format(1), opset=17, w=weight)
    copy = save_model(graph.format(10), "copy.onnx", 17, w=weight.astype(np.float16))
    np.save("x.npy", normal(40, 16, seed=1))
    first = damage(model, copy, "x.npy", status=None)[0]
    assert (first["nodes"][0] in ("square", "mean", "root"), first["cause"]) == (True, cause)
    whole = report("repair", copy, "--like", model, "--data", "x.npy", "-o", "fixed.onnx")
    assert sorted(each["nodes"][0] for each in whole["repairs"]) == ["mean", "root", "square"]
    measured = report("evaluate", model, "fixed.onnx", "--data", "x.npy", "--no-timing", "--no-damage")["models"][1]
    assert (measured["spec"], measured["metrics"]["error"] < 0.01) == ("sim", True)


def test_a_bias_that_overflows_is_the_cause_and_lint_finds_it():
    case = ROOT / "tests/cases/damaged-copies/quantised-bias-overflows-int32"
    model, data = case / "model.onnx", case / "test_data_set_0"
    assert worst(model, case / "optimized.onnx", data) == (["n1"], "bias-overflow")
    assert "bias-overflow" not in [each["cause"] for each in damage(model, case / "sound.onnx", data)]
    [finding] = [
        each for each in report("lint", case / "optimized.onnx", status=1)["findings"] if each["severity"] == "error"
    ]
    assert (finding["rule"], finding["nodes"]) == ("bias-overflow", ["n1"])
    assert report("lint", case / "sound.onnx")["findings"] == []


def test_a_copy_within_its_budget_is_written_as_it_is_and_a_hopeless_one_is_no_success():
    model, data = residual(), stack(60)
    assert report("repair", with_quantiser(model, "f", 0, 12), "--like", model, "--data", data)["repairs"] == []
    whole = report(
        "repair", with_quantiser(model, "f", 0, 0.1), "--like", model, "--data", data, "-o", "b.onnx", status=3
    )
    assert "no-gain" in [each["rule"] for each in whole["findings"]]
    assert "the copy comes first" in assay("repair", model, "--like", "copy.onnx", "--data", data, status=2).stderr
    assert "need --like" in assay("repair", model, "--data", data, status=2).stderr


def test_a_python_function_sets_the_budget_of_repair_and_of_convert():
    model, data = residual(), stack(60)
    copy = with_quantiser(with_quantiser(model, "f", 0, 0.1), "j", 0, 20)
    sizes = []

    def size(outputs, _target):
        sizes.append(np.abs(outputs["y"]).mean())
        return sizes[-1]

    assert [each.nodes for each in package.repair(copy, like=model, data=data, metric=size).repairs] == [["block_1"]]
    sizes.clear()
    converted = package.convert(model, "half.onnx", to="fp16", inputs={"x": images(4)}, metric=size)
    assert converted.precision.error == pytest.approx(max(1 - sizes[-1] / sizes[0], 0), abs=1e-6)


@pytest.mark.parametrize("form", ENDINGS)
def test_detectors_are_quantised_and_halved_with_their_decoding_exact(form):
    data, model = scenes(120), detector(form)
    if form != "joined":
        shutil.rmtree("set/labels")
    whole = report("quantize", model, "--data", data, "-o", "small.onnx", "--no-verify", "--max-drop", "3%")
    assert (whole["accuracy"]["metric"], whole["meets_budget"]) == ("map", True)
    assert "stem" in whole["quantized"]
    halved = report("convert", model, "--to", "fp16", "--inputs", data, "-o", "half.onnx")["precision"]
    assert {"name": "decode", "reason": "decoding"} in halved["kept"]
    assert halved["nodes"] == 4
    measured = report("evaluate", model, "small.onnx", "half.onnx", "--data", data, "--no-timing", "--no-damage")
    assert [each["drops"]["map50"] < 0.01 for each in measured["models"][1:]] == [True, True]


def test_a_conversion_that_saves_nothing_is_no_success():
    graph = "g (float[1, 256] x) => (float[1, 256] y) { a = Relu(x)  y = MatMul(a, w) }"
    whole = report("convert", save_model(graph, w=normal(256, 256, scale=1e6)), "--to", "fp16", status=3)
    assert "no-gain" in [each["rule"] for each in whole["findings"]]
    assert Path("model.fp16.onnx").exists()


def test_advise_holds_a_lower_precision_to_the_budget():
    model = save_model("g (float[1, 32] x) => (float[1, 32] y) { y = Tanh(x) }")
    np.save("x.npy", normal(30, 32))
    flags = ["advise", model, "--engine", f"{CLASSES}:Halving", "--budget", "1s", "--data", "x.npy"]
    assert "a drop of" in assay(*flags, status=None).stdout
    assert report(*flags, "--max-drop", "0%", status=None)["best"] is None
