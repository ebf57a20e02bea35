"""Faults that `conform` has found, each written out by hand from ONNX's text.

The engine's own Python package must show each, with no assay in between. Run this file to see them.
"""

import json
import math
import subprocess
import sys

import numpy as np
import onnx
import pytest

from support import WITH_ORT, verify

INT_MAX = 2**63 - 1


def lstm_with_peepholes():
    """One step from x = 1 and c = 1, with all weights 0 and all peepholes 1: gates are sigmoid(P * c), and g is 0."""
    cell = 1 / (1 + math.exp(-1))
    return [[[[math.tanh(cell) / (1 + math.exp(-cell))]]]]


# engine, opset, graph, inputs, the right output, and what ONNX says.
FAULTS = {
    "gather-of-strings": (
        "ort", 13, "(string[1,2] x) => (string[2] y) <int64 i = {0}> { y = Gather(x, i) }",
        [[["a", "b"]]], ["a", "b"], "output[j] = data[indices, j]",
    ),
    "same-padding-forgets-dilation": (
        "ort", 22, """(float[1,1,3] x) => (float[1,1,n] y) {
            y = MaxPool<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">(x) }""",
        [[[[1, 2, 3]]]], [[[2, 3, 2]]], "output_spatial_shape[i] = ceil(input_spatial_shape[i] / strides...)",
    ),
    "slice-backwards-to-int-max": (
        "ort", 13, f"""(float[3] x) => (float[n] y) <int64[1] s = {{2}}, int64[1] e = {{{INT_MAX}}}, int64[1] a = {{0}},
            int64[1] t = {{-1}}> {{ y = Slice(x, s, e, a, t) }}""",
        [[1, 2, 3]], [], "for negative stepping, ends[i] is clamped to [-1, dims[axes[i]] - 1]",
    ),
    "window-of-complex-stft": (
        "ort", 17, """(float[1,2,2] x) => (float[1,1,2,2] y) <int64 one = {1}, float[2] w = {1, 2}>
            { y = STFT<onesided = 0>(x, one, w) }""",
        [[[[1, 1], [1, 1]]]], [[[[3, 3], [-1, -1]]]], "the transform of each frame times the window",
    ),
    "float8-minus-zero-is-true": (
        "ort", 21, "(float[1] x) => (bool[1] y) { narrow = Cast<to = 19>(x)  y = Cast<to = 9>(narrow) }",
        [[-1e-30]], [False], "casting from floating point to bool: +/- 0.0 to False",
    ),
    "negative-axis-of-empty-reduction": (
        "ort", 13, "(float[2,0] x) => (float[2,n] y) <int64[1] a = {-1}> { y = ReduceSum(x, a) }",
        [[[], []]], [[0], [0]], "reduction over an empty set of values yields 0",
    ),
    "split-to-sequence-heeds-keepdims": (
        "ort", 11, """(float[1] x) => (int64[n] y) <int64 two = {2}, int64 first = {0}> {
            parts = SplitToSequence<keepdims = 0>(x, two)  part = SequenceAt(parts, first)  y = Shape(part) }""",
        [[5]], [1], "if input 'split' is specified, this attribute is ignored",
    ),
    "infinity-quantised-to-zero": (
        "ort", 21, "(float16[2] x, float16 scale) => (uint8[2] y) { y = QuantizeLinear(x, scale) }",
        [[1, math.inf], 1], [1, 255], "y = saturate((x / y_scale) + y_zero_point)",
    ),
    "top-k-of-no-rows-crashes": (
        "ort", 11, "(float[0,1] x) => (float[0,1] y) <int64[1] k = {1}> { y, i = TopK(x, k) }",
        [np.zeros((0, 1))], [], "the shape [a_0, ..., k, ..., a_{n-1}]",
    ),
    "batch-norm-folded-across-a-transpose": (
        "ort", 17, """(float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 0, 0, 1}, float[2] g = {1, 10},
            float[2] zero = {0, 0}, float[2] one = {1, 1}> { m = MatMul(x, w)  t = Transpose(m)
            y = BatchNormalization<epsilon = 0.0>(t, g, zero, zero, one) }""",
        [[[1, 2], [3, 4]]], [[1, 30], [2, 40]], "scale is a tensor of shape (C), which is axis 1",
    ),
    "range-the-wrong-way": (
        "openvino", 11, "(float a, float b) => (float[n] y) <float step = {1}> { y = Range(a, b, step) }",
        [3, 1], [], "number_of_elements = max(ceil((limit - start) / delta), 0)",
    ),
    "lstm-ignores-peepholes": (
        "openvino", 14, """(float[1,1,1] x) => (float[1,1,1,1] y)
            <float[1,4,1] w = {0, 0, 0, 0}, float[1,3] p = {1, 1, 1}>
            { y = LSTM<hidden_size = 1>(x, w, w, "", "", x, x, p) }""",
        [[[[1]]]], lstm_with_peepholes(), "it = f(Xt*(Wi^T) + Ht-1*(Ri^T) + Pi (.) Ct-1 + Wbi + Rbi)",
    ),
    "loop-runs-though-false": (
        "openvino", 16, """(bool go, float[1] x) => (float[m,1] y) <int64 n = {1}> { last, y = Loop<body = body
            (int64 i, bool c, float[1] s) => (bool d, float[1] t, float[1] each) {
                d = Identity(c)  t = Add(s, s)  each = Identity(s) }>(n, go, x) }""",
        [False, [1]], [], "for (int i=0; i < trip_count && cond; ++i)",
    ),
    "lrn-of-even-size": (
        "openvino", 13, "(float[1,2,1,1] x) => (float[1,2,1,1] y) { y = LRN<size = 2, alpha = 2.0, beta = 1.0>(x) }",
        [[[[[1]], [[1]]]]], [[[[1 / 3]], [[1 / 2]]]], "c - floor((size - 1) / 2) <= i <= c + ceil((size - 1) / 2)",
    ),
    "softmax-lookalike-fused": (
        "openvino", 13, """(float[2,2] x) => (float[2,2] y) <int64[1] a = {1}> {
            e = Exp(x)  s = ReduceSum<keepdims = 0>(e, a)  y = Div(e, s) }""",
        [np.log([[1, 1], [1, 3]])], [[1 / 2, 1 / 4], [1 / 2, 3 / 4]], "Div broadcasts as numpy does",
    ),
    "normal-draws-are-not-normal": (
        "openvino", 13, """(float[20000] x) => (float y) <float low = {-1.5}> {
            d = RandomNormalLike(x)  b = Less(d, low)  f = Cast<to = 1>(b)  y = ReduceMax<keepdims = 0>(f) }""",
        [np.zeros(20000)], 1, "values drawn from a normal distribution",
    ),
}  # fmt: skip


def model_and_inputs(name):
    _, opset, graph, inputs, *_ = FAULTS[name]
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> fault {graph}')
    onnx.checker.check_model(model, full_check=True)
    types = [onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type) for each in model.graph.input]
    return model, {each.name: np.array(x, t) for each, x, t in zip(model.graph.input, inputs, types, strict=True)}


def run_on_its_engine(name):
    model, feeds = model_and_inputs(name)
    if FAULTS[name][0] == "ort":
        import onnxruntime

        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]
    sys.modules["openvino.tools.ovc"] = None  # which would send telemetry
    import openvino

    core = openvino.Core()
    return core.compile_model(core.read_model(model.SerializeToString()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(
        feeds
    )[0]


def result_of(name):
    """In a process of its own. None if that crashes."""
    done = subprocess.run([sys.executable, __file__, name], env=WITH_ORT, capture_output=True, text=True, check=False)
    assert done.returncode <= 0, done.stderr
    return json.loads(done.stdout) if done.returncode == 0 else None


@pytest.mark.parametrize("name", FAULTS)
def test_the_engine_departs_from_onnx_and_verify_says_so(name):
    engine, *_, right, _ = FAULTS[name]
    got = result_of(name)
    assert (got is None) == name.endswith("crashes")
    is_text = name.endswith("strings")
    assert np.shape(got) != np.shape(right) or (got != right if is_text else not np.allclose(got, right, atol=1e-3))

    model, feeds = model_and_inputs(name)
    onnx.save(model, "model.onnx")
    for index, (key, array) in enumerate(feeds.items()):
        onnx.save_tensor(onnx.numpy_helper.from_array(array, key), f"input_{index}.pb")
    spec = "ort" if engine == "ort" else "openvino:precision=f32"
    assert verify("model.onnx", "--inputs", ".", "--engine", spec, status=1)["verdict"] == "wrong"


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(run_on_its_engine(sys.argv[1]).tolist()))
    else:
        for key, (engine, *_, right, words) in FAULTS.items():
            print(f"{key}: {engine} gives {result_of(key)}, and should give {right}: {words}")
