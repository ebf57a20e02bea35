"""A classifier as scikit-learn's converter writes it, with its maps of probabilities."""

import numpy as np
import onnx
import pytest

from support import normal, outputs, report, rules, verify

PIPELINE = """<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 1]>
g (float[n, 2] x) => (%(type)s[n] label, seq(map(%(type)s, float)) chances) {
  [scale] s = ai.onnx.ml.Scaler<offset = [0.5, 0.1], scale = [2.0, 0.5]>(x)
  [classify] label, p = ai.onnx.ml.LinearClassifier<classlabels_%(kind)s = %(labels)s, post_transform = "SOFTMAX",
    coefficients = [1.0, 0.0, 0.0, 1.0, -1.0, -1.0], intercepts = [0.0, 0.0, 0.0]>(s)
  [zip] chances = ai.onnx.ml.ZipMap<classlabels_%(keys)s = %(zipped)s>(p)
}"""
STRINGS = {"type": "string", "kind": "strings", "keys": "strings", "labels": '["c", "a", "b"]'}
INTEGERS = {"type": "int64", "kind": "ints", "keys": "int64s", "labels": "[7, 2, 5]"}


def pipeline(words, path="model.onnx", zipped=None):
    model = onnx.parser.parse_model(PIPELINE % (words | {"zipped": zipped or words["labels"]}))
    model.graph.output[1].type.sequence_type.elem_type.map_type.value_type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(("words", "others"), [(STRINGS, '["c", "a", "bb"]'), (INTEGERS, "[2, 7, 5]")])
def test_maps_are_judged_by_their_keys_and_values(words, others):
    run = verify(pipeline(words))
    assert (run["nodes_judged"], rules(run)) == (3, [])
    other = pipeline(words, "other.onnx", others)
    assert rules(verify("model.onnx", "--engine", f"ort:model={other}", status=1)) == [("error", "wrong-node", ["zip"])]
    assert rules(report("diff", "model.onnx", other, status=1)) == [("error", "models-part", ["zip"])]
    assert report("lint", "model.onnx")["findings"] == []
    report("optimize", "model.onnx", "-o", "small.onnx")


def test_maps_are_saved_as_their_keys_and_a_row_each():
    np.save("x.npy", x := normal(4, 2))
    saved = outputs(pipeline(INTEGERS), "--inputs", "x.npy")
    scores = np.exp((x - [0.5, 0.1]) * [2, 0.5] @ [[1, 0, -1], [0, 1, -1]])
    assert saved["chances[0]"].tolist() == [2, 5, 7]
    np.testing.assert_allclose(saved["chances[1]"], (scores / scores.sum(1, keepdims=True))[:, [1, 2, 0]], rtol=1e-5)
