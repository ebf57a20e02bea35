"""Models and data for the tests of `assay quantize`."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import assay as package
from support import normal, report, save_model

ANY = ["--max-drop", "100%", "--no-verify"]


def residual(path="model.onnx", opset=17, batch="n", **changed):
    graph = f"""g (float[{batch}, 3, 12, 12] x) => (float[{batch}, 10] y) {{
        [stem] a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
        [norm] b = BatchNormalization(a, scale, b1, b1, scale)
        c = Relu(b)
        [pool] d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
        [block_1] e = Conv<pads = [1, 1, 1, 1]>(d, w2)
        f = Relu(e)
        [block_2] h = Conv(f, w3, b1)
        [sum] i = Add(h, d)
        j = Relu(i)
        k = Flatten(j)
        [head] y = Gemm<transB = 1>(k, w4, b4)
    }}"""
    head = normal(10, 16, 36, seed=4, scale=0.05)
    weights = {
        "w1": normal(16, 3, 3, 3, seed=1, scale=0.2),
        "b1": normal(16, scale=0.1),
        "scale": np.full(16, 1.5, np.float32),
        "w2": normal(16, 16, 3, 3, seed=2, scale=0.1),
        "w3": normal(16, 16, 1, 1, seed=3, scale=0.2),
        "w4": (head - head.mean(2, keepdims=True)).reshape(10, -1),
        "b4": normal(10, scale=0.1),
    }
    return save_model(graph, path, opset, **weights | changed)


def uneven():
    """The channels before its depthwise layer differ a thousandfold."""
    graph = """g (float[n, 3, 12, 12] x) => (float[n, 16, 8, 8] y) {
        [first] a = Conv(x, w1)  b = Relu(a)
        [depthwise] c = Conv<group = 16>(b, w2)  d = Relu(c)
        [last] y = Conv(d, w3)
    }"""
    sizes = np.geomspace(1, 1000, 16, dtype=np.float32)[:, None, None, None]
    return save_model(
        graph, w1=normal(16, 3, 3, 3) * sizes, w2=normal(16, 1, 3, 3, seed=1) / sizes, w3=normal(16, 16, 1, 1, seed=2)
    )


def encoder():
    graph = """g (int64[n, seq] ids) => (float[n, seq, 128] y) {
        [embed] x = Gather(table, ids)
        [up] a = MatMul(x, w1)  b = Add(a, b1)  c = Relu(b)
        [down] d = MatMul(c, w2)
        t = Transpose<perm = [0, 2, 1]>(d)
        [scores] s = MatMul(d, t)  p = Softmax(s)
        [mix] m = MatMul(p, x)
        y = Add(m, d)
    }"""
    np.save("ids.npy", np.random.default_rng(0).integers(0, 600, (200, 8)))
    weights = {"w1": normal(128, 256, seed=1, scale=0.08), "w2": normal(256, 128, seed=2, scale=0.06)}
    return save_model(graph, opset=17, table=normal(600, 128), b1=normal(256, scale=0.1), **weights)


def images(count=400, seed=0):
    return normal(count, 3, 12, 12, seed=seed)


def stack(count=400):
    np.save("x.npy", images(count))
    return "x.npy"


def computed(model, array):
    """By ONNX's own evaluator, which has DequantizeLinear only from opset 19. ONNX Runtime runs its own operators."""
    loaded = onnx.load(model)
    if any(node.domain == "com.microsoft" for node in loaded.graph.node):
        [result] = package.run(model, inputs={loaded.graph.input[0].name: array}).samples[0].arrays.values()
        return result
    if loaded.opset_import[0].version < 19:
        loaded.opset_import[0].version = 19
    return ReferenceEvaluator(loaded).run(None, {loaded.graph.input[0].name: array})[0]


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(a)


def quantize(model, *flags, **options):
    return report("quantize", model, "-o", "out.onnx", *flags, **options)


def weights_of(path="out.onnx"):
    return {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}


def said(whole):
    return {finding["rule"]: finding["message"] for finding in whole["findings"]}


def in_float(whole):
    return {each["node"]: each["reason"] for each in whole["in_float"]}
