"""A change that ordinary samples do not show is found on values made for it, or at least does not pass."""

import numpy as np
import onnx
import pytest

from support import normal, report, rules, save_model, verify

TREE = """TreeEnsembleRegressor<n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
  nodes_featureids = [1, 0, 0], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [750.0, 0.0, 0.0],
  nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
  target_ids = [0, 0], target_weights = [1.5, 2.5]>"""
SVM = """SVMRegressor<kernel_type = "RBF", kernel_params = [0.5, 0.0, 3.0], n_supports = 2, rho = [0.3],
  support_vectors = [100.0, 40.0, 103.0, 41.0], coefficients = [0.7, -0.4]>"""
IMPUTER = "Imputer<replaced_value_float = -99.0, imputed_value_floats = [0.25, 0.75]>"


def save_classic(node, path):
    model = onnx.load(save_model(f"g (float[N, 2] x) => (float[N, K] y) {{ [it] y = ai.onnx.ml.{node}(x) }}", path))
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    onnx.save(model, path)


@pytest.mark.parametrize(
    ("node", "old", "new"),
    [
        (TREE, "750.0", "760.0"),
        (TREE, "2.5", "2.6"),
        (TREE, "LEQ", "LT"),
        (SVM, "0.7", "0.8"),
        (IMPUTER, "0.75", "0.5"),
    ],
    ids=["threshold", "leaf", "tie", "support vector", "missing value"],
)
def test_a_classic_model_is_tried_near_its_own_numbers(node, old, new):
    save_classic(node, "a.onnx"), save_classic(node.replace(old, new), "b.onnx")
    assert rules(verify("a.onnx")) == []
    assert rules(verify("a.onnx", "--engine", "ort:model=b.onnx", status=1)) == [("error", "wrong-node", ["it"])]
    assert rules(report("diff", "a.onnx", "b.onnx", status=1)) == [("error", "models-part", ["it"])]


CONSTANTS = {"far": np.float32(500), "w": normal(8), "v": normal(8, seed=1), "one": np.int64([1])}
CONSTANTS |= {"zero": np.int64([0]), "many": np.int64([512]), "back": np.int64([-512]), "end": np.int64([2**62])}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ('t = Exp(x)  c = Clip(t, "", far)  y = Sin(c)', "t = Exp(x)  y = Sin(t)"),
        ("t = Exp(x)  y = Sin(t)", "t = Exp(x)  c = Min(t, far)  y = Sin(c)"),
        ("s = Slice(x, back, end, zero)  y = Sin(s)", "s = Slice(x, zero, many, zero)  y = Sin(s)"),
        (
            "t = Exp(x)  p = PRelu(t, w)  q = PRelu(p, w)  y = Sin(q)",
            "t = Exp(x)  p = PRelu(t, v)  q = PRelu(p, v)  y = Sin(q)",
        ),
        (
            "e = Exp(x)  n = Neg(e)  r = Sqrt(n)  a = Mul(x, w)  b = Add(a, w)  y = Add(r, b)",
            "e = Exp(x)  n = Neg(e)  r = Sqrt(n)  a = Mul(x, v)  b = Add(a, v)  y = Add(r, b)",
        ),
    ],
    ids=["a limit removed", "a limit added", "other ends", "weights that do nothing", "only NaN"],
)
def test_it_is_not_called_the_same(a, b):
    for body, path in ((a, "a.onnx"), (b, "b.onnx")):
        save_model(f"g (float[N, 8] x) => (float[M, 8] y) {{ {body} }}", path, **CONSTANTS)
    np.save("x.npy", normal(4, 8))
    # Values of assay's own take the place of NaN, and show the change.
    verdict = "different" if "Sqrt" in a else "incomplete"
    assert report("diff", "a.onnx", "b.onnx", "--inputs", "x.npy", status=None)["verdict"] == verdict


def test_generated_lengths_put_a_recurrent_layer_to_work():
    graph = """g (float[T, B, 4] x, int64[B] lengths) => (float[T, 1, B, 3] y) {
      n = Abs(lengths)  k = Cast<to = 6>(n)  h = Neg(x)  [rnn] y = RNN<hidden_size = 3>(h, w, r, "", k) }"""
    for sign, path in ((1, "a.onnx"), (-1, "b.onnx")):
        save_model(graph, path, w=normal(1, 3, 4), r=sign * normal(1, 3, 3))
    assert rules(verify("a.onnx", "--engine", "ort:model=b.onnx", status=1)) == [("error", "wrong-node", ["rnn"])]
