"""What opsets 28 and 29 added. The bundled ONNX Runtime has neither."""

import numpy as np

from operator_cases.case import EVERY_PRECISION, ONE_STEP, Case, cases_of

SIMULATED = ("sim", "reference")
EVERY_SIMULATED = (*SIMULATED, *EVERY_PRECISION[1:])


def newest(node, tensors, engines=SIMULATED, **options):
    return Case(node, tensors, opset=29, engines=engines, **options)


@cases_of("Expm1", "Log1p", seeds=2)
def near_zero(r, op):
    return newest(f"{op}(x)", {"x": r.in_turn(r.uniform(-0.99, 9, 20000), r.normal(999, scale=1e-9))})


@cases_of("SwiGLU", "GeGLU", seeds=2)
def gated(r, op):
    attribute = "alpha = 1.7" if op == "SwiGLU" else f'approximate = "{r.in_turn("none", "tanh")}"'
    tensors = {"x": r.normal(40, 99, scale=3), "w": r.normal(40, 99)}
    return newest(f"{op}<{attribute}>(x, w)", tensors, EVERY_SIMULATED)


@cases_of("Mod", seeds=1)
def floored_remainder(r, op):
    return newest(f"{op}(x, w)", {"x": r.normal(999, scale=9), "w": r.normal(999)})


@cases_of("BitShift", seeds=2)
def signed_shift(r, op):
    tensors = {"x": r.integers(np.int16, 99), "w": r.integers(np.int16, 99, low=-3, high=20)}
    return newest(f'{op}<direction = "{r.in_turn("LEFT", "RIGHT")}">(x, w)', tensors, fault=ONE_STEP)


@cases_of("LogCumSumExp")
def running_log_sum(r, op):
    return newest(f"{op}<axis = {r.in_turn(0, 1, -1)}>(x)", {"x": r.normal(30, 200, scale=4)}, EVERY_SIMULATED)


@cases_of("Gemm")
def gemm_of_any_rank(r, op):
    batch = r.in_turn((), (3, 40), (2, 3, 40))
    tensors = {"x": r.normal(*batch, 40), "w": r.normal(40, 30), "c": r.normal(*batch[-1:], 30)}
    return newest(f"{op}<{r.flags('transA')}, alpha = 0.5, beta = 2.0>(x, w, c)", tensors, EVERY_SIMULATED)


@cases_of("GroupedMatMul", seeds=2)
def experts(r, op):
    flips = r.in_turn(0, 1)
    tensors = {"x": r.normal(9, 70), "w": r.normal(4, *((30, 70) if flips else (70, 30))), "b": r.normal(4, 30)}
    tensors["at"] = r.integers(np.int64, 9, 2, low=0, high=3)
    return newest(f"{op}<transB = {flips}>(x, w, at, b)", tensors, EVERY_SIMULATED)


@cases_of("ScatterElements", "ScatterND", seeds=1)
def scatter_mean(r, op):
    at = r.integers(np.int32, 60, 1 if op == "ScatterND" else 7, low=0, high=9)
    return newest(f'{op}<reduction = "mean">(x, at, new)', {"x": r.normal(10, 7), "at": at, "new": r.normal(60, 7)})


@cases_of("Pack", "Unpack", seeds=1)
def packing(r, op):
    node = f"{op}<bits = 3>(x{', count' * (op == 'Unpack')})"
    return newest(node, {"x": r.integers(np.uint8, 5, 6, high=7), "count": np.int64(16)}, fault=ONE_STEP)


@cases_of("DequantizePacked", seeds=1)
def gguf_blocks(r, op):
    return newest(f'{op}<format = "gguf:q4_k", shape = [2, 256]>(x)', {"x": r.integers(np.uint8, 288, high=63)})
