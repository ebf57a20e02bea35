"""Real bugs that one run of a flat graph does not show, and real crashes, each buried in a larger model."""

from pathlib import Path

import onnx
import pytest

from cases import OLD_ORT, bury, cases
from support import normal, residual_blocks, verify

ENGINES = {"1.30.0": "ort", "1.24.2": OLD_ORT, "2026.5.1": "openvino:precision=f32"}
# Whether a real race shows depends on how busy the machine is, so test_history.py has a mock for it.
CASES = [
    pytest.param(case, version, id=f"{case.folder.name}-{version}")
    for case in cases("hidden-bugs") + cases("engine-crashes")
    for version in case.facts["wrong_on"]
    if version in ENGINES and not case.facts.get("intermittent")
]


def test_there_are_cases():
    assert len(CASES) >= 14


@pytest.mark.parametrize(("case", "version"), CASES)
def test_a_buried_case_is_found_at_its_culprits(case, version):
    onnx.save(bury(residual_blocks(), case, keeps_inputs=True), "buried.onnx")
    inputs = case.inputs_beside({"x": normal(1, 8, 12, 12)}, Path("samples"))
    run = verify("buried.onnx", *inputs, "--engine", ENGINES[version], status=None)
    assert case.is_named_in(run["findings"]), run["findings"]
