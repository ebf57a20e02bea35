"""The operators of language models with experts, a recurrent state or a cache of a window's size."""

import numpy as np

from operator_cases.case import FLOAT32
from operator_cases.microsoft import caches, call, microsoft
from support import ACCELERATORS

# For operators and attributes that the bundled ONNX Runtime does not have yet.
NEWEST = (f"ort:python={ACCELERATORS}", "sim", "sim:precision=bf16")


@microsoft("MRotaryEmbedding", seeds=4)
def three_positions(r, op):
    x = r.normal(2, 7, 48) if r.seed < 2 else r.normal(2, 3, 7, 16)
    tensors = {"x": x, "at": r.integers(np.int64, 3, 2, 7, low=0, high=49)} | caches(r, 8)
    layout = f"mrope_section = [4, 2, 2], mrope_layout = {r.seed % 2}, {r.flags('interleaved')}"
    return call(f"{op}<{layout}, num_heads = 3, rotary_embedding_dim = 16>", tensors)


@microsoft("GroupQueryAttention", seeds=3)
def cache_of_a_window(r, op):
    # A first prompt, a token that still fits, and one for which rows are dropped.
    fresh, last = r.in_turn((5, 4), (1, 6), (1, 8))
    tensors = {name: r.normal(1, fresh, heads * 16) for name, heads in {"x": 4, "k": 2, "v": 2}.items()}
    tensors |= {name: r.normal(1, 2, 8, 16) for name in ("past_k", "past_v")}
    tensors |= {"lasts": np.int32([last]), "total": np.int32(last + 1)}
    node = f"{op}<num_heads = 4, kv_num_heads = 2, local_window_size = 4, sliding_window_cache = 1>"
    return call(node, tensors, "y, keys, values", fed=("past_k", "past_v"), engines=NEWEST)


@microsoft("CausalConvWithState", seeds=4)
def causal_conv(r, op):
    tensors = {"x": r.normal(2, 24, r.in_turn(9, 1)), "w": r.normal(24, 1, 4), "b": r.normal(24)}
    tensors["past"] = r.normal(2, 24, 3) if r.seed > 0 else None
    return call(f'{op}<activation = "{"silu" if r.seed < 2 else "none"}">', tensors, "y, state")


@microsoft("GatedAdd", seeds=1)
def gated_add(r, op):
    return call(op, {"x": r.normal(2, 9, 96), "other": r.normal(2, 9, 96), "gate": r.normal(2, 9, 1)})


@microsoft("GatedRMSNorm")
def gated_norm(r, op):
    return call(op, {"x": r.normal(2, 9, 96), "g": r.normal(r.in_turn(96, 32)), "gate": r.normal(2, 9, 96)})


@microsoft("LinearAttentionGate", seeds=1)
def attention_gate(r, op):
    tensors = {"x": r.normal(2, 30, 8), "b": r.normal(8), "g": -r.uniform(0.5, 2, 8), "rate": r.normal(2, 30, 8)}
    return call(op, tensors, "y, beta")


@microsoft("LinearAttention", seeds=4)
def linear_attention(r, op):
    rule, heads = r.in_turn("gated_delta", "linear", "gated", "delta"), r.one_of(2, 4)
    tensors = {"x": r.normal(2, 5, heads * 8), "k": r.normal(2, 5, 16, scale=0.3), "v": r.normal(2, 5, 24)}
    tensors["past"] = r.normal(2, 2, 8, 12)
    tensors["decay"] = -r.uniform(0, 1, 2, 5, r.one_of(2, 16)) if "gated" in rule else None
    tensors["rate"] = r.uniform(0, 1, 2, 5, 2) if "delta" in rule else None
    node = f'{op}<q_num_heads = {heads}, kv_num_heads = 2, update_rule = "{rule}">'
    return call(node, tensors, "y, state", gain=1.0005)


@microsoft("GatedDeltaNet", seeds=3)
def gated_delta_net(r, op):
    has_gates = r.seed > 0
    q, k, v = r.normal(2, 5, 2, 8), r.normal(2, 5, 2, 8, scale=0.3), r.normal(2, 5, 4, 12)
    packed = np.concatenate([each.reshape(2, 5, -1) for each in (q, k, v)], 2)
    tensors = {"x": packed, "k": None, "v": None} if r.seed == 2 else {"x": q, "k": k, "v": v}
    tensors |= {"ends": None, "decay": -r.uniform(0, 1, 2, 5, 4), "rate": r.uniform(0, 1, 2, 5, 4)}
    tensors |= {"past": r.normal(2, 4, 12, 8)} | ({"g": r.normal(4), "b": r.normal(4)} if has_gates else {})
    gates = '<gate_activation = "softplus", beta_activation = "sigmoid", qk_l2_norm = 1>'
    return call(op + gates * has_gates, tensors, "y, state", gain=1.0005, engines=NEWEST)


SWIGLU = (
    'activation_type = "swiglu", swiglu_fusion = 1, activation_alpha = 1.702, activation_beta = 1.0, swiglu_limit = 2.0'
)


@microsoft("MoE", seeds=4)
def experts(r, op):
    activation = r.in_turn(SWIGLU, *(f'activation_type = "{name}"' for name in ("relu", "gelu", "silu")))
    width = 48 * (2 if r.seed == 0 else 1)
    tensors = {"x": r.normal(9, 32), "router": r.normal(9, 5, scale=3)}
    tensors |= {"w1": r.normal(5, width, 32, scale=0.2), "b1": r.normal(5, width)}
    tensors |= {"w2": r.normal(5, 32, 48, scale=0.2), "b2": r.normal(5, 32)}
    node = f"{op}<k = 2, normalize_routing_weights = {r.seed % 2}, {activation}>"
    return call(node, tensors, gain=1.0002, engines=FLOAT32)


@microsoft("QMoE", seeds=3)
def quantized_experts(r, op):
    bits, block = r.in_turn((4, 0), (4, 32), (8, 32))
    tensors = {"x": r.normal(9, 64), "router": r.normal(9, 5, scale=3)}
    for layer, (width, depth) in enumerate([(192, 64), (64, 96)]):
        tensors[f"w{layer}"] = r.integers(np.uint8, 5, width, depth * bits // 8)
        tensors[f"scales{layer}"] = r.uniform(1, 2, 5, width, *([depth // block] if block else [])) / (3 << bits)
        tensors[f"b{layer}"] = r.normal(5, width)
    blocks = f", block_size = {block}" * (block > 0)
    node = f"{op}<k = 2, normalize_routing_weights = 1, expert_weight_bits = {bits}{blocks}, {SWIGLU}>"
    return call(node, tensors, gain=1.2 if bits == 8 else 1.0002, engines=FLOAT32)


@microsoft("MatMulBnb4")
def code_book(r, op):
    tensors = {"x": r.normal(9, 96), "w": r.integers(np.uint8, 20 * 48), "scales": r.uniform(0.1, 0.2, 60)}
    return call(f"{op}<K = 96, N = 20, block_size = 32, quant_type = {r.seed}>", tensors)
