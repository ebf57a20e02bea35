"""A page that is written to a file has none of a model's weights, wherever the model keeps them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import assay


def in_attribute(op, domain="ai.onnx.ml", **attributes):
    return [helper.make_node(op, ["x"], ["y"], domain=domain, **attributes)], []


def in_weight(array):
    return [helper.make_node("Mul", ["x", "w"], ["y"])], [numpy_helper.from_array(np.float32(array), "w")]


def in_constant(**attributes):
    return [helper.make_node("Constant", [], ["w"], **attributes), helper.make_node("Mul", ["x", "w"], ["y"])], []


def in_integers(nodes, *weights):
    uses = [helper.make_node("Cast", ["k"], ["w"], to=1), helper.make_node("Mul", ["x", "w"], ["y"])]
    return nodes + uses, weights


def in_branch(secret):
    nodes, _ = in_attribute("Scaler", scale=[secret, 1.0], offset=[0.0, 0.0])
    nodes[0].output[0] = "r"
    branch = helper.make_graph(nodes, "branch", [], [helper.make_tensor_value_info("r", 1, None)])
    return [helper.make_node("If", ["c"], ["y"], then_branch=branch, else_branch=branch)], [
        numpy_helper.from_array(np.array(True), "c")
    ]


# Each takes a number whose digits must not show.
PLACES = {
    "floats": lambda s: in_attribute("LinearRegressor", coefficients=[s, 0.5, s, 0.5], targets=2),
    "many floats": lambda s: in_attribute("LinearRegressor", coefficients=[s] * 40, targets=20),
    "one float": lambda s: in_attribute("Mine", "custom", gain=s),
    "integers": lambda s: in_attribute("Mine", "custom", table=[round(s * 1e6), 1]),
    "strings": lambda s: in_attribute("Mine", "custom", vocabulary=[str(s), "a"]),
    "a blob": lambda s: in_attribute("EPContext", "custom", ep_cache_context=f"{s} " * 20),
    "a tensor": lambda s: in_attribute("Mine", "custom", w=numpy_helper.from_array(np.float32([s]))),
    "a weight": lambda s: in_weight([s, s]),
    "a weight of one value": lambda s: in_weight([s]),
    "a scalar weight": in_weight,
    "a constant's floats": lambda s: in_constant(value_floats=[s, s]),
    "a constant's float": lambda s: in_constant(value_float=s),
    "a table of integers": lambda s: in_integers([], numpy_helper.from_array(np.int64([round(s * 1e6), 1]), "k")),
    "a constant's integers": lambda s: in_integers(
        [helper.make_node("Constant", [], ["k"], value_ints=[round(s * 1e6), 1])]
    ),
    "a constant's integer": lambda s: in_integers([helper.make_node("Constant", [], ["k"], value_int=round(s * 1e6))]),
    "a branch": in_branch,
}


def save(path, nodes, weights):
    ends = [[helper.make_tensor_value_info(name, 1, shape)] for name, shape in (("x", ["N", 2]), ("y", ["N", None]))]
    opsets = [helper.make_opsetid(*each) for each in (("", 18), ("ai.onnx.ml", 3), ("custom", 1))]
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "g", *ends, weights), ir_version=10, opset_imports=opsets), path
    )


@pytest.mark.parametrize("place", PLACES)
def test_no_page_has_them(place):
    save("a.onnx", *PLACES[place](0.734159))
    save("b.onnx", *PLACES[place](0.286411))
    assay("diff", "a.onnx", "b.onnx", "--html", "diff.html", "--json-file", "diff.json", status=None)
    assay("view", "a.onnx", "b.onnx", "--report", "diff.json", "-o", "view.html")
    assay("view", "a.onnx", "-o", "view.dot")
    assay("lint", "a.onnx", "--html", "lint.html", status=None)
    for name in ("diff.html", "view.html", "view.dot", "lint.html"):
        content = Path(name).read_text()
        assert ("73415" in content, "28641" in content) == (False, False), name
    assert '"kind":"changed"' in Path("view.html").read_text()


def test_sizes_and_round_numbers_still_show():
    save("a.onnx", *in_attribute("Mine", "custom", alpha=0.25, pads=[1, 2], mode="reflect"))
    save("b.onnx", *in_attribute("Mine", "custom", alpha=0.5, pads=[1, 3], mode="edge"))
    assay("view", "a.onnx", "b.onnx", "-o", "view.html")
    assert (
        r"alpha is 0.25 in A, and 0.5 in B; mode is \"reflect\" in A, and \"edge\" in B; pads is [1,2] in A, and [1,3]"
        in Path("view.html").read_text()
    )


def test_a_stored_shape_still_shows():
    nodes = [helper.make_node("Concat", ["s", "s"], ["t"], axis=0), helper.make_node("Expand", ["x", "t"], ["y"])]
    save("a.onnx", nodes, [numpy_helper.from_array(np.int64([1234, 2]), "s")])
    assay("view", "a.onnx", "-o", "view.dot")
    assert "[1234,2]" in Path("view.dot").read_text()


def test_an_overflow_does_not_spell_out_the_weight():
    save("a.onnx", *in_weight([734159, 1]))
    assay("verify", "a.onnx", "--engine", "sim:precision=fp16", "--html", "verify.html", status=None)
    content = Path("verify.html").read_text()
    assert ("about 7.34e+05" in content, "7.3416" in content) == (True, False)
