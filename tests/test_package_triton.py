"""The repositories of `assay package --for triton`, against the rules in triton_rules.py. Triton is not started."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support import DIGITS, assay, normal, outputs, report, save_model, stored_output
from triton_rules import full_shapes, load_in_onnxruntime, load_in_openvino, load_in_tensorrt, read_config

PACKED = "out/models/model/1/model.onnx"

# It has a scalar input and a scalar output, an output that declares less than follows from the graph, and one whose
# size has an upper bound. `triton_0` is the first name that the package would give a tensor of its own.
AWKWARD = """g (float[N, M] x, float gain, float[N, 4] w) => (float total, float[A, B] doubled, float[N, K] head)
    <int64[1] start = {0}, int64[1] end = {5}, int64[1] axis = {1}> {
    triton_0 = Mul(x, gain)
    total = ReduceSum<keepdims = 0>(triton_0)
    doubled = Concat<axis = 1>(w, w)
    head = Slice(triton_0, start, end, axis) }"""


def packed(model, *flags):
    done = report("package", model, "--for", "triton", "-o", "out", "--name", "model", *flags)
    return done, read_config("out/models/model/config.pbtxt")


def refusal(model, *flags):
    error = report("package", model, "--for", "triton", "-o", "out", *flags, status=None)["error"]
    assert not Path("out").exists()
    return f"{error['message']} {error['help']}"


@pytest.mark.parametrize(
    ("engine", "load", "path"),
    [
        ("ort", load_in_onnxruntime, PACKED),
        ("openvino:precision=f32", load_in_openvino, PACKED),
        ("tensorrt", load_in_tensorrt, "out/model/model.onnx"),
    ],
    ids=["ort", "openvino", "tensorrt"],
)
def test_each_backend_accepts_the_scalars_and_the_dims(engine, load, path):
    feeds = {"x": normal(2, 7), "gain": np.float32(3), "w": normal(2, 4)}
    np.savez("sample.npz", **feeds)
    _, config = packed(save_model(AWKWARD), "--engine", engine, "--inputs", "sample.npz")
    load(config, path)
    onnx.checker.check_model(path, full_check=True)
    assert full_shapes(config, "input") == {"x": [-1, -1], "gain": [1], "w": [-1, 4]}
    assert full_shapes(config, "output") == {"total": [1], "doubled": [-1, 8], "head": [-1, -1]}
    got = outputs(path, "--inputs", "out/smoke/test_data_set_0")
    np.testing.assert_allclose(got["total"], [3 * feeds["x"].sum()], rtol=1e-5, strict=True)
    np.testing.assert_allclose(stored_output(Path("out/smoke")), got["total"], rtol=1e-5, strict=True)
    np.testing.assert_array_equal(got["head"], 3 * feeds["x"][:, :5])


@pytest.mark.parametrize(
    ("load", "output", "body", "dims"),
    [
        (load_in_onnxruntime, "float[3, K] y", "Relu(x)", [3, -1]),
        (load_in_openvino, "int64[2, K] y", "NonZero(x)", [2, -1]),
        (load_in_openvino, "float y", "ReduceSum<keepdims = 0>(x)", [1]),
        (load_in_tensorrt, "float y", "ReduceSum<keepdims = 0>(x)", [1]),
    ],
    ids=["ort-inferred", "openvino-bounded", "openvino-scalar", "tensorrt-scalar"],
)
def test_the_rules_refuse_the_declared_dims_of_such_a_model(load, output, body, dims):
    config = {"input": [{"name": "x", "dims": [3, 4]}], "output": [{"name": "y", "dims": dims}]}
    with pytest.raises(AssertionError, match=r"'y'"):
        load(config, save_model(f"g (float[3, 4] x) => ({output}) {{ y = {body} }}"))


def test_a_batched_model_keeps_a_dynamic_first_axis_in_every_output():
    graph = """g (float[N, 4] x) => (float[1, 4] y, float[N] most) <float[1, 4] t> {
        t = Relu(x)  y = Neg(t)  most = ReduceMax<keepdims = 0, axes = [1]>(x) }"""
    _, config = packed(save_model(graph, opset=17))
    assert config["max_batch_size"] == 8
    load_in_onnxruntime(config, PACKED)


@pytest.mark.parametrize(("first", "dims"), [("Reshape(x, shape)", [-1, 4]), ("Relu(x)", [-1, -1])])
def test_the_declared_size_of_an_inner_tensor_counts_unless_it_varies(first, dims):
    graph = "g (float[N, M] x, int64[2] shape) => (float[A, B] y) <float[A, 4] t> { t = %s  y = Neg(t) }"
    np.savez("sample.npz", x=normal(2, 4), shape=np.array([2, 4]))
    _, config = packed(save_model(graph % first), "--inputs", "sample.npz", "--no-verify")
    assert full_shapes(config, "output") == {"y": dims}
    load_in_onnxruntime(config, PACKED)


def test_openvino_takes_any_number_of_rows():
    done, config = packed(DIGITS, "--engine", "openvino:precision=f32", "--max-batch", 8)
    assert (done["max_batch"], "dynamic_batching" in config) == (1, False)
    assert "only full batches" in done["why_unbatched"]
    compiled = load_in_openvino(config, PACKED)
    assert [len(compiled(normal(rows, 1, 8, 8))[0]) for rows in (1, 3, 8)] == [1, 3, 8]


@pytest.mark.parametrize(
    ("engine", "port", "words"),
    [
        # openvino_backend, src/openvino_utils.cc, ModelConfigDataTypeToOpenVINOElement
        ("openvino", "double[2]", '"x" is float64'),
        # tensorrt_backend, src/tensorrt_utils.cc, ConvertDataTypeToTrtType
        ("tensorrt", "int16[2]", '"x" is int16'),
        # core, src/model_config_utils.cc, ValidateIOShape
        ("ort", "float[0, 2]", "size 0"),
    ],
)
def test_what_a_backend_cannot_take_is_not_packed(engine, port, words):
    model = save_model(f"g ({port} x) => ({port} y) {{ y = Abs(x) }}")
    assert words in refusal(model, "--engine", engine, "--no-verify")


def test_the_release_reads_the_models_ir_version_and_opset():
    """server, build.py, DEFAULT_TRITON_VERSION_MAP: 25.05 has ONNX Runtime 1.22, which reads IR 10 and opset 22."""

    def model_of(opset):
        model = onnx.load(save_model("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=opset))
        model.ir_version = 14
        onnx.save(model, "model.onnx")
        return "model.onnx"

    assert "convert --opset 26" in refusal(model_of(28))
    assert "Triton 25.06 reads up to opset 22 and IR version 10" in refusal(model_of(23), "--triton-release", "25.06")
    for flags, ir_version in (([], 13), (["--triton-release", "25.06"], 10)):
        assay("package", model_of(22), "--for", "triton", "-o", "out", *flags)
        assert onnx.load(PACKED).ir_version == ir_version
