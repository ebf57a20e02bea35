"""Earlier versions of operators, where they take other arguments or mean something else than the newest."""

import numpy as np

from operator_cases.case import FLOAT32, Case, cases_of

# The opset, and the node.
VERSIONS = [
    (7, "BatchNormalization<spatial = 0>(x, each, each, each, positive)"),
    (7, "Clip<min = -0.5, max = 0.4>(x)"),
    (7, "Pad<pads = [0, 0, 1, 2, 0, 0, 2, 1], value = 0.5>(x)"),
    (7, "Slice<starts = [1, -3], ends = [9, -1], axes = [1, 3]>(x)"),
    (7, "Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)"),
    (9, "Scatter<axis = 1>(x, at, corner)"),
    (9, "TopK<k = 2>(x)"),
    (10, "Dropout(x)"),
    (10, 'Resize<mode = "linear">(x, scales)'),
    (10, "Resize(x, scales)"),
    (10, "RoiAlign<output_height = 2, output_width = 2>(x, rois, images)"),
    (11, "Hardmax<axis = 2>(x)"),
    (11, "LogSoftmax(x)"),
    (11, "ReduceSum<axes = [1, -1]>(x)"),
    (11, "Softmax<axis = 2>(x)"),
    (11, "Split<axis = 1, split = [1, 3]>(x)"),
    (11, "Unsqueeze<axes = [0, -1]>(x)"),
    (13, "ReduceMean<axes = [2]>(x)"),
    (16, 'GridSample<mode = "bicubic">(x, grid)'),
    (17, "DFT<axis = 1>(grid)"),
    (18, "GroupNormalization<num_groups = 2>(x, pair, pair)"),
]
OUTPUTS = {"TopK": "y, at_best", "Dropout": "y, mask", "Split": "y, rest"}


def maker(opset, node):
    def older(r, op):
        tensors = {"x": r.normal(2, 4, 6, 6), "each": r.normal(4, 6, 6), "positive": r.uniform(1, 2, 4, 6, 6)}
        tensors |= {"at": np.full((1, 1, 2, 2), 3), "corner": r.normal(1, 1, 2, 2), "pair": r.normal(2)}
        tensors |= {"scales": np.float32([1, 1, 0.5, 2]), "rois": np.float32([[0.3, 1, 4, 5.2]]), "images": [1]}
        tensors |= {"grid": r.uniform(-1, 1, 2, 8, 3, 2), "slope": np.float32(1.00005)}
        return Case(
            node, tensors, OUTPUTS.get(op, "y"), ("grid",), opset=opset, fault="y = Mul(t, slope)", engines=FLOAT32
        )

    return older


for version, text in VERSIONS:
    cases_of(text.replace("(", "<").partition("<")[0], seeds=1)(maker(version, text))
