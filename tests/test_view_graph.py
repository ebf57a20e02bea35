"""The graph, its blocks and its panel, in Chromium."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from playwright.sync_api import expect

from support import DIGITS, normal, save_model
from viewing import box, details, from_menu, names, padded, press, search, settle, transformer

LAYERS = [f"encoder.layer.{i}" for i in range(12)]


def place(page, name):
    return box(page, name).locator(".body").bounding_box()


def test_the_graph_has_inferred_shapes_and_types_on_its_edges(view):
    page = view(padded())
    assert sorted(names(page, ".box")) == ["act", "conv", "pad", "x", "y"]
    assert sorted(page.locator(".caption").all_text_contents()) == [
        f"{shape} f32".replace("x", "\N{MULTIPLICATION SIGN}") for shape in ("1x2x6x6", "1x2x6x6", "1x2x8x8", "1x4x6x6")
    ]
    expect(page.locator(".wire")).to_have_count(4)
    expect(box(page, "pad")).to_contain_text("pads = [0,0,1,1,0,0,1,1]")
    press(page, "l", "w", "a", "m")
    expect(page.locator(".caption")).to_have_count(0)
    assert box(page, "pad").locator("text").all_text_contents() == ["Pad", "pad", "mode = constant"]


def test_it_runs_in_either_direction_and_is_light_or_dark(view):
    page = view(padded(), color_scheme="dark")
    assert place(page, "act")["y"] < place(page, "pad")["y"] < place(page, "conv")["y"]
    from_menu(page, "View", "Left to right")
    settle(page)
    assert place(page, "act")["x"] + place(page, "act")["width"] < place(page, "pad")["x"] < place(page, "conv")["x"]

    def lightness():
        ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", ground)[0]), int(box(page, "pad").locator(".body").get_attribute("fill")[1:3], 16)

    assert max(lightness()) < 60
    page.get_by_label("Light or dark").click()
    assert min(lightness()) > 200


def test_dragging_the_wheel_the_keys_and_the_minimap_move_the_graph(view):
    page = view(transformer())
    press(page, "e")
    start = place(page, "ids")
    page.mouse.move(100, 500)
    page.mouse.down()
    page.mouse.move(160, 530, steps=3)
    page.mouse.up()
    assert (place(page, "ids")["x"], place(page, "ids")["y"]) == pytest.approx(
        (start["x"] + 60, start["y"] + 30), abs=1
    )
    page.mouse.wheel(0, 30)
    assert place(settle(page), "ids")["y"] == pytest.approx(start["y"], abs=1)
    press(page, "ArrowUp")
    assert place(page, "ids")["y"] == pytest.approx(start["y"] + 120, abs=1)
    press(page, "-")
    assert place(page, "ids")["width"] == pytest.approx(0.8 * start["width"], rel=0.03)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -22)
    page.keyboard.up("Control")
    assert place(settle(page), "ids")["width"] == pytest.approx(start["width"], rel=0.03)

    expect(box(page, "y")).to_have_count(0)  # What is far from the screen is not drawn.
    minimap = page.locator(".minimap svg")
    minimap.click(position={"x": minimap.bounding_box()["width"] / 2, "y": minimap.bounding_box()["height"] - 2})
    expect(box(page, "y")).to_be_in_viewport()
    press(page, "0")
    expect(minimap).to_have_count(0)


def test_the_keys_follow_the_edges_and_open_and_close_blocks(view):
    page = view(transformer())
    box(page, LAYERS[3]).click()
    press(page, "ArrowDown", "ArrowDown", "ArrowUp")
    assert names(page, ".selected") == [LAYERS[4]]
    press(page, "Enter", "ArrowUp", "ArrowDown")
    assert names(page, ".selected") == [f"{LAYERS[4]}.attention"]
    press(page, "Backspace")
    assert names(page, ".selected") == [LAYERS[4]]
    press(page, "Escape")
    expect(page.locator(".selected")).to_have_count(0)


def test_a_transformer_opens_as_its_layers_which_are_marked_as_repeated(view):
    page = view(transformer())
    assert sorted(names(page, ".block")) == sorted(["embeddings", *LAYERS])
    assert page.locator(".copy").all_text_contents() == [f"{i} of 12" for i in range(1, 13)]
    assert sorted(names(page, ".node")) == ["/encoder/layer.0/attention/Neg", "flatten"]
    box(page, LAYERS[2]).dblclick()
    expect(box(page, f"{LAYERS[2]}.attention")).to_be_visible()
    page.locator(".header", has_text="layer.2").locator(".toggle").click()
    expect(box(page, LAYERS[2])).to_be_visible()
    press(page, "c")
    assert sorted(names(page, ".block")) == ["embeddings", "encoder.layer"]


@pytest.mark.parametrize("direction", [[], ["d"]])
def test_no_boxes_or_captions_overlap(view, direction):
    page = view(transformer(layers=2))
    press(page, "s", "a", "m", *direction, "0")
    script = "all => all.map(each => each.getBoundingClientRect()).map(r => [r.left, r.top, r.right, r.bottom])"
    left, top, right, bottom = np.array(page.locator(".box .body, .caption").evaluate_all(script)).T
    assert len(left) > 50
    meets = (left[:, None] < right - 0.5) & (top[:, None] < bottom - 0.5)
    assert (meets & meets.T).sum() == len(left)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.relu = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4), torch.nn.ReLU()

    def forward(self, x):
        return self.relu(x + self.second(self.relu(self.first(x))))  # the line


@pytest.mark.filterwarnings("ignore")
def test_an_export_has_its_modules_and_source_lines_and_a_shared_module_is_no_block(view):
    model = torch.nn.Sequential(*[Block() for _ in range(14)]).eval()
    torch.onnx.export(model, (torch.ones(2, 4),), "model.onnx", verbose=False)
    page = view("model.onnx")
    assert names(page, ".block") == [str(i) for i in range(14)]
    expect(box(page, "3")).to_contain_text("Block · 5 nodes · 40 params")
    search(page, "3.second")
    expect(page.locator(".node")).to_have_count(5)
    line = next(i for i, text in enumerate(Path(__file__).read_text().splitlines(), 1) if text.endswith("# the line"))
    expect(details(page)).to_contain_text(f"test_view_graph.py:{line}")


@pytest.mark.parametrize("style", ["scope/unit_{}/{}", "weights"])
def test_other_exporters_names_give_blocks_too(view, style):
    lines = []
    for i in range(30):
        for op, read, made in (
            ("MatMul", f'x{i}, "unit_{i}.fc.weight"', f"a{i}"),
            ("Relu", f"a{i}", f"b{i}"),
            ("Neg", f"b{i}", f"x{i + 1}"),
        ):
            lines.append(("" if style == "weights" else f'["{style.format(i, op)}"] ') + f"{made} = {op}({read})")
    weights = {f"unit_{i}.fc.weight": normal(2, 2) for i in range(30)}
    page = view(save_model(f"g (float[1, 2] x0) => (float[1, 2] x30) {{ {' '.join(lines)} }}", **weights))
    assert [name.removeprefix("scope.") for name in names(page, ".block")[:3]] == ["unit_0", "unit_1", "unit_2"]


def test_a_large_graph_with_no_names_is_cut_into_sections_and_any_node_can_be_reached(view):
    page = view(transformer(layers=1200, is_named=False))
    assert names(page, ".block")[0].startswith("nodes 1")
    search(page, "Softmax_9007")
    expect(box(page, "Softmax_9007")).to_be_in_viewport()
    press(page, "e", "0")
    expect(page.locator(".graph .outline")).to_be_attached()
    assert page.locator(".graph *").count() < 50


@pytest.mark.parametrize(("layers", "placement"), [(3, "NETWORK_SIMPLEX"), (30, "BRANDES_KOEPF")])
def test_a_block_with_many_long_edges_gets_the_quicker_layout(view, layers, placement):
    page = view(transformer(layers=layers, is_named=False))
    page.evaluate("""() => {
        const post = Worker.prototype.postMessage;
        Worker.prototype.postMessage = function (job) {
            window.placement = job.graph.layoutOptions["elk.layered.nodePlacement.strategy"];
            post.call(this, job);
        };
    }""")
    press(page, "s")
    assert page.evaluate("window.placement") == placement


@pytest.mark.parametrize("direction", [[], ["d"]])
def test_with_thousands_of_edges_each_joins_two_boxes_and_crosses_none(view, direction):
    """The branches are three modules, and `x` passes them and the node that joins them."""
    branches = [f'["/part{i % 3}/Sin_{i}"] t{i} = Sin(x)' for i in range(3000)]
    joined = ", ".join(f"t{i}" for i in range(3000))
    body = f"{' '.join(branches)} [join] s = Sum({joined}) [skip] y = Add(s, x)"
    page = view(save_model(f"g (float[2] x) => (float[2] y) {{ {body} }}"))
    press(page, "c", *direction, "0")
    assert sorted(names(page, ".box")) == ["join", "part0", "part1", "part2", "skip", "x", "y"]
    touched = page.evaluate("""() => [...document.querySelectorAll(".wire .line")].map((line) => {
        const length = line.getTotalLength();
        const near = (at, slack) => {
            const { x, y } = line.getPointAtLength(at).matrixTransform(line.getScreenCTM());
            return [...document.querySelectorAll(".box")].filter((box) => {
                const { left, right, top, bottom } = box.querySelector(".body").getBoundingClientRect();
                return Math.min(x - left, right - x, y - top, bottom - y) > -slack;
            }).map((box) => box.querySelector("title").textContent);
        };
        const crossed = Array.from({ length: 100 }, (_, i) => near(length * i / 100, -2)).flat();
        return [...near(0, 2), ...crossed, ...near(length, 8)].join(" ");
    })""")
    ways = [way for i in range(3) for way in (f"x part{i}", f"part{i} join")]
    assert sorted(touched) == sorted([*ways, "join skip", "x skip", "skip y"])


def test_shape_arithmetic_is_hidden_with_its_result_in_its_place(view):
    page = view(transformer(layers=1))
    expect(box(page, "flatten")).to_contain_text("shape = [batch,-1]")
    shown = set(names(page, ".node"))
    press(page, "s", "0")
    assert set(names(page, ".node")) - shown == {"/head/Shape", "/head/Gather", "/head/Concat"}
    press(page, "s")
    search(page, "Concat")
    expect(box(page, "/head/Concat")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("words", "found"),
    [("conv", 1), ("SIGMOID", 1), ("1x2x8x8", 1), ("[1, 2, 6, 6]", 2), ("2x3x3", 1), ("pad 8x8", 1), ("1x2x66", 0)],
)
def test_search_finds_names_operators_and_shapes(view, words, found):
    page = view(padded())
    press(page, "/")
    page.keyboard.type(words)
    expect(page.get_by_label("Matches").get_by_role("option")).to_have_count(found)
    expect(page.locator(".match")).to_have_count(found)


def test_tracing_shows_what_feeds_a_node_and_what_it_feeds(view):
    graph = "g (float[2] x, float[2] z) => (float[2] y) { a = Neg(x) b = Abs(a) c = Exp(z) d = Sin(b) y = Add(d, c) }"
    page = view(save_model(graph))
    box(page, "b").click()
    page.get_by_role("button", name="Trace").click()
    assert [sorted(names(page, f".box.{kind}")) for kind in ("feeds", "fed", "apart")] == [
        ["a", "x"],
        ["d", "y", "y"],
        ["c", "z"],
    ]
    assert [page.locator(f".wire.{kind}").count() for kind in ("feeds", "fed", "apart")] == [2, 3, 2]


def test_the_panel_shows_the_model_a_node_its_manual_and_its_weights(view):
    page = view(padded())
    panel = details(page)
    for words in ("ai.onnx 20", "parameters72", "float32[1,4,6,6]"):
        expect(panel).to_contain_text(words)
    box(page, "conv").click()
    expect(panel.get_by_label("Attributes")).to_contain_text("strides[1, 1]")
    expect(panel.get_by_label("Inputs")).to_contain_text("Xpfloat32[1,2,8,8]Wwfloat32[4,2,3,3]")
    expect(panel.get_by_label("Outputs")).to_contain_text("Yy")
    panel.get_by_text("Documentation (since opset 11)").click()
    expect(panel).to_contain_text("The convolution operator consumes an input tensor and a filter")

    weight = normal(4, 2, 3, 3)
    expect(panel.locator(".histogram rect")).to_have_count(48)
    counts = [int(text.split()[0]) for text in panel.locator(".histogram title").all_text_contents()]
    assert counts == list(np.histogram(weight.astype(float), 48)[0])
    expect(panel).to_contain_text(f"{weight.mean():.3g} ± {weight.std():.3g}")
    with page.expect_download() as download:
        panel.get_by_text("Save as .npy").click()
    np.testing.assert_array_equal(np.load(download.value.path()), weight)

    panel.get_by_role("button", name="p", exact=True).click()
    panel.get_by_role("button", name="pad", exact=True).click()
    expect(box(page, "pad")).to_contain_class("selected")


def test_a_subgraph_opens_and_search_reaches_into_it(view):
    graph = """g (bool c, float[3] x) => (float[3] y) {
        [choice] y = If(c) <then_branch = t () => (float[3] a) { m = Neg(x) [deep] a = Relu(m) },
                            else_branch = e () => (float[3] b) { b = Abs(x) }>
    }"""
    page = view(save_model(graph))
    expect(page.locator(".wire")).to_have_count(3)
    box(page, "choice").click()
    details(page).get_by_text("Open else_branch").click()
    expect(page.locator(".node")).to_contain_text("Abs")
    page.get_by_label("Graphs").get_by_text("model.onnx").click()
    search(settle(page), "deep")
    expect(page.get_by_label("Graphs")).to_contain_text("choice · then_branch")
    assert page.locator(".caption").all_text_contents() == ["3 f32"] * 3
    press(page, "Backspace")
    assert names(page, ".selected") == ["choice"]


def test_each_call_of_a_function_is_a_block_with_its_own_shapes(view):
    graph = """g (float[3] x, float[5] z) => (float[3] y, float[5] w) {
        [one] y = custom.Leaky<slope = 0.5>(x)  [two] w = custom.Leaky<slope = 0.25>(z)
    }
    <domain: "custom", opset_import: ["" : 20]>
    Leaky <slope> (a) => (b) { [inner] m = LeakyRelu<alpha: float = @slope>(a)  b = Neg(m) }"""
    page = view(save_model(graph))
    box(page, "two/inner").click()
    expect(details(page)).to_contain_text("alpha0.25")
    expect(details(page).get_by_label("Outputs")).to_contain_text("float32[5]")
    press(page, "Backspace")
    expect(details(page)).to_contain_text("slope0.25")
    details(page).get_by_text("Open custom.Leaky").click()
    box(page, "inner").click()
    expect(details(page)).to_contain_text("@slope")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = Add(x, y) y = Relu(a)", "cycle"),
        ("a = Relu(nowhere) y = Add(a, x)", "nowhere"),
        ("a = Relu(x) y = MatMul(a, w)", "MatMul"),
    ],
)
def test_a_broken_graph_opens_and_says_what_is_broken(view, body, words):
    page = view(save_model(f"g (float[2] x) => (float[2] y) {{ {body} }}", w=normal(3, 3)))
    assert sorted(names(page, ".node")) == ["a", "y"]
    expect(page.get_by_label("Findings")).to_contain_text(words)


def test_a_model_opens_without_its_data_file(view):
    onnx.save(onnx.load(DIGITS), "model.onnx", save_as_external_data=True, location="gone.data")
    Path("gone.data").unlink()
    page = view("model.onnx")
    expect(page.get_by_label("Findings")).to_contain_text("gone.data")
    page.locator(".node", has_text="Gemm").first.click()
    expect(details(page)).to_contain_text("its values are not in the files")


def test_a_link_restores_the_view(view, visit):
    page = view(transformer())
    search(page, "layer.7/attention/Softmax")
    page.get_by_label("Light or dark").click()
    page.get_by_label("Colour by").select_option("flops")
    press(page, "t", "d", "+", "Shift+ArrowLeft")
    from_menu(page, "File", "Copy a link")
    again = visit(page.url)
    name = "/encoder/layer.7/attention/Softmax"
    assert names(again, ".box.selected") == [name]
    assert place(again, name) == pytest.approx(place(page, name), abs=2)
    assert names(again, ".box.fed") == names(page, ".box.fed") != []
    assert box(again, name).inner_html() == box(page, name).inner_html()

    start = page.url.partition("#")[0]
    assert names(visit(f"{start}#node={name}"), ".box.selected") == [name]
    assert names(visit(f"{start}#at0=99_x_1_0&open0=1e9.x&select=0n999999&finding=7&colour=none"), ".box") != []
