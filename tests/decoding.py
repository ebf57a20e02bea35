"""Small decoders and streaming models, with faults that can be planted in them."""

import json
import wave
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

from support import normal, save_model

WORDS, WIDTH, WINDOW = 96, 64, 20

LAYER = """
    [query{i}] q{i} = MatMul(h{i}, wq{i})  [key{i}] k{i} = MatMul(h{i}, wk{i})  [value{i}] v{i} = MatMul(h{i}, wv{i})
    [keys{i}] ks{i} = Concat<axis = 1>(past_key_{i}, k{i})  [values{i}] vs{i} = Concat<axis = 1>(past_value_{i}, v{i})
    kt{i} = Transpose<perm = [0, 2, 1]>(ks{i})  [scores{i}] s{i} = MatMul(q{i}, kt{i})
    [masked{i}] m{i} = Where(seen, s{i}, low)  [softmax{i}] p{i} = Softmax(m{i})  [attend{i}] a{i} = MatMul(p{i}, vs{i})
    r{i} = Add(h{i}, a{i})  [up{i}] u{i} = MatMul(r{i}, wu{i})  t{i} = Tanh(u{i})  h{j} = Add(r{i}, t{i})
    [keep{i}] present_key_{i} = Identity(ks{i})  present_value_{i} = Identity(vs{i})
"""

START = """
    sizes = Shape(input_ids)  fresh = Gather(sizes, one)  held = Shape(past_key_0)  before = Gather(held, one)
    all = Shape(attention_mask)  total = Gather(all, one)  past = Sub(total, fresh)
    [positions] positions = Range(past, total, one)  [placed] placed = Gather(table_of_places, positions)
    [queries] queries = Range(past, total, one)  column = Unsqueeze(queries, second)
    oldest = Sub(past, before)  [places] places = Range(oldest, total, one)
    [causal] causal = LessOrEqual(places, column)  back = Sub(column, places)  [window] near = Less(back, window)
    given = Gather<axis = 1>(attention_mask, places)  wide = Unsqueeze(given, second)  real = Cast<to = 9>(wide)
    both = And(causal, near)  seen = And(both, real)
    [embed] embedded = Gather(table, input_ids)  h0 = Add(embedded, placed)
"""


def rolling(rows):
    """The cache keeps its last rows, with the window's first that the next step needs."""
    return {
        f"present_{kind}_{i} = Identity({name}{i})": f"present_{kind}_{i} = Slice({name}{i}, last{rows}, end, second)"
        for kind, name in (("key", "ks"), ("value", "vs"))
        for i in range(2)
    }


# Each has the text that is replaced, and the node that must be named.
FAULTS = {
    "positions that ignore the past": ({"positions = Range(past, total": "positions = Range(zero, fresh"}, "positions"),
    "a mask for the wrong length": ({"queries = Range(past, total": "queries = Range(zero, fresh"}, "queries"),
    "a window off by one": (rolling(WINDOW - 2), "keep0"),
    "a stale row": (
        {
            "[keep1] present_key_1 = Identity(ks1)": """old = Slice(past_key_1, last1, end, second)
                lagging = Concat<axis = 1>(old, k1)  count = Unsqueeze(fresh, first)
                [stale] stale = Slice(lagging, first, count, second)
                present_key_1 = Concat<axis = 1>(past_key_1, stale)"""
        },
        "stale",
    ),
}


# These show only in a batch, with padding, or in a step of several tokens.
RARER_FAULTS = {
    "a batch": {
        "[values1]": "other = Slice(past_value_1, last1, start, first, last1)  [values1]",
        "Concat<axis = 1>(past_value_1,": "Concat<axis = 1>(other,",
    },
    "a padded batch": {
        "And(both, real)": "And(both, any)",
        "both =": "late = Less(zero, past)  any = Or(real, late)  both =",
    },
    "a step of 3 tokens": {"both = And(causal,": "late = Less(zero, past)  any = Or(causal, late)  both = And(any,"},
}

# All scores lie near one large number, as Pythia's do.
OFFSET = {"[head] logits = MatMul(h2, head)": "[head] small = MatMul(h2, head)  logits = Sub(small, low)"}


def decoder(changes=None, path="model.onnx"):
    """Two layers of attention with one head, a sliding window and a table of positions."""
    body = START + "".join(LAYER.format(i=i, j=i + 1) for i in range(2)) + "[head] logits = MatMul(h2, head)"
    for old, new in (changes or {}).items():
        assert old in body
        body = body.replace(old, new)
    caches = [f"{kind}_{i}" for i in range(2) for kind in ("key", "value")]
    inputs = ", ".join(f"float[batch, past_length, {WIDTH}] past_{name}" for name in caches)
    outputs = ", ".join(f"float[batch, kept, {WIDTH}] present_{name}" for name in caches)
    weights = {
        f"w{kind}{i}": normal(WIDTH, WIDTH, seed=10 * i + seed, scale=0.06 if kind in "qk" else 0.12)
        for i in range(2)
        for seed, kind in enumerate("qkvu")
    }
    table = normal(1024, WIDTH, seed=30, scale=0.3)
    weights |= {"table": table, "head": table.T.copy(), "table_of_places": normal(256, WIDTH, seed=31)}
    numbers = {"zero": 0, "one": 1, "window": WINDOW, "first": [0], "second": [1], "end": [2**62], "start": [-(2**62)]}
    numbers |= {f"last{rows}": [-rows] for rows in (1, WINDOW - 2, WINDOW - 1)}
    weights |= {name: np.int64(value) for name, value in numbers.items() if name in body} | {"low": np.float32(-1e4)}
    graph = f"""g (int64[batch, new] input_ids, int64[batch, total_length] attention_mask, {inputs})
        => (float[batch, new, {len(table)}] logits, {outputs}) {{ {body} }}"""
    return save_model(graph, path, 18, **{name: np.asarray(value) for name, value in weights.items()})


def grouped_decoder(attributes="", path="model.onnx"):
    """As onnxruntime-genai writes one. The size of a head is only named."""
    cache = "float[batch_size, 2, {}_length, kv_cache_dim] {}"
    inputs = ", ".join(cache.format("past", f'"past_key_values.0.{kind}"') for kind in ("key", "value"))
    outputs = ", ".join(cache.format("total", f'"present.0.{kind}"') for kind in ("key", "value"))
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        g (int64[batch_size, new] input_ids, int64[batch_size, total_length] attention_mask, {inputs})
        => (float[batch_size, new, {WORDS}] logits, {outputs}) {{
            counts = ReduceSum<keepdims = 0>(attention_mask, second)  lasts = Sub(counts, second)
            all = Shape(attention_mask)  total = Gather(all, one)  lasts32 = Cast<to = 6>(lasts)
            total32 = Cast<to = 6>(total)  [embed] h = Gather(table, input_ids)  [project] qkv = MatMul(h, w)
            [attention] a, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention
                <num_heads = 4, kv_num_heads = 2, do_rotary = 1 {attributes}>
                (qkv, "", "", "past_key_values.0.key", "past_key_values.0.value", lasts32, total32, cosines, sines)
            r = Add(h, a)  [head] logits = MatMul(r, head)
        }}""")
    angles = np.outer(np.arange(256), 0.5 ** np.arange(8)).astype(np.float32)
    weights = {"table": normal(WORDS, WIDTH), "w": normal(WIDTH, 128, seed=1, scale=0.15), "cosines": np.cos(angles)}
    weights |= {"sines": np.sin(angles), "head": normal(WIDTH, WORDS, seed=2, scale=0.2), "one": 1, "second": [1]}
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(each), name) for name, each in weights.items())
    onnx.save(model, path)
    return Path(path).resolve()


def save_tokenizer(folder="."):
    """The word "w5" is the token 5."""
    words = Tokenizer(models.WordLevel({f"w{i}": i for i in range(1024)}, "w0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.save(f"{folder}/tokenizer.json")
    Path(folder, "config.json").write_text(json.dumps({"bos_token_id": 3, "max_position_embeddings": 256}))


def words(count, seed=0):
    return " ".join(f"w{token}" for token in np.random.default_rng(seed).integers(4, WORDS, count))


def save_wav(path, samples, rate=16000, channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(np.repeat(np.round(samples * 32768), channels).astype("<i2").tobytes())
    return path


def prefill_feeds(tokens):
    empty = np.zeros((1, 0, WIDTH), np.float32)
    caches = {f"past_{kind}_{i}": empty for i in range(2) for kind in ("key", "value")}
    return {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, len(tokens)), np.int64), **caches}
