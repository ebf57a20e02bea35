"""Reports over the graph, two models, dropped files and exports, in Chromium."""

import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PIL import Image
from playwright.sync_api import expect

import assay as library
from detecting import with_quantiser
from quantizing import residual, stack
from support import DIGITS, assay, normal, report, save_model
from viewing import NASTY, SPELT, box, details, drop, from_menu, names, nasty, padded, press, settle, transformer

EDGES = ["--engine", "ort:model=faulty.onnx"]


def test_verify_reports_each_score_and_where_the_wrong_values_lie():
    padded("faulty.onnx", "edge")
    (run,) = report("verify", padded(), *EDGES, status=1)["runs"]
    assert [(each["node"], each["score"] is None or each["score"] > run["bar"]) for each in run["scores"]] == [
        ("act", False),
        ("pad", True),
        ("conv", False),
    ]
    assert run["findings"][0]["map"] == {
        "shape": [1, 2, 8, 8],
        "axes": ["9", "99", "93333339", "93333339"],
        "plane": ["99999999", *["90000009"] * 6, "99999999"],
    }


def test_the_page_opens_at_a_wrong_node_with_its_heat_map_and_the_errors_by_depth(view):
    padded("faulty.onnx", "edge")
    assay("verify", padded(), *EDGES, "--json-file", "report.json", status=1)
    page = view("model.onnx", "report.json")
    assert names(page, ".box.selected") == names(page, ".box:has(.mark.error)") == ["pad"]
    for words in ("wrong", "3 of 3 nodes judged", "pad (Pad) is wrong", "56 of 128 values"):
        expect(page.get_by_label("Findings")).to_contain_text(words)
    cells = set(re.findall(r"M(\d) (\d)", page.get_by_label("The last two axes").locator("path").get_attribute("d")))
    assert cells == {(str(x), str(y)) for x in range(8) for y in range(8) if {x, y} & {0, 7}}

    dots = {name: page.locator(".chart circle", has_text=f"{name} (") for name in ("act", "pad", "conv")}
    bar = page.locator(".chart .bar line").bounding_box()["y"]
    assert dots["pad"].bounding_box()["y"] < bar < dots["conv"].bounding_box()["y"]
    assert dots["act"].bounding_box()["x"] < dots["pad"].bounding_box()["x"] < dots["conv"].bounding_box()["x"]
    dots["conv"].click()
    expect(box(page, "conv")).to_contain_class("selected")
    expect(box(page, "conv").locator(".tag")).to_have_text(re.compile(r"^0\.\d+. bar"))


def test_a_finding_is_marked_on_closed_blocks_and_the_list_jumps_to_it(view):
    wrong = ["/encoder/layer.9/output/Relu", "/encoder/layer.2/attention/Softmax", "elsewhere"]
    findings = [{"rule": "some", "severity": "warning", "nodes": [name], "message": f"at {name}"} for name in wrong]
    Path("report.json").write_text(json.dumps({"format": 1, "findings": findings}))
    page = view(transformer(), "--report", "report.json")
    assert names(page, ".box:has(.mark.warning)") == ["encoder.layer.2", "encoder.layer.9"]
    page.get_by_label("Findings").get_by_text(f"at {wrong[0]}").click()
    expect(box(page, wrong[0])).to_be_in_viewport()
    press(page, "n")
    assert names(page, ".box.selected") == [wrong[1]]
    press(page, "n")
    expect(page.get_by_label("Findings")).to_contain_text("no node named elsewhere")


def test_flops_and_memory_colour_the_graph(view):
    page = view(padded())
    page.get_by_label("Colour by").select_option("flops")
    flops = next(each["flops"] for each in report("inspect", "model.onnx")["operators"] if each["op"] == "Conv")
    expect(box(page, "conv").locator(".tag")).to_have_text(f"{flops / 1000:.3g} kFLOP")
    blues = [int(box(page, name).locator(".body").get_attribute("fill")[5:], 16) for name in ("conv", "act", "pad")]
    assert blues[0] < blues[1] < blues[2]
    page.get_by_label("Colour by").select_option("memory")
    expect(box(page, "pad").locator(".tag")).to_have_text("512 B")


def test_the_damage_of_a_copy_colours_the_model(view):
    model = residual()
    copy = with_quantiser(with_quantiser(model, "f", 0, 0.5), "j", 0, 20)
    assay("evaluate", model, copy, "--data", stack(20), "--no-timing", "--json-file", "report.json")
    share = f"{json.loads(Path('report.json').read_text())['models'][1]['damage'][0]['share']:.0%}"
    page = view(model, "report.json")
    expect(box(page, "block_1").locator(".tag")).to_have_text(share)
    expect(page.get_by_label("Findings")).to_contain_text(f"block_1 does {share} of the damage: the range of its")


def test_two_models_stand_side_by_side_with_their_differences_marked(view):
    a = save_model("g (float[2] x) => (float[2] y) { p = Elu<alpha = 1.0>(x) q = Abs(p) y = Sin(q) }", "a.onnx")
    b = save_model("g (float[2] x) => (float[2] y) { p = Elu<alpha = 2.0>(x) r = Neg(p) y = Sin(r) }", "b.onnx")
    page = view(a, b)
    left, right = page.locator(".stage").all()
    kinds = ("changed", "removed", "added")
    assert [names(left, f".box:has(.mark.{kind})") for kind in kinds] == [["p"], ["q"], []]
    assert [names(right, f".box:has(.mark.{kind})") for kind in kinds] == [["p"], [], ["r"]]
    page.get_by_label("Changes").get_by_text("alpha is 1 in A, and 2 in B").click()
    assert names(settle(page), ".box.selected") == ["p", "p"]


def test_a_block_opens_in_both_models(view):
    page = view(transformer("a.onnx"), transformer("b.onnx", scale=0.5))
    expect(page.locator(".block .mark.changed")).to_have_count(24)
    box(page, "encoder.layer.1").first.dblclick()
    expect(box(page, "encoder.layer.1.attention")).to_have_count(2)


def test_models_and_reports_can_be_dropped(view):
    page = view(is_drawn=False)
    onnx.save(onnx.load(padded()), "apart.onnx", save_as_external_data=True, location="apart data", size_threshold=100)
    drop(page, "apart data", "apart.onnx")
    box(page, "conv").click()
    expect(details(page).locator(".histogram")).to_be_visible()

    padded("faulty.onnx", "edge")
    Path("report.json").write_text(assay("verify", "model.onnx", *EDGES, "--json", status=1).stdout, encoding="utf-16")
    drop(page, "report.json")
    expect(box(page, "pad").locator(".mark.error")).to_be_visible()
    drop(page, "faulty.onnx", onto=".beside")
    expect(page.locator(".mark.changed")).to_have_count(2)

    for name, content, words in (
        ("a.onnx", "PK\3\4junk", "a.onnx: "),
        ("a.json", "{", "not valid JSON"),
        ("b.json", "[]", "no report"),
    ):
        Path(name).write_text(content)
        drop(page, name)
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.get_by_role("alert")).not_to_contain_text("/tmp")


def exported(page, kind):
    with page.expect_download() as download:
        from_menu(page, "File", f"Export {kind}")
    assert download.value.suggested_filename.endswith(kind.lower())
    return Path(download.value.path()).read_bytes()


def test_the_whole_graph_is_exported_as_svg_and_png(view):
    page = view(transformer())
    press(page, "e")
    svg = ElementTree.fromstring(exported(page, "SVG"))
    assert [each.text for each in svg.iterfind(".//{*}text")].count("Softmax") == 12
    image = Image.open(io.BytesIO(exported(page, "PNG")))
    assert image.size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))
    assert np.asarray(image.convert("L"))[-200:].min() < 60  # the output's dark box


def test_hostile_strings_stay_text_in_the_page_and_its_svg(view):
    finding = {
        "rule": NASTY,
        "severity": "error",
        "nodes": [f"{NASTY}/b"],
        "message": NASTY,
        "details": [NASTY],
        "map": NASTY,
    }
    Path("report.json").write_text(json.dumps({"format": 1, "verdict": NASTY, "findings": [finding, None, 3]}))
    page = view(nasty(), "report.json")
    expect(page.locator(".finding").first).to_contain_text(SPELT)
    assert names(page, ".box.selected") == [f"{SPELT}/b"]
    press(page, "m", "a", "Escape", "i")
    for each in [page.locator(".model"), *page.locator(".node, .end").all()]:
        each.click()
        expect(details(page)).to_contain_text(SPELT)
    page.get_by_label("Search").fill("<img")
    expect(page.get_by_label("Matches")).to_contain_text("</script>")
    assert (page.locator("img").count(), page.evaluate("window.hit"), page.title()) == (0, None, '<b>&".onnx · assay')

    svg = ElementTree.fromstring(exported(page, "SVG"))
    assert {each.tag.split("}")[1] for each in svg.iter()} <= {"svg", "g", "rect", "path", "text", "tspan", "title"}
    assert f"{SPELT}/a" in [each.text for each in svg.iterfind(".//{*}title")]


@pytest.mark.parametrize(
    ("command", "status", "words", "stages"),
    [
        (["view", "model.onnx", "found.json", "-o"], 0, "pad (Pad) is wrong", 1),
        (["verify", "model.onnx", *EDGES, "--html"], 1, "pad (Pad) is wrong", 1),
        (["diff", "model.onnx", "faulty.onnx", "--html"], 1, "the models part at pad", 2),
        (["lint", "misfit.onnx", "--html"], 1, "error · ", 1),
    ],
)
def test_a_page_is_written_that_needs_nothing_else(visit, command, status, words, stages):
    padded("faulty.onnx", "edge")
    save_model("g (float[2] x) => (float[2] y) { y = MatMul(x, w) }", "misfit.onnx", w=normal(3, 3))
    assay("verify", padded(), *EDGES, "--json-file", "found.json", status=1)
    assay(*command, "page.html", status=status)
    for model in Path().glob("*.onnx"):
        model.unlink()
    page = visit("page.html")
    expect(page.get_by_label("Findings")).to_contain_text(words)
    expect(page.locator(".stage")).to_have_count(stages)
    page.locator(".node").last.click()
    expect(details(page)).to_contain_text("This page holds no weights.")
    assert exported(page, "PNG").startswith(b"\x89PNG")


def test_a_written_page_holds_no_weights():
    graph = """g (float[2] x) => (float[2] y) {
        a = Constant<value = float[2] {0.7182818, 2}>()  b = Constant<value_floats = [0.7182818, 2.0]>()
        c = custom.Scale<by = [0.7182818, 2.0], table = float[2] {0.7182818, 2}>(x)
        y = Sum(a, b, c, small, large)
    }"""
    sizes = []
    for rows in (1, 100_000):
        save_model(graph, small=np.float32([0.7182818, 2]), large=np.full((rows, 2), 0.7182818, np.float32))
        assay("inspect", "model.onnx", "--ir", "--tensor", "small", "--node", "c", "--json-file", "report.json")
        assay("view", "model.onnx", "report.json", "-o", "page.html")
        assert "0.718" in Path("report.json").read_text()
        assert "0.718" not in Path("page.html").read_text()
        sizes.append(Path("page.html").stat().st_size)
    assert sizes[1] - sizes[0] < 1000


def test_lint_writes_its_page_for_a_file_that_is_no_model(visit):
    Path("model.onnx").write_bytes(DIGITS.read_bytes()[:500])
    assay("lint", "model.onnx", "--html", "page.html", status=1)
    expect(visit("page.html", is_drawn=False).get_by_label("Findings")).to_contain_text("it is cut off")


def test_python_serves_a_model_in_memory_and_shows_it_in_a_notebook(visit):
    padded("faulty.onnx", "edge")
    model = onnx.load(padded())
    found = library.verify(model, "ort:model=faulty.onnx", html="found.html")
    assert (found.findings[0].map.shape, found.runs[0].scores[0].node) == ([1, 2, 8, 8], "act")
    assert names(visit("found.html"), ".box.selected") == ["pad"]
    with library.view(model, report=found, port=0, browser=False) as viewer:
        page = visit(viewer.url)
        assert names(page, ".box.selected") == ["pad"]
        Path("notebook.html").write_text('<meta charset="utf-8">' + viewer._repr_html_())
    box(page, "conv").click()
    expect(details(page)).to_contain_text("assay does not answer")
    inline = visit("notebook.html", is_drawn=False).frame_locator("iframe")
    expect(inline.locator(".box.selected")).to_contain_text("Pad")

    library.view(model, output="graph.dot")
    assert Path("graph.dot").read_text().startswith("digraph")
    with pytest.raises(library.Error, match=r"^model\.onnx"):
        library.view(b"junk", browser=False)
