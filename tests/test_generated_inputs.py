"""Generated inputs are valid, and are those that would show a fault."""

import numpy as np
import pytest

from support import assay, normal, report, rules, save_model, verify

ALL_OR_ROWS = "g (float[N, 8] x) => (float[N, 8] y) { a = Relu(x)  [mean] m = ReduceMean(a, axes)  y = Sub(a, m) }"


def test_a_fault_that_needs_a_second_row_is_found():
    model = save_model(ALL_OR_ROWS, axes=np.int64([1]))
    other = save_model(ALL_OR_ROWS, "other.onnx", axes=np.int64([0, 1]))
    (finding,) = verify(model, "--engine", f"ort:model={other}", status=1)["findings"]
    assert (finding["nodes"], finding["details"][-1]) == (["mean"], "first seen on seed 0 at other sizes")
    assert report("diff", model, other, status=1)["findings"][0]["nodes"] == ["mean"]


def test_a_size_that_the_user_gives_stays():
    assert report("verify", save_model(ALL_OR_ROWS, axes=np.int64([1])), "--shape", "N=3")["samples"] == ["seed 0"]


def test_an_axis_that_takes_one_size_leaves_the_others_free():
    graph = "g (float[N, L] x) => (float[N, L] y) { a = Add(x, table)  y = Softmax(a) }"
    model = save_model(graph, table=normal(16))
    assert report("verify", model)["samples"] == ["seed 0", "seed 0 at other sizes"]


def test_height_and_width_differ_at_the_second_size():
    graph = "g (float[1, 1, H, W] x) => (int64[1] y) { y = Shape<start = %d, end = %d>(x) }"
    assay("diff", save_model(graph % (2, 3)), save_model(graph % (3, 4), "other.onnx"), status=1)


def test_integers_that_are_only_numbers_get_a_wide_range():
    graph = "g (int64[64] x) => (int64[64] y) { y = %s }"
    assay("diff", save_model(graph % "Mul(x, x)"), save_model(graph % "Identity(x)", "other.onnx"), status=1)


VALID = {
    "an index into another input": "g (float[5, 4] x, int64[64] i) => (float[64, 4] y) { y = Gather(x, i) }",
    "edges between a number of nodes that is open": """g (float[N, 8] x, int64[2, E] edges) => (float[E, 8] y) {
        first = Constant<value_int = 0>()  from = Gather(edges, first)  h = Relu(x)  y = Gather(h, from) }""",
    "a hundred of the best": """g (float[N, 4] x) => (float[100, 4] y, int64[100, 4] i) {
        k = Constant<value_ints = [100]>()  y, i = TopK<axis = 0>(x, k) }""",
    "scales": 'g (float[1, 1, 2, 2] x, float[4] s) => (float[1, 1, h, w] y) { y = Resize(x, "", s) }',
    "sizes": 'g (float[1, 1, 4, 4] x, int64[4] s) => (float[1, 1, h, w] y) { y = Resize(x, "", "", s) }',
    "eight dynamic axes": "g (float[a, b, c, d, e, f, g, h] x) => (float[a, b, c, d, e, f, g, h] y) { y = Softmax(x) }",
    "an open rank": "g (float[] x) => (float[] y) { y = MaxPool<kernel_shape = [2, 2]>(x) }",
    "strings": "g (string[N] a, string[N] b) => (string[N] y) { y = StringConcat(a, b) }",
    "lengths": "g (float[T, N] x, int64[N] n) => (float[T, N] y) { y = ReverseSequence(x, n) }",
}


@pytest.mark.parametrize("what", VALID)
def test_a_model_needs_no_flag(what):
    assert rules(verify(save_model(VALID[what], opset=20))) == []


def test_indices_reach_all_rows_of_a_tensor_whose_size_is_open():
    graph = "g (float[N, 8] x, int64[E] i) => (float[E, 8] y) { %s  y = Gather(x, j) }"
    clipped = save_model(graph % "j = Min(i, last)", "other.onnx", last=np.int64(3))
    assay("diff", save_model(graph % "j = Identity(i)"), clipped, status=1)


def test_the_open_axis_of_a_recurrent_state_is_the_batch():
    graph = (
        "g (float[?, 64] x, float[2, ?, 8] state) => (float[?, 64] y, float[2, ?, 8] z) { y = Relu(x) z = Tanh(state) }"
    )
    assert report("verify", save_model(graph))["inputs"][0]["shape"] == [2, 1, 8]


def test_a_flag_is_tried_both_ways():
    graph = "g (float[8] x, bool c) => (float[8] y) { n = Neg(x)  y = Where(c, x, %s) }"
    assay("diff", save_model(graph % "n"), save_model(graph % "x", "other.onnx"), status=1)
    swapped = "g (float[8] x, bool c) => (float[8] y) { n = Neg(x)  y = Where(c, %s, x) }"
    assay("diff", save_model(swapped % "n"), save_model(swapped % "x", "other.onnx"), status=1)


def test_diff_tries_a_row_of_zeros():
    graph = "g (float[3, 4] x) => (float[3, 4] y) { l = ReduceL2(x, axes)  [guard] e = %s  y = Div(x, e) }"
    weights = {"axes": np.int64([1]), "epsilon": np.float32(1e-12)}
    guarded = save_model(graph % "Add(l, epsilon)", **weights)
    bare = save_model(graph % "Identity(l)", "other.onnx", **weights)
    assert report("diff", guarded, bare, status=1)["samples"][-1] == "seed 0 with edge values"
    assay("diff", bare, guarded)


POSITIONS = "n = Shape<start = 1, end = 2>(x)  count = Squeeze(n)  p = Range(zero, count, one)"
NUMBERS = {
    "zero": np.int64(0),
    "one": np.int64(1),
    "limit": np.int64(128),
    "first": np.int64([0]),
    "second": np.int64([1]),
}
NUMBERS |= {"back": np.int64([-128]), "end": np.int64([2**62]), "table": normal(1000, 4), "size": np.int64(1000)}
NUMBERS |= {"none": np.float32(0), "w": normal(4, 4), "w2": 2 * normal(4, 4), "high": np.float32(1.5)}

# Each has a graph, and what A and B have in its gap. Small ordinary inputs show none of these edits.
RARELY_REACHED = {
    "a window": (
        f"g (float[1, T] x) => (float[1, T] y) {{ {POSITIONS} %s }}",
        "far = Greater(p, limit)  y = Where(far, none, x)",
        "y = Identity(x)",
    ),
    "a crop": (
        "g (float[1, T] x) => (float[1, 1] y) { %s  y = ReduceSum(c, second) }",
        "c = Slice(x, back, end, second)",
        "c = Identity(x)",
    ),
    "a padding id": (
        "g (int64[1, 8] x) => (float[1, 8, 4] y) { e = Gather(table, x)  %s }",
        "pad = Equal(x, zero)  last = Constant<value_ints = [2]>()  p = Unsqueeze(pad, last)  y = Where(p, none, e)",
        "y = Identity(e)",
    ),
    "a hashed id": (
        "g (int64[4] x) => (float[4, 4] y) { %s  h = Mod(id, size)  y = Gather(table, h) }",
        "id = Identity(x)",
        "short = Cast<to = 6>(x)  id = Cast<to = 7>(short)",
    ),
    "padding on the left": (
        f"g (int64[1, 8] mask) => (int64[1, 1] y) {{ x = Identity(mask)  {POSITIONS} %s }}",
        "marked = Mul(mask, p)  y = ArgMax<axis = 1>(marked)",
        "total = ReduceSum(mask, second)  y = Sub(total, one)",
    ),
    "a rare route": (
        """g (float[N, 4] x) => (float[N, 4] y) { score = Gather<axis = 1>(x, zero)  takes = Greater(score, high)
        found = NonZero(takes)  rows = Transpose(found)  own = GatherND(x, rows)  %s  y = ScatterND(x, rows, made) }""",
        "made = MatMul(own, w)",
        "made = MatMul(own, w2)",
    ),
}


@pytest.mark.parametrize("what", RARELY_REACHED)
def test_diff_reaches_what_only_one_model_has(what):
    graph, one, other = RARELY_REACHED[what]
    a, b = save_model(graph % one, "a.onnx", **NUMBERS), save_model(graph % other, "b.onnx", **NUMBERS)
    assay("diff", a, b, status=1)
    assay("diff", b, a, status=1)


def test_diff_tries_a_nan_where_a_model_tests_for_one():
    graph = "g (float[2, 4] x) => (float[2, 4] y) { %s  y = MatMul(clean, w) }"
    guarded = save_model(graph % "odd = IsNaN(x)  clean = Where(odd, none, x)", **NUMBERS)
    assay("diff", guarded, save_model(graph % "clean = Identity(x)", "other.onnx", **NUMBERS), status=1)


@pytest.mark.parametrize(
    ("node", "own", "other"),
    [
        ("y = Min(x, k)", np.float32(640), np.float32(480)),
        ("t = Less(x, k)  y = Cast<to = 1>(t)", np.float32([0, 20, 40, 60]), np.float32([0, 20, 50, 60])),
    ],
)
def test_verify_tries_limits_that_the_inputs_do_not_reach(node, own, other):
    graph = f"g (float[3, 4] x) => (float[3, 4] y) {{ {node} }}"
    assert rules(verify(save_model(graph, k=own))) == []
    verify(save_model(graph, k=own), "--engine", f"ort:model={save_model(graph, 'other.onnx', k=other)}", status=1)


def test_a_mean_of_nothing_may_be_anything():
    graph = "g (float[0, 4] x) => (float[1, 4] y) { y = ReduceMean(x, first) }"
    assert verify(save_model(graph, first=np.int64([0])))["verdict"] == "ok"
