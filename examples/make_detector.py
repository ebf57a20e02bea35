"""Writes detector.onnx and photo.npz: a small detector of YOLO's form with random weights, for the guide to phones."""

import numpy as np
import onnx
from onnx import numpy_helper

GRAPH = """<ir_version: 9, opset_import: ["" : 17]>
detector (float[1, 3, 64, 64] image) => (float[1, 6, 256] boxes) {
    [stem] a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(image, stem)  a_gate = Sigmoid(a)  b = Mul(a, a_gate)
    [down] c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(b, down)  [elu] d = Elu<alpha = 0.5>(c)
    [pool] e = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(d)
    [deep] f = Conv<pads = [1, 1, 1, 1]>(e, deep)  g = Relu(f)
    [up] h = Resize<mode = "nearest", coordinate_transformation_mode = "asymmetric",
        nearest_mode = "floor">(g, "", twice)
    [join] i = Concat<axis = 1>(d, h)  [head] j = Conv(i, head)
    [flat] k = Reshape(j, anchors)  [score] boxes = Sigmoid(k)
}"""
SHAPES = {"stem": (8, 3, 3, 3), "down": (24, 8, 3, 3), "deep": (24, 24, 3, 3), "head": (6, 48, 1, 1)}

generator = np.random.default_rng(0)
arrays = {name: generator.normal(0, 0.2, shape).astype(np.float32) for name, shape in SHAPES.items()}
arrays |= {"twice": np.array([1, 1, 2, 2], np.float32), "anchors": np.array([1, 6, 256])}
model = onnx.parser.parse_model(GRAPH)
model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
onnx.save(model, "detector.onnx")
np.savez("photo.npz", image=generator.uniform(0, 1, (1, 3, 64, 64)).astype(np.float32))
print("wrote detector.onnx and photo.npz")
