"""What `assay convert` leaves in float32 when it goes to 16 bits, and on which samples it decides."""

from pathlib import Path

import numpy as np
import pytest

from support import normal, outputs, report, save_model

F = np.float32
LONG = 8192
WEIGHTS = {
    "zero": np.array(0),
    "one": np.array(1),
    "first": np.array([0]),
    "second": np.array([1]),
    "last": np.array([-1]),
    "inv": F(10000.0 ** (-np.arange(8) / 8)),
    "slopes": F([0.3, 0.7]),
    "table": np.arange(LONG, dtype=F),
    "halves": np.arange(LONG, dtype=F) + 0.5,
    "naught": np.array(F(0)),
    "base": np.array(F(1e6)),
    "powers": F(-np.arange(8) / 8),
    "unit": np.array(F(1)),
    "lowest": np.array(F(-3e38)),
    "w": normal(8, 8, scale=0.3),
}
LENGTH = "s = Shape(x) n = Gather(s, one) "
RANGE = LENGTH + "r = Range(zero, n, one) p = Cast<to = 1>(r) "
ROTATE = " u = Unsqueeze(p, last) t = Mul(u, inv) c = Cos(t) m = Mul(x, c) y = MatMul(m, w)"
RELATIVE = " u = Unsqueeze(p, last) a = Add(x, u) k2 = Softmax<axis = 1>(a) y = MatMul(k2, w)"


def saved(nodes, more=""):
    words = set(nodes.replace("(", " ").replace(")", " ").replace(",", " ").split())
    graph = f"g (float[1, seq, 8] x{more}) => (float[1, seq, 8] y) {{ {nodes} }}"
    return save_model(graph, opset=22, **{name: value for name, value in WEIGHTS.items() if name in words})


def error_on(**feeds):
    np.savez("long.npz", **feeds)
    before, after = (
        outputs(path, "--engine", "sim", "--inputs", "long.npz")["y"] for path in ("model.onnx", "out.onnx")
    )
    return np.linalg.norm(after - before) / np.linalg.norm(before)


@pytest.mark.parametrize("half", ["fp16", "bf16"])
@pytest.mark.parametrize(
    ("nodes", "given"),
    [
        (RANGE + ROTATE, None),
        (RANGE + ROTATE.replace("t = Mul(u, inv)", "f = Pow(base, powers) t = Mul(u, f)"), None),
        (RANGE + ROTATE.replace("t = Mul(u, inv)", "f = Unsqueeze(inv, first) t = MatMul(u, f)"), None),
        (RANGE + ROTATE.replace("t = Mul(u, inv)", 't = Einsum<equation = "i,j->ij">(p, inv)'), None),
        (LENGTH + "e = Unsqueeze(n, first) p = Slice(table, first, e)" + ROTATE, None),
        ("p = Cast<to = 1>(ids)" + ROTATE, "int64"),
        ("p = Identity(ids)" + ROTATE, "float"),
        ("k = Greater(ids, zero) f = Cast<to = 1>(k) p = CumSum(f, one)" + ROTATE, "int64"),
        ("s = Shape<end = 2>(x) f = Expand(unit, s) p = CumSum(f, one)" + RELATIVE, None),
        ("k = Greater(ids, zero) f = Where(k, unit, naught) p = CumSum(f, one)" + RELATIVE, "int64"),
        ("k = Greater(ids, zero) f = Cast<to = 1>(ids) p = Where(k, f, lowest)" + RELATIVE, "int64"),
        (LENGTH + "e = Unsqueeze(n, first) p = Slice(halves, first, e)" + RELATIVE, None),
        # A bias that grows with the position, as in ALiBi.
        (RANGE + "u = Unsqueeze(p, last) a = Add(x, u) k = Softmax<axis = 1>(a) y = MatMul(k, w)", None),
        # A count that passes the largest float16.
        (
            "z = Size(x) c = Cast<to = 1>(z) q = Mul(c, c) r = Sqrt(q) d = Div(c, r) "
            "m = Mul(x, d) t = Tanh(m) y = MatMul(t, w)",
            None,
        ),
    ],
)
def test_positions_and_sizes_stay_exact_at_a_length_that_no_sample_has(nodes, given, half):
    model = saved(nodes, f", {given}[1, seq] ids" if given else "")
    precision = report("convert", model, "--to", half, "-o", "out.onnx")["precision"]
    assert (precision["nodes"] > 0, {each["reason"] for each in precision["kept"]}) == (True, {"positions"})
    ids = {"ids": np.arange(LONG, dtype=F if given == "float" else np.int64)[None]} if given else {}
    assert 0 < error_on(x=normal(1, LONG, 8), **ids) < precision["budget"] / 3


def test_a_mask_of_integers_does_not_hold_the_attention_in_float32():
    nodes = """f = Cast<to = 1>(mask) i = Sub(unit, f) b = Mul(i, lowest) u = Unsqueeze(b, last)
        [add] a = Add(x, u) [soft] k = Softmax<axis = 1>(a) y = MatMul(k, w)"""
    precision = report("convert", saved(nodes, ", int64[1, seq] mask"), "--to", "fp16")["precision"]
    assert ({"add", "soft"} & {each["name"] for each in precision["kept"]}, precision["limited"]) == (set(), ["lowest"])


def test_every_shape_that_is_given_is_used():
    """The sum overflows only at the largest."""
    model = saved("q = Mul(x, x) e = Exp(q) [total] t = ReduceSum(e) d = Div(e, t) l = Log(d) y = MatMul(l, w)")
    flags = ("--to", "fp16", "-o", "out.onnx", "--range", "0,1")
    assert report("convert", model, *flags)["precision"]["kept"] == []
    done = report("convert", model, *flags, "--min-shape", "seq=1", "--max-shape", f"seq={LONG}", "--samples", 16)
    assert {"name": "total", "reason": "overflow"} in done["precision"]["kept"]
    assert [each["rule"] for each in done["findings"]] == ["samples-unused"]

    Path("samples").mkdir()
    for length in range(1, 21):
        np.save(f"samples/{length}.npy", normal(1, length, 8, scale=0.3))
    assert len(report("convert", model, *flags[:4], "--inputs", "samples")["precision"]["samples"]) == 20


def test_fixed_axes_and_another_opset_go_with_16_bits():
    done = report("convert", saved(RANGE + ROTATE), "--to", "fp16", "--opset", 13, "--shape", "seq=5", "-o", "out.onnx")
    assert (done["findings"], done["after"]["opset"], error_on(x=normal(1, 5, 8)) < 0.01) == ([], 13, True)


@pytest.mark.parametrize("declared", ["seq(float[64]) y", "float[64] y"])
def test_a_loss_in_a_sequence_or_under_an_offset_is_seen(declared):
    last = "s = Sub(a, k) y = SequenceConstruct(s)" if "seq" in declared else "y = Abs(a)"
    graph = f"g (float[64] x) => ({declared}) {{ t = Tanh(x) [up] a = Add(t, k) {last} }}"
    kept = report("convert", save_model(graph, k=np.array(F(2000))), "--to", "fp16")["precision"]["kept"]
    assert {"name": "up", "reason": "accuracy"} in kept


def test_where_each_layer_magnifies_the_error_the_light_first_layers_stay_in_float32():
    lines = [f"a{i} = MatMul(h{i}, w{i})  h{i + 1} = Tanh(a{i})" for i in range(12)]
    lines += ["wide = MatMul(h12, up)  y = MatMul(wide, down)"]
    weights = {f"w{i}": normal(16, 16, seed=i, scale=3) for i in range(12)}
    weights |= {"up": normal(16, 512, seed=100), "down": normal(512, 256, seed=101)}
    model = save_model(f"g (float[8, 16] h0) => (float[8, 256] y) {{ {' '.join(lines)} }}", **weights)
    whole = report("convert", model, "--to", "fp16")
    assert whole["precision"]["kept"][0]["reason"] == "accuracy"
    assert whole["after"]["weight_bytes"] < 0.55 * whole["before"]["weight_bytes"]
