"""Decoders, long labels and small windows, in Chromium."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from support import save_model
from viewing import box, decoder, details, names, padded, press, search, settle, transformer


def middle(place):
    return place["x"] + place["width"] / 2, place["y"] + place["height"] / 2


def places(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_decoder_opens_as_a_column_of_layers_with_each_cache_beside_its_layer(view, is_merged):
    page = view(decoder(layers=40, is_merged=is_merged))
    expect(box(page, "model.layers.0")).to_be_in_viewport(ratio=1)
    assert box(page, "model.layers.0").bounding_box()["width"] > 120
    press(page, "0")
    layers = [box(page, f"model.layers.{i}").locator(".body").bounding_box() for i in range(40)]
    assert max(middle(each)[0] for each in layers) - min(middle(each)[0] for each in layers) < 2
    for i, layer in enumerate(layers):
        for name, side in ((f"past.{i}.key", -1), (f"past.{i}.value", -1), (f"present.{i}.key", 1)):
            x, y = middle(box(page, name).bounding_box())
            assert layer["y"] < y < layer["y"] + layer["height"]
            assert 0.5 < side * (x - middle(layer)[0]) / layer["width"] < 1.5


def test_a_merged_decoder_opens_at_its_steps_and_offers_the_other_branch(view):
    page = view(decoder(is_merged=True))
    expect(page.get_by_label("Graphs")).to_contain_text("if · then_branch")
    expect(box(page, "constant outputs")).to_be_visible()
    page.get_by_label("Graphs").get_by_text("else_branch").click()
    expect(settle(page).locator(".node", has_text="Identity").first).to_be_attached()
    page.get_by_label("Graphs").get_by_text("model.onnx").click()
    expect(box(settle(page), "if")).to_be_in_viewport(ratio=1)


def test_what_feeds_every_layer_is_one_wire_until_a_layer_opens(view):
    page = view(decoder())
    press(page, "0")

    def arrows_into(name):
        target = box(page, name).locator(".body").bounding_box()
        tips = {tuple(map(round, middle(each))) for each in places(page, ".wire path[fill^='#']")}
        return sum(target["x"] < x < target["x"] + target["width"] and -5 < y - target["y"] <= 1 for x, y in tips)

    assert arrows_into("model.layers.5") == 2  # the layer before, and the bundle of three
    box(page, "model.layers.5").dblclick()
    press(settle(page), "0")
    page.locator(".node", has_text="Sum").click()
    for name in ("/model/rotary/Cos_output", "/model/rotary/Sin_output", "mask"):
        expect(details(page)).to_contain_text(name)
    assert len(set(page.locator(".wire.selected").evaluate_all("all => all.map(each => each.dataset.key)"))) == 8


@pytest.mark.parametrize("keys", ["0", "d0", "e0", "de0"])
def test_no_cache_tensor_covers_another_box(view, keys):
    page = view(decoder(layers=4))
    press(page, *keys)
    bodies = places(page, ".box > .body")
    assert len(names(page, ".end")) == 20
    for a, b in combinations(bodies, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_search_reaches_a_cache_tensor_inside_closed_blocks(view):
    page = view(decoder())
    press(page, "c")
    search(page, "present.9.value")
    expect(box(page, "present.9.value")).to_be_in_viewport()
    assert names(page, ".box.selected") == ["present.9.value"]


def test_a_label_shortens_symbols_and_keeps_numbers_whole(view):
    shape = "batch_size, 123456, past_decoder_sequence_length, a_very_long_name_of_some_axis, 654321"
    page = view(save_model(f"g (float[{shape}] x) => (int8[] y) {{ y = Cast<to = 3>(x) }}"))
    sizes = page.locator(".caption").first.text_content().split("\N{MULTIPLICATION SIGN}")
    assert sizes == ["batch", "123456", "past_dec_seq", "a_ve…some_axis", "654321 f32"]
    box(page, "y").first.click()
    press(page, "a")
    expect(page.locator(".node")).to_contain_text("to = int8")


def test_keys_work_as_the_menu_prints_them(view):
    page = view(transformer())
    page.locator(".menu summary", has_text="View").click()
    key = page.locator(".menu button", has_text="Open all blocks").locator("kbd").text_content()
    press(page, key)
    assert (key, page.locator(".block").count()) == ("E", 0)
    press(page, "Shift+C")
    expect(page.locator(".frame")).to_have_count(0)


def test_search_results_scroll_to_the_last(view):
    page = view(transformer(layers=40))
    page.get_by_label("Search").fill("add")
    count, matches = int(page.locator(".search .count").text_content()), page.get_by_label("Matches")
    assert count > 100
    matches.hover()
    for _ in range(count // 100 + 1):
        page.mouse.wheel(0, 100_000)
        page.wait_for_timeout(200)
    expect(matches.get_by_role("option")).to_have_count(count)
    expect(matches.get_by_role("option").last).to_be_in_viewport()


def test_menus_and_panes_fit_a_window_of_800_pixels(view):
    page = view(padded("a_model_with_a_long_name.onnx"), padded("another_model_with_a_long_name.onnx", "edge"))
    page.set_viewport_size({"width": 800, "height": 500})
    press(page, "0")
    box(page, "pad").last.click()
    expect(details(page)).to_be_in_viewport(ratio=1)
    for stage in page.locator(".stage").all():
        assert stage.bounding_box()["width"] > 500
        expect(stage.locator(".box.selected")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("button", name="Details")).to_be_in_viewport(ratio=1)
    for menu in page.locator(".menu").all():
        menu.locator("summary").click()
        expect(menu.locator("> div")).to_be_in_viewport(ratio=1)
    page.get_by_label("Search").fill("p")
    expect(page.get_by_label("Matches")).to_be_in_viewport(ratio=1)
