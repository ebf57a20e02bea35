"""Many samples and shapes, reports for CI, and accepted findings."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
import tomllib

from support import DIGITS, PAD_THEN_POOL, assay, normal, report, rules, save_model, verify

EVIL = '</failure>&"\x1b\uffff ```\n# <b>[x](y) @all'


def with_faults(*faulty, name="a"):
    """A model, and an engine that is wrong at those of its two nodes."""
    source = "g (float[n, 8] x) => (float[n, 8] y) {{ [a] t = {}(x)  [b] y = {}(t) }}"
    save_model(source.format(*("Cos" if node in faulty else "Sin" for node in "ab")), "faulty.onnx")
    model = onnx.load(save_model(source.format("Sin", "Sin")))
    model.graph.node[0].name = name
    onnx.save(model, "model.onnx")
    return ["model.onnx", "--engine", "ort:model=faulty.onnx"]


def test_each_shape_and_seed_is_a_sample():
    shapes = ["--min-shape", "batch=1", "--opt-shape", "image:4x1x8x8", "--max-shape", "image:[9,1,8,8]"]
    document = report("verify", DIGITS, *shapes, "--samples", 2, "--seed", 5)
    assert document["samples"] == [
        f"seed {seed} at the {size} shape" for size in ("min", "opt", "max") for seed in (5, 6)
    ]
    ran = report("run", DIGITS, "--inputs", DIGITS.with_suffix(".npz"), *shapes)["samples"]
    assert [sample["outputs"][0]["shape"][0] for sample in ran] == [10, 1, 4, 9]
    assert "shrinks" in assay("verify", DIGITS, "--min-shape", "batch=3", "--max-shape", "batch=2", status=2).stderr


def test_a_fault_that_only_one_shape_shows_is_reported_once_with_its_sample():
    source = "g (float[n, 8] x) => (float[1, 8] y) <int64[1] axes = {{0}}> {{ y = {}(x, axes) }}"
    save_model(source.format("ReduceSum")), save_model(source.format("ReduceMax"), "faulty.onnx")
    arguments = ["model.onnx", "--engine", "ort:model=faulty.onnx", "--min-shape", "n=1", "--samples", 3]
    assert verify(*arguments)["findings"] == []
    (finding,) = verify(*arguments, "--max-shape", "n=4", status=1)["findings"]
    assert finding["details"][-1] == "first seen on seed 0 at the max shape"


def test_a_fusion_fault_is_reported_once_over_many_samples():
    assert rules(verify(PAD_THEN_POOL, "--samples", 4, status=1)) == [("error", "wrong-rewrite", ["pad", "pool"])]


def test_junit_has_a_suite_for_each_engine_and_keeps_names_as_text():
    assay(
        "verify",
        *with_faults("a", name=EVIL),
        "--engine",
        "ort",
        "--engine",
        "ort:lib=/none.so",
        "--junit",
        "r.xml",
        status=1,
    )
    wrong, right, missing = ElementTree.parse("r.xml").getroot()
    assert [(suite.get("failures"), suite.get("errors")) for suite in (wrong, right, missing)] == [
        ("1", "0"),
        ("0", "0"),
        ("0", "1"),
    ]
    assert all(int(suite.get("tests")) == len(suite) for suite in (wrong, right, missing))
    (failure,) = wrong.iter("failure")
    assert failure.get("message").startswith('</failure>&"\\x1b')
    assert "effect:" in failure.text


def test_markdown_keeps_names_inside_code():
    assay("verify", *with_faults("a", name=EVIL), "--markdown", "r.md", status=1)
    page = Path("r.md").read_text()
    assert "**wrong: 1 error**" in page
    assert "<b>" in page
    assert "<b>" not in re.sub(r"(?ms)^(`{4,})text\n.*?^\1$", "", page)


def test_diff_and_compare_write_the_same_reports():
    with_faults("b")
    np.save("a.npy", normal(3)), np.save("b.npy", normal(3, seed=1))
    for command in (["diff", "model.onnx", "faulty.onnx"], ["compare", "a.npy", "b.npy"]):
        assay(*command, "--junit", "r.xml", "--markdown", "r.md", status=1)
        assert ElementTree.parse("r.xml").getroot()[0].get("failures") == "1"
        assert "**different: " in Path("r.md").read_text()
        assay(*command, "--accepted", f"{command[0]}.toml", "--accept-new")
        assay(*command, "--accepted", f"{command[0]}.toml")


def test_a_report_that_cannot_be_written_is_refused_before_the_work():
    done = assay("verify", DIGITS, "--junit", "no/such/folder.xml", status=2)
    assert (done.stdout, "no/such/folder.xml" in done.stderr) == ("", True)


@pytest.mark.parametrize("name", ["a", EVIL], ids=["plain", "evil"])
def test_only_new_findings_fail(name):
    known = ["--accepted", "known.toml"]
    assert "--accept-new" in assay("verify", *with_faults("a", name=name), *known, status=2).stderr
    verify(*with_faults("a", name=name), *known, "--accept-new")
    stored = tomllib.loads(Path("known.toml").read_text())
    assert stored == {"format": 1, "finding": [{"rule": "wrong-node", "engine": "ort", "nodes": [name], "reason": ""}]}
    Path("known.toml").write_text(Path("known.toml").read_text().replace('reason = ""', 'reason = "ticket 7"  # mine'))

    run = verify(*with_faults("a", name=name), *known, "--seed", 3)
    assert (run["verdict"], run["findings"][0]["accepted"], run["findings"][0]["details"][-1]) == (
        "ok",
        True,
        "accepted because: ticket 7",
    )
    assert rules(verify(*with_faults("a", "b", name=name), *known, status=1)) == [
        ("error", "wrong-node", ["b"]),
        ("note", "wrong-node", [name]),
    ]

    verify(*with_faults("a", "b", name=name), *known, "--accept-new")
    assert "# mine" in Path("known.toml").read_text()
    (note,) = report("verify", *with_faults("a", name=name), *known)["notes"]
    assert (note["rule"], note["details"]) == ("accepted-but-gone", ["wrong-node b"])


def test_an_accepted_gap_stays_incomplete_and_a_missing_engine_still_fails():
    model = onnx.load(save_model("g (float[4, 4] x) => (float[4, 4] y) { y = com.microsoft.Inverse(x) }"))
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, "model.onnx")
    accept = ["--accepted", "known.toml", "--accept-new"]
    assert verify("model.onnx", *accept)["verdict"] == "incomplete"
    verify("model.onnx", *accept, "--engine", "ort:lib=/none.so", status=3)
