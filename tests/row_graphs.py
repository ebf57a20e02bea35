"""Seeded graphs that move the batch axis about, and now and then work across it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

BATCH, LENGTH = 7, 5  # No other axis has a multiple of either.
OPSET = 20


def rows(count, seed):
    """Whole numbers, so that no tie depends on rounding, and of another range for each seed."""
    return np.random.default_rng(seed).integers(-3 - seed, 4 + 2 * seed, (count, LENGTH, 4, 6)).astype(np.float32)


class Graph:
    """Each node is run as it is added, on a batch and on one row. A step that fails on either is taken back."""

    def __init__(self, seed):
        self.random, self.nodes, self.weights = np.random.default_rng(seed), [], []
        self.runs = [{"x": rows(count, 0)} for count in (BATCH, 1)]
        self.tensors = ["x"]

    def pick(self, *items):
        return items[self.random.integers(len(items))]

    def shape(self, x):
        return list(self.runs[0][x].shape)

    def axis(self, x):
        """Mostly one without the rows, and counted from either end."""
        shape = self.shape(x)
        free = [i for i, size in enumerate(shape) if size % BATCH]
        return self.pick(*free if free and self.random.random() < 0.7 else range(len(shape))) - self.pick(0, len(shape))

    def constant(self, value, dtype=np.int64):
        name = f"c{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        for run in self.runs:
            run[name] = np.asarray(value, dtype)
        return name

    def numbers(self, *shape):
        return self.constant(self.random.integers(-2, 3, shape), np.float32)

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        node = helper.make_node(op, inputs, names, f"n{len(self.nodes)}", **attributes)
        for run in self.runs:
            results = ReferenceEvaluator(node, opsets={"": OPSET}).run(
                None, {name: run[name] for name in inputs if name}
            )
            run.update(zip(names, map(np.asarray, results), strict=True))
        self.nodes.append(node)
        return names[0]

    def size(self, x, axis):
        return self.add("Gather", self.add("Shape", x), self.constant([axis]))

    def sizes(self, x):
        return [self.size(x, axis) for axis in range(len(self.shape(x)))]

    def count(self, size):
        return self.add("Range", self.constant(0), self.add("Squeeze", size, self.constant([0])), self.constant(1))

    def floats(self, x):
        return self.add("Cast", x, to=TensorProto.FLOAT)

    def reshaped(self, x, sizes):
        return self.add("Reshape", x, self.add("Concat", *sizes, axis=0))

    def join(self, x):
        return self.add(self.pick("Add", "Max", "Sub"), x, self.pick(*self.tensors))

    def offset(self, x):
        shape = [size if size % BATCH and size % LENGTH else 1 for size in self.shape(x)]
        return self.add(self.pick("Add", "Mul"), x, self.numbers(*shape[self.random.integers(len(shape)) :]))

    def transpose(self, x):
        return self.add("Transpose", x, perm=self.random.permutation(len(self.shape(x))).tolist())

    def merge(self, x):
        sizes, at = self.sizes(x), self.random.integers(len(self.shape(x)) - 1)
        sizes[at : at + 2] = [self.pick(self.constant([-1]), self.add("Mul", sizes[at], sizes[at + 1]))]
        return self.reshaped(x, sizes)

    def divide(self, x):
        sizes, at = self.sizes(x), self.random.integers(len(self.shape(x)))
        factor = self.pick(self.constant([2]), self.size("x", 0), self.size("x", 0), self.size("x", 1))
        sizes[at : at + 1] = [factor, self.pick(self.constant([-1]), self.add("Div", sizes[at], factor))][
            :: self.pick(1, -1)
        ]
        return self.reshaped(x, sizes)

    def reinterpret(self, x):
        sizes, at = self.sizes(x), self.random.integers(len(self.shape(x)) - 1)
        sizes[at : at + 2] = sizes[at + 1], sizes[at]
        return self.reshaped(x, sizes)

    def regroup(self, x):
        if self.pick(0, 1):
            return self.add("Flatten", x, axis=self.axis(x))
        return self.add("Unsqueeze", x, self.constant([self.axis(x)]))

    def reduce(self, x):
        axes = self.pick(*[[self.axis(x)]] * 5, [])
        less = self.add(self.pick("ReduceMax", "ReduceSum"), x, self.constant(axes), keepdims=self.pick(1, 1, 0))
        return self.add("Sub", x, less) if not axes or self.pick(0, 1, 1) else less

    def along(self, x):
        axis = self.axis(x)
        return self.pick(
            lambda: self.add("Hardmax", x, axis=axis),
            lambda: self.add("CumSum", x, self.constant(axis), reverse=self.pick(0, 1)),
            lambda: self.add("Add", x, self.floats(self.add("ArgMax", x, axis=axis))),
            lambda: self.add("TopK", x, self.size(x, axis), axis=axis, outputs=2),
            lambda: self.add("Trilu", x) if len(self.shape(x)) > 1 else x,
        )()

    def shift(self, x):
        axis = self.constant([self.axis(x)])
        padded = self.add("Pad", x, self.constant([self.pick(1, 2), 0]), "", axis)
        return self.add("Slice", padded, self.constant([0]), self.add("Gather", self.add("Shape", x), axis), axis)

    def slice(self, x):
        start, end, step = self.pick((0, 2**62, 1), (0, 2, 1), (-1, -(2**62), -1), (0, 2**62, 2), (-1, 2**62, 1))
        return self.add("Slice", x, *(self.constant([each]) for each in (start, end, self.axis(x), step)))

    def repeat(self, x):
        if self.pick(0, 1):
            return self.add("Concat", x, self.pick(x, *self.tensors), axis=self.axis(x))
        repeats = [1] * len(self.shape(x))
        repeats[self.axis(x)] = 2
        return self.add("Tile", x, self.constant(repeats))

    def product(self, x):
        *stack, before, last = range(len(self.shape(x)))
        return self.pick(
            lambda: self.add("MatMul", x, self.numbers(self.shape(x)[last], 4)),
            lambda: self.add("MatMul", self.numbers(2, self.shape(x)[before]), x),
            lambda: self.add("MatMul", x, self.add("Transpose", x, perm=[*stack, last, before])),
            lambda: self.add("Einsum", x, x, equation=self.pick("...ab,...ab->...a", "...ab,...ac->...bc")),
        )()

    def gather(self, x):
        axis = self.axis(x)
        if self.pick(0, 1):
            return self.add("Gather", x, self.constant(self.pick(0, [0, -1], [[-1]])), axis=axis)
        return self.add("Add", x, self.add("GatherElements", x, self.add("ArgMax", x, axis=axis), axis=axis))

    def own_rows(self, x):
        """x[arange(batch)], or a near miss."""
        numbers = self.count(self.size(x, 0))
        numbers = self.pick(
            numbers, numbers, numbers, self.add("Neg", numbers), self.add("Div", numbers, self.constant(2))
        )
        if self.pick(0, 1):
            return self.add("Gather", x, numbers)
        numbers = self.add("Unsqueeze", numbers, self.constant([1]))
        if self.pick(0, 1):
            first = self.add("Expand", self.constant(0), self.add("Shape", numbers))
            return self.add("GatherND", x, self.add("Concat", numbers, first, axis=-1))
        within = self.add("Sub", self.count(self.size(x, 1)), self.constant(1))
        within = self.pick(within, self.count(self.size(x, 1)), self.count(self.size(x, 1)))
        flat = self.add("Add", self.add("Mul", numbers, self.size(x, 1)), within)
        return self.add("Gather", self.add("Flatten", x, axis=2), flat)

    def by_size(self, x):
        axis = self.axis(x)
        size = self.size(x, axis)
        if self.pick(0, 1):
            return self.add("Add", x, self.floats(self.pick(size, self.add("Min", size, self.constant([3])))))
        after = len(self.shape(x)) - 1 - axis % len(self.shape(x))
        return self.add("Add", x, self.floats(self.reshaped(self.count(size), [size, self.constant([1] * after)])))

    def spread(self, x):
        sizes = self.add("Shape", self.pick(*self.tensors))
        filled = self.add("Expand", self.numbers(1), sizes) if self.pick(0, 1) else self.add("ConstantOfShape", sizes)
        return self.add("Add", x, filled)

    def step(self, kind):
        count = len(self.nodes)
        try:
            made = kind(self.tensors[-1])
            if not (0 < len(self.shape(made)) < 6 and 0 < self.runs[0][made].size < 50_000):
                raise ValueError
            self.tensors.append(made)
        except (ValueError, IndexError, RuntimeError, TypeError, AssertionError):
            del self.nodes[count:]

    def batch_first(self, x):
        shape = self.shape(x)
        order = sorted(range(len(shape)), key=lambda axis: shape[axis] % BATCH > 0)
        return self.reshaped(self.add("Transpose", x, perm=order), [self.size("x", 0), self.constant([-1])])


def random_model(seed, path):
    graph = Graph(seed)
    kinds = [graph.join, graph.offset, graph.transpose, graph.transpose, graph.merge, graph.divide, graph.reinterpret]
    kinds += [graph.regroup, graph.reduce, graph.along, graph.shift, graph.slice, graph.repeat, graph.product]
    kinds += [graph.gather, graph.own_rows, graph.by_size, graph.spread]
    while len(graph.tensors) < 3 + seed % 5:
        graph.step(graph.pick(*kinds))
    graph.step(graph.batch_first)
    last = graph.tensors[-1]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", graph.pick(LENGTH, "length"), 4, 6])]
    outputs = [helper.make_tensor_value_info(last, TensorProto.FLOAT, [None] * len(graph.shape(last)))]
    made = helper.make_graph(graph.nodes, "rows", inputs, outputs, graph.weights)
    onnx.save(helper.make_model(made, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10), path)
    return path
