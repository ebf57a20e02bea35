"""Operators with random sizes and attributes: ONNX Runtime stays inside the bars, and a small gain falls outside."""

import numpy as np
import pytest

from support import normal, rules, save_model, verify


def ints(values):
    return str([int(value) for value in values])


def window(random, axes):
    kernel = random.integers(1, 4, axes)
    pads = random.integers(0, np.tile(kernel, 2))
    return kernel, f"kernel_shape = {ints(kernel)}, strides = {ints(random.integers(1, 4, axes))}, pads = {ints(pads)}"


def conv(random):
    axes, groups, channels, filters = random.integers(1, 4, 4)
    kernel, attributes = window(random, axes)
    node = f"Conv<group = {groups}, dilations = {ints(random.integers(1, 3, axes))}, {attributes}>(x, w, b)"
    weights = {"w": normal(groups * filters, channels, *kernel, seed=1), "b": normal(groups * filters, seed=2)}
    return node, (2, groups * channels, *random.integers(5, 12, axes)), weights


def pool(random):
    axes = random.integers(1, 4)
    kind = random.choice(["MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, "])
    return f"{kind}{window(random, axes)[1]}>(x)", (2, 3, *random.integers(5, 12, axes)), {}


def matmul(random):
    rows, depth, cols = random.integers(1, 700, 3)
    left, right = [((), ()), ((3,), ()), ((2, 1), (3,)), ((), (2,))][random.integers(4)]
    return "MatMul(x, w)", (*left, rows, depth), {"w": normal(*right, depth, cols, seed=1)}


def gemm(random):
    rows, depth, cols = random.integers(1, 600, 3)
    a, b = random.integers(0, 2, 2)
    addend = [(), (cols,), (rows, 1), (rows, cols)][random.integers(4)]
    weights = {"w": normal(*((cols, depth) if b else (depth, cols)), seed=1), "c": np.asarray(normal(*addend, seed=2))}
    node = f"Gemm<transA = {a}, transB = {b}, alpha = 0.3, beta = -2.0>(x, w, c)"
    return node, (depth, rows) if a else (rows, depth), weights


def reduction(random):
    kind = random.choice(["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"])
    axes = random.permutation(4)[: random.integers(1, 4)]
    return f"Reduce{kind}<keepdims = {random.integers(2)}>(x, axes)", random.integers(2, 9, 4), {"axes": axes}


def normalization(random):
    shape = (2, 6, *random.integers(2, 30, 2))
    vectors = {name: normal(6, seed=seed) for seed, name in enumerate("sbm", 1)} | {"v": normal(6) ** 2}
    nodes = [
        "BatchNormalization(x, s, b, m, v)",
        "InstanceNormalization(x, s, b)",
        "LayerNormalization<axis = 2>(x, g)",
    ]
    nodes += [f"{kind}<axis = {axis}>(x)" for kind in ("Softmax", "LogSoftmax") for axis in (1, -1)]
    return random.choice(nodes), shape, vectors | {"g": normal(*shape[2:], seed=4)}


def broadcast(random):
    shape = random.integers(1, 20, 4)
    other = np.where(random.integers(0, 2, 4), shape, 1)[random.integers(4) :]
    return f"{random.choice(['Add', 'Sub', 'Mul', 'Div', 'Max', 'PRelu'])}(x, w)", shape, {"w": normal(*other, seed=1)}


def conv_transpose(random):
    axes, groups, channels, filters = random.integers(1, 4, 4)
    kernel, attributes = window(random, axes)
    weights = {"w": normal(groups * channels, filters, *kernel, seed=1), "b": normal(groups * filters, seed=2)}
    node = f"ConvTranspose<group = {groups}, dilations = {ints(random.integers(1, 3, axes))}, {attributes}>(x, w, b)"
    return node, (2, groups * channels, *random.integers(5, 9, axes)), weights


def resize(random):
    coordinates = random.choice(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
    mode = random.choice(['"nearest"', '"nearest", nearest_mode = "floor"', '"linear"', '"cubic"'])
    attributes = f'mode = {mode}, coordinate_transformation_mode = "{coordinates}"'
    if random.integers(2):
        scales = np.float32([1, 1, *random.choice([0.5, 0.7, 1.5, 2, 3], 2)])
        return f"Resize<{attributes}>(x, , scales)", (1, 2, *10 * random.integers(1, 9, 2)), {"scales": scales}
    sizes = np.array([1, 2, *random.integers(2, 200, 2)])
    return f"Resize<{attributes}>(x, , , sizes)", (1, 2, *random.integers(2, 200, 2)), {"sizes": sizes}


def einsum(random):
    equation = random.choice(["bhid,bhjd->bhij", "...ij,jk", "ij,ij->i", "ik,kj,jl->li", "bii,bi->b", "ijk->ki"])
    sizes = {letter: random.integers(2, 24) for letter in "bdhijkl."}
    shapes = [[sizes[letter] for letter in term] for term in equation.replace("...", ".").split("->")[0].split(",")]
    weights = {f"w{index}": normal(*shape, seed=index) for index, shape in enumerate(shapes[1:], 1)}
    return f'Einsum<equation = "{equation}">({", ".join(["x", *weights])})', shapes[0], weights


def cumulative(random):
    node = f"CumSum<exclusive = {random.integers(2)}, reverse = {random.integers(2)}>(x, axis)"
    return node, random.integers(2, 400, 2), {"axis": np.array(random.integers(-2, 2))}


def function(name):
    return lambda _: (f"{name}(x)", (20000,), {})


FUNCTIONS = ["Celu", "Cos", "Elu", "Erf", "Exp", "Gelu", 'Gelu<approximate = "tanh">', "HardSigmoid", "HardSwish"]
FUNCTIONS += [
    "LeakyRelu",
    "Mish",
    "Reciprocal",
    "Selu",
    "Sigmoid",
    "Sin",
    "Softplus",
    "Softsign",
    "Tanh",
    "Atan",
    "Sinh",
]
MAKERS = (conv, conv_transpose, pool, resize, matmul, gemm, einsum, reduction, cumulative, normalization, broadcast)
CASES = [pytest.param(make, seed, id=f"{make.__name__}-{seed}") for make in MAKERS for seed in range(16)]
CASES += [pytest.param(function(name), 0, id=name) for name in FUNCTIONS]


@pytest.mark.parametrize(("make", "seed"), CASES)
def test_both_sides_of_the_bar(make, seed):
    node, shape, weights = make(np.random.default_rng(seed))
    np.save("x.npy", normal(*shape, seed=seed, scale=3))
    header = f"g (float{ints(shape)} x) => (float[] y)"
    save_model(f"{header} {{ y = {node} }}", **weights)
    save_model(f"{header} <float gain = {{1.00005}}> {{ t = {node} y = Mul(t, gain) }}", "faulty.onnx", **weights)

    assert rules(verify("model.onnx", "--inputs", "x.npy")) == []
    faulty = verify("model.onnx", "--inputs", "x.npy", "--engine", "ort:model=faulty.onnx", status=1)
    assert rules(faulty) == [("error", "wrong-node", ["y"])]
