import numpy as np

from operator_cases.case import EVERY_PRECISION, FLOAT32, ONE_STEP, Case, cases_of


@cases_of("Conv", "ConvTranspose", seeds=12)
def conv(r, op):
    axes, groups, channels, filters = r.size(1, 3, 4)
    kernel, attributes = r.window(axes)
    weights = (groups * filters, channels) if op == "Conv" else (groups * channels, filters)
    x = r.normal(2, groups * channels, *r.size(5, 11, axes), scale=3)
    node = f"{op}<group = {groups}, dilations = {r.size(1, 2, axes)}, {attributes}>(x, w, b)"
    return Case(node, {"x": x, "w": r.normal(*weights, *kernel), "b": r.normal(groups * filters)})


@cases_of("Conv", "ConvTranspose", seeds=4)
def wide_conv(r, op):
    groups, channels, size, stride = r.in_turn((1, 70, 3, 1), (40, 1, 5, 2), (1, 300, 1, 1), (2, 33, 4, 2))
    node = f"{op}<group = {groups}, pads = {[size // 2] * 4}, strides = {[stride] * 2}>(x, w)"
    x = r.normal(1, groups * channels, *r.size(9, 40, 2))
    return Case(node, {"x": x, "w": r.normal(groups * channels, channels, size, size)})


@cases_of("MaxPool", "AveragePool", "LpPool", seeds=8)
def pool(r, op):
    axes = r.size(1, 3)
    own = {"MaxPool": "storage_order = 0", "AveragePool": r.flags("count_include_pad"), "LpPool": f"p = {r.size(1, 3)}"}
    return Case(f"{op}<{own[op]}, {r.window(axes)[1]}>(x)", {"x": r.normal(2, 3, *r.size(5, 11, axes))})


@cases_of("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "LRN", "MeanVarianceNormalization", seeds=2)
def over_planes(r, op):
    attributes = {"GlobalLpPool": f"<p = {r.in_turn(2, 3)}>", "LRN": f"<size = {r.in_turn(3, 5)}, alpha = 0.5>"}
    return Case(f"{op}{attributes.get(op, '')}(x)", {"x": r.normal(2, 9, *r.size(3, 12, 2))}, engines=FLOAT32)


@cases_of("MaxUnpool", seeds=1)
def unpool(r, op):
    tensors = {"x": r.normal(1, 2, 3, 3), "at": r.random.permutation(72)[:18].reshape(1, 2, 3, 3)}
    return Case(f"{op}<kernel_shape = [2, 2], strides = [2, 2]>(x, at)", tensors)


@cases_of("MatMul", seeds=12)
def matmul(r, op):
    rows, depth, cols = r.size(1, 700, 3)
    left, right = r.in_turn(((), ()), ((3,), ()), ((2, 1), (3,)), ((), (2,)))
    return Case(f"{op}(x, w)", {"x": r.normal(*left, rows, depth, scale=3), "w": r.normal(*right, depth, cols)})


@cases_of("MatMul", "Einsum", seeds=2)
def integer_product(r, op):
    dtype = r.in_turn(np.int64, np.int32)
    node = "MatMul(x, w)" if op == "MatMul" else 'Einsum<equation = "ij,jk">(x, w)'
    return Case(node, {"x": r.integers(dtype, 9, 70), "w": r.integers(dtype, 70, 5)}, fault=ONE_STEP)


@cases_of("Gemm", seeds=12)
def gemm(r, op):
    rows, depth, cols = r.size(1, 600, 3)
    a, b = r.size(0, 1, 2)
    x, w = r.normal(rows, depth), r.normal(depth, cols)
    addend = r.normal(*r.in_turn((), (cols,), (rows, 1), (rows, cols)))
    node = f"{op}<transA = {a}, transB = {b}, alpha = 0.3, beta = -2.0>(x, w, c)"
    return Case(node, {"x": x.T.copy() if a else x, "w": w.T.copy() if b else w, "c": addend})


@cases_of("Einsum", seeds=6)
def einsum(r, op):
    equation = r.in_turn("bhid,bhjd->bhij", "...ij,jk", "ij,ij->i", "ik,kj,jl->li", "bii,bi->b", "ijk->ki")
    sizes = {letter: r.size(2, 23) for letter in "bdhijkl."}
    terms = equation.replace("...", ".").split("->")[0].split(",")
    tensors = {name: r.normal(*(sizes[letter] for letter in term)) for name, term in zip("xvw", terms, strict=False)}
    return Case(f'{op}<equation = "{equation}">({", ".join(tensors)})', tensors)


REDUCTIONS = "Sum Mean Max Min L1 L2 SumSquare LogSum LogSumExp Prod"


@cases_of(*(f"Reduce{kind}" for kind in REDUCTIONS.split()))
def reduction(r, op):
    shape = r.size(2, 8, 4)
    x = r.uniform(0.8, 1.2, *shape) if op in ("ReduceLogSum", "ReduceProd") else r.normal(*shape, scale=3)
    return Case(f"{op}<{r.flags('keepdims')}>(x, axes)", {"x": x, "axes": r.random.permutation(4)[: r.size(1, 3)]})


@cases_of("CumSum", "CumProd", seeds=6)
def cumulative(r, op):
    x = r.normal(*r.size(2, 400, 2)) if op == "CumSum" else r.uniform(0.8, 1.2, *r.size(2, 400, 2))
    return Case(f"{op}<{r.flags('exclusive', 'reverse')}>(x, axis)", {"x": x, "axis": r.size(-2, 1)}, opset=26)


NORMS = {
    "BatchNormalization": "(x, s, b, m, v)",
    "InstanceNormalization": "(x, s, b)",
    "GroupNormalization": "<num_groups = 3>(x, s, b)",
    "LayerNormalization": "<axis = 2>(x, g)",
    "RMSNormalization": "<axis = 2>(x, g)",
    "SimplifiedLayerNormalization": "<axis = 2>(x, g)",
    "LpNormalization": "<axis = {axis}, p = {p}>(x)",
    "Softmax": "<axis = {axis}>(x)",
    "LogSoftmax": "<axis = {axis}>(x)",
    "Hardmax": "<axis = {axis}>(x)",
}


@cases_of(*NORMS, seeds=4)
def normalization(r, op):
    shape = (2, 6, *r.size(2, 29, 2))
    tensors = {name: r.normal(6) for name in "sbm"} | {"v": r.normal(6) ** 2, "g": r.normal(*shape[2:])}
    node = op + NORMS[op].format(axis=r.in_turn(1, -1), p=r.size(1, 2))
    engines = FLOAT32 if op == "Hardmax" else EVERY_PRECISION
    return Case(node, {"x": r.normal(*shape, scale=3), **tensors}, opset=23, engines=engines)


@cases_of("BatchNormalization", seeds=1)
def batch_in_training(r, op):
    tensors = {"x": r.normal(4, 6, 9), "v": r.normal(6) ** 2} | {name: r.normal(6) for name in "sbm"}
    return Case(f"{op}<training_mode = 1>(x, s, b, m, v)", tensors, "y, mean, variance", fed=("m", "v"))


@cases_of("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(r, op):
    tensors = {
        "x": r.normal(8, 20, 3) - 2,
        "labels": r.integers(np.int64, 8, 3, low=0, high=19),
        "w": r.uniform(0, 1, 20),
    }
    return Case(f'{op}<reduction = "{r.in_turn("none", "sum", "mean")}">(x, labels, w)', tensors, engines=FLOAT32)


@cases_of("Det", seeds=4)
def determinant(r, op):
    size = r.in_turn(2, 3, 8, 30)
    x = r.normal(200, size, size)
    x[0, 1] = x[0, 0] * 2
    return Case(f"{op}(x)", {"x": x}, engines=FLOAT32)


@cases_of("Attention", seeds=4)
def attention(r, op):
    queries, keys = r.size(2, 40, 2)
    tensors = {"x": r.normal(2, 4, queries, 16), "k": r.normal(2, 2, keys, 16), "v": r.normal(2, 2, keys, 8)}
    node = f"{op}<{r.flags('is_causal')}, softcap = {r.in_turn(0.0, 4.0)}>(x, k, v, mask)"
    return Case(node, tensors | {"mask": r.normal(queries, keys)}, opset=23)


@cases_of("RotaryEmbedding", seeds=2)
def rotary(r, op):
    angles = r.uniform(0, 6, 50, 8)
    tensors = {"x": r.normal(2, 3, 7, 16), "c": np.cos(angles), "s": np.sin(angles)}
    tensors["at"] = r.integers(np.int64, 2, 7, low=0, high=49)
    return Case(f"{op}<interleaved = {r.in_turn(0, 1)}>(x, c, s, at)", tensors, opset=23)


# ONNX Runtime 1.30 does not have opset 27.
@cases_of("CausalConvWithState", "LinearAttention", seeds=1)
def with_state(r, op):
    if op == "CausalConvWithState":
        node, tensors = f'{op}<activation = "silu">(x, w)', {"x": r.normal(2, 6, 20), "w": r.normal(6, 1, 4)}
    else:
        node = f'{op}<q_num_heads = 2, kv_num_heads = 2, update_rule = "linear">(x, k, v)'
        tensors = {name: r.normal(2, 12, 16) for name in "xkv"}
    return Case(node, tensors, "y, state", opset=27, engines=["sim", "reference"])
