"""What a finding says about a wrong result: the hypothesis, the effect, the origin of a NaN, the source line."""

import math

import numpy as np
import onnx
import pytest

from support import assay, normal, outputs, rules, save_model, verify

X, W = normal(1, 8, 12, 12), normal(16, 8, 3, 3, seed=1, scale=0.2)
CONV = "g (float[1, 8, 12, 12] x) => (float[] y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }"


def conv(x=X, w=W, mode="constant"):
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)], mode)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, w.astype(float)).astype(np.float32)


def narrow(x, dropped, rounds=True):
    bits = x.astype(np.float32).view(np.uint32) + np.uint32(rounds << (dropped - 1))
    return (bits >> dropped << dropped).view(np.float32)


def half(x):
    return x.astype(np.float16).astype(np.float32)


def in_channel(y, change):
    y[:, 5] = change(y[:, 5])
    return y


def explanations(got, x=X, options=""):
    np.savez("dump.npz", x=x, y=got)
    (finding,) = verify("model.onnx", "--engine", f"dump:path=dump.npz{options}", status=1)["findings"]
    fits = finding.get("explanations", [])
    return [each["kind"] for each in fits], " ".join(each["text"] for each in fits)


@pytest.mark.parametrize(
    ("got", "kinds", "words"),
    [
        (conv(narrow(X, 13), narrow(W, 13)), ["lower-precision"], "TF32"),
        (narrow(conv(narrow(X, 16), narrow(W, 16)), 16), ["lower-precision"], "computed in bfloat16"),
        (half(conv(half(X), half(W))), ["lower-precision"], "computed in float16"),
        (narrow(conv(), 16, rounds=False), ["truncation"], "cut off to bfloat16"),
        (conv().clip(-2, 3), ["saturation"], "at -2 and 3"),
        (np.where(conv() > 3, np.inf, conv()), ["overflow"], "infinity from 3"),
        (np.where(conv() > 3, np.nan, conv()), ["nan"], "NaN"),
        (conv() * np.float32(1.001), ["gain"], "gain of 1.001"),
        (conv() + np.float32(0.25), ["offset"], "offset of 0.25"),
        (conv() * 2 - 1, ["gain"], "gain of 2 and an offset of -1"),
        (in_channel(conv(), lambda y: y * 1.0001), ["one-channel", "gain"], "channel 5 of the 16"),
        (in_channel(conv(), lambda y: y * 0), ["one-channel", "zeros"], "0 throughout"),
        (conv(mode="edge"), ["borders"], "within 1 of an edge"),
        (conv().swapaxes(2, 3), ["transposed"], "[0,1,3,2]"),
        (conv(w=W[..., ::-1]), [], ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_hypothesis_that_fits_is_named_and_no_other(got, kinds, words):
    save_model(CONV, w=W)
    found, text = explanations(got)
    assert found == kinds
    assert words in text


def test_flushed_subnormals():
    save_model("g (float[64] x) => (float[64] y) <float big = {1e30}> { y = Mul(x, big) }")
    x = normal(64, scale=1e-38)
    got = np.where(np.abs(x) < 2.0**-126, 0, x) * np.float32(1e30)
    assert explanations(got, x)[0] == ["flushed-subnormals"]
    declared = verify("model.onnx", "--engine", "dump:path=dump.npz,ftz=on")
    assert rules(declared) == [("warning", "lost-to-rounding", ["y"])]


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda y: y.astype(np.float32).astype(np.int64), "narrowed-type", "through float32"),
        (lambda y: y.astype(np.int32).astype(np.int64), "narrowed-type", "to int32"),
    ],
)
def test_integers_through_a_narrower_type(change, kind, words):
    save_model("g (int64[32] x) => (int64[32] y) { y = Add(x, x) }")
    x = np.random.default_rng(0).integers(2**33, 2**40, 32)
    kinds, text = explanations(change(2 * x), x)
    assert (kinds, words in text) == ([kind], True)


def test_a_quantiser_that_truncates():
    save_model("g (float[256] x) => (int8[256] y) <float s = {0.05}, int8 z = {0}> { y = QuantizeLinear(x, s, z) }")
    x = normal(256)
    assert explanations(np.floor(x / 0.05).astype(np.int8), x)[0] == ["truncation"]
    assert "nearer to zero" in explanations(np.trunc(x / 0.05).astype(np.int8), x)[1]


@pytest.mark.parametrize(
    ("op", "function", "words"),
    [
        ("Gelu", lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))), "tanh form"),
        ("Gelu", lambda x: x / (1 + np.exp(-1.702 * x)), "sigmoid(1.702x)"),
        ("Sigmoid", lambda x: np.clip(x / 6 + 0.5, 0, 1), "hard sigmoid"),
        ("Tanh", lambda x: np.interp(x, np.arange(-8, 8, 0.25), np.tanh(np.arange(-8, 8, 0.25))), "by a table"),
    ],
)
def test_an_approximate_activation(op, function, words):
    save_model(f"g (float[512] x) => (float[512] y) {{ y = {op}(x) }}")
    x = normal(512, scale=2)
    kinds, text = explanations(function(x.astype(float)).astype(np.float32), x)
    assert (kinds, words in text) == (["approximate-activation"], True)


def test_each_fault_has_its_own_effect_on_the_outputs():
    source = "g (float[64] x) => (float[64] p, float[64] q) <float k = {K}, float m = {M}> {"
    source += " a = Add(x, k)  b = Add(x, m)  p = Add(a, a)  q = Neg(b) }"
    save_model(source.replace("K", "1").replace("M", "2"))
    save_model(source.replace("K", "1.25").replace("M", "2.125"), "faulty.onnx")
    findings = verify("model.onnx", "--engine", "ort:model=faulty.onnx", status=1)["findings"]
    effects = {finding["nodes"][0]: finding["effects"] for finding in findings}
    assert [[each["output"] for each in effects[node]] for node in "ab"] == [["p"], ["q"]]
    assert [effects[node][0]["change"] for node in "ab"] == pytest.approx([0.5, 0.125], rel=1e-4)
    assert 1e-7 < effects["a"][0]["rounding"] < 2e-5


def test_a_nan_of_the_model_is_traced_to_its_origin():
    save_model("g (float[64] x) => (float[64] y) { a = Neg(x)  root = Sqrt(a)  b = Exp(root)  y = Add(b, x) }")
    run = verify("model.onnx", "--range", "-1,1")
    assert rules(run) == [("warning", "first-nan", ["root"])]
    assert "not the engine" in run["findings"][0]["help"]
    assert '"a" is from -0.' in run["findings"][0]["details"][1]


def test_a_nan_names_the_infinity_that_made_it():
    save_model("g (float[4] x) => (float[4] y) { l = Log(x)  n = Neg(l)  y = Mul(n, x) }")
    (finding,) = verify("model.onnx", "--range", "0,0")["findings"]
    assert (finding["nodes"], "infinity from l (Log)" in finding["details"][1]) == (["y"], True)


def test_a_nan_that_only_the_engine_has_is_the_engines():
    source = "g (float[64] x) => (float[64] y) { a = OP(x)  root = Sqrt(a)  y = Neg(root) }"
    save_model(source.replace("OP", "Abs"))
    save_model(source.replace("OP", "Identity"), "faulty.onnx")
    run = verify("model.onnx", "--engine", "ort:model=faulty.onnx", status=1)
    assert rules(run) == [("error", "wrong-node", ["a"]), ("warning", "first-nan", ["root"])]
    assert run["findings"][0]["effects"][0]["change"] is None
    assert run["findings"][1]["help"].startswith("the engine is the cause")


def test_zeros_from_underflow_are_the_precisions():
    save_model("g (float[64] x) => (float[64] y) <float k = {1e-4}> { a = Mul(x, k)  b = Mul(a, a)  y = Sqrt(b) }")
    assert verify("model.onnx")["findings"] == []
    run = verify("model.onnx", "--range", "0.5,1", "--engine", "sim:precision=fp16")
    assert rules(run) == [("warning", "first-zeros", ["b"])]
    assert "wider type" in run["findings"][0]["help"]


def test_a_nan_in_an_input_or_out_of_sight_and_a_masks_infinity():
    save_model("g (float[4] x) => (float[4] y) { y = Exp(x) }")
    np.savez("in.npz", x=np.float32([0, np.nan, 1, 2]))
    assert 'from the input "x"' in verify("model.onnx", "--inputs", "in.npz")["findings"][0]["message"]
    save_model("g (float[64] x) => (bool[64] y) { root = Sqrt(x)  y = IsNaN(root) }")
    assert rules(verify("model.onnx", "--range", "-1,1")) == [("note", "first-nan", ["root"])]
    save_model(
        "g (float[4] x) => (float[4] y) { m = Add(x, mask)  y = Softmax(m) }", mask=np.float32([0, 0, 0, -np.inf])
    )
    assert verify("model.onnx")["findings"] == []


TRACE = """File "/home/me/train.py", line 12, in forward
    return self.backbone(x)
  File "/home/me/model.py", line 41, in forward
    x = self.pool(x)
  File "/env/lib/python3.12/site-packages/torch/nn/modules/pooling.py", line 213, in forward
    return F.max_pool2d("""
SCRIPT_TRACE = """/env/site-packages/torch/nn/functional.py(830): _max_pool2d
/home/me/model.py(41): forward
/home/me/train.py(12): forward
"""


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_the_pytorch_module_and_line_are_given(exporter):
    model = onnx.load(save_model("g (float[4] x) => (float[4] y) { y = Exp(x) }"))
    node = model.graph.node[0]
    if exporter == "dynamo":
        scopes = "['', 'backbone', 'backbone.0', 'backbone.0.pool', 'max_pool2d']"
        onnx.helper.set_metadata_props(
            node, {"pkg.torch.onnx.name_scopes": scopes, "pkg.torch.onnx.stack_trace": TRACE}
        )
    else:
        node.name, node.doc_string = "/backbone/backbone.0/pool/Exp_1", SCRIPT_TRACE
    onnx.save(model, "model.onnx")
    np.savez("dump.npz", x=normal(4), y=normal(4))
    arguments = ["model.onnx", "--engine", "dump:path=dump.npz"]
    (source,) = verify(*arguments, status=1)["findings"][0]["sources"]
    assert (source["module"], source["file"], source["line"]) == ("backbone.0.pool", "/home/me/model.py", 41)
    assert "from:   backbone.0.pool (model.py:41)" in assay("verify", *arguments, status=1).stdout


def test_the_stand_in_for_a_device_is_right_without_its_faults():
    save_model(CONV, w=W)
    np.savez("dump.npz", x=X, y=conv())
    assert verify("model.onnx", "--engine", "dump:path=dump.npz")["findings"] == []
    np.testing.assert_array_equal(outputs("model.onnx", "--engine", "dump:path=dump.npz")["y"], conv())


def test_noise_all_over_a_small_image_is_not_put_down_to_its_borders():
    model = save_model("g (float[1, 64, 7, 7] x) => (float[1, 64, 7, 7] y) { y = Neg(x) }")
    x = normal(1, 64, 7, 7)
    noise = normal(1, 64, 7, 7, seed=1, scale=0.01)
    noise[:, :8, 3, 3] = 0
    np.savez("dump.npz", x=x, y=noise - x)
    assert "of an edge" not in assay("verify", model, "--engine", "dump:path=dump.npz", status=1).stdout
    noise[:, :, 1:-1, 1:-1] = 0
    np.savez("dump.npz", x=x, y=noise - x)
    assert "within 1 of an edge" in assay("verify", model, "--engine", "dump:path=dump.npz", status=1).stdout
