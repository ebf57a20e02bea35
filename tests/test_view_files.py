"""Which reports a page takes, and what it does with dropped files and folders, in Chromium."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect

from support import DIGITS, assay, normal, report, save_model
from viewing import box, details, drop, padded, settle


def with_other_weights():
    model = onnx.load(padded("other.onnx"))
    model.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(normal(4, 2, 3, 3, seed=1), "w"))
    onnx.save(model, "other.onnx")
    return "other.onnx"


def apart(path="apart.onnx", location="apart.data"):
    (Path(path).parent / location).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.load(padded()), path, save_as_external_data=True, location=location, size_threshold=100)
    return path


def drop_folder(page, folder):
    """As the browser itself delivers a drop from the desktop."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(Path(folder).resolve())], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "dragOver", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def expect_weights(page):
    box(page, "conv").click()
    expect(details(page).locator(".histogram")).to_be_visible()


def test_a_digest_follows_the_graph_and_the_weights_and_nothing_else():
    documented = onnx.load(padded())
    documented.doc_string = "notes"
    onnx.save(documented, "documented.onnx")
    words = 'g (string[1] x) => (bool[1] y) <string[1] s = {"WORD"}> { y = Equal(x, s) }'
    same = ["model.onnx", "documented.onnx", apart()]
    others = [padded("edge.onnx", "edge"), with_other_weights()]
    others += [save_model(words.replace("WORD", word), f"{word}.onnx") for word in ("a", "b")]
    digests = [report("lint", each, status=None)["digest"] for each in same + others]
    assert (len(set(digests[:3])), len(set(digests))) == (1, 5)
    assert report("verify", DIGITS)["digest"] == "8d5277aacaf9b68b-2f3bbf85feb9f4cf"  # Stored reports hold it.


@pytest.mark.parametrize("make_other", [lambda: padded("other.onnx", "edge"), with_other_weights])
def test_a_report_of_another_model_is_refused(view, visit, make_other):
    assay("verify", make_other(), "--json-file", "ok.json")
    assert "ok.json is a report on another model" in assay("view", padded(), "ok.json", status=2).stderr
    assay("view", "model.onnx", "-o", "page.html")
    for page in (view("model.onnx"), visit("page.html")):
        drop(page, "ok.json")
        expect(page.get_by_role("alert")).to_contain_text("ok.json is a report on another model")
        expect(page.locator(".verdict")).to_have_count(0)


def test_of_a_report_on_several_models_only_the_own_runs_are_shown(view):
    assay("verify", padded(), with_other_weights(), "--json-file", "both.json")
    expect(view("other.onnx", "both.json").locator("[data-verdict=ok]")).to_have_count(1)


def test_a_report_with_no_digest_opens_but_is_not_green(view):
    old = report("verify", padded())
    del old["digest"]
    Path("old.json").write_text(json.dumps(old))
    expect(view("model.onnx", "old.json").locator("[data-verdict=unconfirmed]")).to_have_text("ok")
    page = view(DIGITS, "old.json")
    expect(page.get_by_role("alert")).to_contain_text("a report on another model")
    expect(page.locator(".verdict")).to_have_count(0)


def test_a_dropped_report_survives_a_reload_and_is_in_the_link(view, visit):
    assay("verify", padded(), "--engine", f"ort:model={padded('b.onnx', 'edge')}", "--json-file", "r.json", status=1)
    assay("view", "model.onnx", "-o", "page.html")
    for page in (view("model.onnx"), visit("page.html")):
        drop(page, "r.json")
        page.wait_for_url(lambda url: "reports=" in url)
        page.reload()
        for each in (page, visit(page.url)):
            expect(box(each, "pad").locator(".mark.error")).to_be_visible()
            expect(each.locator(".verdict")).to_have_text(["wrong"])
        expect(visit(page.url[:-40]).get_by_role("alert")).to_contain_text("The report in this link is damaged")


def test_a_dropped_folder_opens_and_its_stray_files_are_passed_over(view):
    apart("export/onnx/model.onnx", "weights/all.bin")
    assay("verify", "model.onnx", "--json-file", "export/report.json")
    for name, content in {"config.json": "{}", "cut.json": "{", "merges.txt": "a b", "._model.onnx": "junk"}.items():
        Path("export", name).write_text(content)
    page = view(is_drawn=False)
    drop_folder(page, "export")
    expect(page.locator("[data-verdict=ok]")).to_be_visible()
    expect_weights(settle(page))
    expect(page.get_by_role("alert")).to_have_count(0)


def test_of_several_models_the_user_chooses_one(view):
    Path("export").mkdir()
    shutil.copy(DIGITS, "export/encoder.onnx")
    padded("export/decoder.onnx")
    page = view(is_drawn=False)
    drop_folder(page, "export")
    page.get_by_role("button", name="export/decoder.onnx").click()
    expect(box(page, "conv")).to_be_visible()


def test_a_model_without_its_data_file_asks_for_both(view):
    page = view(is_drawn=False)
    drop(page, apart())
    expect(page.get_by_role("dialog")).to_contain_text("apart.onnx keeps its weights in apart.data")
    drop(page, "apart.data")
    expect_weights(page)
    drop(page, "apart.onnx")
    page.get_by_role("button", name="Open it without weights").click()
    expect(page.get_by_label("Findings")).to_contain_text("missing-data")
