import numpy as np

from operator_cases.case import FLOAT32, ONE_STEP, Case, cases_of

FEATURES = {
    "Binarizer": "<threshold = 0.5>(x)",
    "ArrayFeatureExtractor": "(x, at)",
    "LabelEncoder": "<keys_floats = [0.0, 2.0, -1.0], values_floats = [0.3, 0.5, 0.7], default_float = 9.0>(x)",
    "Imputer": "<replaced_value_float = 0.0, imputed_value_floats = [0.1, 0.2, 0.3, 0.4, 0.5]>(x)",
    "Scaler": "<offset = [0.1, 0.2, 0.3, 0.4, 0.5], scale = [0.7, 1.1, 1.3, 1.7, 1.9]>(x)",
    "OneHotEncoder": "<cats_int64s = [1, -1, 0]>(x)",
    "FeatureVectorizer": "<inputdimensions = [3, 7]>(x, x)",
}


@cases_of(*(f"ai.onnx.ml.{name}" for name in FEATURES), seeds=1)
def features(r, op):
    return Case(op + FEATURES[op.rpartition(".")[2]], {"x": r.normal(30, 5).round(), "at": [4, 0, 4]})


@cases_of("ai.onnx.ml.TreeEnsemble", seeds=4)
def trees(r, op):
    """Forty trees, each a root whose false branch is one more node."""
    count = 40
    lists = {
        "tree_roots": [*range(0, 2 * count, 2)],
        "nodes_featureids": r.size(0, 4, 2 * count),
        "nodes_trueleafs": [1, 1] * count,
        "nodes_falseleafs": [0, 1] * count,
        "nodes_truenodeids": [3 * tree + leaf for tree in range(count) for leaf in (0, 1)],
        "nodes_falsenodeids": [each for tree in range(count) for each in (2 * tree + 1, 3 * tree + 2)],
        "leaf_targetids": r.size(0, 2, 3 * count),
    }
    tensors = {
        "nodes_modes": ("uint8", r.size(0, 3, 2 * count)),
        "nodes_splits": ("float", r.normal(2 * count).tolist()),
        "leaf_weights": ("float", r.normal(3 * count).tolist()),
    }
    attributes = [f"{name} = {values}" for name, values in lists.items()]
    attributes += [
        f"{name} = {dtype}[{len(values)}] {{{str(values)[1:-1]}}}" for name, (dtype, values) in tensors.items()
    ]
    attributes += [f"n_targets = 3, aggregate_function = {r.seed}, post_transform = {r.in_turn(0, 1, 2)}"]
    # ONNX Runtime 1.30 takes softmax for the logistic function, and the other way round.
    engines = r.in_turn(FLOAT32, ("sim",), ("sim",))
    return Case(f"{op}<{', '.join(attributes)}>(x)", {"x": r.normal(200, 5)}, engines=engines)


def floats(r, count, scale=1.0):
    return str(r.normal(count, scale=scale).tolist())


@cases_of("ai.onnx.ml.Normalizer")
def normalizer(r, op):
    x = r.normal(30, 5) + 1
    x[3] = 0
    return Case(f'{op}<norm = "{r.in_turn("MAX", "L1", "L2")}">(x)', {"x": x}, engines=FLOAT32)


@cases_of("ai.onnx.ml.CategoryMapper", seeds=1)
def category_mapper(r, op):
    node = f'{op}<cats_strings = ["a", "b"], cats_int64s = [7, 3], default_int64 = 5>(x)'
    return Case(node, {"x": np.array(["b", "c", "a"], object)}, fault=ONE_STEP, engines=FLOAT32)


LABELS = ("classlabels_{} = [4, 2, 9]", 'classlabels_strings = ["c", "a", "b"]')
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC")


@cases_of("ai.onnx.ml.LinearRegressor", "ai.onnx.ml.LinearClassifier")
def linear(r, op):
    own = r.in_turn(*LABELS).format("ints") if "Classifier" in op else "targets = 3"
    weights = f"coefficients = {floats(r, 15)}, intercepts = {floats(r, 3)}"
    node = f'{op}<{own}, {weights}, post_transform = "{r.in_turn(*TRANSFORMS)}">(x)'
    return Case(node, {"x": r.normal(100, 5)}, "label, y" if "Classifier" in op else "y", engines=FLOAT32)


@cases_of("ai.onnx.ml.SVMRegressor", "ai.onnx.ml.SVMClassifier", seeds=4)
def support_vectors(r, op):
    kernel = f'kernel_type = "{r.in_turn("LINEAR", "POLY", "RBF", "SIGMOID")}", kernel_params = [0.2, 0.5, 2.0]'
    own = f"n_supports = 9, coefficients = {floats(r, 9)}, rho = [0.3]"
    if "Classifier" in op:
        own = f"{r.in_turn(*LABELS).format('ints')}, vectors_per_class = [2, 3, 4], coefficients = {floats(r, 18)}"
        own += f", rho = {floats(r, 3)}" + f", prob_a = [-1.0, -2.0, -0.5], prob_b = {floats(r, 3, 0.1)}" * (r.seed > 1)
    node = f"{op}<{kernel}, support_vectors = {floats(r, 45)}, {own}>(x)"
    return Case(node, {"x": r.normal(100, 5)}, "label, y" if "Classifier" in op else "y", engines=FLOAT32)


@cases_of("ai.onnx.ml.TreeEnsembleRegressor", "ai.onnx.ml.TreeEnsembleClassifier", seeds=5)
def classic_trees(r, op):
    """Twenty stumps. The last two classifiers have two classes and one score: a probability, and a logit."""
    count, role = 20, "class" if "Classifier" in op else "target"
    is_binary = role == "class" and r.seed > 2
    weights = r.uniform(0, 0.05, 2 * count) if r.seed == 3 else r.normal(2 * count)
    lists = {
        "nodes_treeids": [tree for tree in range(count) for _ in range(3)],
        "nodes_nodeids": [0, 1, 2] * count,
        "nodes_featureids": r.size(0, 4, 3 * count),
        "nodes_truenodeids": [1, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 0] * count,
        "nodes_values": floats(r, 3 * count),
        "nodes_modes": str(["BRANCH_LEQ", "LEAF", "LEAF"] * count).replace("'", '"'),
        f"{role}_treeids": [tree for tree in range(count) for _ in range(2)],
        f"{role}_nodeids": [1, 2] * count,
        f"{role}_ids": [0] * 2 * count if is_binary else [tree % 3 for tree in range(count) for _ in range(2)],
        f"{role}_weights": weights.tolist(),
    }
    if is_binary:
        own = f'classlabels_int64s = [0, 1], post_transform = "{"NONE" if r.seed == 3 else "LOGISTIC"}"'
    elif role == "class":
        own = f'{r.in_turn(*LABELS).format("int64s")}, post_transform = "{r.in_turn(*TRANSFORMS)}"'
    else:
        own = f'n_targets = 3, aggregate_function = "{r.in_turn("SUM", "AVERAGE", "MIN", "MAX")}"'
    own += f", base_values = {floats(r, 3)}" * (not is_binary)
    node = f"{op}<{', '.join(f'{name} = {values}' for name, values in lists.items())}, {own}>(x)"
    return Case(node, {"x": r.normal(200, 5)}, "label, y" if role == "class" else "y", engines=FLOAT32)
