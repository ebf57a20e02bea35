"""Several models in one call of `verify`."""

from pathlib import Path
from xml.etree import ElementTree

import assay as api
from served import doubling
from support import DIGITS, PAD_THEN_POOL, assay, report


def test_one_summary_and_a_folder_of_reproducers_for_each():
    Path("broken.onnx").write_text("no model")
    call = ["verify", DIGITS, "broken.onnx", "--engine", "ort", PAD_THEN_POOL, "--engine", "reference"]
    printed = assay(*call, "--junit", "all.xml", "--json-file", "all.json", status=1).stdout
    assert printed.endswith("wrong: 1 model wrong, 1 model incomplete, 1 model ok\n")
    done = report(*call, status=1)
    assert [each.get("error", {}).get("cause") for each in done["models"]] == [None, "bad-input", None]
    assert [(Path(run["model"]).stem, run["verdict"]) for run in done["runs"]] == [
        ("digits", "ok"),
        ("digits", "ok"),
        ("pad_then_pool", "wrong"),
        ("pad_then_pool", "ok"),
    ]
    assert Path(done["runs"][2]["findings"][0]["reproducer"]).parent == Path("assay-out/pad_then_pool")
    assert len(ElementTree.parse("all.xml").findall(".//testsuite")) == 5


def test_a_model_that_cannot_be_read_never_passes():
    assert api.verify_many([DIGITS, doubling()]).ok
    assert api.verify_many([DIGITS, "missing.onnx"]).status == 2


def test_accepted_findings_hold_for_all():
    assay("verify", DIGITS, PAD_THEN_POOL, "--accepted", "known.toml", "--accept-new", status=None)
    assay("verify", PAD_THEN_POOL, DIGITS, "--accepted", "known.toml")


def test_a_finding_reads_as_it_does_for_one_model():
    alone = assay("verify", PAD_THEN_POOL, status=1).stdout.split("\n\n")[1]
    assert (
        alone.replace("assay-out/", "assay-out/pad_then_pool/")
        in assay("verify", DIGITS, PAD_THEN_POOL, status=1).stdout
    )
