"""Engines with a design of arithmetic, or a fault that looks like one. None declares its precision."""

from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops.op_conv import Conv as DirectConv

import assay

# The points at which F(m x m, 3 x 3) evaluates its polynomials, beside infinity.
POINTS = {2: [0, 1, -1], 4: [0, 1, -1, 2, -2], 6: [0, 1, -1, 2, -2, 0.5, -0.5]}


def winograd(x, w, tile):
    """With a padding of 1, in float32."""

    def powers(count):
        return np.vstack([np.vander(POINTS[tile], count, increasing=True), np.eye(count)[-1]])

    transforms = powers(tile).T, powers(3), np.linalg.inv(powers(tile + 2)).T
    at, g, bt = (each.astype(np.float32) for each in transforms)
    batch, _, height, width = x.shape
    x = np.pad(x, [(0, 0), (0, 0), (1, 1 + -height % tile), (1, 1 + -width % tile)])
    tiles = np.lib.stride_tricks.sliding_window_view(x, (tile + 2, tile + 2), (2, 3))[:, :, ::tile, ::tile]
    y = at @ np.einsum("ocij,nchwij->nohwij", g @ w @ g.T, bt @ tiles @ bt.T) @ at.T
    return y.transpose(0, 1, 2, 4, 3, 5).reshape(batch, len(w), y.shape[2] * tile, -1)[:, :, :height, :width]


class Gemmlowp(OpRun):
    """Scales the integer sum by a mantissa and rounds it, and then shifts it and rounds again."""

    op_domain = "designs"

    def _run(self, y, scale, zero, input_scale, weight_scale):
        unit = np.float64(input_scale) * weight_scale.reshape([-1, 1, 1] if weight_scale.ndim else [])
        mantissa, exponent = np.frexp(unit / scale)
        steps = np.ldexp(np.floor(np.round(y / unit) * mantissa + 0.5), exponent)
        steps = np.sign(steps) * np.floor(np.abs(steps) + 0.5) + zero
        return (np.clip(steps, np.iinfo(zero.dtype).min, np.iinfo(zero.dtype).max).astype(zero.dtype),)


def round_twice(model):
    makers = {node.output[0]: node for node in model.graph.node}
    tapped = {output.name for output in model.graph.output}
    model.opset_import.append(onnx.helper.make_opsetid("designs", 1))
    for node in model.graph.node:
        product = makers.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
        sources = [makers.get(name) for name in product.input[:2]] if product else []
        if product and product.op_type in ("Conv", "MatMul") and all(sources) and node.input[0] not in tapped:
            node.op_type, node.domain = "Gemmlowp", "designs"
            node.input.extend(source.input[1] for source in sources)


class Designed(assay.Runtime):
    """`tile` is Winograd's, `table` the entries of Sigmoid's table in one unit, and `gain` a fault of Sigmoid."""

    def __init__(self, tile="0", table="0", gain="1", requantize="float", log="", precision=""):
        self.tile, self.table, self.gain = int(tile), int(table), float(gain)
        self.requantize, self.log, self.precision = requantize, log, precision

    def operators(self):
        tile, table, gain = self.tile, self.table, self.gain

        class Conv(DirectConv):
            op_domain = ""

            def _run(self, x, w, b=None, **settings):
                is_plain = list(settings["pads"] or []) == [1] * 4 and set(settings["strides"] or [1]) == {1}
                if not (tile and is_plain and w.shape[2:] == (3, 3) and settings["group"] == 1):
                    return super()._run(x, w, b, **settings)
                y = winograd(x.astype(np.float32), w.astype(np.float32), tile)
                return ((y if b is None else y + b[:, None, None]).astype(x.dtype),)

        class Sigmoid(OpRun):
            op_domain = ""

            def _run(self, x):
                places = np.linspace(-16, 16, 32 * table + 1) if table else x.astype(np.float64)
                values = gain / (1 + np.exp(-places))
                return ((np.interp(x, places, values) if table else values).astype(x.dtype),)

        return [Conv, Sigmoid, Gemmlowp]

    def load(self, model):
        model = onnx.load_from_string(model)
        if self.log:
            with Path(self.log).open("a") as log:
                print(model.graph.name, file=log)
        if self.requantize == "twice":
            round_twice(model)
        evaluator = ReferenceEvaluator(model, new_ops=self.operators())
        return lambda feeds: evaluator.run(None, feeds)
