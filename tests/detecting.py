"""Detectors and scenes for the tests of quality."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from PIL import Image

from support import save_model

SIDE, CELL, CLASSES = 128, 8, 3


def scenes(count=60, folder="set", size=(SIDE, SIDE)):
    """Squares that each fill most of one cell of the input, and have the colour of their class."""
    random = np.random.default_rng(0)
    scale = max(size) // SIDE
    coco = {"images": [], "annotations": [], "categories": [{"id": 2 * i + 1, "name": "rgb"[i]} for i in range(3)]}
    for name in ("images", "labels"):
        Path(folder, name).mkdir(parents=True)
    for number in range(count):
        pixels, lines = random.integers(0, 25, (*size, 3), dtype=np.uint8), []
        across = size[1] // scale // CELL
        for cell in random.choice(size[0] // scale // CELL * across, 4, replace=False):
            kind, top, left = int(random.integers(3)), *(int(each) * CELL * scale for each in divmod(cell, across))
            side = CELL * scale
            pixels[top : top + side, left : left + side, kind] = random.integers(150, 256)
            box = [left, top, side * random.uniform(0.9, 1.1), side * random.uniform(0.9, 1.1)]
            shares = np.array([left + box[2] / 2, top + box[3] / 2, *box[2:]]) / np.tile(size[::-1], 2)
            lines.append(" ".join(map(str, [kind, *shares])))
            coco["annotations"].append({"image_id": number, "category_id": 2 * kind + 1, "bbox": box})
        Image.fromarray(pixels).save(f"{folder}/images/{number}.png")
        Path(f"{folder}/labels/{number}.txt").write_text("\n".join(lines))
        coco["images"].append({"id": number, "file_name": f"{number}.png", "height": size[0], "width": size[1]})
    Path(folder, "coco.json").write_text(json.dumps(coco))
    return f"{folder}/images"


ENDINGS = {
    "joined": ("float[1, 7, 256] y", "[join] y = Concat<axis = 1>(boxes, scores)"),
    "objectness": (
        "float[1, 256, 8] y",
        """there = ReduceMax<axes = [1]>(scores)  kinds = Softmax<axis = 1>(logits)
        all = Concat<axis = 1>(boxes, there, kinds)  y = Transpose<perm = [0, 2, 1]>(all)""",
    ),
    "apart": (
        "float[1, 256, 4] where, float[1, 256, 3] what",
        "t = Transpose<perm = [0, 2, 1]>(boxes)  where = Div(t, side)  what = Transpose<perm = [0, 2, 1]>(logits)",
    ),
    "selected": (
        "float[n, 4] where, float[n] how_sure, int64[n] what",
        """t = Transpose<perm = [0, 2, 1]>(boxes)
        [nms] kept = NonMaxSuppression<center_point_box = 1>(t, scores, most, overlap, least)
        what = Gather<axis = 1>(kept, one)  places = Gather<axis = 1>(kept, two)
        rows = Squeeze(t, first)  centred = Gather(rows, places)  where = MatMul(centred, to_corners)
        how_sure = GatherND(scores, kept)""",
    ),
}


def detector(form="joined", path="model.onnx"):
    """Finds those squares. A box's size depends a little on the pixels."""
    outputs, ending = ENDINGS[form]
    graph = f"""g (float[1, 3, {SIDE}, {SIDE}] image) => ({outputs}) {{
        [stem] a = Conv<strides = [8, 8]>(image, w1)  b = Relu(a)
        [kind] c = Conv(b, w2, b2)  logits = Reshape(c, flat)  [score] scores = Sigmoid(logits)
        [size] d = Conv(b, w3)  e = Reshape(d, flat)  [decode] boxes = Add(e, anchors)
        {ending}
    }}"""
    random = np.random.default_rng(1)
    x, y = np.meshgrid(*[np.arange(CELL / 2, SIDE, CELL)] * 2)
    colours = np.tile(np.eye(3), (8, 1))
    floats = {
        "w1": colours[..., None, None] / 64 * random.uniform(0.8, 1.2, (24, 3, 8, 8)),
        "w2": (colours.T * 2.4 - 0.8)[..., None, None],
        "b2": np.full(3, -6),
        "w3": random.normal(0, 0.05, (4, 24, 1, 1)),
        "anchors": np.stack([x, y, 0 * x + CELL, 0 * x + CELL]).reshape(1, 4, -1),
        "side": SIDE,
        "overlap": [0.5],
        "least": [0.1],
        "to_corners": [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]],
    }
    integers = {"flat": [1, -1, 256], "most": [50], "one": 1, "two": 2, "first": [0]}
    weights = {name: np.array(each, np.float32) for name, each in floats.items()}
    weights |= {name: np.array(each) for name, each in integers.items()}
    return save_model(graph, path, 17, **{name: each for name, each in weights.items() if name in graph})


def with_quantiser(model, tensor, low, high, path="copy.onnx"):
    """The model with one tensor quantised to that range, as ONNX Runtime's quantiser writes it."""
    copy = onnx.load(model)
    scale = np.float32((high - low) / 255)
    grid = {f"{tensor}_scale": scale, f"{tensor}_zero_point": np.uint8(round(-low / scale))}
    copy.graph.initializer.extend(numpy_helper.from_array(np.array(each), name) for name, each in grid.items())
    place, producer = next((i, node) for i, node in enumerate(copy.graph.node) if tensor in node.output)
    before, after = tensor, f"{tensor}_DequantizeLinear_Output"
    if any(output.name == tensor for output in copy.graph.output):
        producer.output[0] = before = f"{tensor}_QuantizeLinear_Input"
        after = tensor
    for node in copy.graph.node:
        node.input[:] = [after if name == tensor else name for name in node.input]
    integers = f"{tensor}_QuantizeLinear_Output"
    copy.graph.node.insert(place + 1, onnx.helper.make_node("QuantizeLinear", [before, *grid], [integers]))
    copy.graph.node.insert(place + 2, onnx.helper.make_node("DequantizeLinear", [integers, *grid], [after]))
    onnx.save(copy, path)
    return path
