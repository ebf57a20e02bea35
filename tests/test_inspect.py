"""`assay inspect`."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support import DIGITS, assay, normal, outputs, report, save_model

GRAPH = """g (float[batch, 8] x) => (float[?, ?] y) {
    [wide] h = MatMul(x, w)  [act] r = Relu(h)  [sum] s = Add(h, r)  [narrow] m = MatMul(s, v)
    n = Shape<end = 1>(x)  t = Concat<axis = 0>(n, rest)  [out] y = Reshape(m, t) }"""


@pytest.fixture
def model():
    return save_model(GRAPH, w=normal(8, 100), v=normal(100, 2), rest=np.array([-1]))


def test_the_figures_are_those_worked_out_by_hand(model):
    found = report("inspect", model, "--shape", "batch=3")
    assert (found["nodes"], found["parameters"], found["weight_bytes"]) == (7, 1000, 4000)
    assert found["flops"] == 3 * (1600 + 100 + 100 + 400)
    assert found["operators"][0] == {"op": "MatMul", "nodes": 2, "parameters": 1000, "flops": 6000}
    assert (found["peak"]["bytes"], found["peak"]["node"]) == (3 * 4 * (300 + 8), "sum")
    assert [each["name"] for each in found["peak"]["alive"]] == ["h", "r", "s", "x"]


def test_shapes_are_in_symbols(model):
    found = report("inspect", model)
    assert (found["outputs"][0]["shape"], found["unknown_shapes"]) == (["batch", 2], [])
    assert found["symbolic_flops"] == "2200*batch"
    listing = assay("inspect", model, "--ir").stdout
    assert "  h: float32[batch,100] = MatMul(x, w: float32[8,100])  # wide\n" in listing
    assert "  t: int64[2] = Concat(n, [-1], axis=0) is [batch,-1]\n" in listing


def test_a_size_that_the_data_decides_is_said_to_be_unknown():
    save_model("g (float[4] x) => (float[1, ?] y) { i = NonZero(x) y = Cast<to = 1>(i) }")
    found = report("inspect", "model.onnx")
    assert (found["unknown_shapes"], found["uncounted"], found["peak"]["unsized"]) == (["i", "y"], ["y"], 2)


def test_a_node_and_a_tensor_are_shown(model):
    x = normal(5, 8)
    np.save("x.npy", x)
    found = report("inspect", model, "--node", "wide", "--tensor", "w", "--tensor", "act", "--inputs", "x.npy")
    assert found["shown_nodes"][0]["flops"] == "1600*batch"
    for shown, values in zip(found["shown_tensors"], (normal(8, 100), np.maximum(x @ normal(8, 100), 0)), strict=True):
        assert (shown["max"], shown["mean"], shown["std"]) == pytest.approx(
            (values.max(), values.mean(), values.std()), 1e-4
        )
        assert (shown["zeros"], shown["histogram"]) == ((values == 0).sum(), np.histogram(values, 16)[0].tolist())
    assert 'did you mean "narrow"?' in assay("inspect", model, "--node", "narow", status=2).stderr
    assert "pads = [1,1,1,1]" in assay("inspect", DIGITS, "--node", "conv2d").stdout


def test_a_part_is_cut_out_and_computes_what_it_did(model):
    found = report("inspect", model, "--from", "h", "--to", "narrow", "-o", "part.onnx")
    assert (found["nodes"], found["inputs"]) == (3, [{"name": "h", "dtype": "float32", "shape": ["batch", 100]}])
    onnx.checker.check_model("part.onnx", full_check=True)
    h = normal(2, 100)
    np.save("h.npy", h)
    assert np.allclose(
        outputs("part.onnx", "--inputs", "h.npy")["m"], (h + np.maximum(h, 0)) @ normal(100, 2), atol=1e-4
    )
    assert [each["name"] for each in report("inspect", model, "--from", "narrow", "-o", "end.onnx")["inputs"]] == [
        "s",
        "x",
    ]
    assert "does not depend" in assay("inspect", model, "--from", "s", "--to", "r", "-o", "no.onnx", status=2).stderr
    assert not Path("no.onnx").exists()


def test_a_model_without_its_weights_is_described_and_its_strings_stay_text(model):
    proto = onnx.load(model)
    proto.metadata_props.add(key="author", value="\x1b[31mred")
    onnx.save(proto, "bare.onnx", save_as_external_data=True, location="weights.bin")
    Path("weights.bin").unlink()
    printed = assay("inspect", "bare.onnx").stdout
    assert "missing-data" in printed
    assert "1 k float32" in printed
    assert "\x1b" not in printed
    assert "weights.bin" in assay("inspect", "bare.onnx", "--tensor", "w", status=2).stderr
