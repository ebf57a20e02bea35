"""Python classes that the tests use as engines."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import assay


class Evaluator(assay.Runtime):
    name, version = "onnx.reference", onnx.__version__

    def load(self, model):
        evaluator = ReferenceEvaluator(model)
        return lambda feeds: evaluator.run(None, feeds)


class Doubler(assay.Runtime):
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


class Moody(assay.Kernels):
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


class Spiteful(assay.Kernels):
    """Abs is right, and leaves its process to crash in the next call."""

    operators, is_corrupt = ("Abs", "Neg"), False

    def compute(self, node, inputs):
        if self.is_corrupt:
            os.abort()
        self.is_corrupt = node.op == "Abs"
        return [np.abs(inputs[0]) if node.op == "Abs" else -inputs[0]]


class Buggy(assay.Kernels):
    operators = ("Relu",)

    def compute(self, node, inputs):
        return [inputs[1]]


class Stuck:
    """It waits on a compiler that never ends."""

    def load(self, model):
        compiler = subprocess.Popen(["sleep", "1000"])
        Path("pids.part").write_text(f"{os.getpid()} {compiler.pid} {os.environ['TMPDIR']}")
        Path("pids.part").rename("pids")
        compiler.wait()
