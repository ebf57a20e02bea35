"""A small detector of YOLOv8's form, trained on scenes that are made from Fashion-MNIST's pictures.

Its one output joins boxes in pixels with scores from 0 to 1, as YOLO's does.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

import fashion
from common import CACHE

FOLDER = CACHE / "scenes"
SIDE, STRIDE, CLASSES = 128, 8, 10
STEPS, BATCH = 900, 32
SETS = {"data": 1000, "test": 1000}

Scene = tuple[NDArray[np.uint8], list[tuple[int, int, int, int, int]]]  # each box: class, left, top, right, bottom


def scene_from(source: dict[str, Any], random: np.random.Generator) -> Scene:
    canvas = random.integers(0, 30, (SIDE, SIDE, 3), dtype=np.uint8)
    boxes: list[tuple[int, int, int, int, int]] = []
    for index in random.integers(len(source["labels"]), size=random.integers(2, 7)):
        size = int(random.integers(24, 52))
        item = Image.fromarray((source["image"][index, 0] * 255).astype(np.uint8)).resize((size, size))
        pixels = np.asarray(item.crop(item.point(lambda level: 255 * (level > 20)).getbbox()))
        left, top = (int(random.integers(SIDE - side)) for side in pixels.shape[::-1])
        right, bottom = left + pixels.shape[1], top + pixels.shape[0]
        if any(left < box[3] and box[1] < right and top < box[4] and box[2] < bottom for box in boxes):
            continue
        place = canvas[top:bottom, left:right]
        np.maximum(place, (pixels[..., None] * random.uniform(0.5, 1, 3)).astype(np.uint8), out=place)
        boxes.append((int(source["labels"][index]), left, top, right, bottom))
    return canvas, boxes


class Detector(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        layers = ((3, 16, 2), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1))
        self.stem = nn.Sequential(*(part for a, b, stride in layers for part in fashion.conv(a, b, stride=stride)))
        self.deep = nn.Sequential(*fashion.conv(64, 96, stride=2), *fashion.conv(96, 96), nn.Upsample(scale_factor=2))
        self.neck = nn.Sequential(*fashion.conv(160, 64, size=1))
        self.box = nn.Sequential(*fashion.conv(64, 32), nn.Conv2d(32, 4, 1))
        self.kind = nn.Sequential(*fashion.conv(64, 64), last := nn.Conv2d(64, CLASSES, 1))
        assert last.bias is not None
        nn.init.constant_(last.bias, -4)
        centres = torch.arange(SIDE // STRIDE) + 0.5
        self.anchors = torch.stack(torch.meshgrid(centres, centres, indexing="xy")).flatten(1)[None]

    def raw(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """For each cell, the distances to the four edges in cells, and the logits."""
        near = self.stem(image)
        features = self.neck(torch.cat([near, self.deep(near)], 1))
        return self.box(features).flatten(2), self.kind(features).flatten(2)

    def forward(self, image: Tensor) -> Tensor:
        distances, logits = self.raw(image)
        low, high = self.anchors - distances[:, :2], self.anchors + distances[:, 2:]
        return torch.cat([torch.cat([(low + high) / 2, high - low], 1) * STRIDE, logits.sigmoid()], 1)


def loss_of(model: Detector, scenes: list[Scene]) -> Tensor:
    """The cells near the middle of a box learn its class and its edges."""
    x, y = model.anchors[0]
    edges, kinds = torch.zeros(len(scenes), 4, len(x)), torch.zeros(len(scenes), CLASSES, len(x))
    for row, (_, boxes) in enumerate(scenes):
        for kind, *corners in boxes:
            left, top, right, bottom = (corner / STRIDE for corner in corners)
            near = ((x - (left + right) / 2).abs() < 1) & ((y - (top + bottom) / 2).abs() < 1)
            edges[row][:, near] = torch.stack([x - left, y - top, right - x, bottom - y])[:, near]
            kinds[row, kind, near] = 1
    images = torch.from_numpy(np.stack([canvas for canvas, _ in scenes])).permute(0, 3, 1, 2) / 255
    distances, logits = model.raw(images)
    is_near = kinds.amax(1, keepdim=True)
    wrong_kind = nn.functional.binary_cross_entropy_with_logits(logits, kinds, reduction="sum")
    return (wrong_kind + ((distances - edges).abs() * is_near).sum()) / is_near.sum()


def save_set(folder: Path, scenes: list[Scene]) -> None:
    """The pictures, with their labels in YOLO's format and in COCO's."""
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    coco: dict[str, Any] = {"images": [], "annotations": [], "categories": [{"id": i + 1} for i in range(CLASSES)]}
    for number, (canvas, boxes) in enumerate(scenes):
        Image.fromarray(canvas).save(folder / "images" / f"{number}.png")
        coco["images"].append({"id": number, "file_name": f"{number}.png", "height": SIDE, "width": SIDE})
        lines = []
        for kind, left, top, right, bottom in boxes:
            width, height = right - left, bottom - top
            shares = np.array([left + width / 2, top + height / 2, width, height]) / SIDE
            lines.append(" ".join(map(str, [kind, *shares])))
            box = {"bbox": [left, top, width, height], "area": width * height, "iscrowd": 0, "category_id": kind + 1}
            coco["annotations"].append({"id": len(coco["annotations"]) + 1, "image_id": number, **box})
        (folder / "labels" / f"{number}.txt").write_text("\n".join(lines))
    (folder / "coco.json").write_text(json.dumps(coco))


def trained() -> Path:
    """Beside the model are the sets `data` and `test`, which are made from pictures that it never saw."""
    path = FOLDER / "model.onnx"
    if path.exists():
        return path
    if not (fashion.FOLDER / "test.npz").exists():
        fashion.fetch()
    random = np.random.default_rng(0)
    for name, count in SETS.items():
        source = dict(np.load(fashion.FOLDER / f"{name}.npz"))
        save_set(FOLDER / name, [scene_from(source, random) for _ in range(count)])
    torch.manual_seed(0)
    model = Detector().to(memory_format=torch.channels_last)
    source = dict(np.load(fashion.FOLDER / "train.npz"))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, total_steps=STEPS)
    for _ in range(STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(loss_of(model, [scene_from(source, random) for _ in range(BATCH)]))
        optimizer.step()
        schedule.step()
    model = model.to(memory_format=torch.contiguous_format).eval()
    options: dict[str, Any] = {"input_names": ["images"], "output_names": ["output0"], "external_data": False}
    torch.onnx.export(model, (torch.zeros(1, 3, SIDE, SIDE),), path, verbose=False, **options)
    return path
