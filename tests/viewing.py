"""The viewer in a real browser, and the models that its tests show."""

import base64
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from playwright.sync_api import expect

from support import ASSAY, PATIENCE, normal, only, save_model

expect.set_options(timeout=30_000 * PATIENCE)

NASTY = '</script></title><img src=x onerror="window.hit=1"> \' " \\N \\ &amp; \x1b[31m\x00\u202e ]]> <!--'
SPELT = '</script></title><img src=x onerror="window.hit=1"> \' " \\N \\ &amp; \\x1b[31m\\x00\\u202e ]]> <!--'


@contextmanager
def serving(*arguments, port=("--port", "0"), **options):
    command = [ASSAY, "view", "--json", "--exit-with-stdin", *port, *map(str, arguments)]
    options.setdefault("env", only())
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options) as process:
        process.url = json.loads("".join(iter(lambda: process.stdout.readline() or "}\n", "}\n")) + "}")["url"]
        yield process


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    expect(page.locator(".stage[aria-busy=true]")).to_have_count(0)
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def box(page, name):
    """By its label, or a block's path."""
    return page.locator(".box").filter(has=page.locator(f"title:text-is({json.dumps(name)})"))


def names(page, selector):
    return page.locator(f"{selector} > title").all_text_contents()


def search(page, words):
    page.get_by_label("Search").fill(words)
    press(page, "Enter")


def details(page):
    return page.get_by_label("Details").and_(page.locator("aside"))


def from_menu(page, menu, item):
    page.locator(".menu summary", has_text=menu).click()
    page.locator(".menu").get_by_text(item).click()


def drop(page, *files, onto="body"):
    script = """files => {
        const transfer = new DataTransfer();
        for (const [name, data] of files)
            transfer.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], name));
        return transfer;
    }"""
    contents = [(Path(file).name, base64.b64encode(Path(file).read_bytes()).decode()) for file in files]
    event = {"dataTransfer": page.evaluate_handle(script, contents)}
    page.dispatch_event("body", "dragover", event)
    page.dispatch_event(onto, "drop", event)


def transformer(path="model.onnx", layers=12, is_named=True, scale=0.25):
    """As PyTorch's older exporter writes one. The first layer holds the mask's nodes, which all the layers read."""
    nodes, weights = (
        [],
        {"table": normal(50, 8), "scale": np.float32(scale), "last": np.array([-1]), "zero": np.array([0])},
    )

    def add(module, op, *inputs, **attributes):
        name = f"/{module}/{op}" if is_named else f"{op}_{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [f"{name}_output"], name, **attributes))
        return nodes[-1].output[0]

    def linear(module, x):
        index = len(weights)
        weights[f"w{index}"], weights[f"b{index}"] = normal(8, 8, seed=index, scale=0.3), normal(8, seed=index)
        return add(module, "Add", add(module, "MatMul", x, f"w{index}"), f"b{index}")

    x = add("embeddings", "Tanh", add("embeddings", "Gather", "table", "ids"))
    mask = add("encoder/layer.0/attention", "Neg", "mask")
    for i in range(layers):
        layer = f"encoder/layer.{i}"
        scores = add(f"{layer}/attention", "Mul", linear(f"{layer}/attention/query", x), "scale")
        attended = add(f"{layer}/attention", "Softmax", add(f"{layer}/attention", "Add", scores, mask), axis=-1)
        x = add(layer, "Add", x, add(f"{layer}/output", "Relu", linear(f"{layer}/output/dense", attended)))
    rows = add("head", "Gather", add("head", "Shape", x), "zero")
    nodes.append(helper.make_node("Reshape", [x, add("head", "Concat", rows, "last", axis=0)], ["y"], "flatten"))
    inputs = [
        helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["batch", "seq"]),
        helper.make_tensor_value_info("mask", onnx.TensorProto.FLOAT, ["batch", "seq", 1]),
    ]
    output = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["batch", None])
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "transformer", inputs, [output], stored)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10), path)
    return path


def decoder(path="model.onnx", layers=12, is_merged=False):
    """Each layer has a cache, and reads a mask and two tables of positions. The norms are named as fused nodes are."""
    nodes = []

    def add(name, op, *inputs, output=None, **attributes):
        nodes.append(helper.make_node(op, inputs, [output or f"{name}_output"], name, **attributes))
        return nodes[-1].output[0]

    def info(name, *shape):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    x = add("/model/embed/Tanh", "Tanh", "x")
    angles = add("/model/rotary/Neg", "Neg", "positions")
    shared = [add(f"/model/rotary/{op}", op, angles) for op in ("Cos", "Sin")] + ["mask"]
    inputs = [info(name, "batch_size", "sequence_length", 576) for name in ("x", "positions", "mask")]
    outputs, constants, skip = [], [], []
    for i in range(layers):
        layer, cache = f"/model/layers.{i}", []
        normed = add(f"{layer}/norm/FusedNorm", "Softsign", x)
        for part in ("key", "value"):
            inputs.append(info(f"past.{i}.{part}", "batch_size", "past_sequence_length", 576))
            outputs.append(info(f"present.{i}.{part}", "batch_size", None, 576))
            whole = add(f"{layer}/{part}/Concat", "Concat", inputs[-1].name, normed, axis=1, output=outputs[-1].name)
            cache.append(add(f"{layer}/{part}/ReduceMean", "ReduceMean", whole, axes=[1]))
        x = add(f"{layer}/attention/Sum", "Sum", x, *cache, *shared, *skip)
        skip = [normed]
        if is_merged:
            empty = numpy_helper.from_array(np.zeros((0, 1, 576), np.float32))
            constants.append(info(add(f"empty{i}", "Constant", value=empty, output=f"present.{i}.cross"), 0, 1, 576))
    outputs = [info(add("/head/Relu", "Relu", x, output="logits"), "batch_size", None, 576), *outputs, *constants]
    graph = helper.make_graph(nodes, "decoder", [] if is_merged else inputs, outputs)
    if is_merged:
        copies = [helper.make_node("Identity", ["x"], [f"first.{each.name}"]) for each in outputs]
        first = helper.make_graph(copies, "first", [], [info(f"first.{each.name}") for each in outputs])
        results = [info(f"all.{each.name}", None, None, 576) for each in outputs]
        choice = helper.make_node("If", ["steps"], [each.name for each in results], "if")
        choice.attribute.extend(map(helper.make_attribute, ("else_branch", "then_branch"), (first, graph)))
        inputs.append(helper.make_tensor_value_info("steps", onnx.TensorProto.BOOL, []))
        graph = helper.make_graph([choice], "merged", inputs, results)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)
    return path


def padded(path="model.onnx", mode="constant"):
    """With another mode, the values at the edges of `pad` differ."""
    graph = f"""g (float[1, 2, 6, 6] x) => (float[1, 4, 6, 6] y) {{
        [act] a = Sigmoid(x)
        [pad] p = Pad<mode = "{mode}">(a, pads)
        [conv] y = Conv<strides = [1, 1]>(p, w)
    }}"""
    return save_model(graph, path, pads=np.array([0, 0, 1, 1, 0, 0, 1, 1]), w=normal(4, 2, 3, 3))


def nasty():
    """Every string that a file can hold is hostile."""
    nodes = [
        helper.make_node("Mul", [NASTY + "x", NASTY + "w"], [NASTY + "t"], f"{NASTY}/a", doc_string=NASTY),
        helper.make_node(NASTY, [NASTY + "t"], [NASTY + "y"], f"{NASTY}/b", domain="custom", **{NASTY: NASTY}),
    ]
    ends = [helper.make_tensor_value_info(NASTY + end, onnx.TensorProto.FLOAT, [NASTY, 2]) for end in "xy"]
    graph = helper.make_graph(nodes, NASTY, ends[:1], ends[1:], [numpy_helper.from_array(normal(2), NASTY + "w")])
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("custom", 1)]
    model = helper.make_model(graph, opset_imports=opsets, doc_string=NASTY, producer_name=NASTY, ir_version=10)
    helper.set_model_props(model, {NASTY: NASTY})
    onnx.save(model, '<b>&".onnx')
    return '<b>&".onnx'
