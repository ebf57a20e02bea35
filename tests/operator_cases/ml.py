from operator_cases.case import FLOAT32, Case, cases_of

FEATURES = {
    "Binarizer": "<threshold = 0.5>(x)",
    "ArrayFeatureExtractor": "(x, at)",
    "LabelEncoder": "<keys_floats = [0.0, 2.0, -1.0], values_floats = [0.3, 0.5, 0.7], default_float = 9.0>(x)",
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
