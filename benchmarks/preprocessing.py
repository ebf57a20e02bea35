"""`assay compare PICTURE TENSOR` on tensors that Pillow and OpenCV make from real photographs."""

import tempfile
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, save
from PIL import Image

from common import print_header, print_row, report_of

MIXES = 40

# scikit-learn's two photographs, and three of scikit-image's. Their credits are in those packages.
PHOTOGRAPHS = {
    "sklearn.datasets.images": ["china.jpg", "flower.jpg"],
    "skimage.data": ["chelsea.png", "coffee.png", "rocket.jpg"],
}

GEOMETRIES = ("stretch", "cover", "crop", "letterbox", "letterbox-corner")

# What is subtracted from levels of 0 to 255, and what that is divided by.
NORMALISATIONS = (
    (0, 255),
    (0, 1),
    (127.5, 127.5),
    ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    ((122.771, 116.746, 104.094), (68.5, 66.632, 70.323)),
    ((103.939, 116.779, 123.68), 1),
    ((90, 110, 140), (50, 60, 45)),
)


def resized(pixels: Any, height: int, width: int, by_opencv: bool, quality: int) -> Any:
    import cv2

    if by_opencv:
        filters = (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA)
        return cv2.resize(pixels, (width, height), interpolation=filters[quality])
    kinds = (Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
    return np.asarray(Image.fromarray(pixels).resize((width, height), kinds[quality]))


def fitted(pixels: Any, geometry: str, side: int, pad: int, *how: Any) -> Any:
    rows, columns = pixels.shape[:2]
    if geometry == "stretch":
        return resized(pixels, side, side, *how)
    if geometry.startswith("letterbox"):
        height, width = (round(each * side / max(rows, columns)) for each in (rows, columns))
        top, left = ((side - each) // 2 if geometry == "letterbox" else 0 for each in (height, width))
        canvas = np.full((side, side, 3), pad, np.uint8)
        canvas[top : top + height, left : left + width] = resized(pixels, height, width, *how)
        return canvas
    shorter = side if geometry == "cover" else side * 8 // 7
    height, width = (each * shorter // min(rows, columns) for each in (rows, columns))
    top, left = (height - side) // 2, (width - side) // 2
    return resized(pixels, height, width, *how)[top : top + side, left : left + side]


def wrong_parts(photograph: Path, random: np.random.Generator, scratch: Path) -> list[str]:
    """Makes one mix, and gives the parts of it that assay does not name rightly."""
    side, geometry, pad = (
        int(random.choice([224, 320, 640])),
        str(random.choice(GEOMETRIES)),
        int(random.choice([0, 114, 128])),
    )
    is_bgr, is_last, by_opencv = (bool(each) for each in random.integers(2, size=3))
    mean, deviation = map(np.array, NORMALISATIONS[random.integers(len(NORMALISATIONS))])
    pixels = fitted(
        np.asarray(Image.open(photograph).convert("RGB")), geometry, side, pad, by_opencv, random.integers(4)
    )
    values = ((pixels[..., ::-1] if is_bgr else pixels) - mean) / deviation
    (values if is_last else values.transpose(2, 0, 1)).astype(np.float32).tofile(scratch / "input.bin")
    x, y = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, side, side])] for name in "xy"]
    save(helper.make_model(helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", x, y)), scratch / "m.onnx")
    found = report_of("compare", photograph, scratch / "input.bin", "--model", scratch / "m.onnx").get("preprocessing")
    if found is None:
        return [f"all of {geometry}"]

    # Black and white must come out within three levels of what they became.
    ends = np.array(found["range"])[:, None] - np.array((found["mean"] or "0").split(","), float)
    levels = ends / np.array((found["std"] or "1").split(","), float) * deviation + mean
    shorter = side * 8 // 7
    resizes = {"cover": [""], "crop": [str(shorter + step) for step in (-1, 0, 1)]}.get(geometry, [geometry])
    checks = {
        f"{geometry} as {found['resize']!r}": found["resize"] in resizes,
        "margin": not geometry.startswith("letterbox") or abs(float(found["pad"].split(",")[0] or -9) - pad) <= 1,
        "channel order": found["channel_order"] == ("bgr" if is_bgr else "rgb"),
        "layout": found["channels_last"] == is_last,
        "values": np.abs(levels - [[0], [255]]).max() <= 3,
    }
    return [part for part, is_right in checks.items() if not is_right]


def measure(models: Sequence[Path]) -> None:
    photographs = [
        Path(str(resources.files(package) / name)) for package, names in PHOTOGRAPHS.items() for name in names
    ]
    print_header("Preprocessing", "Seed", "Mixes", "Named rightly in every part", "Misses")
    for seed in (0, 1, 2):
        random = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as scratch:
            misses = [wrong_parts(photographs[i % len(photographs)], random, Path(scratch)) for i in range(MIXES)]
        print_row(seed, MIXES, misses.count([]), "; ".join(", ".join(parts) for parts in misses if parts))
