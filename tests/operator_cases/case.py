import re
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

MAKERS = []

EVERY_PRECISION = ("ort", "sim:precision=tf32", "sim:precision=bf16", "sim:precision=fp16,accumulator=fp16,ftz=on")
# For results that narrow storage leaves without meaning.
FLOAT32 = ("ort", "sim")


@dataclass
class Case:
    """One node in ONNX's text format, and its tensors. `x` and the names in `fed` are inputs, and the rest weights."""

    node: str
    tensors: dict
    outputs: str = "y"
    fed: tuple = ()
    before: str = ""  # nodes that make its inputs
    opset: int = 21
    # The planted fault, which makes y of the true result t. By default it is a gain.
    fault: str = "wide = Cast<to = 11>(t) more = Mul(wide, gain) y = CastLike(more, t)"
    gain: float = 1.00005
    # The honest engines. The first also runs the fault.
    engines: tuple = EVERY_PRECISION

    def feeds(self):
        return {name: tensor for name, tensor in self.tensors.items() if name in ("x", *self.fed)}

    def save(self, path, has_fault=False):
        outputs = ", ".join("t" if name == "y" and has_fault else name for name in self.outputs.split(", "))
        ml = 3 if re.search("TreeEnsemble(Classifier|Regressor)", self.node) else 5  # Opset 5 drops those two.
        header = f'<ir_version: 10, opset_import: ["" : {self.opset}, "com.microsoft" : 1, "ai.onnx.ml" : {ml}]>'
        nodes = f"{self.before} {outputs} = {self.node} {self.fault * has_fault}"
        model = onnx.parser.parse_model(f"{header} g () => () {{ {nodes} }}")
        graph, feeds = model.graph, self.feeds()
        for name, tensor in (self.tensors | {"gain": np.float64(self.gain)}).items():
            if name in feeds:
                dtype = helper.np_dtype_to_tensor_dtype(tensor.dtype)
                graph.input.append(helper.make_tensor_value_info(name, dtype, tensor.shape))
            elif tensor is not None:
                graph.initializer.append(numpy_helper.from_array(np.asarray(tensor), name))
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.outputs.split(", ") if name)
        onnx.save(model, path)


class Draw:
    """The random choices of one case."""

    def __init__(self, seed):
        self.seed = seed
        self.random = np.random.default_rng(seed)

    def size(self, low, high, count=None):
        sizes = self.random.integers(low, high + 1, count)
        return int(sizes) if count is None else [int(size) for size in sizes]

    def one_of(self, *choices):
        return choices[self.size(0, len(choices) - 1)]

    def in_turn(self, *choices):
        """Each choice comes up, if there are as many seeds."""
        return choices[self.seed % len(choices)]

    def flags(self, *names):
        return ", ".join(f"{name} = {self.size(0, 1)}" for name in names)

    def normal(self, *shape, scale=1.0):
        return np.asarray(scale * self.random.standard_normal(shape), np.float32)

    def uniform(self, low, high, *shape):
        return np.asarray(self.random.uniform(low, high, shape), np.float32)

    def integers(self, dtype, *shape, low=None, high=None):
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return np.asarray(self.random.integers(low, high, shape, dtype, endpoint=True))

    def window(self, axes):
        kernel = self.size(1, 3, axes)
        pads = [self.size(0, size - 1) for size in 2 * kernel]
        return kernel, f"kernel_shape = {kernel}, strides = {self.size(1, 3, axes)}, pads = {pads}"


def cases_of(*operators, seeds=3):
    """Registers a function of a Draw and an operator's name as the maker of those operators' cases."""

    def register(make):
        MAKERS.extend((operator, make, seeds) for operator in operators)
        return make

    return register


# Faults in results that are not floats.
ONE_STEP = "wide = Cast<to = 7>(t) one = Constant<value_int = 1>() more = BitwiseXor(wide, one) y = CastLike(more, t)"
NEGATION = "y = Not(t)"
