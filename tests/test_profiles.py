"""Precision profiles from a file, and the pooled tests for half precision."""

from pathlib import Path

import numpy as np
import pytest

from support import DIGITS, assay, normal, outputs, rules, save_model, verify

INPUTS = ["--inputs", DIGITS.with_suffix(".npz")]


def profile(content, name="chip.toml"):
    Path(name).write_text(content)
    return f"profile={name}"


def golden(model, options, *inputs):
    return outputs(model, *inputs, "--engine", f"sim:{options}", "--all-tensors")


def on_dump(model, tensors, options="", **keywords):
    np.savez("dump.npz", **tensors)
    return verify(model, "--engine", f"dump:path=dump.npz,{options}".rstrip(","), **keywords)


@pytest.mark.parametrize(
    "content",
    [
        'storage = "fp16"\nflush_to_zero = true',
        'storage = "bf16"',
        'factors = "tf32"',
        'factors = "bf16"',
        'storage = "fp16"\naccumulator = "fp16"',
        'storage = "bf16"\nrounding = "toward-zero"',
    ],
)
def test_a_precision_is_right_where_it_is_declared_and_an_error_where_not(content):
    chip = profile(content)
    tensors = golden(DIGITS, chip, *INPUTS)
    run = on_dump(DIGITS, tensors, chip)
    assert (run["findings"], run["engine"]["precision"]) == ([], "chip")
    assert on_dump(DIGITS, tensors, status=1)["findings"][0]["explanations"][0]["kind"] in (
        "lower-precision",
        "truncation",
    )


def test_a_real_engine_is_held_to_a_profile_too():
    source = 'g (float[512] x) => (float[512] y) { y = Gelu<approximate = "FORM">(x) }'
    save_model(source.replace("FORM", "none"))
    save_model(source.replace("FORM", "tanh"), "chip.onnx")
    help_text = verify("model.onnx", "--engine", "ort:model=chip.onnx", status=1)["findings"][0]["help"]
    chip = profile(help_text.split("profile: ")[1].replace("] ", "]\n"))
    assert verify("model.onnx", "--engine", f"ort:model=chip.onnx,{chip}")["findings"] == []
    verify("model.onnx", "--engine", "ort:model=chip.onnx," + profile("[operators.Gelu]\nabsolute = 2e-4"), status=1)


@pytest.mark.parametrize("key", ["absolute", "relative", "of_rms"])
def test_an_allowance_is_carried_through_a_group_and_holds_for_its_operator_alone(key):
    w, x = normal(256, 16), normal(8, 256)
    save_model("g (float[8, 256] x) => (float[8, 16] y) { s = Sigmoid(x)  y = MatMul(s, w) }", w=w)
    exact = 1 / (1 + np.exp(-x.astype(float)))
    s = (exact + 1e-3 * np.sin(40 * x) * {"absolute": 1, "relative": exact, "of_rms": 0.5}[key]).astype(np.float32)
    chip = profile(f"[operators.Sigmoid]\n{key} = 1e-3")
    assert on_dump("model.onnx", {"x": x, "y": s @ w}, chip)["findings"] == []
    assert rules(on_dump("model.onnx", {"x": x, "s": s, "y": s @ w * 1.001}, chip, status=1)) == [
        ("error", "wrong-node", ["y"])
    ]


def test_a_requantiser_in_fixed_point_may_miss_a_tie_by_a_little():
    save_model("g (float[4] x) => (int8[4] y) <float s = {0.1}, int8 z = {0}> { y = QuantizeLinear(x, s, z) }")
    chip, x = profile('requantize = "fixed-point"'), np.float32([0.2495, 0.248, 1, 2])
    on_dump("model.onnx", {"x": x, "y": np.int8([3, 2, 10, 20])}, status=1)
    on_dump("model.onnx", {"x": x, "y": np.int8([3, 2, 10, 20])}, chip)
    on_dump("model.onnx", {"x": x, "y": np.int8([3, 3, 10, 20])}, chip, status=1)


def test_bit_exact_sees_one_last_place():
    chip = profile('storage = "fp16"\nbit_exact = true')
    tensors = golden(DIGITS, chip, *INPUTS)
    assert on_dump(DIGITS, tensors, chip)["findings"] == []
    output = tensors["log_probabilities"]
    output[3, 4] = np.nextafter(np.float16(output[3, 4]), np.float16(0))
    assert on_dump(DIGITS, tensors, "profile=fp16")["findings"] == []
    run = on_dump(DIGITS, tensors, chip, status=1)
    assert rules(run) == [("error", "wrong-node", ["log_softmax"])]
    assert run["findings"][0]["details"][0].startswith("1 of 100 values")


@pytest.fixture
def product():
    return save_model(
        "g (float[2048, 1024] x) => (float[2048, 16] y) { y = MatMul(x, w) }", w=normal(1024, 16, scale=0.03)
    )


@pytest.mark.parametrize(("precision", "gain"), [("fp16", 1.0015), ("bf16", 1.015)])
@pytest.mark.parametrize("where", [np.s_[:, 3], np.s_[:]], ids=["channel", "all"])
def test_pooling_sees_a_gain_that_no_single_value_shows(product, precision, gain, where):
    tensors = golden(product, f"precision={precision}")
    assert on_dump(product, tensors, f"profile={precision}")["findings"] == []
    tensors["y"][where] *= gain
    (finding,) = on_dump(product, tensors, f"profile={precision}", status=1)["findings"]
    assert finding["details"][0].startswith("each value is inside its bar")
    words = finding["explanations"][0]["text"]
    assert float(words.split("gain of ")[1].split(",")[0]) == pytest.approx(gain, abs=(gain - 1) / 5)
    assert ("position 3 of axis 1" in words) == (where != np.s_[:])


def test_an_undeclared_accumulator_of_16_bits_is_seen(product):
    tensors = golden(product, "precision=fp16,accumulator=fp16")
    assert on_dump(product, tensors, "precision=fp16,accumulator=fp16")["findings"] == []
    (finding,) = on_dump(product, tensors, "precision=fp16", status=1)["findings"]
    assert "16" in finding["explanations"][0]["text"]


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("inputs", ["1,1", "0.999,1.001", "0.5,1.5", "-1,1"])
def test_pooling_is_not_misled_by_equal_values_or_rounded_weights(precision, inputs):
    save_model(
        """g (float[1, 32, 48, 48] x) => (float[] y) <float k = {0.3337}> {
          a = Conv(x, w, b)  s = Mul(a, k)  l = LeakyRelu<alpha = 0.1>(s)  y = Softmax<axis = 1>(l) }""",
        w=normal(256, 32, 3, 3, scale=0.05),
        b=normal(256, scale=5),
    )
    assert verify("model.onnx", "--range", inputs, "--engine", f"sim:precision={precision}")["findings"] == []


def test_an_engine_may_go_on_from_a_finer_value_than_its_half_precision_tap():
    save_model("""g (float16[4096] x) => (float16[4096] y, float16[4096] z) {
      cube = Mul(x, x)  big = Mul(cube, x)  y = Div(big, cube)  z = Floor(cube) }""")
    run = verify("model.onnx", "--range", "30,50")
    assert [found for found in rules(run) if found[0] == "error"] == []
    assert ("warning", "overflow", ["big"]) in rules(run)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('storage = "fp12"', 'chip.toml:1: "storage" is fp32, bf16 or fp16'),
        ("storage = fp16", "straight quotes"),
        ('rounding = "up"', "toward-zero"),
        ('flush_to_zero = "yes"', "true or false"),
        ("[operators.sigmoid]\nabsolute = 1", "no operator of ONNX"),
        ("[operators.Sigmoid]\nabsolute = -1", "negative"),
        ("[operators.Sigmoid]\nabsolute = nan", "a number"),
        ("bit_exact = true\n[operators.Sigmoid]\nabsolute = 1", "allows no error"),
        ("stroage = 1", "the keys are"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(content, words):
    assert words in assay("verify", DIGITS, "--engine", f"sim:{profile(content)}", status=2).stderr
