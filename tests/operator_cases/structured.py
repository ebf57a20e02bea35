"""Recurrent layers, control flow, rankings, scatters, strings and random draws."""

import numpy as np

from operator_cases.case import FLOAT32, NEGATION, ONE_STEP, Case, cases_of

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@cases_of(*GATES, seeds=6)
def recurrent(r, op):
    direction = r.in_turn("forward", "reverse", "bidirectional")
    directions, steps, hidden = 1 + (direction == "bidirectional"), r.size(2, 40), r.size(4, 40)
    rows, state = GATES[op] * hidden, (directions, 3, hidden)
    tensors = {"x": r.normal(steps, 3, 10), "w": r.normal(directions, rows, 10, scale=0.3)}
    tensors |= {
        "r": r.normal(directions, rows, hidden, scale=0.7 / hidden**0.5),
        "b": r.normal(directions, 2 * rows, scale=0.3),
    }
    tensors |= {"lengths": r.integers(np.int32, 3, low=1, high=steps), "h": r.normal(*state, scale=0.5)}
    attributes = f'hidden_size = {hidden}, direction = "{direction}"' + ", clip = 2.0" * (r.seed == 4)
    if op == "GRU":
        attributes += f", linear_before_reset = {r.in_turn(0, 1)}"
    if op == "LSTM":
        tensors |= {"c": r.normal(*state), "p": r.normal(directions, 3 * hidden, scale=0.3)}
        attributes += f", input_forget = {int(r.seed == 5)}"
    if op == "RNN" and r.seed == 3:
        attributes += ', activations = ["ScaledTanh"], activation_alpha = [1.5], activation_beta = [0.5]'
    return Case(f"{op}<{attributes}>({', '.join(tensors)})", tensors, "y, last" + ", cell" * (op == "LSTM"))


@cases_of("com.microsoft.DynamicQuantizeLSTM")
def quantized_lstm(r, op):
    direction = r.in_turn("forward", "reverse", "bidirectional")
    directions, hidden = 1 + (direction == "bidirectional"), r.size(8, 24)
    scales = (directions, 4 * hidden) if r.seed == 1 else (directions,)
    tensors = {"x": r.normal(12, 5, 10), "b": r.normal(directions, 8 * hidden, scale=0.3)}
    for name, width in (("w", 10), ("r", hidden)):
        tensors[name] = r.integers(np.int8, directions, width, 4 * hidden, low=-64, high=64)
        tensors |= {f"{name}s": r.uniform(0.004, 0.006, *scales), f"{name}z": np.zeros(scales, np.int8)}
    node = f'{op}<hidden_size = {hidden}, direction = "{direction}">(x, w, r, b, "", "", "", "", ws, wz, rs, rz)'
    return Case(node, tensors, "y, last, cell", gain=1.02, engines=("ort",))


STEP = "a = MatMul(h, w) b = Add(a, {}) next = Tanh(b)"
BODIES = {
    "If": f"If(c) <then_branch = yes () => (float[4, 30] next) {{ {STEP.format('x').replace('(h', '(x')} }},"
    " else_branch = no () => (float[4, 30] same) { same = Identity(x) }>",
    "Loop": "Loop(n, c, x) <body = step (int64 i, bool on, float[4, 30] h) => (bool still, float[4, 30] next)"
    f" {{ still = Identity(on) {STEP.format('x')} }}>",
    "Scan": "Scan(x, rows) <num_scan_inputs = 1, body = step (float[4, 30] h, float[30] row) => (float[4, 30] next)"
    f" {{ {STEP.format('row')} }}>",
}


@cases_of(*BODIES)
def control_flow(r, op):
    tensors = {"x": r.normal(4, 30), "w": r.normal(30, 30, scale=0.15), "n": r.size(2, 60), "c": np.array(True)}
    return Case(BODIES[op], tensors | {"rows": r.normal(25, 30)}, fed=("c",))


@cases_of("SequenceMap", seeds=1)
def sequence_map(r, op):
    body = "each (float[30] a) => (float[30] b) { b = Exp(a) }"
    before = "parts = SplitToSequence<keepdims = 0>(x)"
    fault = "y = SequenceMap(t) <body = gained (float[30] a) => (float[30] b) { b = Mul(a, slope) }>"
    tensors = {"x": r.normal(4, 30), "slope": np.float32(1.00005)}
    return Case(f"{op}(parts) <body = {body}>", tensors, before=before, fault=fault)


@cases_of("ArgMax", "ArgMin", "TopK", seeds=4)
def ranking(r, op):
    x = r.normal(20, 300).round(r.in_turn(1, 7))
    if op == "TopK":
        return Case(
            f"{op}<{r.flags('largest')}, sorted = {r.seed // 2}>(x, k)", {"x": x, "k": [9]}, "y, at", engines=FLOAT32
        )
    return Case(f"{op}<axis = 1, {r.flags('select_last_index')}>(x)", {"x": x}, fault=ONE_STEP, engines=FLOAT32)


@cases_of("ScatterElements", "ScatterND", seeds=5)
def scatter(r, op):
    at = r.integers(np.int64, 60, 1 if op == "ScatterND" else 7, low=0, high=9)
    node = f'{op}<reduction = "{r.in_turn("none", "add", "mul", "max", "min")}">(x, at, updates)'
    return Case(node, {"x": r.normal(10, 7), "at": at, "updates": r.normal(60, 7)}, engines=FLOAT32)


@cases_of("NonZero", "Compress", "OneHot", "Unique", seeds=2)
def positions(r, op):
    tensors = {"x": r.normal(30, 3).round(), "mask": r.normal(30) > 0, "depth": 4, "values": np.float32([0.5, 2])}
    if op == "NonZero":
        return Case(f"{op}(x)", tensors, fault=ONE_STEP)
    if op == "Unique":
        return Case(f"{op}<{r.in_turn('axis = 0', 'sorted = 0')}>(x)", tensors, "y, first, inverse, counts")
    if op == "OneHot":
        tensors["x"] = tensors["x"].astype(np.int64)
    return Case(f"{op}<axis = 0>(x, {'mask' if op == 'Compress' else 'depth, values'})", tensors)


@cases_of("CenterCropPad", seeds=1)
def crop(r, op):
    return Case(f"{op}(x, shape)", {"x": r.normal(9, 4), "shape": [6, 7]})


@cases_of("TfIdfVectorizer")
def ngrams(r, op):
    attributes = f'mode = "{r.in_turn("TF", "IDF", "TFIDF")}", min_gram_length = 1, max_gram_length = 2, '
    attributes += "max_skip_count = 2, ngram_counts = [0, 2], ngram_indexes = [3, 0, 1, 2], "
    attributes += "pool_int64s = [1, 2, 0, 1, 3, 3], weights = [0.3, 0.7, 1.1, 1.3]"
    return Case(f"{op}<{attributes}>(x)", {"x": r.integers(np.int64, 4, 30, low=0, high=4)})


STRINGS = {
    "StringConcat": "(x, x)",
    "StringSplit": '<delimiter = "b", maxsplit = 2>(x)',
    "StringNormalizer": '<case_change_action = "UPPER", stopwords = ["a", "B"], locale = "C.UTF-8">(x)',
    "RegexFullMatch": '<pattern = "[aé]+ ?b*">(x)',
}


@cases_of(*STRINGS, seeds=2)
def strings(r, op):
    x = np.array(["".join(r.random.choice([*"abé "], r.size(1, 5))) for _ in range(200)], object)
    fault = NEGATION if op == "RegexFullMatch" else 'dot = Constant<value_string = ".">() y = StringConcat(t, dot)'
    return Case(op + STRINGS[op], {"x": x}, "y, counts" if op == "StringSplit" else "y", fault=fault)


DRAWS = {
    "RandomNormal": "<shape = [200, 300], mean = 0.5, scale = 2.0>()",
    "RandomNormalLike": "(x)",
    "RandomUniform": "<shape = [200, 300], low = -1.0, high = 3.0>()",
    "RandomUniformLike": "(x)",
    "Dropout": "(x, ratio, trains)",
}


@cases_of(*DRAWS, seeds=2)
def draws(r, op):
    tensors = {"x": r.normal(200, 300), "ratio": np.float32(0.3), "trains": np.array(True)}
    return Case(op + DRAWS[op], tensors, gain=0.95)


@cases_of("Multinomial", seeds=2)
def classes(r, op):
    return Case(f"{op}<sample_size = 3000>(x)", {"x": np.sort(r.normal(2, 4, scale=2))}, fault=ONE_STEP)


# ONNX Runtime follows ONNX's function body, which gives a 1 with the chance of a 0.
@cases_of("Bernoulli", seeds=1)
def trials(r, op):
    fault = "one = Constant<value_float = 1.0>() y = Sub(one, t)"
    return Case(f"{op}(x)", {"x": r.uniform(0, 1, 5000)}, fault=fault, engines=["reference", "sim"])
