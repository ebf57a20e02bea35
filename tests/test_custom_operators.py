"""Operators that only a library of the engine's has."""

import subprocess
from pathlib import Path

import pytest

from support import HELPERS, assay, normal, report, rules, save_model, verify

GRAPH = """g (float[4, 8] x) => (float[4, 8] y) {
    [before] a = MatMul(x, w)  [flip] b = custom.Flip(a)  [after] c = MatMul(b, v)  y = Tanh(c) }"""

EXTENSION = """
#include <openvino/frontend/onnx/extension/op.hpp>
#include <openvino/op/negative.hpp>
using Flip = ov::frontend::onnx::OpExtension<ov::op::v0::Negative>;
OPENVINO_CREATE_EXTENSIONS(std::vector<ov::Extension::Ptr>({std::make_shared<Flip>("Flip", "custom")}));
"""


def openvino_extension():
    libraries = Path(report("engines", "--engine", "openvino")["engines"][0]["library"]).parent
    Path("flip.cpp").write_text(EXTENSION)
    needed = [*libraries.glob("libopenvino.so*"), *libraries.glob("libopenvino_onnx_frontend.so*")]
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{libraries.parent / 'include'}", f"-Wl,-rpath,{libraries}"]
    subprocess.run(["c++", *flags, "flip.cpp", *needed, "-o", "flip.so"], check=True)
    return "openvino:precision=f32,extension=flip.so"


@pytest.mark.parametrize("name", ["ort", "openvino"])
def test_a_trusted_node_lets_the_rest_of_the_model_be_judged(name):
    weights = {"w": normal(8, 8), "v": normal(8, 8, seed=1)}
    model = save_model(GRAPH, **weights)
    (finding, *_) = verify(model, "--engine", name + (":precision=f32" if name == "openvino" else ""), status=3)[
        "findings"
    ]
    assert (finding["rule"], "extension=" in finding["help"]) == ("unknown-operator", True)

    engine = f"ort:extension={HELPERS / 'libcustom_op.so'}" if name == "ort" else openvino_extension()
    run = verify(model, "--engine", engine, status=3)
    assert (rules(run), "--trust" in run["findings"][0]["help"]) == ([("warning", "node-not-judged", ["flip"])], True)

    for spelling in ("Flip", "custom.Flip", "custom", "flip"):
        run = verify(model, "--engine", engine, "--trust", spelling)
        assert (rules(run), run["nodes_judged"]) == ([("note", "trusted-node", ["flip"])], 3)

    weights["v"][0] *= 1.001
    other = save_model(GRAPH, "other.onnx", **weights)
    run = verify(model, "--engine", f"{engine},model={other}", "--trust", "Flip", status=1)
    assert rules(run)[0] == ("error", "wrong-node", ["after"])
    assert run["findings"][0]["effects"][0]["output"] == "y"


def test_trusting_what_is_not_there_or_all_there_is_does_not_pass():
    model = save_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    assert "no such operator" in assay("verify", model, "--trust", "Flip", status=2).stderr
    assert verify(model, "--trust", "Relu", status=3)["nodes_judged"] == 0
