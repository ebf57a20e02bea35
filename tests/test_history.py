"""A result must be a function of its inputs: it may neither depend on the run before, nor vary between equal runs."""

from pathlib import Path

import numpy as np
import pytest

from support import CLASSES, normal, rules, save_model, verify

CHAIN = "g (float[2, 8] x) => (float[2, 8] y) { [a] a = Abs(x) [b] b = Sin(a) [c] c = Neg(b) [d] y = Exp(c) }"


def forgetful(how, operator="Sin"):
    return ["--engine", f"{CLASSES}:Unsteady,how={how},on={operator}"]


@pytest.mark.parametrize("samples", [1, 3])
@pytest.mark.parametrize("how", ["stale", "uncleared"])
def test_a_result_that_depends_on_the_run_before_is_traced(how, samples):
    run = verify(save_model(CHAIN), *forgetful(how), "--samples", samples, status=1)
    assert rules(run) == [("error", "depends-on-history", ["b"])]
    folder = Path(run["findings"][0]["reproducer"])
    again = verify(folder / "model.onnx", "--inputs", folder, *forgetful(how), status=1)
    assert ("error", "depends-on-history", ["b"]) in rules(again)


def test_no_node_is_blamed_if_any_model_repeats_its_first_answer():
    assert rules(verify(save_model(CHAIN), *forgetful("stale", "any"), status=1)) == [
        ("error", "depends-on-history", [])
    ]


def test_a_result_that_varies_is_a_race_and_gets_a_setting_only_if_that_holds():
    run = verify(save_model(CHAIN), *forgetful("racing"), status=1)
    assert rules(run) == [("error", "race", ["b"])]
    assert "workaround" not in run["findings"][0]


def test_results_that_vary_within_rounding_are_right():
    assert rules(verify(save_model(CHAIN), *forgetful("last-bit"))) == []


def test_openvinos_resize_that_keeps_its_scales_is_found():
    graph = """g (float[1, 1, 4, 4] x, float[4] s) => (float[1, 1, h, w] y) {
      t = Tanh(x)  [resize] r = Resize<mode = "linear">(t, "", s)  y = Neg(r)
    }"""
    Path("samples").mkdir()
    for index, scale in enumerate([1.5, 1.7]):
        np.savez(f"samples/{index}.npz", x=normal(1, 1, 4, 4), s=np.float32([1, 1, scale, scale]))
    run = verify(save_model(graph), "--inputs", "samples", "--engine", "openvino:precision=f32", status=1)
    assert rules(run) == [("error", "depends-on-history", ["resize"])]
