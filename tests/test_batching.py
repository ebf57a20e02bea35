"""Requests share a run only where the graph proves that their rows are independent."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnx
import pytest

import row_graphs
from served import DOUBLER, body_of, doubling, served
from support import CLASSES, normal, report, save_model

WEIGHTS = {
    **{f"at{i}": np.int64([i]) for i in range(3)},
    "zero": np.int64(0),
    "one": np.int64(1),
    "rest": np.int64([-1]),
    "end": np.int64([2**62]),
    "half": np.float32(0.5),
    "v": normal(4),
    "w": normal(4, 4),
    "cube": normal(1, 12, 4),
    "yes": np.bool_(True),
}
SIZES = "s = Shape(x)  n = Gather(s, at0)  len = Gather(s, at1)  count = Squeeze(n)  "
NUMBERS = SIZES + "r = Range(zero, count, one)  column = Unsqueeze(r, at1)  "
LENGTHS = (
    NUMBERS + "l = Squeeze(len)  places = Range(zero, l, one)  starts = Mul(column, len)  flat = Flatten<axis = 2>(x)  "
)


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>()  "


def branches(condition, one, other):
    body = "g{0} () => (float[N, S, 4] b{0}) {{ b{0} = {1} }}".format
    return f"y = If({condition}) <then_branch = {body(1, one)}, else_branch = {body(2, other)}>"


# Each is the body of a graph from x[N, S, 4] to y, with words of the reason against batches, or with none.
CASES = [
    ("y = Softmax<axis = 1>(x)", ""),
    ("y = Softmax<axis = -3>(x)", "y (Softmax) works across the batch axis"),
    ("t = Transpose<perm = [1, 0, 2]>(x)  u = Softmax<axis = 0>(t)  y = Transpose<perm = [1, 0, 2]>(u)", ""),
    ("y = Transpose<perm = [1, 0, 2]>(x)", 'the output "y" is not the batch'),
    ("y = Concat<axis = 0>(x, x)", "not the batch"),
    ("y = Identity(w)", 'the output "y" is not the batch'),
    ("unused = ReduceMax(x)  y = Neg(x)", ""),
    ("top = ReduceMax(x)  big = Greater(top, half)  y = Where(big, x, half)", "top (ReduceMax)"),
    ("q, k, z = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, k, z)", "one scale from all the rows"),
    ("q = QuantizeLinear(x, half)  y = DequantizeLinear(q, half)", ""),
    ("y = LayerNormalization(x, v)", ""),
    ("y = LayerNormalization<axis = 0>(x, v)", "works across"),
    ("t = Transpose<perm = [0, 2, 1]>(x)  k = Abs(v)  y = BatchNormalization(t, v, v, v, k)", ""),
    ("t = Transpose<perm = [0, 2, 1]>(x)  y, m, k = BatchNormalization<training_mode = 1>(t, v, v, v, v)", "training"),
    ("y, i = MaxPool<kernel_shape = [2]>(x)", "indices"),
    ("y = Dropout(x, half)", ""),
    ("y = Dropout(x, half, yes)", "random"),
    ("r = RandomUniform<shape = [4]>()  y = Add(x, r)", "random"),
    # The batch size as a value.
    (SIZES + "f = Cast<to = 1>(len)  k = Sqrt(f)  y = Div(x, k)", ""),
    (SIZES + "f = Cast<to = 1>(n)  k = Sqrt(f)  y = Div(x, k)", "y (Div) takes the batch size as a value"),
    ("k = Size(x)  f = Cast<to = 1>(k)  y = Mul(x, f)", "batch size"),
    (SIZES + "y = Slice(x, at0, n, at1)", "batch size"),
    (SIZES + "y = Slice(x, at0, n, at0)", ""),
    (ints("far", 1000) + "y = Slice(x, at0, far, at0)", "works across"),
    (NUMBERS + "f = Cast<to = 1>(column)  u = Unsqueeze(f, at1)  y = Add(x, u)", "r (Range) numbers the rows"),
    (SIZES + "k = Concat<axis = 0>(n, at1, at1)  c = Expand(v, k)  y = Concat<axis = 1>(c, x)", ""),
    # Reshapes.
    (SIZES + ints("k", -1, 4) + "f = Reshape(x, k)  m = Gemm(f, w, v)  y = Reshape(m, s)", ""),
    (ints("k", 0, -1) + "y = Reshape(x, k)", ""),
    (ints("k", -1, 4) + "y = Reshape(x, k)", "not the batch"),
    (SIZES + "k = Concat<axis = 0>(at2, rest)  f = Reshape(x, k)  u = Softmax<axis = 0>(f)  y = Reshape(u, s)", "cut"),
    (SIZES + ints("k", -1, 8) + "f = Reshape(x, k)  u = Softmax(f)  y = Reshape(u, s)", "cut across"),
    (SIZES + "t = Transpose<perm = [1, 0, 2]>(x)  y = Reshape(t, s)", "cut across"),
    ("m = ReduceMax(x, at1)  y = Squeeze(m)", "not known"),
    # Broadcasting and products.
    ("m = ReduceMax<keepdims = 0>(x, at1)  y = Add(m, v)", ""),
    ("m = ReduceMax<keepdims = 0>(x, at1)  y = Add(m, w)", 'lays "w" along the batch axis'),
    ("m = ReduceMax<keepdims = 0>(x, at1)  u = Unsqueeze(m, at1)  y = Add(m, u)", "pairs the rows"),
    ("m = ReduceMax<keepdims = 0>(x, at1)  y = Gemm<transB = 1>(m, m)", "pairs the rows"),
    ('y = Einsum<equation = "bsd,btd->bst">(x, x)', ""),
    ('y = Einsum<equation = "bsd,csd->bs">(x, x)', "works across"),
    # Indices.
    (NUMBERS + "y = GatherND(x, column)", ""),
    (NUMBERS + "before = Sub(r, one)  y = Gather(x, before)", "works across"),
    (LENGTHS + "i = Add(starts, places)  y = Gather(flat, i)", ""),
    (LENGTHS + "i = Add(starts, places)  j = Add(i, rest)  y = Gather(flat, j)", "works across"),
    ("i = ArgMax<axis = 2>(x)  y = Gather(w, i)", ""),
    # Layers.
    ("t = Transpose<perm = [1, 0, 2]>(x)  o, h = GRU<hidden_size = 4>(t, cube, cube)  y = Squeeze(h, at0)", ""),
    ("y = GRU<hidden_size = 4>(x, cube, cube)", "works across"),
    (ints("k", 9, 9) + 'u = Unsqueeze(x, at1)  y = Resize<mode = "linear", axes = [2, 3]>(u, , , k)', ""),
    (ints("k", 1, 9, 9) + "y = Resize(x, , , k)", "works across"),
    # Subgraphs.
    (SIZES + "c = Greater(len, at2)  " + branches("c", "Neg(x)", "Abs(x)"), ""),
    (SIZES + "c = Greater(len, at2)  " + branches("c", "Neg(x)", "Softmax<axis = 0>(x)"), "b2 (Softmax)"),
    (SIZES + "c = Greater(n, at2)  " + branches("c", "Neg(x)", "Abs(x)"), "one branch for the whole batch"),
    ("y = Loop(one, yes, x) <body = b (int64 i, bool c, a) => (bool c, o) { o = Neg(a) }>", "subgraph"),
]  # fmt: skip


def reasons(*paths, engine="ort"):
    with served(*paths, "--engine", engine) as server:
        models = server.report["models"]
    assert [each["max_batch"] for each in models] == [1 if each["why_unbatched"] else 8 for each in models]
    return [each["why_unbatched"] for each in models]


def saved(graph, path="model.onnx", opset=20, **weights):
    """The outputs are of any shape."""
    model = onnx.load(save_model(graph, path, opset, **weights))
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    return path


def test_each_graph_is_batched_or_the_node_against_it_is_named():
    weights = {name: np.asarray(value) for name, value in WEIGHTS.items()}
    paths = [
        saved(f"g (float[N, S, 4] x) => (float[N] y) {{ {nodes} }}", f"m{i}.onnx", **weights)
        for i, (nodes, _) in enumerate(CASES)
    ]
    found = zip(CASES, reasons(*paths), strict=True)
    assert [(nodes, why) for (nodes, words), why in found if words not in why or bool(why) != bool(words)] == []


def test_an_operator_is_followed_by_the_rules_of_its_opset():
    swap = "Transpose<perm = [1, 0, 2]>"
    graph = f"g (float[N, 3, 4] x) => (float[N] y) {{ t = {swap}(x)  u = Softmax<axis = 0>(t)  y = {swap}(u) }}"
    attention = "g (float[N, 2, S, 4] x) => (float[N] y) { a = Attention<is_causal = 1>(x, x, x)  y = Neg(a) }"
    old, new, attends = reasons(saved(graph, "a.onnx", 12), saved(graph, "b.onnx", 13), saved(attention, "c.onnx", 23))
    assert ("u (Softmax) works across" in old, new, attends) == (True, "", "")


@pytest.mark.parametrize(("node", "opset"), [("custom.Twice(x)", 20), ("Add(x, x)", 6), ("Add(x, x)", 99)])
def test_an_unknown_operator_or_version_is_not_batched(node, opset):
    (why,) = reasons(save_model(f"g (float[N, 2] x) => (float[N, 2] y) {{ y = {node} }}", opset=opset), engine=DOUBLER)
    assert "cannot follow" in why


def test_the_rows_are_followed_into_functions_and_declared_shapes_are_not_believed():
    call = """g (float[N, 4] x) => (float[N, 4] y) <float[N, 4] t> {{ t = custom.F<at = {}>(x)  y = Neg(t) }}
        <domain: "custom", opset_import: ["" : 20]> F <at> (a) => (b) {{ b = Softmax<axis : int = @at>(a) }}"""
    across, along = reasons(*(save_model(call.format(axis), f"m{axis}.onnx") for axis in (0, 1)))
    assert ("(Softmax) works across" in across, along) == (True, "")


def test_an_input_without_rows_and_an_engine_that_mixes_them_are_not_batched():
    (why,) = reasons(save_model("g (float[N, 4] x, float[4] k) => (float[N, 4] y) { y = Add(x, k) }"))
    assert why == 'the first axis of "k" is not dynamic'
    (why,) = reasons(doubling(), engine=f"{CLASSES}:Mixer")
    assert "on this engine" in why


def masked():
    """mask[arange(N), arange(x.shape[1])] on a flattened mask, which if too short is read on into the next row."""
    nodes = NUMBERS + "l = Squeeze(len)  places = Range(zero, l, one)  width = Shape<start = 1>(mask)"
    nodes += "  starts = Mul(column, width)  i = Add(starts, places)  flat = Reshape(mask, rest)  y = Gather(flat, i)"
    weights = {name: np.asarray(WEIGHTS[name]) for name in ("at0", "at1", "zero", "one", "rest")}
    return save_model(f"g (float[N, S] x, float[N, S] mask) => (float[N, S] y) {{ {nodes} }}", **weights)


def test_axes_of_one_name_are_checked_to_be_equal_where_the_proof_needs_it():
    flags = ["--engine", "openvino", "--max-batch", 2, "--batch-delay", 10_000]
    with served(masked(), *flags) as server, ThreadPoolExecutor(2) as pool:
        ask = lambda width, fill: server.infer(x=normal(1, 3), mask=np.full((1, width), fill, np.float32))  # noqa: E731
        assert list(pool.map(partial(ask, 3), (1, 2))) == [[[1] * 3], [[2] * 3]]
        assert server.metric("runs_total") == 1
        together = list(pool.map(partial(ask, 2), (1, 2)))
        assert together == [ask(2, 1), ask(2, 2)]
    for target, batch in ("triton", 1), ("docker", 8):
        done = report("package", masked(), "--for", target, "-o", target, "--no-verify")
        assert (done["max_batch"], "equal lengths" in done["why_unbatched"]) == (batch, batch == 1)


def test_one_requests_index_out_of_range_fails_no_other():
    model = save_model("g (int64[N] i) => (float[N, 4] y) { y = Gather(w, i) }", w=WEIGHTS["w"])
    with served(model, "--max-batch", 3, "--batch-delay", 10_000) as server, ThreadPoolExecutor(3) as pool:
        first, bad, last = pool.map(lambda i: server.infer(i=np.int64([i])), (0, 99, 3))
    assert (first, bad[0], last) == (WEIGHTS["w"][:1].tolist(), 400, WEIGHTS["w"][3:].tolist())


def test_no_flag_or_advice_makes_a_batch_without_the_proof():
    model = save_model(
        "g (float[N, 4] x) => (float[N, 4] y) { m = ReduceMax(x)  c = Greater(m, far)  y = Where(c, m, x) }",
        far=np.array(1000, np.float32),
    )
    best = report("advise", model, "--engine", "ort", "--throughput", 10, "--budget", 3, "--json-file", "a.json")[
        "best"
    ]
    assert (best["run"]["batch"], any("m (ReduceMax)" in each for each in best["reasons"])) == (1, True)
    for target in "triton", "kserve":
        done = report("package", model, "--for", target, "-o", target, "--advice", "a.json", "--max-batch", 16)
        assert (done["max_batch"], "m (ReduceMax)" in done["why_unbatched"]) == (1, True)
    with served(doubling(), "--engine", "ort:model=model.onnx", "--max-batch", 16, "--shape", "M=4") as server:
        assert "m (ReduceMax)" in server.report["models"][0]["why_unbatched"]


@pytest.mark.parametrize("first", range(0, int(os.environ.get("ASSAY_ROW_GRAPHS", "120")), 40))
def test_no_random_graph_that_is_batched_answers_differently_in_a_batch(first):
    paths = [row_graphs.random_model(seed, f"g{seed}.onnx") for seed in range(first, first + 40)]
    flags = ["--engine", "ort:threads=1,level=none", "--shape", "x:1x5x4x6"]
    requests = [row_graphs.rows(count, seed=5 * count) for count in (1, 2, 3)]

    def ask(server, name, x):
        status, answer = server.ask(f"/v2/models/{name}/infer", body_of(x=x))
        assert status == 200, (name, answer)
        return answer["outputs"]

    with served(*paths, *flags, "--max-batch", 6, "--batch-delay", 10_000) as server, ThreadPoolExecutor(3) as pool:
        why = {each["name"]: each["why_unbatched"] for each in server.report["models"]}
        batched = [name for name in why if not why[name]]
        together = {name: list(pool.map(partial(ask, server, name), requests)) for name in batched}
        assert server.metric("runs_total") == len(batched)
    # The trial runs must not be what saves the proof.
    assert [each for each in why.items() if each[1].startswith(("on ", "the first axis of an output"))] == []
    print(len(batched), "of", len(paths), "are batched")
    assert 16 <= len(batched) <= 36
    with served(*(f"{name}.onnx" for name in batched), *flags, "--max-batch", 1) as server:
        for name in batched:
            assert together[name] == [ask(server, name, x) for x in requests], name
