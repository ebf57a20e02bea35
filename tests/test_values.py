"""Sequences, optionals, loops, random draws and integer sums, through whole commands."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from support import assay, outputs, rules, save_model, verify

GROW = """g (seq(float[2]) xs) => (seq(float[2]) ys) {{
    first = SequenceAt(xs, zero)  e = Exp(first)  ys = SequenceInsert(xs, {}) }}"""


def test_a_sequence_is_read_and_saved_by_its_numbered_tensors():
    save_model(GROW.format("e"), zero=np.array(0))
    np.savez("x.npz", **{"xs[0]": np.float32([0, 0]), "xs[1]": np.float32([5, 6])})
    for engine in ("ort", "reference"):
        got = outputs("model.onnx", "--inputs", "x.npz", "--engine", engine)
        assert {name: value.tolist() for name, value in got.items()} == {
            "ys[0]": [0, 0],
            "ys[1]": [5, 6],
            "ys[2]": [1, 1],
        }


def test_a_wrong_sequence_is_found_and_its_reproducer_runs():
    save_model(GROW.format("e"), zero=np.array(0))
    save_model(GROW.format("first"), "faulty.onnx", zero=np.array(0))
    assert rules(verify("model.onnx")) == []
    (finding,) = verify("model.onnx", "--engine", "ort:model=faulty.onnx", status=1)["findings"]
    assert finding["nodes"] == ["ys"]
    assert finding["details"][0].startswith("in tensor 3 of the sequence")

    folder = finding["reproducer"]
    got = outputs(f"{folder}/model.onnx", "--inputs", f"{folder}/test_data_set_0")
    stored = numpy_helper.to_list(
        onnx.SequenceProto.FromString(Path(folder, "test_data_set_0/output_0.pb").read_bytes())
    )
    np.testing.assert_array_equal(list(got.values()), stored)


def test_an_optional_input_may_be_left_out():
    save_model(
        "g (float[1] x, optional(float[1]) extra) => (bool y, float[1] z) { y = OptionalHasElement(extra) z = Neg(x) }"
    )
    np.savez("x.npz", x=np.float32([1]))
    assert outputs("model.onnx", "--engine", "reference")["y"]
    assert not outputs("model.onnx", "--engine", "reference", "--inputs", "x.npz")["y"]


def loop(body, rounds='""'):
    step = f"step (int64 i, bool on, float[8] h) => (bool still, float[8] next) {{ still = Identity(on) {body} }}"
    return f"g (float[8] x) => (float[8] y) <bool yes = {{1}}> {{ y = Loop({rounds}, yes, x) <body = {step}> }}"


def test_an_endless_loop_is_given_up():
    save_model(loop("next = Identity(h)"))
    assert "more than 200000 bodies" in assay("run", "model.onnx", "--engine", "reference", status=3).stderr


def test_a_loop_that_adds_one_term_over_and_over_raises_no_alarm():
    save_model(loop("next = Add(h, tenth)", "n"), n=np.array(9000), tenth=np.float32(0.1))
    assert rules(verify("model.onnx")) == []


def test_a_chaotic_loop_is_not_counted_as_right():
    save_model(loop("p = Mul(h, nine) next = Sin(p)", "n"), n=np.array(200), nine=np.float32(9))
    run = verify("model.onnx", status=3)
    assert [node["name"] for node in run["unjudged_nodes"]] == ["y"]


NOISY = """g (float[99,99] x) => (float[99,99] y) {{
    noise = RandomNormalLike<scale = {}>(x)  sum = Add(x, noise)  y = {}(sum) }}"""


def test_nodes_after_a_random_one_and_the_deployed_outputs_are_judged():
    save_model(NOISY.format("1.0", "Tanh"))
    run = verify("model.onnx")
    assert (run["nodes_judged"], run["deployed"]) == (3, "same-as-tapped")
    for scale, last, culprit in (("1.2", "Tanh", "noise"), ("1.0", "Softsign", "y")):
        save_model(NOISY.format(scale, last), "faulty.onnx")
        assert rules(verify("model.onnx", "--engine", "ort:model=faulty.onnx", status=1)) == [
            ("error", "wrong-node", [culprit])
        ]


def test_onnxruntime_draws_bernoulli_trials_with_the_opposite_chance():
    save_model("g (float[2000] x) => (float[2000] y) { y = Bernoulli(x) }")
    assert rules(verify("model.onnx", "--range", "0,0.2", status=1)) == [("error", "wrong-node", ["y"])]


@pytest.mark.parametrize(("bias", "found"), [(-(2**31) + 10**6, []), (-(2**31) + 10, [("warning", "overflow", ["y"])])])
def test_a_quantised_sum_that_leaves_32_bits_is_the_models_fault(bias, found):
    weights = {"s": np.float32(0.1), "zero": np.uint8(0), "w": np.full((1, 1, 1, 1), -50, np.int8), "none": np.int8(0)}
    node = "y = QLinearConv(x, s, zero, w, s, none, s, zero, b)"
    save_model(f"g (uint8[1,1,9,9] x) => (uint8[1,1,9,9] y) {{ {node} }}", b=np.int32([bias]), **weights)
    assert rules(verify("model.onnx")) == found
