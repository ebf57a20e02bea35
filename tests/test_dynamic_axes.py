"""`optimize` and `convert` assume nothing about a dynamic axis that the file does not say."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from support import PATIENCE, ROOT, WITH_ORT, normal, outputs, report, save_model

AREA = """g (float[a, 3, a, a] x) => (int64[1] y) { s = Shape(x) h = Gather(s, i2) w = Gather(s, i3) y = Mul(h, w) }"""
INTEGERS = {f"i{i}": np.array([i]) for i in range(4)} | {"last": np.array([-1])}


def saved(graph, opset=20):
    return save_model(graph, opset=opset, **{name: value for name, value in INTEGERS.items() if name in graph})


def named(graph, name):
    model = onnx.load(saved(graph))
    for dim in (dim for each in model.graph.input for dim in each.type.tensor_type.shape.dim):
        if dim.dim_param:
            dim.dim_param = name
    onnx.save(model, "model.onnx")
    return model


def result_of(model, **feeds):
    np.savez("feeds.npz", **feeds)
    return outputs(model, "--engine", "ort:level=none", "--inputs", "feeds.npz")["y"]


def operators():
    return [node.op_type for node in onnx.load("out.onnx").graph.node]


@pytest.mark.parametrize("name", ["None", "dynamic", "Dynamic", "-1", "?", "unk", "<unk>", "*", " ", "dynamic_axes"])
def test_axes_with_a_placeholder_for_a_name_are_not_equal(name):
    model = named(AREA, name)
    report("optimize", "model.onnx", "-o", "out.onnx")
    assert result_of("out.onnx", x=normal(1, 3, 4, 8)) == 32
    assert onnx.load("out.onnx").graph.input == model.graph.input


@pytest.mark.parametrize("name", ["side", "unk__12", "N", "边"])
def test_axes_of_one_real_name_are_equal(name):
    named(AREA, name)
    assert report("optimize", "model.onnx", "-o", "out.onnx")["applied"]["share-sizes"] > 0
    assert operators() == ["Shape", "Mul"]


def test_a_shape_for_one_input_does_not_spread_through_a_placeholder():
    named("g (float[a, 2] x, float[a, 2] z) => (float[?, 2] y) { y = Concat<axis = 0>(x, z) }", "None")
    assert outputs("model.onnx", "--shape", "x:5x2")["y"].shape == (6, 2)
    assert outputs("model.onnx", "--shape", "None=5")["y"].shape == (10, 2)


def test_an_axis_without_a_name_is_not_taken_for_one_that_is_called_after_its_place():
    saved("g (float[?, x_0] x) => (int64[1] y) { a = Shape<end = 1>(x) b = Shape<start = 1>(x) y = Sub(a, b) }")
    report("optimize", "model.onnx", "-o", "out.onnx")
    assert result_of("out.onnx", x=normal(5, 2)) == 3


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("s = Shape<start = 1>(x) y = Max(s, i1)", 1),
        ("s = Shape<start = 1>(x) y = Min(s, i1)", 0),
        ("c = Slice(x, last, i3, i1) y = Shape<start = 1>(c)", 0),
        ("r = ReduceSum(x, i1) t = Transpose(r) a = Add(x, t) s = Shape<start = 1>(a) y = Max(s, i0)", 0),
    ],
)
def test_a_guard_for_an_empty_cache_stays(nodes, expected):
    report("optimize", saved(f"g (float[B, past] x) => (int64[1] y) {{ {nodes} }}"), "-o", "out.onnx", "--no-verify")
    assert result_of("model.onnx", x=normal(1, 0)) == result_of("out.onnx", x=normal(1, 0)) == expected


def test_a_reshape_gets_a_minus_one_only_if_no_other_size_can_be_0():
    graph = "g (float[B, S, 4] x) => (float[?, ?] y) { b = Shape<end = 1>(x) s = Shape<start = 1, end = 2>(x) %s }"
    report(
        "optimize",
        saved(graph % "n = Mul(s, i2) m = Mul(n, i2) t = Concat<axis = 0>(b, m) y = Reshape(x, t)"),
        "-o",
        "out.onnx",
    )
    assert result_of("out.onnx", x=normal(0, 3, 4)).shape == (0, 12)
    # This model fails on an empty batch as it is.
    report("optimize", saved(graph % "t = Concat<axis = 0>(b, last) y = Reshape(x, t)"), "-o", "out.onnx")
    assert operators() == ["Reshape"]


def test_an_older_opset_keeps_a_size_of_0():
    graph = "g (float[B, S] x) => (float[S, B] y) { t = Transpose(x) s = Shape(t) y = Reshape<allowzero = 1>(x, s) }"
    report("convert", saved(graph), "--opset", 13, "-o", "out.onnx")
    assert result_of("out.onnx", x=normal(2, 0)).shape == (0, 2)
    np.testing.assert_array_equal(result_of("out.onnx", x=normal(2, 3)), normal(2, 3).reshape(3, 2))


def test_attention_over_a_cache_that_may_be_empty_stays_written_out():
    graph = """g (float[1, 2, 1, 8] q, float[1, 2, past, 8] k) => (float[1, 2, 1, 8] y) {
        t = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, t) p = Softmax(s) y = MatMul(p, k) }"""
    assert "no keys" in report("optimize", saved(graph, 23), "-o", "out.onnx")["not_applied"][0]["reason"]
    assert not result_of("out.onnx", q=normal(1, 2, 1, 8), k=normal(1, 2, 0, 8)).any()


def test_random_graphs_keep_their_results_with_empty_axes():
    command = [sys.executable, ROOT / "tests/empty_axes.py", "0", "40"]
    done = subprocess.run(command, env=os.environ | WITH_ORT, capture_output=True, timeout=300 * PATIENCE, check=True)
    found = json.loads(done.stdout)
    assert found["wrong"] == []
    for name in ("optimize", "convert --opset 13", "convert --opset 21", "convert --to fp16"):
        assert (found["counts"][f"{name}: empty"] >= 100, found["counts"][f"{name}: filled"] >= 60) == (True, True)
