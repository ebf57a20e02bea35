import ml_dtypes
import numpy as np

from operator_cases.case import FLOAT32, ONE_STEP, Case, cases_of


def steps(r, name, *shape, dtype=np.uint8, scale=0.02, channels=()):
    """A quantised tensor, its scale and its zero point. Signed weights are small, so that no product saturates."""
    is_weight = dtype == np.int8
    zero = np.zeros(channels, dtype) if is_weight else r.integers(dtype, *channels, low=100, high=150)
    tensor = r.integers(dtype, *shape, low=-60, high=60) if is_weight else r.integers(dtype, *shape)
    return {name: tensor, f"{name}_scale": r.uniform(scale, 2 * scale, *channels), f"{name}_zero": zero}


def output(scale):
    return {"y_scale": np.float32(scale), "y_zero": np.uint8(120)}


def with_steps(node, tensors, **options):
    return Case(f"{node}({', '.join(tensors)})", tensors, **{"fault": ONE_STEP, "engines": FLOAT32} | options)


def granularity(r):
    return r.one_of(("axis = 1", ()), ("axis = 1", (40,)), ("axis = 1, block_size = 16", (30, 3)))


@cases_of("QuantizeLinear", seeds=6)
def quantize(r, op):
    attributes, shape = granularity(r)
    dtype = r.in_turn(np.uint8, np.int8, np.int16)
    tensors = {"x": r.normal(30, 40, scale=2), "scale": r.uniform(0.02, 0.04, *shape)}
    return with_steps(f"{op}<{attributes}>", tensors | {"zero": r.integers(dtype, *shape, low=0, high=99)})


@cases_of("QuantizeLinear", seeds=3)
def quantize_narrow(r, op):
    dtype = r.in_turn(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.int4)
    tensors = {"x": r.normal(30, 40, scale=2), "scale": r.uniform(0.2, 0.4), "zero": np.zeros((), dtype)}
    fault = "more = Mul(x, slope) y = QuantizeLinear(more, scale, zero)"
    return Case(f"{op}(x, scale, zero)", tensors | {"slope": np.float32(1.01)}, fault=fault, engines=FLOAT32)


@cases_of("DequantizeLinear", seeds=6)
def dequantize(r, op):
    attributes, shape = granularity(r)
    tensors = steps(r, "x", 30, 40, dtype=r.in_turn(np.uint8, np.int8, np.int16), channels=shape)
    return Case(f"{op}<{attributes}>(x, x_scale, x_zero)", tensors)


@cases_of("DynamicQuantizeLinear")
def dynamic(r, op):
    return with_steps(op, {"x": r.normal(300, 400) + r.in_turn(0, 9, -9)}, outputs="y, scale, zero")


@cases_of("MatMulInteger", "QLinearMatMul")
def matmul(r, op):
    rows, depth, cols = r.size(2, 200, 3)
    tensors = steps(r, "x", 2, rows, depth) | steps(r, "w", depth, cols, dtype=np.int8, channels=r.in_turn((), (cols,)))
    if op == "MatMulInteger":
        return with_steps(op, {name: tensors[name] for name in ("x", "w", "x_zero", "w_zero")})
    return with_steps(op, tensors | output(0.5))


@cases_of("ConvInteger", "QLinearConv", seeds=4)
def conv(r, op):
    kernel, attributes = r.window(2)
    tensors = steps(r, "x", 2, 8, 11, 9)
    if op == "ConvInteger":
        tensors |= steps(r, "w", 6, 4, *kernel)
        return with_steps(
            f"{op}<group = 2, {attributes}>", {name: tensors[name] for name in ("x", "w", "x_zero", "w_zero")}
        )
    tensors |= steps(r, "w", 6, 4, *kernel, dtype=np.int8, channels=r.in_turn((), (6,))) | output(0.2)
    return with_steps(f"{op}<group = 2, {attributes}>", tensors | {"b": r.integers(np.int32, 6, low=-9999, high=9999)})
