"""Two models side by side, and findings that lead to their nodes, in Chromium."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

from support import PAD_THEN_POOL, assay, normal, report, save_model
from viewing import box, names, padded, press, settle, transformer

NESTED = """g (bool c, float[2] x) => (float[2] y) <int64 n = {3}> {
    [choice] y = If(c) <else_branch = no () => (float[2] same) { same = Identity(x) },
      then_branch = yes () => (float[2] last) {
        [loop] last = Loop(n, "", x) <body = step (int64 i, bool on, float[2] h) => (bool still, float[2] next) {
            still = Identity(on)  [act] a = Elu<alpha = ALPHA>(h)  next = REST
        }>
    }>
}"""


def nested(path, alpha="1.0", rest="Sin(a)"):
    return save_model(
        NESTED.replace("ALPHA", alpha).replace("next = REST", rest if "=" in rest else f"next = {rest}"), path
    )


def changes(page):
    return page.get_by_label("Changes").locator("li button").all_text_contents()


def test_changes_inside_if_and_loop_are_marked_and_both_panes_follow(view):
    page = view(nested("a.onnx"), nested("b.onnx", "2.0", "[flip] b = Neg(a)  next = Sin(b)"))
    left, right = page.locator(".stage").all()
    assert names(right, ".box:has(.mark.added)") == names(left, ".box:has(.mark.changed)") == ["choice"]
    page.get_by_label("Changes").get_by_text("act: alpha is 1 in A, and 2 in B").click()
    assert names(settle(page), ".box.selected") == ["act", "act"]
    assert names(right, ".box:has(.mark.added)") == ["flip"]

    left.get_by_label("Graphs").get_by_text("then_branch").click()
    assert names(settle(page), ".node") == ["loop", "loop"]
    box(page, "loop").last.dblclick()
    expect(box(page, "act")).to_have_count(2)
    before = [each.bounding_box()["y"] for each in box(settle(page), "act").all()]
    left.hover()
    page.mouse.wheel(0, 40)
    page.wait_for_timeout(200)
    after = [each.bounding_box()["y"] for each in box(page, "act").all()]
    assert np.subtract(before, after) == pytest.approx([40, 40], abs=1)

    left.get_by_label("Graphs").get_by_text("a.onnx").click()
    page.get_by_label("Changes").get_by_text("Only B has the Neg flip, between act and").click()
    expect(box(page, "act")).to_have_count(2)


def test_diff_lists_the_changes_inside_too():
    found = report("diff", nested("a.onnx"), nested("b.onnx", "2.0"), status=1)["changes"]
    assert [each["text"] for each in found if each["a"] == "act"] == ["alpha is 1 in A, and 2 in B"]


@pytest.mark.parametrize(
    "constant",
    ["Constant<value_floats = [1.0, 2.0]>()", "Constant<value = float[2] {1, 2}>()", "Identity(w)"],
)
def test_a_constant_that_is_written_in_another_way_is_no_change(view, constant):
    a = save_model("g (float[2] x) => (float[2] y) { y = Add(x, w) }", "a.onnx", w=np.float32([1, 2]))
    weights = {"w": np.float32([1, 2])} if "(w)" in constant else {}
    b = save_model(f"g (float[2] x) => (float[2] y) {{ k = {constant} y = Add(x, k) }}", "b.onnx", **weights)
    page = view(a, b)
    expect(page.get_by_label("Changes")).to_contain_text("no change")


def test_weights_that_could_not_be_read_are_not_called_different(view):
    onnx.save(
        onnx.load(padded("b.onnx", "edge")), "b.onnx", save_as_external_data=True, location="gone", size_threshold=200
    )
    Path("gone").unlink()
    page = view(padded("a.onnx"), "b.onnx")
    assert names(page, ".box:has(.mark.changed)") == ["pad", "pad"]
    assert changes(page)[0].endswith("1 weight of B could not be read, so weights of those shapes were not compared")


def test_a_repair_is_shown_beside_its_original(visit):
    assay("repair", PAD_THEN_POOL, "--engine", "ort:lib=bundled", "-o", "fixed.onnx", "--html", "page.html")
    page = visit("page.html")
    left, right = page.locator(".stage").all()
    expect(page.get_by_label("Findings")).to_contain_text("so that the engine cannot fuse it")
    assert names(left, ".box:has(.mark.note)") == ["pad", "pool"]
    expect(right.locator(".box:has(.mark.added)")).to_have_count(1)
    assert changes(page)[0].endswith("between pad and pool")


def test_a_report_on_the_second_model_marks_that_one(view):
    assay(
        "verify",
        padded("b.onnx", "edge"),
        "--engine",
        f"ort:model={padded('a.onnx')}",
        "--json-file",
        "b.json",
        status=1,
    )
    left, right = view("a.onnx", "b.onnx", "--report", "b.json").locator(".stage").all()
    assert (names(left, ".box:has(.mark.error)"), names(right, ".box:has(.mark.error)")) == ([], ["pad"])


BRANCH = """If(c) <then_branch = t () => (float[2] r) { [bad] r = BODY },
    else_branch = e () => (float[2] s) { s = Abs(x) }>"""


@pytest.mark.parametrize(
    ("body", "marked"),
    [
        ("y = Neg(b)  [bad] a = Add(x, b)  b = Relu(a)", {"bad", "b"}),
        ("[bad] a = Relu(nowhere)  y = Add(a, x)", {"bad"}),
        ("y = " + BRANCH.replace("BODY", "Relu(nowhere)"), {"bad"}),
        ("y = " + BRANCH.replace("BODY", "MatMul(x, w)"), {"bad"}),
    ],
)
def test_a_finding_on_a_broken_graph_leads_to_its_node(visit, body, marked):
    save_model(f"g (bool c, float[2] x) => (float[2] y) {{ {body} }}", w=normal(3, 3))
    assay("lint", "model.onnx", "--html", "page.html", status=None)
    page = visit("page.html")
    page.locator(".finding > button").first.click()
    assert set(names(settle(page), ".box:has(.mark)")) == marked
    assert set(names(page, ".box.selected")) & marked
    expect(page.locator(".finding .help")).to_be_in_viewport(ratio=1)


def test_the_way_out_shows_without_scrolling(view):
    findings = [
        {"rule": "some", "severity": "warning", "message": f"finding {i}", "details": ["long"] * 80, "help": f"do {i}"}
        for i in range(40)
    ]
    Path("report.json").write_text(json.dumps({"format": 1, "findings": findings}))
    page = view(transformer(), "report.json")
    press(page, "p")
    expect(page.get_by_text("do 39")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("finding 39")).to_be_in_viewport()
