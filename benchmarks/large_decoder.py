"""A seeded decoder of any size in onnxruntime-genai's form. It is written one weight at a time."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

WORDS, WIDTH, INNER, HEADS, DEPTH = 32000, 4096, 11008, 32, 128

START = """
    counts = ReduceSum<keepdims = 0>(attention_mask, second)  lasts = Sub(counts, second)  lasts32 = Cast<to = 6>(lasts)
    all = Shape(attention_mask)  total = Gather(all, one)  total32 = Cast<to = 6>(total)  h0 = Gather(table, input_ids)
"""
LAYER = """
    n{i} = SimplifiedLayerNormalization(h{i}, gain)  qkv{i} = MatMul(n{i}, project{i})
    a{i}, present_key_{i}, present_value_{i} = com.microsoft.GroupQueryAttention
        <num_heads = {heads}, kv_num_heads = {heads}, do_rotary = 1>
        (qkv{i}, "", "", past_key_{i}, past_value_{i}, lasts32, total32, cosines, sines)
    o{i} = MatMul(a{i}, out{i})  r{i} = Add(h{i}, o{i})  m{i} = SimplifiedLayerNormalization(r{i}, gain)
    g{i} = MatMul(m{i}, gate{i})  s{i} = Sigmoid(g{i})  silu{i} = Mul(g{i}, s{i})  u{i} = MatMul(m{i}, up{i})
    p{i} = Mul(silu{i}, u{i})  d{i} = MatMul(p{i}, down{i})  h{j} = Add(r{i}, d{i})
"""
MATRICES = {
    "project": (WIDTH, 3 * WIDTH),
    "out": (WIDTH, WIDTH),
    "gate": (WIDTH, INNER),
    "up": (WIDTH, INNER),
    "down": (INNER, WIDTH),
}


def save_decoder(path: Path, layers: int) -> int:
    """Its layers are those of Llama 2 7B. Gives the size of the weights."""
    names = [f"{kind}_{i}" for i in range(layers) for kind in ("key", "value")]
    inputs = ", ".join(f"float[batch, {HEADS}, past_length, {DEPTH}] past_{name}" for name in names)
    outputs = ", ".join(f"float[batch, {HEADS}, total_length, {DEPTH}] present_{name}" for name in names)
    body = START + "".join(LAYER.format(i=i, j=i + 1, heads=HEADS) for i in range(layers))
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        g (int64[batch, new] input_ids, int64[batch, total_length] attention_mask, {inputs})
        => (float[batch, new, {WORDS}] logits, {outputs}) {{ {body} logits = MatMul(h{layers}, head) }}""")
    angles = np.outer(np.arange(4096), 1e-4 ** np.linspace(0, 1, DEPTH // 2)).astype(np.float32)
    small = {"cosines": np.cos(angles), "sines": np.sin(angles), "gain": np.ones(WIDTH, np.float32)}
    for name, value in (*small.items(), ("one", 1), ("second", [1])):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))

    shapes = {"table": (WORDS, WIDTH), "head": (WIDTH, WORDS)}
    shapes |= {f"{name}{i}": shape for i in range(layers) for name, shape in MATRICES.items()}
    random, data = np.random.default_rng(0), path.with_name(f"{path.name}.data")
    with data.open("wb") as file:
        for name, shape in shapes.items():
            matrix = (random.random(shape, np.float32) - np.float32(0.5)) * np.float32((12 / shape[0]) ** 0.5)
            weight = model.graph.initializer.add(
                name=name, dims=shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL
            )
            for key, place in (("location", data.name), ("offset", file.tell()), ("length", matrix.nbytes)):
                weight.external_data.add(key=key, value=str(place))
            matrix.tofile(file)
    onnx.save(model, path)
    return data.stat().st_size
