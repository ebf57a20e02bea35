"""Python classes that the tests use as engines."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import assay


class Runtime(assay.Runtime):
    precision = "fp32"  # So they are given no graphs but the tests' own.


class Kernels(assay.Kernels):
    precision = "fp32"


class Evaluator(assay.Runtime):
    name, version = "onnx.reference", onnx.__version__

    def load(self, model):
        evaluator = ReferenceEvaluator(model)
        return lambda feeds: evaluator.run(None, feeds)


class Halving(Runtime):
    """Rounds its results to float16."""

    precision = "fp16"

    def load(self, model):
        evaluator = ReferenceEvaluator(model)
        return lambda feeds: [each.astype(np.float16).astype(each.dtype) for each in evaluator.run(None, feeds)]


class Saboteur(Runtime):
    """Right, but for what its options say.

    `fuses` has pairs of operators, as "Neg-Abs+Abs-Exp". The result of the second is doubled when it reads the first,
    unless the tensor between them is an output. `late` names an output that the deployed session makes 7 if x is large.
    """

    def __init__(self, fuses="", late=""):
        self.pairs, self.late = [tuple(pair.split("-")) for pair in fuses.split("+")], late

    def load(self, model):
        model = onnx.load_from_string(model)
        graph = model.graph
        shown = [output.name for output in graph.output]
        hidden = {name: node.op_type for node in graph.node for name in node.output if name not in shown}
        nodes = []
        for node in graph.node:
            nodes.append(node)
            if node.input and (hidden.get(node.input[0]), node.op_type) in self.pairs:
                name, node.output[0] = node.output[0], f"{node.output[0]}/right"
                nodes.append(onnx.helper.make_node("Add", [node.output[0]] * 2, [name]))
        graph.CopyFrom(onnx.helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
        evaluator = ReferenceEvaluator(model)
        is_deployed = any(weight.name == "unread" for weight in graph.initializer)  # No cut-out has that.

        def run(feeds):
            results = dict(zip(shown, evaluator.run(None, feeds), strict=True))
            if is_deployed and self.late and feeds["x"].max() > 5:
                results[self.late] = np.full_like(results[self.late], 7)
            return results

        return run


class WrongOnce(Runtime):
    """The first session of a whole model, which alone has the weight "unread", is wrong. No later one is."""

    def load(self, model):
        evaluator = ReferenceEvaluator(model)
        is_wrong = b"unread" in model and not Path("was wrong").exists()
        if is_wrong:
            Path("was wrong").touch()
        return lambda feeds: [each + np.float32(is_wrong) for each in evaluator.run(None, feeds)]


class Doubler(Runtime):
    """y = 2x, but for the first values that are commands to it."""

    HOLD, CRASH, REFUSE, ERR = 1001, 1002, 1003, 1004

    def load(self, model):
        def run(feeds):
            x = feeds["x"]
            if self.HOLD in x[:, 0]:
                Path("holding").touch()
                while not Path("released").exists():
                    time.sleep(0.01)
            if self.CRASH in x[:, 0]:
                os.abort()
            if self.REFUSE in x[:, 0]:
                raise ValueError("not that one")
            return [np.where(x[:, :1] == self.ERR, 2.01 * x, 2 * x).astype(np.float32)]

        return run


class Mixer(Runtime):
    """y = 2x, rounded to steps that it takes from the whole batch."""

    def load(self, model):
        def run(feeds):
            step = np.abs(feeds["x"]).max() / 127
            return [2 * np.round(feeds["x"] / step) * step]

        return run


class Moody(Kernels):
    """It prints all the time. With `moods`, Mul crashes and Sub hangs on empty tensors."""

    operators = ("Add", "LeakyRelu", "Mul", "Sub")

    def __init__(self, moods="off"):
        self.has_moods = moods == "on"

    def compute(self, node, inputs):
        print("computing", node.op, flush=True)
        if inputs[0].dtype != np.float32:
            return None
        if self.has_moods and node.outputs[0].size == 0 and node.op == "Mul":
            os.abort()
        if self.has_moods and node.outputs[0].size == 0 and node.op == "Sub":
            time.sleep(1000)
        if node.op == "LeakyRelu":
            return [np.where(inputs[0] < 0, inputs[0] * np.float32(node.attributes.get("alpha", 0.01)), inputs[0])]
        with np.errstate(all="ignore"):
            return [{"Add": np.add, "Mul": np.multiply, "Sub": np.subtract}[node.op](*inputs)]


class Spiteful(Kernels):
    """Abs is right, and leaves its process to crash in the next call."""

    operators, is_corrupt = ("Abs", "Neg"), False

    def compute(self, node, inputs):
        if self.is_corrupt:
            os.abort()
        self.is_corrupt = node.op == "Abs"
        return [np.abs(inputs[0]) if node.op == "Abs" else -inputs[0]]


class Buggy(Kernels):
    operators = ("Relu",)

    def compute(self, node, inputs):
        return [inputs[1]]


class Stuck:
    """It waits on a compiler that never ends."""

    precision = "fp32"

    def load(self, model):
        compiler = subprocess.Popen(["sleep", "1000"])
        Path("pids.part").write_text(f"{os.getpid()} {compiler.pid} {os.environ['TMPDIR']}")
        Path("pids.part").rename("pids")
        compiler.wait()


def has_operators(model, operators):
    """Whether the model has each of the operators in "Abs+Exp", at any depth."""
    return all(f'op_type: "{name}"' in str(model.graph) for name in operators.split("+") if name != "any")


class Fragile(Runtime):
    """Crashes on, hangs on or refuses any model that has certain operators."""

    def __init__(self, how, on):
        self.how, self.on = how, on

    def load(self, model):
        model = onnx.load_from_string(model)
        is_hit = has_operators(model, self.on)
        if is_hit and self.how == "refuse":
            raise ValueError("no kernel")
        evaluator = ReferenceEvaluator(model)

        def run(feeds):
            if is_hit and self.how == "crash":
                os.abort()
            if is_hit:
                time.sleep(1000)
            return evaluator.run(None, feeds)

        return run


class Unsteady(Runtime):
    """For a model that has a certain operator, gives results that are no function of the inputs."""

    def __init__(self, how, on):
        self.how, self.on = how, on
        self.random = np.random.default_rng(0)

    def load(self, model):
        model = onnx.load_from_string(model)
        evaluator, before = ReferenceEvaluator(model), []

        def run(feeds):
            results = evaluator.run(None, feeds)
            if self.how == "stale" and before:
                results = before[0]
            if self.how == "uncleared" and before:
                results = [new + old for new, old in zip(results, before[-1], strict=True)]
            if self.how == "racing" and before and self.random.random() < 0.6:
                results = [each + np.float32(self.random.random()) for each in results]
            if self.how == "last-bit" and before:
                results = [np.nextafter(each, self.random.normal(size=each.shape).astype("f")) for each in results]
            before.append(results)
            return results

        return run if has_operators(model, self.on) else lambda feeds: evaluator.run(None, feeds)


class Tiled(assay.Kernels):
    """A plain Conv. Its fault `channels` drops a last tile of under 64, and `columns` drops the 33rd."""

    operators, precision = ["Conv"], "fp32"

    def __init__(self, fault=""):
        self.faults = fault.split("+")

    def compute(self, node, inputs):
        x, w, *rest = inputs
        if x.ndim != 4 or node.attributes.keys() - {"pads"}:
            return None
        pads = node.attributes.get("pads", [0] * 4)
        x = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
        taken = x.shape[1] // 64 * 64 if "channels" in self.faults and x.shape[1] > 64 else None
        patches = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
        y = np.einsum("nchwij,mcij->nmhw", patches[:, :taken], w[:, :taken], optimize=True)
        y[..., 32:33] *= "columns" not in self.faults
        return [y + (rest[0][:, None, None] if rest else np.float32(0))]


class Strict(Evaluator):
    """Allocates its outputs by what the model says of them."""

    def load(self, model):
        for output in onnx.load_from_string(model).graph.output:
            if not output.type.tensor_type.elem_type or not output.type.tensor_type.HasField("shape"):
                raise ValueError(f"{output.name} has no type")
        return super().load(model)
