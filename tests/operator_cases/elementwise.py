import numpy as np

from operator_cases.case import EVERY_PRECISION, FLOAT32, NEGATION, ONE_STEP, Case, cases_of

ANYWHERE = "Abs Asinh Atan Celu Cos Cosh Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Mish Neg Reciprocal Relu"
ANYWHERE += " Selu Shrink Sigmoid Sin Sinh Softplus Softsign Tan Tanh ThresholdedRelu Ceil Floor Round Sign"
DOMAINS = {"Acos": (-1, 1), "Asin": (-1, 1), "Atanh": (-0.99, 0.99), "Acosh": (1, 50), "Log": (0, 9), "Sqrt": (0, 9)}


@cases_of(*ANYWHERE.split(), *DOMAINS, seeds=1)
def function(r, op):
    return Case(f"{op}(x)", {"x": r.uniform(*DOMAINS[op], 20000) if op in DOMAINS else r.normal(20000, scale=3)})


@cases_of("Gelu", seeds=1)
def gelu_by_tanh(r, op):
    return Case(f'{op}<approximate = "tanh">(x)', {"x": r.normal(20000, scale=3)})


@cases_of("Swish", seeds=1)
def swish(r, op):
    return Case(f"{op}<alpha = 1.7>(x)", {"x": r.normal(20000, scale=3)}, opset=24)


def broadcast_shapes(r):
    shape = r.size(2, 20, 4)
    return shape, [size if r.size(0, 1) else 1 for size in shape][r.size(0, 3) :]


@cases_of("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean", "PRelu", "Mod", "Pow")
def arithmetic(r, op):
    shape, other = broadcast_shapes(r)
    x = r.uniform(0.1, 5, *shape) if op == "Pow" else r.normal(*shape, scale=3)
    engines = FLOAT32 if op == "Mod" else EVERY_PRECISION
    return Case(f"{op}{'<fmod = 1>' * (op == 'Mod')}(x, w)", {"x": x, "w": r.normal(*other)}, engines=engines)


@cases_of("Add", "Sub", "Mul", "Div", "Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor", seeds=2)
def on_integers(r, op):
    shape, other = broadcast_shapes(r)
    dtype = r.in_turn(np.int64, np.int32)
    tensors = {"x": r.integers(dtype, *shape), "w": r.integers(dtype, *other, low=1)}
    return Case(f"{op}(x, w)", tensors, fault=ONE_STEP)


@cases_of("BitShift", "BitwiseNot", seeds=2)
def on_bits(r, op):
    node = f'{op}<direction = "{r.in_turn("LEFT", "RIGHT")}">(x, w)' if op == "BitShift" else f"{op}(x)"
    return Case(node, {"x": r.integers(np.uint64, 99), "w": r.integers(np.uint64, 99, high=63)}, fault=ONE_STEP)


@cases_of("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", seeds=1)
def comparison(r, op):
    x = r.normal(5000)
    return Case(
        f"{op}(x, w)", {"x": x, "w": np.where(r.normal(5000) > 0, x, x + r.normal(5000, scale=0.01))}, fault=NEGATION
    )


@cases_of("And", "Or", "Xor", "Not", "IsNaN", "IsInf", seeds=1)
def logic(r, op):
    x = r.random.choice(np.float32([0, 1, np.nan, np.inf, -np.inf]), 99) if op.startswith("Is") else r.normal(99) > 0
    return Case(f"{op}(x{', w' * (op in ('And', 'Or', 'Xor'))})", {"x": x, "w": r.normal(99) > 0}, fault=NEGATION)


@cases_of("Clip", "Where", seeds=1)
def selection(r, op):
    tensors = {"x": r.normal(999), "low": np.float32(-0.3), "high": np.float32(0.7), "c": r.normal(999) > 0}
    return Case("Clip(x, low, high)" if op == "Clip" else "Where(c, x, low)", tensors)


@cases_of("Cast", seeds=5)
def cast(r, op):
    x = r.normal(5000, scale=40)
    return r.in_turn(
        Case(f"{op}<to = 1>(x)", {"x": x.astype(np.float64) / 3}),
        Case(f"{op}<to = 1>(x)", {"x": r.integers(np.int64, 999)}),
        Case(f"{op}<to = 10>(x)", {"x": x}, gain=1.01, engines=FLOAT32),
        Case(f"{op}<to = 6>(x)", {"x": x}, fault=ONE_STEP, engines=FLOAT32),
        Case(f"{op}<to = 9>(x)", {"x": x.round()}, fault=NEGATION),
    )


@cases_of("CastLike", "BitCast", seeds=1)
def other_casts(r, op):
    node = "CastLike(x, w)" if op == "CastLike" else "BitCast<to = 6>(x)"
    return Case(node, {"x": r.normal(999, scale=9), "w": np.int32(0)}, opset=26, fault=ONE_STEP, engines=FLOAT32)


@cases_of("Range")
def steps(r, op):
    return Case(
        f"{op}(x, end, step)", {"x": r.normal(), "end": np.float32(30.5), "step": r.uniform(0.3, 1)}, engines=FLOAT32
    )
