"""The Python package's functions."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import assay
from support import DIGITS, PAD_THEN_POOL, ROOT, normal, save_model
from support import assay as program

SUM = "g (float[N, 3] x, float[N, 3] file) => (float[N, 3] y) { y = Sub(x, file) }"


def test_each_command_has_a_function():
    commands = re.findall(r"^  ([a-z]+)  ", program("--help").stdout, re.M)
    assert len(commands) >= 9
    assert all(callable(getattr(assay, command)) for command in commands if command != "completion")


def test_the_package_needs_nothing_else_until_it_is_used():
    script = "import sys, assay; assay.lint(sys.argv[1]); assert not {'numpy', 'onnx', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, DIGITS], check=True)


def test_models_and_tensors_are_taken_from_memory():
    model, a, b = onnx.load(save_model(SUM)), normal(2, 3), normal(2, 3, seed=1)
    tensor = torch.from_numpy(b).requires_grad_()
    for inputs in ({"file": b, "x": a}, [a, b], (torch.from_numpy(a), tensor), {"x": a.T.copy().T, "file": tensor}):
        assert np.array_equal(assay.run(model, inputs=inputs).outputs["y"], a - b)
    several = assay.run(model, "reference", [{"x": a, "file": b}, {"x": b, "file": a}])
    assert np.array_equal(several.samples[1].arrays["y"], b - a)
    assert assay.run(model, shape={"N": 5}, range=(-2, -1)).outputs["y"].shape == (5, 3)
    assert assay.inspect(model, shape={"x": (7, 3)}).flops == 21
    assert list(Path().iterdir()) == [Path("model.onnx")]


def test_a_report_is_typed_and_prints_as_the_program_does():
    report = assay.verify(PAD_THEN_POOL, ["ort", "reference"])
    assert (report.verdict, report.ok, [run.verdict for run in report.runs]) == ("wrong", False, ["wrong", "ok"])
    assert (report.findings[0].nodes, report.findings[0].optimizers) == (["pad", "pool"], ["Pad_Fusion"])
    assert "error[wrong-rewrite]" in str(report)
    assert assay.diff(DIGITS, onnx.load(DIGITS)).identical
    assert assay.lint(DIGITS, "tensorrt:8.6").findings[0].rule == "unsupported-opset"
    assert assay.engines("ort").engines[0].available
    assert assay.conform("reference", op="Relu", type="float32", rounds=1).cells[0].status == "right"
    assert assay.convert(DIGITS, "digits.xml", engine="openvino:precision=f32").verify.verdict == "ok"
    assert assay.inspect(DIGITS, node="conv2d").shown_nodes[0].op == "Conv"


def test_a_bad_call_raises_with_its_cause():
    with pytest.raises(assay.Error, match="No such file") as caught:
        assay.verify("-absent.onnx")
    assert caught.value.cause == "bad-input"
    with pytest.raises(assay.Error, match="--sead"):
        assay.verify(DIGITS, sead=1)
    with pytest.raises(TypeError, match="ModelProto"):
        assay.lint(torch.nn.ReLU())
    with pytest.raises(ValueError, match="output="):
        assay.lint(onnx.load(DIGITS), fix=True)


def test_the_assertions_fail_with_the_report():
    a = normal(4, 4)
    assay.assert_close(torch.from_numpy(a), a * np.float32(1 + 1e-6))
    assay.assert_close(torch.from_numpy(a).bfloat16(), a, rtol=1e-2)
    assay.assert_close([1.0, 2.0], np.array([1.0, 2.0]))
    for other in (a * np.float32(1.001), a[:2], a.astype(np.float64)):
        with pytest.raises(AssertionError, match=r"error\[different-"):
            assay.assert_close(other, a)
    with pytest.raises(AssertionError, match="missing-tensor"):
        assay.assert_close({"a": a}, {"a": a, "b": a})
    assay.assert_verified(DIGITS)
    with pytest.raises(AssertionError, match="pad -> pool"):
        assay.assert_verified(PAD_THEN_POOL)
    with pytest.raises(AssertionError, match="incomplete"):
        assay.assert_verified(DIGITS, "ort:lib=/nowhere.so")


def test_the_examples_in_the_docs_run():
    Path("examples").symlink_to(ROOT / "examples")
    for page in ("reference/python.md", "guides/export.md"):
        exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)), {})
    assert Path("model.onnx").exists()
