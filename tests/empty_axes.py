"""Seeded graphs that compute with their own sizes, before and after `optimize` and `convert`, on ONNX Runtime.

Run it in a Python that has ONNX Runtime's package, in a scratch folder: empty_axes.py FIRST_SEED COUNT.
"""

import json
import sys
from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto, helper

from random_graphs import Graph
from support import assay, normal

SIZES = [(3, 2), (1, 1), (0, 2), (2, 0), (0, 0), (1, 0), (0, 1)]
COMMANDS = [["optimize"], ["convert", "--opset", 13], ["convert", "--opset", 21], ["convert", "--to", "fp16"]]


class SizedGraph(Graph):
    """Its input is [A, B, 4]. An axis in `shapes` is a number if it is fixed, and else None."""

    def __init__(self, seed):
        super().__init__(seed)
        self.shapes = {"x": [None, None, 4]}

    def axis_of(self, shape):
        return int(self.random.integers(len(shape)))

    def size(self, x, axis):
        if self.pick([0, 1]):
            return self.add("Shape", [x], start=axis, end=axis + 1)
        return self.add("Gather", [self.add("Shape", [x]), self.integers([axis])])

    def reshaped(self, x, sizes, shape):
        """A 0 may be a size or a copy. One size may become -1, which ONNX forbids beside a size of 0."""
        allowzero = self.pick([0, 1])
        if not allowzero and self.random.random() < 0.3:
            sizes[self.axis_of(sizes)] = self.integers([-1])
        return self.add("Reshape", [x, self.add("Concat", sizes, axis=0)], shape, allowzero=allowzero)

    def merge(self, x, shape):
        """Joins two axes, and may part them again."""
        if len(shape) < 2:
            return x
        at, sizes = self.axis_of(shape[1:]), [self.size(x, axis) for axis in range(len(shape))]
        both = None if None in shape[at : at + 2] else shape[at] * shape[at + 1]
        joined = [*shape[:at], both, *shape[at + 2 :]]
        y = self.reshaped(x, [*sizes[:at], self.add("Mul", sizes[at : at + 2]), *sizes[at + 2 :]], joined)
        return self.reshaped(self.pick([self.unary, self.product])(y, joined), sizes, shape) if self.pick([0, 1]) else y

    def part(self, x, shape):
        if shape[-1] != 4 or len(shape) > 3:
            return x
        sizes = [self.size(x, axis) for axis in range(len(shape) - 1)]
        return self.reshaped(x, [*sizes, self.integers([2]), self.integers([2])], [*shape[:-1], 2, 2])

    def guard(self, x, shape):
        """A size is bounded or tested, and then shows in the values."""
        size, one = self.size(x, self.axis_of(shape)), self.integers([1])
        less = self.add("Sub", [size, one])
        forms = [("Max", [size, one]), ("Min", [size, one]), ("Abs", [less]), ("Max", [less, self.integers([0])])]
        forms += [("Greater", [size, one]), ("Equal", [size, self.integers([0])]), ("Div", [less, self.integers([2])])]
        op, inputs = self.pick(forms)
        return self.add("Add", [x, self.add("Cast", [self.add(op, inputs)], shape=[1], to=1)], shape)

    def cut(self, x, shape):
        axis = self.axis_of(shape)
        bounds = self.pick([(1, 2**62, 1), (0, 1, 1), (-1, 2**62, 1), (0, -1, 1), (-1, -(2**62), -1), (0, 2**62, 2)])
        new = list(shape)
        new[axis] = shape[axis] and len(range(shape[axis])[slice(*bounds)])
        return (
            x
            if new[axis] == 0
            else self.add("Slice", [x, *(self.integers([i]) for i in (*bounds[:2], axis, bounds[2]))], new)
        )

    def grow(self, x, shape):
        axis = self.axis_of(shape)
        new = list(shape)
        new[axis] = shape[axis] and 2 * shape[axis]
        return self.add("Concat", [x, self.unary(x, shape)], new, axis=axis)

    def reduce(self, x, shape):
        axis = self.axis_of(shape)
        total = self.add("ReduceSum", [x, self.integers([axis])], [*shape[:axis], 1, *shape[axis + 1 :]])
        return self.pick([total, self.add("Sub", [x, total], shape)])

    def flatten(self, x, shape):
        axis = self.axis_of(shape)
        parts = [None if None in part else int(np.prod(part)) for part in (shape[:axis], shape[axis:])]
        return self.add("Flatten", [x], parts, axis=axis)

    def pad(self, x, shape):
        axis = self.axis_of(shape)
        new = list(shape)
        new[axis] = shape[axis] and shape[axis] + 1
        return self.add("Pad", [x, self.integers([0, 1]), "", self.integers([axis])], new)

    def count(self, x, shape):
        """Adds each position along the first axis."""
        length = self.add("Gather", [self.add("Shape", [x]), self.integers(0)])
        steps = self.add("Cast", [self.add("Range", [self.integers(0), length, self.integers(1)])], to=1)
        return self.add("Add", [x, self.add("Reshape", [steps, self.integers([-1] + [1] * (len(shape) - 1))])], shape)

    def spread(self, x, shape):
        """Broadcasts with one of the model's own axes, which fits where either is 1."""
        if shape[0] is not None:
            return x
        rest = self.integers([1] * (len(shape) - 1))
        target = self.add("Concat", [self.size("x", self.pick([0, 0, 1])), rest], axis=0)
        return (
            self.add("Expand", [x, target], shape)
            if self.pick([0, 1])
            else self.add("Add", [x, self.add("Expand", [self.normal(1), target])], shape)
        )

    def product(self, x, shape):
        if shape[-1] is None or len(shape) < 2:
            return x
        return self.add(
            "Add", [self.add("MatMul", [x, self.normal(shape[-1], shape[-1])]), self.normal(shape[-1])], shape
        )

    def normalise(self, x, shape):
        if shape[-1] is None or shape[-1] < 4 or self.pick([0, 1]):
            return self.add("Softmax", [x], shape, axis=self.axis_of(shape))
        return self.add("LayerNormalization", [x, self.normal(shape[-1])], shape, epsilon=0.1)


def sized_model(seed):
    graph, last = SizedGraph(seed), "x"
    kinds = [
        graph.unary,
        graph.transpose,
        graph.squeeze,
        graph.merge,
        graph.merge,
        graph.part,
        graph.guard,
        graph.guard,
    ]
    kinds += [graph.cut, graph.cut, graph.grow, graph.spread, graph.product, graph.normalise]
    kinds += [graph.reduce, graph.flatten, graph.pad, graph.count]
    for _ in range(graph.pick([3, 5, 8])):
        last = graph.pick(kinds)(last, graph.shapes[last])
    last = graph.add("Neg", [last], graph.shapes[last])
    # An empty tensor shows nothing, so its sizes and the small tensors on the way are outputs too.
    floats = [name for name, shape in graph.shapes.items() if name == last or shape == [1]]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * len(graph.shapes[name])) for name in floats
    ]
    outputs.append(helper.make_tensor_value_info(graph.add("Shape", [last]), TensorProto.INT64, [None]))
    axes = graph.pick([["A", "B"], ["A", "B"], ["None", "None"], [None, None]])
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [*axes, 4])]
    made = helper.make_graph(graph.nodes, "sized", inputs, outputs, graph.weights)
    return helper.make_model(made, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def results_of(path):
    """By size; None where the model fails."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level, options.enable_mem_reuse = 1, 4, False
    session = onnxruntime.InferenceSession(path, options)
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    results = {}
    for sizes in SIZES:
        try:
            results[sizes] = session.run(None, {"x": normal(*sizes, 4)})
        except (errors.Fail, errors.InvalidArgument, errors.RuntimeException):
            results[sizes] = None
    return results


def agree(before, after, tolerance):
    return after is not None and all(
        a.shape == b.shape and np.allclose(a, b, tolerance, tolerance) for a, b in zip(before, after, strict=True)
    )


def main(first, count):
    counts, wrong = Counter(), []
    for seed in range(first, first + count):
        onnx.save(sized_model(seed), "model.onnx")
        before = {sizes: each for sizes, each in results_of("model.onnx").items() if each is not None}
        if not before:
            continue
        # The commands try the model at sizes that it takes.
        np.save("x.npy", normal(*next(iter(before)), 4))
        for command in COMMANDS:
            name = " ".join(map(str, command))
            done = assay(*command, "model.onnx", "-o", "out.onnx", "--inputs", "x.npy", status=None)
            if done.returncode != 0:
                counts[f"{name}: refused"] += 1
                continue
            after = results_of("out.onnx")
            for sizes, each in before.items():
                counts[f"{name}: {'empty' if 0 in sizes else 'filled'}"] += 1
                if not agree(each, after[sizes], 0.05 if "fp16" in command else 1e-4):
                    wrong.append(f"seed {seed}, {name}, at {sizes}")
    print(json.dumps({"counts": dict(sorted(counts.items())), "wrong": wrong}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
