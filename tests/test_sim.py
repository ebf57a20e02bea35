"""The sim engine, against NumPy's own float16 and by what verify says of it."""

import ml_dtypes
import numpy as np
import pytest

from support import DIGITS, assay, normal, outputs, report, rules, save_model, verify

PRODUCT = "g (float[M,K] x) => (float[M,N] y) { y = MatMul(x, w) }"


def simulate(options, x):
    np.save("x.npy", np.float32(x))
    return outputs("model.onnx", "--engine", f"sim:{options}", "--inputs", "x.npy")["y"]


@pytest.mark.parametrize(
    ("precision", "dtype"), [("fp32", np.float32), ("fp16", np.float16), ("bf16", ml_dtypes.bfloat16)]
)
def test_it_rounds_the_inputs_the_weights_and_each_result(precision, dtype):
    x, w = normal(999, scale=30), normal(999, seed=1)
    save_model("g (float[N] x) => (float[N] y) { p = Mul(x, w) y = Add(p, x) }", w=w)
    want = x.astype(dtype) * w.astype(dtype) + x.astype(dtype)
    np.testing.assert_array_equal(simulate(f"precision={precision}", x), want.astype(np.float32))


def test_tf32_rounds_only_the_factors_of_products():
    save_model("g (float[1,1] x) => (float[1,1] y) { p = MatMul(x, w) y = Add(p, x) }", w=np.float32([[1]]))
    assert simulate("precision=tf32", [[1 + 2**-12]]) == 2 + 2**-12
    assert simulate("precision=fp32", [[1 + 2**-12]]) == 2 + 2**-11


@pytest.mark.parametrize("node", ["MatMul(x, w)", "ReduceSum(x)"])
def test_a_narrow_accumulator_stalls(node):
    save_model(f"g (float[1,K] x) => (float[1,1] y) {{ y = {node} }}", w=np.ones((16384, 1), np.float32))
    assert simulate("precision=bf16", np.ones((1, 16384))) == 16384
    assert simulate("precision=bf16,accumulator=bf16", np.ones((1, 16384))) == 4096


def test_flushing_drops_subnormal_values():
    save_model("g (float[2] x) => (float[2] y) <float half = {0.5}> { y = Mul(x, half) }")
    assert simulate("precision=fp16", [2**-14, 1]).tolist() == [2**-15, 0.5]
    assert simulate("precision=fp16,ftz=on", [2**-14, 1]).tolist() == [0, 0.5]


def test_verify_names_the_node_that_overflows_float16_and_no_other():
    save_model(
        "g (float[4,64] x) => (float[4,1] y) { square = Mul(x, x) mean = ReduceMean(square, axes) y = Sqrt(mean) }",
        axes=np.array([1]),
    )
    np.save("x.npy", normal(4, 64, scale=150))
    run = verify("model.onnx", "--inputs", "x.npy", "--engine", "sim:precision=fp16")
    assert rules(run) == [("warning", "overflow", ["square"])]
    assert run["findings"][0]["message"] == "square (Mul) overflows float16"
    assert rules(verify("model.onnx", "--inputs", "x.npy", "--engine", "sim:precision=bf16")) == []


def test_verify_names_a_constant_that_overflows_and_the_nans_that_follow():
    save_model("g (float[4] mask) => (float[4] y) <float low = {-1e9}> { y = Mul(mask, low) }")
    text = assay("verify", "model.onnx", "--engine", "sim:precision=fp16").stdout
    assert 'the constant "low" of y (Mul) overflows float16' in text
    assert "NaN at 1 of 4 values" in text
    assert "with 1 warning" in text


def test_a_running_sum_overflows_where_its_result_would_not():
    save_model(PRODUCT, w=np.repeat(np.float32([[100], [-100]]), 64, axis=0))
    np.save("x.npy", np.full((1, 128), 20, np.float32))
    arguments = ("model.onnx", "--inputs", "x.npy", "--engine")
    assert rules(verify(*arguments, "sim:precision=fp16")) == []
    assert rules(verify(*arguments, "sim:precision=fp16,accumulator=fp16")) == [("warning", "overflow", ["y"])]


@pytest.mark.parametrize(("precision", "gain"), [("tf32", 1.01), ("fp16", 1.01), ("bf16", 1.1)])
def test_a_narrow_engine_is_still_held_to_its_bars(precision, gain):
    w = normal(256, 64)
    save_model(PRODUCT, w=w)
    save_model(PRODUCT, "faulty.onnx", w=w * np.float32(gain))
    engine = f"sim:precision={precision}"
    assert rules(verify("model.onnx", "--engine", engine)) == []
    assert rules(verify("model.onnx", "--engine", f"{engine},model=faulty.onnx", status=1)) == [
        ("error", "wrong-node", ["y"])
    ]


def test_a_trained_model_is_right_in_every_precision():
    engines = [f"--engine=sim:precision={name},ftz=on" for name in ("fp32", "tf32", "bf16", "fp16")]
    assert [rules(run) for run in report("verify", DIGITS, *engines)["runs"]] == [[]] * 4


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("precision=int8", "choose fp32"),
        ("ftz=maybe", "on or off"),
        ("accumulator=tf32", "not tf32"),
        ("x=1", "its options"),
    ],
)
def test_a_bad_option_is_named(options, said):
    assert said in assay("run", DIGITS, "--engine", f"sim:{options}", status=2).stderr
