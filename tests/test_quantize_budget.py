"""The budget of `assay quantize` covers every output, and its figure comes from samples that steered nothing."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import assay as library
from quantizing import ANY, distance, images, in_float, quantize, residual, said, stack
from support import assay, normal, outputs, save_model

# Its few large values leave no steps for the others, so a quantised `fragile` ruins what follows it.
X = np.exp(2.5 * normal(600, 32))
Z = normal(600, 32, seed=1)
WEIGHTS = {
    "w0": normal(32, 4, seed=2, scale=0.3),
    "w1": normal(32, 32, seed=3, scale=0.1),
    "w2": normal(32, 4, seed=4),
    "w3": normal(32, 1, seed=5, scale=0.5),
    "large": np.array(1000, np.float32),
    "offsets": np.float32([1000, -1000, 3000, 0]),
    "naught": np.array(0, np.float32),
    "at": np.array(0),
}


def two_heads(declared, nodes):
    body = f"[plain] l = Gemm(z, w0) [fragile] a = Gemm(x, w1) b = Tanh(a) {nodes}"
    used = {name: value for name, value in WEIGHTS.items() if name in body}
    np.savez("data.npz", x=X, z=Z)
    return save_model(f"g (float[n, 32] x, float[n, 32] z) => ({declared}) {{ {body} }}", **used)


def heads(whole):
    return {each["name"]: each["metric"] for each in whole["accuracy"]["outputs"]}


@pytest.mark.parametrize(
    ("declared", "nodes", "metric"),
    [
        ("float[n, 1] y", "c = Gemm(b, w3) y = Sigmoid(c)", "cosine"),
        ("float[n, 4] y", "y = Gemm(b, w2)", "cosine"),
        ("float[n, 4] y", "c = Gemm(b, w2) y = Add(c, large)", "cosine"),
        ("float[n, 4] y", "c = Gemm(b, w2) y = Add(c, offsets)", "cosine"),
        ("float[n, 4] y", "c = Gemm(b, w2) y = Softmax(c)", "divergence"),
        ("int64[n, 1] y", "c = Gemm(b, w2) y = ArgMax<axis = 1>(c)", "agreement"),
        ("bool[n, 4] y", "c = Gemm(b, w2) y = Greater(c, naught)", "agreement"),
        ("int32[n, 4] y", "c = Gemm(b, w2) m = Mul(c, large) y = Cast<to = 6>(m)", "cosine"),
        ("int64[2, k] y", "c = Gemm(b, w3) r = Relu(c) y = NonZero(r)", "agreement"),
        ("seq(float[n, 4]) y", "c = Gemm(b, w2) y = SequenceConstruct(c, c)", "cosine"),
    ],
)
def test_a_second_head_of_any_kind_is_kept_within_the_budget(declared, nodes, metric):
    whole = quantize(
        two_heads(f"float[n, 4] p, {declared}", f"p = Softmax(l) {nodes}"), "--data", "data.npz", "--no-verify"
    )
    assert heads(whole) == {"p": "divergence", "y": metric}
    assert (in_float(whole)["fragile"], "plain" in whole["quantized"]) == ("accuracy", True)
    assert all(each["drop"] <= each["budget"] for each in whole["accuracy"]["outputs"])


def test_a_small_part_of_a_joined_output_is_measured_by_itself():
    model = two_heads("float[n, 36] y", "m = Mul(l, large) y = Concat<axis = -1>(m, b)")
    whole = quantize(model, "--data", "data.npz", "--no-verify")
    assert (list(heads(whole)), in_float(whole)) == (["y[0:4]", "y[4:36]"], {"fragile": "accuracy"})


def test_labels_find_their_head_and_hide_no_other():
    model = two_heads("float[n, 4] y, float[n, 4] l", "y = Gemm(b, w2)")
    logits = Z @ WEIGHTS["w0"]
    clear = np.diff(np.sort(logits)[:, -2:])[:, 0] > 0.2
    np.savez("data.npz", x=X[clear], z=Z[clear], labels=logits[clear].argmax(1))
    whole = quantize(model, "--data", "data.npz", "--no-verify")
    assert (whole["accuracy"]["metric"], whole["accuracy"]["before"], in_float(whole)) == (
        "top1",
        1,
        {"fragile": "accuracy"},
    )


def test_a_gain_is_a_drop_of_half_its_square():
    """The ranges come from samples of half the size, so each value is clipped to half of itself."""
    model = save_model("g (float[n, 64] x) => (float[n, 64] y) { y = Gemm(x, w) }", w=np.eye(64, dtype=np.float32))
    np.save("small.npy", np.sign(normal(200, 64)))
    np.save("large.npy", 2 * np.sign(normal(200, 64, seed=1)))
    flags = ("--data", "small.npy", "--holdout", "large.npy")
    assert quantize(model, *flags, *ANY)["accuracy"]["drop"] == pytest.approx(0.5**2 / 2, rel=0.05)
    Path("out.onnx").unlink()
    assert "over-budget" in said(quantize(model, *flags, status=1))
    assert not Path("out.onnx").exists()


def test_one_new_nan_is_over_the_budget():
    """The root is of a value that rounding takes below 0 in one sample."""
    graph = "g (float[n, 2] x) => (float[n, 2] y) { a = Gemm(x, w) b = Abs(a) s = Sub(b, low) y = Sqrt(s) }"
    model = save_model(graph, w=np.eye(2, dtype=np.float32), low=np.array(1e-4, np.float32))
    x = 1 + np.abs(normal(800, 2))
    np.save("x.npy", x[:400])
    np.save("held.npy", x[400:])
    flags = ("--data", "x.npy", "--holdout", "held.npy", "--no-bias-correction", "--no-verify")
    assert quantize(model, *flags)["meets_budget"]
    x[-1, 0] = 2e-4
    np.save("held.npy", x[400:])
    assert quantize(model, *flags, status=1)["accuracy"]["plain_drop"] == 1


def test_a_constant_output_costs_nothing_and_one_without_numbers_is_named():
    nodes = "c = Mul(l, naught) k = Add(c, large) u = Div(c, naught)"
    model = two_heads("float[n, 4] l, float[n, 4] c, float[n, 4] k, float[n, 4] u", nodes)
    whole = quantize(model, "--data", "data.npz", "--no-verify")
    assert [each["drop"] > 0 for each in whole["accuracy"]["outputs"]] == [True, False, False, False]
    assert (whole["quantized"], "in u," in said(whole)["output-unmeasured"]) == (["plain"], True)
    assert (
        "nothing can be measured"
        in assay("quantize", two_heads("float[n, 4] u", nodes), "--data", "data.npz", status=2).stderr
    )


def test_a_model_that_gives_only_classes_is_measured_by_their_agreement():
    model = two_heads("int64[n, 1] y", "y = ArgMax<axis = 1>(l)")
    accuracy = quantize(model, "--data", "data.npz", "--no-verify")["accuracy"]
    assert (accuracy["metric"], accuracy["budget"], 0 < accuracy["drop"] < 0.05) == ("agreement", 0.05, True)


def test_the_figure_comes_from_samples_that_the_search_never_saw():
    model = two_heads("float[n, 4] y", "c = Gemm(b, w2) y = Add(c, l)")
    truth = outputs(model, "--inputs", "data.npz")["y"]
    scores = {}

    def closeness(given, target):
        scores.setdefault(index := int(target[0]), []).append(1 - distance(truth[index], given["y"][0]) ** 2)
        return scores[index][-1]

    data = [({"x": X[i : i + 1], "z": Z[i : i + 1]}, np.array([i])) for i in range(600)]
    found = library.quantize(model, data, "out.onnx", metric=closeness, max_drop="3%", verify=False)
    assert (found.accuracy.held_out, found.accuracy.search_samples, found.accuracy.samples) == (True, 450, 150)
    # Those were scored for two models, the first and the last, and each time for the float one.
    last = [each[-1] for each in list(scores.values())[150:300] if len(each) == 4]
    assert Counter(map(len, list(scores.values())[150:300])) == {4: 150}
    assert found.accuracy.after == pytest.approx(np.mean(last))


def test_samples_that_calibrate_are_never_called_held_out():
    np.save("one.npy", images(1))
    np.save("copy.npy", np.load(stack(200)))
    for flags in (["--data", "one.npy"], ["--data", "x.npy", "--holdout", "copy.npy"]):
        whole = quantize(residual(), *flags, *ANY)
        assert (whole["accuracy"]["held_out"], "not-held-out" in said(whole)) == (False, True)
        assert "held-out sample" not in assay("quantize", "model.onnx", *flags, *ANY).stdout
    np.save("more.npy", images(230))
    whole = quantize("model.onnx", "--data", "x.npy", "--holdout", "more.npy", *ANY)
    assert (
        whole["accuracy"]["held_out"],
        whole["accuracy"]["samples"],
        "200 samples" in said(whole)["samples-unused"],
    ) == (True, 30, True)


def test_samples_beyond_the_limits_are_counted():
    whole = quantize(residual(), "--data", stack(100), "--samples", 20, "--holdout-samples", 30, *ANY)
    assert "leaves 50 further samples" in said(whole)["samples-unused"]
    assert "samples-unused" not in said(quantize("model.onnx", "--data", "x.npy", *ANY))


# The inputs share a large part, which the weights `small` cancel. So INT8 ruins what they give, and spares `large`.
COMMON = normal(400, 16) + 300 * normal(400, 1, seed=1)
LARGE = np.abs(normal(16, 40, seed=2)) / 16
SMALL = normal(16, 4, seed=3) - normal(16, 4, seed=3).mean(0)
JOINED = "a = MatMul(x, large) [fragile] b = MatMul(x, small) c = Concat<axis = 1>(a, b) "


@pytest.mark.parametrize(
    ("shape", "nodes"),
    [
        ("n, 1, 44", JOINED + "y = Unsqueeze(c, one)"),
        ("n, 44", JOINED + "y = Mul(c, two)"),
        ("n, 84", JOINED + "d = Relu(a) y = Concat<axis = 1>(d, c)"),
        ("n, 44, 1", JOINED + "u = Unsqueeze(c, one) y = Transpose<perm = [0, 2, 1]>(u)"),
        ("n, 44", "[fragile] y = MatMul(x, both)"),
        ("n, 11, 4", "[fragile] c = MatMul(x, both) y = Reshape(c, sizes)"),
        ("n, 4", "[fragile] b = MatMul(x, small) m = Mul(b, quarter) s = Add(m, rare) y = Softmax(s)"),
    ],
)
def test_a_small_head_is_seen_wherever_it_lies_in_the_output(shape, nodes):
    weights = {"large": LARGE, "small": SMALL, "both": np.hstack([LARGE, SMALL]), "sizes": np.int64([-1, 11, 4])}
    weights |= {"one": np.int64([1]), "two": np.float32([2]), "quarter": np.float32([0.1])}
    weights |= {"rare": np.float32([0, -14, -14, -14])}
    used = {name: value for name, value in weights.items() if f" {name})" in nodes}
    model = save_model(f"g (float[n, 16] x) => (float[{shape}] y) {{ {nodes} }}", **used)
    np.savez("data.npz", x=COMMON)
    whole = quantize(model, "--data", "data.npz", "--mode", "static", "--no-verify", status=None)
    assert not whole["meets_budget"] or in_float(whole)["fragile"] == "accuracy"


def test_samples_of_a_saved_calibration_and_copies_are_not_held_out():
    model = save_model("g (float[n, 16] x) => (float[n, 40] y) { y = MatMul(x, w) }", w=normal(16, 40))
    call = [model, "--mode", "static", "--no-verify", "--data", "data.npz"]
    np.savez("data.npz", x=normal(200, 16))
    quantize(*call, "--calibration", "table.json", "--samples", 180)
    assert quantize(*call, "--calibration", "table.json")["accuracy"]["samples"] == 20
    np.savez("data.npz", x=np.tile(normal(3, 16), (100, 1)))
    assert "not-held-out" in [each["rule"] for each in quantize(*call)["findings"]]
