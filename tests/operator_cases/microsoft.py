import ml_dtypes
import numpy as np

from operator_cases.case import FLOAT32, Case, cases_of
from operator_cases.quantized import output, steps, with_steps


def microsoft(*names, seeds=2):
    return cases_of(*(f"com.microsoft.{name}" for name in names), seeds=seeds)


def call(node, tensors, outputs="y", **options):
    """With the tensors as the inputs in their order. None leaves one out."""
    names = ", ".join(name if tensor is not None else '""' for name, tensor in tensors.items())
    return Case(f"{node}({names})", tensors, outputs, **options)


@microsoft("FusedConv", seeds=3)
def fused_conv(r, op):
    activation = r.in_turn(
        '"Relu"', '"HardSigmoid", activation_params = [0.1, 0.4]', '"Clip", activation_params = [0.0, 6.0]'
    )
    tensors = {"x": r.normal(1, 4, 9, 9), "w": r.normal(5, 4, 3, 3), "b": r.normal(5), "z": r.normal(1, 5, 7, 7)}
    return call(f"{op}<activation = {activation}>", tensors)


@microsoft("FusedGemm")
def fused_gemm(r, op):
    activation = r.in_turn('"Tanh"', '"LeakyRelu", activation_alpha = 0.2')
    return call(
        f"{op}<transB = 1, activation = {activation}>", {"x": r.normal(9, 30), "w": r.normal(20, 30), "b": r.normal(20)}
    )


@microsoft("FusedMatMul", seeds=6)
def fused_matmul(r, op):
    flags = r.flags("transA", "transB", "transBatchA", "transBatchB")
    return call(f"{op}<alpha = 0.3, {flags}>", {"x": r.normal(7, 7, 7, 7), "w": r.normal(7, 7, 7, 7)})


@microsoft("Gelu", "BiasGelu", "FastGelu", "QuickGelu", seeds=1)
def gelu(r, op):
    has_bias = op.endswith(("BiasGelu", "FastGelu"))
    return call(op, {"x": r.normal(200, 90, scale=3)} | ({"b": r.normal(90)} if has_bias else {}))


@microsoft("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_norm(r, op):
    vectors = {name: r.normal(96) for name in (("g", "b") if "Simplified" in op else ("g", "beta", "b"))}
    tensors = {"x": r.normal(2, 9, 96), "skip": r.normal(2, 9, 96)} | vectors
    return call(f"{op}<epsilon = 1e-5>", tensors, r.in_turn("y", "y, , , sum"))


@microsoft("EmbedLayerNormalization")
def embedding(r, op):
    tensors = {"x": r.integers(np.int32, 2, 9, low=0, high=49), "segments": r.integers(np.int32, 2, 9, low=0, high=1)}
    tensors |= {"words": r.normal(50, 32), "places": r.normal(20, 32), "kinds": r.normal(2, 32), "g": r.normal(32)}
    tensors |= {"b": r.normal(32), "mask": r.in_turn(None, (np.arange(9) < [[9], [4]]).astype(np.int32))}
    return call(op, tensors, "y, lengths")


@microsoft("QEmbedLayerNormalization", seeds=1)
def quantized_embedding(r, op):
    shapes = {"words": (50, 32), "places": (20, 32), "kinds": (2, 32), "g": (32,), "b": (32,)}
    t = {name: tensor for table, shape in shapes.items() for name, tensor in steps(r, table, *shape).items()}
    tensors = {"x": r.integers(np.int32, 2, 9, low=0, high=49), "segments": r.integers(np.int32, 2, 9, low=0, high=1)}
    tensors |= {name: t[name] for name in shapes} | {"mask": None}
    return call(
        op, tensors | {name + part: t[name + part] for part in ("_scale", "_zero") for name in shapes}, "y, ends"
    )


def masks(keys):
    ends = np.int32([keys, keys - 3])
    return None, ends, (np.arange(keys) < ends[:, None]).astype(np.int32)


@microsoft("Attention", seeds=6)
def attention(r, op):
    has_past = r.seed >= 4
    keys = 9 + 5 * has_past
    tensors = {
        "x": r.normal(2, 9, 20),
        "w": r.normal(20, 96, scale=0.2),
        "b": r.normal(96),
        "mask": r.in_turn(*masks(keys)),
    }
    tensors |= {
        "past": r.normal(2, 2, 4, 5, 8) if has_past else None,
        "bias": None if has_past else r.normal(1, 4, 9, keys),
    }
    return call(f"{op}<num_heads = 4, unidirectional = {r.in_turn(0, 1)}>", tensors, "y" + ", present" * has_past)


@microsoft("MultiHeadAttention", seeds=6)
def multi_head(r, op):
    has_past = r.seed >= 4
    tensors = {"x": r.normal(2, 9, 32), "k": r.normal(2, 9, 32), "v": r.normal(2, 9, 32), "b": r.normal(96)}
    tensors |= {"mask": r.in_turn(*masks(9 + 5 * has_past)), "bias": None}
    tensors |= {name: r.normal(2, 4, 5, 8) for name in ("past_k", "past_v") if has_past}
    return call(f"{op}<num_heads = 4, unidirectional = {r.in_turn(0, 1)}>", tensors, "y" + ", keys, values" * has_past)


def caches(r, pairs):
    angles = r.uniform(0, 6, 50, pairs)
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


@microsoft("RotaryEmbedding", seeds=4)
def rotary(r, op):
    x = r.normal(2, 7, 48) if r.seed < 2 else r.normal(2, 3, 7, 16)
    positions = r.in_turn(r.integers(np.int64, 2, 7, low=0, high=49), np.array([5]))
    partly = ", num_heads = 3, rotary_embedding_dim = 8" if r.seed == 1 else ""
    return call(f"{op}<{r.flags('interleaved')}{partly}>", {"x": x, "at": positions} | caches(r, 4 if partly else 8))


@microsoft("GroupQueryAttention", seeds=12)
def grouped(r, op):
    # A first prompt, the next token of two samples of unequal length, and more text after a past.
    batch, fresh, past, lasts = r.in_turn((2, 9, 0, [8, 8]), (2, 1, 6, [6, 3]), (1, 4, 5, [8]))
    q, k, v = (r.normal(batch, fresh, heads * 16) for heads in (6, 2, 2))
    is_packed = r.size(0, 1)
    tensors = {"x": np.concatenate([q, k, v], 2), "k": None, "v": None} if is_packed else {"x": q, "k": k, "v": v}
    tensors |= {name: r.normal(batch, 2, past, 16) for name in ("past_k", "past_v")}
    tensors |= {"lasts": np.int32(lasts), "total": np.int32(past + fresh)} | caches(r, 8)
    extra = ("scale = 0.3", "local_window_size = 3", "softcap = 2.0", "smooth_softmax = 1")[r.seed // 3]
    node = f"{op}<num_heads = 6, kv_num_heads = 2, {r.flags('do_rotary', 'rotary_interleaved')}, {extra}>"
    return call(node, tensors, "y, keys, values", fed=("past_k", "past_v"))


@microsoft("MatMulNBits", seeds=12)
def few_bits(r, op):
    bits, block, depth, cols = r.in_turn(4, 8, 4), r.one_of(16, 32, 128), r.one_of(96, 256, 300), r.size(1, 99)
    blocks, level = -(-depth // block), 4 * (r.seed >= 8)
    tensors = {"x": r.normal(2, r.size(1, 9), depth), "w": r.integers(np.uint8, cols, blocks, block * bits // 8)}
    tensors["scales"] = r.uniform(0.01, 0.02, cols, blocks)
    tensors |= {
        "zeros": r.in_turn(None, r.integers(np.uint8, cols, -(-blocks * bits // 8))),
        "order": None,
        "b": r.normal(cols),
    }
    node = f"{op}<K = {depth}, N = {cols}, bits = {bits}, block_size = {block}, accuracy_level = {level}>"
    return call(node, tensors, gain=1.1 if level else 1.00005)


@microsoft("GatherBlockQuantized", seeds=4)
def gather_few_bits(r, op):
    if r.seed < 2:
        table, zeros = r.integers(np.uint8, 50, 32), r.integers(np.uint8, 50, 2)
    else:
        table, zeros = (r.integers(np.int8, 50, size, low=-8, high=7).astype(ml_dtypes.int4) for size in (64, 4))
    tensors = {"table": table, "x": r.integers(np.int64, 2, 9, low=0, high=49), "scales": r.uniform(0.1, 0.2, 50, 4)}
    return call(f"{op}<block_size = 16>", tensors | {"zeros": r.in_turn(None, zeros)})


@microsoft("QuantizeLinear", "DequantizeLinear", seeds=1)
def sixteen_bits(r, op):
    tensors = steps(r, "x", 999, dtype=np.uint16)
    return call(op, tensors) if "Dequantize" in op else with_steps(op, tensors | {"x": r.normal(999, scale=9)})


@microsoft("QLinearAdd", "QLinearMul")
def quantized_binary(r, op):
    return with_steps(op, steps(r, "x", 90, 99) | steps(r, "w", *r.in_turn((90, 99), (99,))) | output(0.07))


UNARY = {
    "QLinearSigmoid": ("", 0.008),
    "QLinearLeakyRelu": ("<alpha = 0.3>", 0.03),
    "QLinearSoftmax": ("<axis = 1, opset = 13>", 1 / 128),
    "QLinearGlobalAveragePool": ("<channels_last = {}>", 0.01),
    "QLinearAveragePool": ("<channels_last = {}, kernel_shape = [2, 3], pads = [1, 1, 0, 1]>", 0.02),
}


@microsoft(*UNARY)
def quantized_unary(r, op):
    attributes, scale = UNARY[op.rpartition(".")[2]]
    return with_steps(op + attributes.format(r.in_turn(0, 1)), steps(r, "x", 3, 8, 7, 9) | output(scale))


@microsoft("QLinearConcat", "QLinearWhere", "NhwcMaxPool", seeds=1)
def quantized_moves(r, op):
    both = steps(r, "x", 2, 9, 9, 3) | steps(r, "w", 2, 9, 9, 3)
    if "Concat" in op:
        return with_steps(f"{op}<axis = 1>", output(0.03) | both)
    if "Where" in op:
        return with_steps(op, {"c": r.normal(9, 3) > 0} | both | output(0.03))
    return with_steps(f"{op}<kernel_shape = [3, 2], strides = [2, 2]>", {"x": both["x"]})


@microsoft("QLinearConv", seeds=1)
def quantized_conv(r, op):
    tensors = steps(r, "x", 2, 9, 9, 4) | steps(r, "w", 6, 4, 3, 3, dtype=np.int8, channels=(6,)) | output(0.2)
    return with_steps(f"{op}<channels_last = 1>", tensors)


@microsoft("QGemm")
def quantized_gemm(r, op):
    tensors = steps(r, "x", 9, 70) | steps(r, "w", 20, 70, dtype=np.int8, channels=(20,))
    tensors["c"] = r.integers(np.int32, 20, low=-9999, high=9999)
    node = f"{op}<transB = 1, alpha = 0.5>"
    return r.in_turn(call(node, tensors), with_steps(node, tensors | output(0.2)))


@microsoft("MatMulIntegerToFloat", "DynamicQuantizeMatMul", "QAttention")
def to_floats(r, op):
    t = steps(r, "x", 2, 9, 70) | steps(r, "w", 70, 48, dtype=np.int8, scale=0.002, channels=r.in_turn((), (48,)))
    t |= {"b": r.normal(48), "mask": masks(9)[1]}
    if "Dynamic" in op:
        t["x"], order = r.normal(2, 9, 70), "x w w_scale w_zero b"
    elif "Attention" in op:
        op, order = f"{op}<num_heads = 2>", "x w b x_scale w_scale mask x_zero w_zero"
    else:
        order = "x w x_scale w_scale x_zero w_zero b"
    return call(op, {name: t[name] for name in order.split()}, engines=FLOAT32)
