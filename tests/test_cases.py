"""Real bugs of engines and optimisers: alone, and buried in a larger model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import compose

from cases import OLD_ORT, bury, cases
from support import (
    PAD_THEN_POOL,
    WITH_ORT,
    assay,
    outputs,
    report,
    residual_blocks,
    rules,
    save_model,
    stored_output,
    verify,
)

ENGINES = {"1.30.0": "ort", "1.24.2": OLD_ORT}
ORT_CASES = cases("engine-bugs", "ort")
WRONG = [(case, version) for case in ORT_CASES for version in ENGINES if case.is_wrong_on(version)]


def name_of(value):
    return value if isinstance(value, str) else value.folder.name


def on_its_inputs(case):
    return [case.folder / "model.onnx", "--inputs", case.folder / "test_data_set_0"]


@pytest.mark.parametrize(("case", "version"), WRONG, ids=name_of)
def test_a_bug_is_found_at_its_culprits_and_its_evidence_holds(case, version):
    run = verify(*on_its_inputs(case), "--engine", ENGINES[version], status=1)
    assert (run["engine"]["version"], case.shortfall(run["findings"])) == (version, "")

    (finding,) = run["findings"]
    folder = Path(finding["reproducer"])
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    again = [folder / "model.onnx", "--inputs", folder / "test_data_set_0", "--engine"]
    ((_, right),) = outputs(*again, "reference").items()
    np.testing.assert_array_equal(right, stored_output(folder))
    assert verify(*again, ENGINES[version], status=1)["findings"][0]["nodes"] == finding["nodes"]
    if "workaround" in finding:
        assert verify(*on_its_inputs(case), "--engine", finding["workaround"])["findings"] == []
    assert ("workaround" in finding) == bool(case.facts["rewrite"])


@pytest.mark.parametrize(
    ("case", "version"), [(case, v) for case in ORT_CASES for v in ENGINES if (case, v) not in WRONG], ids=name_of
)
def test_a_version_without_the_bug_passes(case, version):
    run = verify(*on_its_inputs(case), "--engine", ENGINES[version])
    assert [rule for _, rule, _ in rules(run)] == (["lost-precision"] if case.facts.get("rounding_only") else [])


@pytest.mark.parametrize("host_kind", ["float32", "int8"])
@pytest.mark.parametrize(("case", "version"), WRONG, ids=name_of)
def test_a_buried_bug_is_found_at_its_culprits(case, version, host_kind):
    onnx.save(bury(residual_blocks(host_kind == "int8"), case), "buried.onnx")
    run = verify("buried.onnx", "--engine", ENGINES[version], status=1)
    assert case.shortfall(run["findings"], "case/") == ""


@pytest.mark.parametrize("host_kind", ["float32", "int8"])
def test_the_hosts_raise_no_alarm_on_many_samples(host_kind):
    residual_blocks(host_kind == "int8")
    run = verify("model.onnx", "--samples", 25)
    assert [found for found in rules(run) if found[0] != "note"] == []
    assert run["groups_judged"] >= 50
    assert run["groups_unjudged"] == 0


@pytest.mark.parametrize("case", [case for case, version in WRONG if version == "1.30.0"], ids=name_of)
def test_the_script_shows_the_bug_with_nothing_but_the_engine(case):
    folder = Path(verify(*on_its_inputs(case), status=1)["findings"][0]["reproducer"])
    done = subprocess.run(
        [sys.executable, folder / "reproduce.py"], env=WITH_ORT, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.splitlines()[-1].startswith("wrong: ")
    assert "assay" not in (folder / "reproduce.py").read_text()
    assert verify(folder / "model.onnx", "--inputs", folder, "--engine", "reference")["findings"] == []


def test_the_script_passes_on_a_version_without_the_bug_and_keeps_the_engines_options():
    case = next(case for case in ORT_CASES if case.folder.name == "quantized-resize-truncates")
    engine = f'{OLD_ORT},threads=1,level=extended,disable=A+B,config.note="\\'
    folder = Path(verify(*on_its_inputs(case), "--engine", engine, status=1)["findings"][0]["reproducer"])
    done = subprocess.run(
        [sys.executable, folder / "reproduce.py"], env=WITH_ORT, capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == ["onnxruntime 1.30.0", "right"]
    assert '"A;B"' in (folder / "reproduce.py").read_text()


def test_one_run_finds_every_fault():
    chosen = [case for case, version in WRONG if version == "1.30.0" and "int4" not in case.folder.name]
    whole = None
    for case in chosen:
        model = compose.add_prefix(onnx.load(case.folder / "model.onnx"), f"{case.folder.name}/")
        model.opset_import[0].version, model.ir_version = 17, 10
        whole = model if whole is None else compose.merge_models(whole, model, [])
    inputs = {f"{case.folder.name}/x0": stored_output(case.folder, "input") for case in chosen}
    onnx.save(whole, "all.onnx")
    np.savez("in.npz", **inputs)
    findings = verify("all.onnx", "--inputs", "in.npz", status=1)["findings"]
    assert len(findings) == len(chosen) == 5
    for case in chosen:
        own = [finding for finding in findings if finding["nodes"][0].startswith(case.folder.name)]
        assert case.shortfall(own, f"{case.folder.name}/") == ""


def test_two_faults_side_by_side_in_one_window_are_both_found():
    save_model("""g (float[1, 2, 6, 6] x) => (float[] y) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
      p1 = Pad(x, pads)  m1 = MaxPool<kernel_shape = [2, 2]>(p1)  n = Neg(m1)
      p2 = Pad(n, pads)  y = MaxPool<kernel_shape = [2, 2]>(p2) }""")
    ((_, rule, nodes),) = rules(verify("model.onnx", status=1))
    assert (rule, sorted(nodes)) == ("wrong-rewrite", ["m1", "p1", "p2", "y"])


def test_a_fusion_fault_that_no_output_shows_is_found_and_says_so():
    chain = " ".join(f"t{i + 1} = Tanh(t{i})" for i in range(30))
    save_model(f"""g (float[1, 2, 6, 6] x) => (float[] y) <int64[8] pads = {{0, 0, 1, 1, 0, 0, 1, 1}}> {{
      p = Pad(x, pads)  t0 = MaxPool<kernel_shape = [2, 2]>(p)  {chain}  y = Relu(t30) }}""")
    (finding,) = verify("model.onnx", status=1)["findings"]
    assert (finding["nodes"], finding["effects"][0]["text"]) == (["p", "t0"], "no output changes, on these inputs")


def test_engines_stand_side_by_side():
    printed = assay("verify", PAD_THEN_POOL, "--engine", "ort", "--engine", "ort:level=none", status=1).stdout
    assert [line.split()[-2:] for line in printed.strip().splitlines()[-3:]] == [
        ["wrong", "ok"],
        ["3", "3"],
        ["wrong-rewrite", "-"],
    ]


@pytest.mark.parametrize("case", cases("optimizer-bugs"), ids=name_of)
@pytest.mark.parametrize("host_kind", ["alone", "float32", "int8"])
def test_diff_finds_where_an_optimiser_went_wrong(case, host_kind):
    prefix, arguments = "", [case.folder / "model.onnx", case.folder / "optimized.onnx", *on_its_inputs(case)[1:]]
    if host_kind != "alone":
        prefix, arguments = "case/", ["model.onnx", "optimized.onnx"]
        around = residual_blocks(host_kind == "int8")
        for file in arguments:
            onnx.save(bury(around, case, file), file)
    document = report("diff", *arguments, status=1)
    named = {node for finding in document["findings"] for node in finding["nodes"]}
    assert named, json.dumps(document)
    assert named <= {prefix + node for node in case.facts["culprits"]}
    folder = Path(document["findings"][0]["reproducer"])
    assay("diff", folder / "model.onnx", folder / "other.onnx", "--inputs", folder / "test_data_set_0", status=1)
