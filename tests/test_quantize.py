"""What `assay quantize` writes, and how it keeps to its budget."""

import json
import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

from quantizing import (
    ANY,
    computed,
    distance,
    encoder,
    images,
    in_float,
    quantize,
    residual,
    said,
    stack,
    uneven,
    weights_of,
)
from support import ROOT, assay, normal, report, save_model
from viewing import box

LAYERS = ["stem", "block_1", "block_2", "head"]


@pytest.mark.parametrize("target", ["ort", "openvino", "tensorrt"])
@pytest.mark.parametrize("opset", [11, 20])
def test_each_target_gets_a_model_that_is_close_fused_and_verified(target, opset):
    whole = quantize(residual(opset=opset), "--data", stack(), "--target", target)
    assert (whole["quantized"], whole["in_float"], whole["verdict"]) == (LAYERS, [], "ok")
    assert whole["weight_bytes"]["after"] < 0.3 * whole["weight_bytes"]["before"]
    assert (whole["latency_ms"] is None) == (target == "tensorrt")
    onnx.checker.check_model("out.onnx", full_check=True)
    assert 0 < distance(computed("model.onnx", images(8, 1)), computed("out.onnx", images(8, 1))) < 0.06
    assert report("lint", "out.onnx", "--target", target)["findings"] == []
    zeros = [array for name, array in weights_of().items() if name.endswith("_zero")]
    assert (target == "tensorrt") == all(array.dtype == np.int8 and not array.any() for array in zeros)


def test_onnx_runtime_never_leaves_the_integers_between_the_layers():
    quantize(residual(), "--data", stack(), *ANY)
    steps = report("bench", "out.onnx", "--profile", "--seconds", 0.1, "--rounds", 1)["runs"][0]["profile"]
    ops = [step["op"] for step in steps]
    assert [ops.count(op) for op in ("QuantizeLinear", "DequantizeLinear", "QLinearAdd", "Relu")] == [1, 0, 1, 0]


def test_what_the_engine_leaves_in_float_is_reported():
    whole = quantize(residual(), "--data", stack(), "--engine", "ort:config.session.disable_quant_qdq=1")
    assert (in_float(whole), "not-fused" in said(whole)) == (dict.fromkeys(LAYERS, "engine"), True)


@pytest.mark.parametrize(("flag", "largest"), [("auto", 64), ("on", 64), ("off", 127)])
def test_weights_have_a_scale_for_each_channel_and_seven_bits_unless_told(flag, largest):
    quantize(residual(), "--data", stack(), "--reduce-range", flag, *ANY)
    assert (np.abs(weights_of()["w4_quantized"]).max(1) == largest).all()


def test_the_bias_of_a_dead_channel_fits_its_integers():
    dead = normal(16, 16, 1, 1, seed=3, scale=0.2)
    dead[:8] *= 1e-12
    assert quantize(residual(w3=dead, b1=np.ones(16, np.float32)), "--data", stack())["accuracy"]["drop"] < 0.01


def test_equalising_saves_a_depthwise_layer_and_without_it_the_fewest_nodes_stay_in_float(view):
    whole = quantize(uneven(), "--data", stack())
    assert (whole["in_float"], "depthwise" in whole["equalized"], whole["accuracy"]["drop"] < 0.003) == ([], True, True)
    assert distance(computed("model.onnx", images(4, 1)), computed("out.onnx", images(4, 1))) < 0.06

    whole = quantize(uneven(), "--data", stack(), "--no-equalize", "--target", "openvino", "--json-file", "report.json")
    assert (in_float(whole), whole["sensitivity"][0]["node"]) == ({"depthwise": "accuracy"}, "depthwise")
    assert whole["accuracy"]["plain_drop"] > 0.1 > 0.01 > whole["accuracy"]["drop"]
    page = view("model.onnx", "report.json")
    expect(box(page, "depthwise").locator(".tag")).to_contain_text("%")
    expect(page.get_by_text("depthwise stays in float").first).to_be_visible()


def test_one_loud_channel_before_a_product_is_smoothed():
    sizes = np.where(np.arange(64) == 5, 300, 1).astype(np.float32)
    model = save_model(
        "g (float[n, 4, 64] x) => (float[n, 4, 64] y) { y = MatMul(x, w) }", w=normal(64, 64) / sizes[:, None]
    )
    np.save("x.npy", normal(400, 4, 64, seed=1) * sizes)
    drops = [quantize(model, "--data", "x.npy", *ANY, *more)["accuracy"]["drop"] for more in ([], ["--no-equalize"])]
    assert drops[0] < 0.001 < 0.03 < drops[1]


def test_bias_correction_takes_away_the_mean_error():
    model = save_model("g (float[n, 256] x) => (float[n, 32] y) { y = Gemm(x, w) }", w=normal(256, 32))
    np.save("x.npy", x := 1 + normal(200, 256, seed=1, scale=0.05))
    errors = []
    for more in ([], ["--no-bias-correction"]):
        quantize(model, "--data", "x.npy", "--mode", "int8-weights", *ANY, *more)
        errors.append(distance(computed(model, x), computed("out.onnx", x)))
    assert errors[0] < errors[1] / 10


@pytest.mark.parametrize(
    ("target", "mode", "dtype", "most"),
    [
        ("ort", "auto", "INT8", 0.05),
        ("ort", "static", "INT8", 0.05),
        ("openvino", "auto", "INT8", 0.05),
        ("tensorrt", "auto", "INT8", 0.05),
        *((target, "int8-weights", "INT8", 0.02) for target in ("ort", "openvino")),
        ("ort", "int4-weights", "UINT8", 0.15),  # MatMulNBits packs two weights in a byte.
        *((target, "int4-weights", "INT4", 0.15) for target in ("openvino", "tensorrt")),
    ],
)
def test_a_transformer_in_each_mode(target, mode, dtype, most):
    whole = quantize(encoder(), "--data", "ids.npy", "--target", target, "--mode", mode, "--max-drop", "5%")
    assert whole["mode"] == (mode if mode != "auto" else "dynamic" if target == "ort" else "static")
    assert (whole["quantized"], whole["verdict"]) == (["embed", "up", "down"][target == "tensorrt" :], "ok")
    assert in_float(whole).items() >= {"scores": "unsupported", "mix": "unsupported"}.items()
    assert "engine" not in in_float(whole).values()
    types = {each.name: each.data_type for each in onnx.load("out.onnx").graph.initializer}
    assert types["w1_quantized"] == getattr(onnx.TensorProto, dtype)
    ids = np.load("ids.npy")[:8]
    assert distance(computed("model.onnx", ids), computed("out.onnx", ids)) < most


@pytest.mark.parametrize("mode", ["dynamic", "int4-weights"])
def test_a_transposed_gemm_keeps_its_name_and_bias_and_needs_no_data(mode):
    graph = "g (float[n, 64] x) => (float[n, 10] y) { [fc] y = Gemm<transB = 1>(x, w, b) }"
    model = save_model(graph, w=normal(10, 64), b=normal(10, scale=10))
    whole = quantize(model, "--mode", mode)
    assert ("no-data" in said(whole), "fc" in [node.name for node in onnx.load("out.onnx").graph.node]) == (True, True)
    assert distance(computed(model, normal(4, 64)), computed("out.onnx", normal(4, 64))) < 0.1


@pytest.mark.parametrize(
    ("pattern", "nodes"),
    [("head", ["head"]), ("block_*", LAYERS[1:3]), ("Conv", LAYERS[:3]), ("stem,head", ["stem", "head"])],
)
def test_nodes_are_excluded_by_name_pattern_or_operator(pattern, nodes):
    whole = quantize(residual(), "--data", stack(), "--exclude", pattern)
    assert (in_float(whole), whole["verdict"]) == (dict.fromkeys(nodes, "excluded"), "ok")


def test_a_budget_that_cannot_be_met_is_said_and_nothing_is_written():
    whole = quantize(residual(), "--data", stack(), "--max-drop", "0%", status=1)
    assert (whole["meets_budget"], "over-budget" in said(whole), Path("out.onnx").exists()) == (False, True, False)


def test_the_drop_and_its_interval_are_those_of_the_held_out_samples():
    model, x = residual(), images(300, 5)
    before = computed(model, x).argmax(1)
    labels = np.where(np.arange(300) % 5 == 0, (before + 1) % 10, before)
    np.savez("held.npz", x=x, labels=labels)
    whole = quantize(model, "--data", stack(), "--holdout", "held.npz", "--target", "tensorrt", *ANY)
    lost = 1.0 * (before == labels) - (computed("out.onnx", x).argmax(1) == labels)
    accuracy = whole["accuracy"]
    assert (accuracy["metric"], accuracy["samples"], accuracy["before"]) == ("top1", 300, pytest.approx(0.8))
    assert accuracy["drop"] == pytest.approx(lost.mean(), abs=0.004)
    assert accuracy["interval"][1] - accuracy["drop"] == pytest.approx(
        1.96 * np.sqrt((lost**2).sum() + 1) / 300, rel=0.15
    )


def test_chances_are_judged_by_their_divergence():
    model = save_model("g (float[n, 16] x) => (float[n, 5] y) { a = Gemm(x, w)  y = Softmax(a) }", w=normal(16, 5))
    np.save("x.npy", x := normal(200, 16, seed=1))
    accuracy = quantize(model, "--data", "x.npy", "--holdout", "x.npy", "--target", "tensorrt")["accuracy"]
    p, q = computed(model, x), computed("out.onnx", x)
    assert (accuracy["metric"], accuracy["after"]) == (
        "divergence",
        pytest.approx((p * np.log(p / q)).sum(1).mean(), rel=0.05),
    )


@pytest.mark.parametrize(
    ("method", "low", "high"),
    [("minmax", 39.9, 40.1), ("percentile", 3.5, 4.2), ("entropy", 3.2, 6), ("mse", 10.5, 12)],
)
def test_each_method_treats_an_outlier_in_its_way(method, low, high):
    """The squared error 500,000 (t / 127)² / 12 + (40 - t)² is least at 11.2."""
    model = save_model("g (float[n, 1000] x) => (float[n, 4] y) { y = Gemm(x, w) }", w=normal(1000, 4))
    x = normal(500, 1000)
    x[7, 3] = 40
    np.save("x.npy", x)
    quantize(
        model,
        "--data",
        "x.npy",
        "--holdout",
        "x.npy",
        "--method",
        method,
        "--target",
        "tensorrt",
        "--no-equalize",
        *ANY,
    )
    assert low < 127 * weights_of()["x_scale"] < high


def test_calibration_is_saved_reused_and_refused_for_another_model():
    first = quantize(uneven(), "--data", stack(), "--calibration", "table.json", "--method", "mse", *ANY)
    made = Path("out.onnx").read_bytes()
    np.save("x.npy", 5 * images())
    again = quantize("model.onnx", "--data", "x.npy", "--calibration", "table.json", "--method", "mse", *ANY)
    assert (first["calibration"]["reused"], again["calibration"]["reused"]) == (False, True)
    assert Path("out.onnx").read_bytes() == made
    kept = Path("table.json").read_bytes()
    assert (
        "another model"
        in assay("quantize", residual(), "--data", "x.npy", "--calibration", "table.json", status=2).stderr
    )
    assert Path("table.json").read_bytes() == kept


def test_a_table_of_the_first_format_still_opens():
    table = json.loads((ROOT / "tests/stored/calibration-1.json").read_text())
    Path("table.json").write_text(json.dumps(table), encoding="utf-16")
    np.save("x.npy", normal(10, 2))
    model = save_model("g (float[n, 2] x) => (float[n, 2] y) { [fc] y = Gemm(x, w) }", w=np.eye(2, dtype=np.float32))
    whole = quantize(model, "--data", "x.npy", "--calibration", "table.json", "--method", "minmax", *ANY)
    assert (whole["calibration"]["reused"], weights_of()["x_scale"]) == (True, pytest.approx(4 / 255))


@pytest.mark.parametrize(("target", "number"), [("tensorrt", 8601), ("tensorrt:10.3", 100300)])
def test_the_cache_for_tensorrt_has_each_tensor_of_the_float_model(target, number):
    quantize(
        residual(),
        "--data",
        stack(),
        "--holdout",
        "x.npy",
        "--target",
        target,
        "--method",
        "minmax",
        "--tensorrt-cache",
        "a.cache",
        *ANY,
    )
    header, *lines = Path("a.cache").read_text().splitlines()
    scales = {name: struct.unpack(">f", bytes.fromhex(bits))[0] for name, bits in (line.split(": ") for line in lines)}
    assert (header, sorted(scales)) == (f"TRT-{number}-EntropyCalibration2", list("abcdefhijkxy"))
    assert scales["x"] == pytest.approx(np.abs(images()).max() / 127)


def test_a_layer_that_reads_infinities_stays_in_float_and_one_in_a_branch_does_not():
    graph = """g (float[1, 8] x) => (float[1, 8] y, float[1, 8] z, float[1, 8] u) {
        [fine] y = Gemm(x, w)  big = Div(x, zero)  [masked] z = Gemm(big, w)
        top = ReduceMax<keepdims = 0>(x)  is = Greater(top, zero)
        u = If(is) <then_branch = a () => (float[1, 8] v) { [inner] v = MatMul(x, w) },
                    else_branch = b () => (float[1, 8] t) { t = Identity(x) }>
    }"""
    np.save("x.npy", normal(200, 8))
    whole = quantize(save_model(graph, w=normal(8, 8), zero=np.zeros((), np.float32)), "--data", "x.npy", *ANY)
    assert (whole["quantized"], in_float(whole)) == (["fine", "inner"], {"masked": "unsupported"})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--target", "tvm"], "ort, openvino, tensorrt"),
        (["--mode", "dynamic", "--target", "tensorrt"], "--mode static"),
        (["--method", "kl"], "minmax, percentile, entropy or mse"),
        (["--max-drop", "1"], "such as 1%"),
        (["--exclude", "haed"], 'did you mean "head"?'),
        (["--exclude", "*"], "nothing to quantise"),
        (["--metric", "top1"], "has no label"),
        (["--metric", "python"], "assay.quantize"),
        (["--target", "tensorrt:11", "--tensorrt-cache", "a"], "reads no calibration cache"),
        (["--calibration", "model.onnx"], "would replace"),
        (["-o", "model.onnx"], "would replace"),
        (["-o", "nowhere/a.onnx"], "cannot write"),
    ],
)
def test_a_bad_call_is_explained(arguments, words):
    assert words in assay("quantize", residual(), "--data", stack(20), *arguments, status=2).stderr


def test_a_file_that_is_no_calibration_table_is_left_alone():
    Path("notes.txt").write_text("mine")
    done = assay("quantize", residual(), "--data", stack(20), "--calibration", "notes.txt", status=2)
    assert ("no calibration table" in done.stderr, Path("notes.txt").read_text()) == (True, "mine")


def test_static_needs_data_and_a_float_model():
    assert "--data" in assay("quantize", residual(), status=2).stderr
    assert "wrote model.int8.onnx" in assay("quantize", "model.onnx", "--data", stack(), "--html", "a.html").stdout
    assert "quantised already" in assay("quantize", "model.int8.onnx", "--data", "x.npy", status=2).stderr


def test_light_weights_stay_in_float_before_a_heavy_one():
    graph = "g (float[8, 32] x) => (float[8, 2048] y) { [light] h = MatMul(x, v)  [heavy] y = MatMul(h, w) }"
    v, w = normal(32, 32, seed=1), normal(32, 2048, seed=2)
    # An input that is always zero meets large weights, which coarsen the steps of the others.
    x = normal(400, 32)
    x[:, 0], v[0], v[:, 0], w[0] = 0, 16, 0, 18
    np.save("x.npy", x)
    call = [save_model(graph, v=v, w=w), "--data", "x.npy", "--mode", "dynamic", "--reduce-range", "on"]
    whole = quantize(*call, "--max-drop", "0.45%")
    assert whole["sensitivity"][0]["node"] == "heavy"
    assert in_float(whole) == {"light": "accuracy"}
