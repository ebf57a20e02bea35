"""Seeded graphs of the patterns that optimisers look for, and of near misses."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """Each tensor's shape is followed in numbers, at a batch of BATCH, which no other axis has."""

    BATCH = 7

    def __init__(self, seed):
        self.random, self.nodes, self.weights = np.random.default_rng(seed), [], []
        self.shapes = {"x": [self.BATCH, 4, 6, 6]}

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def constant(self, value, dtype=np.float32):
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(self.weights)}"))
        return self.weights[-1].name

    def integers(self, values):
        return self.constant(values, np.int64)

    def normal(self, *shape):
        return self.constant(self.random.standard_normal(shape) / 2)

    def add(self, op, inputs, shape=None, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], f"n{len(self.nodes)}", **attributes))
        if shape is not None:
            self.shapes[name] = list(shape)
        return name

    def unary(self, x, shape):
        return self.add(self.pick(["Relu", "Identity", "Neg", "Tanh", "Dropout", "Abs"]), [x], shape)

    def arithmetic(self, x, shape):
        axis = self.random.integers(len(shape))
        size = shape[axis] if shape[axis] % self.BATCH else 1
        along = self.constant(self.random.uniform(0.5, 2, [size] + [1] * (len(shape) - axis - 1)))
        op = self.pick(["Add", "Sub", "Mul", "Div"])
        other = self.pick([along, along, self.constant(1), self.constant(0.5 if op == "Div" else 0), self.constant(2)])
        return self.add(op, [other, x] if op != "Div" and self.pick([0, 1]) else [x, other], shape)

    def join(self, x, shape):
        other = self.pick([name for name, each in self.shapes.items() if each == shape])
        return self.add(self.pick(["Add", "Mul", "Max"]), [x, other], shape)

    def transpose(self, x, shape):
        order = self.random.permutation(len(shape)).tolist()
        return self.add("Transpose", [x], [shape[axis] for axis in order], perm=order)

    def reshape(self, x, shape):
        axis = int(self.random.integers(len(shape)))
        if len(shape) > 2 and axis > 0:
            new = [*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :]]
            return self.add(
                "Reshape", [x, self.integers([-1 if size % self.BATCH == 0 else size for size in new])], new
            )
        if shape[axis] % 2 or len(shape) > 4:
            return self.add("Reshape", [x, self.add("Shape", [x])], shape)
        sizes = [self.add("Shape", [x], start=i, end=i + 1) for i in range(len(shape))]
        sizes[axis : axis + 1] = [self.add("Div", [sizes[axis], self.integers([2])]), self.integers([2])]
        new = [*shape[:axis], shape[axis] // 2, 2, *shape[axis + 1 :]]
        return self.add("Reshape", [x, self.add("Concat", sizes, axis=0)], new)

    def squeeze(self, x, shape):
        axis = shape.index(1) if 1 in shape and len(shape) > 2 else None
        if axis is not None:
            return self.add("Squeeze", [x, self.integers([axis])], shape[:axis] + shape[axis + 1 :])
        axis = int(self.random.integers(len(shape) + 1))
        return self.add("Unsqueeze", [x, self.integers([axis])], [*shape[:axis], 1, *shape[axis:]])

    def cast(self, x, shape):
        return self.add(
            "Cast", [self.add("Cast", [x], to=self.pick([TensorProto.DOUBLE, TensorProto.FLOAT]))], shape, to=1
        )

    def slice(self, x, shape):
        axis = int(self.random.integers(len(shape)))
        start = self.pick([0, 1]) if shape[axis] % self.BATCH and shape[axis] > 2 else 0
        new = [size - start * (i == axis) for i, size in enumerate(shape)]
        return self.add("Slice", [x, *map(self.integers, ([start], [2**62], [axis]))], new)

    def product(self, x, shape):
        if shape[-1] % self.BATCH == 0:
            return x
        return self.add("MatMul", [x, self.normal(shape[-1], 4)], [*shape[:-1], 4])

    def image(self, x, shape):
        if len(shape) != 4 or any(size % self.BATCH == 0 for size in shape[1:]):
            return x
        if self.pick([0, 1]):
            statistics = [self.normal(shape[1]) for _ in range(3)] + [
                self.constant(self.random.uniform(0.5, 2, shape[1]))
            ]
            return self.add("BatchNormalization", [x, *statistics], shape)
        x = self.add("Pad", [x, self.integers([0, 0, 1, 1] * 2), self.constant(self.pick([0, 0, 1]))])
        op = self.pick(["Conv", "Conv", "MaxPool", "AveragePool"])
        if op != "Conv":
            return self.add(op, [x], shape, kernel_shape=[3, 3])
        return self.add(
            op, [x, self.normal(3, shape[1], 3, 3), self.normal(3)][: self.pick([2, 3])], [shape[0], 3, *shape[2:]]
        )


def random_model(seed, steps=25):
    graph = Graph(seed)
    kinds = [graph.unary, graph.arithmetic, graph.arithmetic, graph.join, graph.transpose, graph.reshape, graph.squeeze]
    kinds += [graph.cast, graph.slice, graph.product, graph.image, graph.image]
    last = "x"
    for _ in range(steps):
        x = last if graph.random.random() < 0.85 else graph.pick(list(graph.shapes))
        last = graph.pick(kinds)(x, graph.shapes[x])
    read = {name for node in graph.nodes for name in node.input}
    ends = [name for name in graph.shapes if name != "x" and (name not in read or graph.random.random() < 0.05)]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * len(graph.shapes[name])) for name in ends
    ]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 4, 6, 6])]
    made = helper.make_graph(graph.nodes, "random", inputs, outputs, graph.weights)
    model = helper.make_model(made, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    onnx.checker.check_model(model, full_check=True)
    return model
