"""`evaluate`, `repair --like`, `quantize` and `convert --to fp16` on detectors."""

import contextlib
import io
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from common import ROOT, ZOO, print_header, print_row, report_of
from control_flow import model_path

CALIBRATING = 300


@cache
def inputs_in(folder: Path) -> list[Any]:
    pictures = sorted((folder / "images").iterdir(), key=lambda path: int(path.stem))
    return [np.asarray(Image.open(path), np.float32).transpose(2, 0, 1)[None] / 255 for path in pictures]


@cache
def labels_in(folder: Path) -> Any:
    from pycocotools.coco import COCO

    return COCO(folder / "coco.json")


@lru_cache(1)
def session_of(model: Path | bytes) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(model)


def boxes_in(output: Any, number: int) -> list[dict[str, Any]]:
    """With the settings that assay uses, by torchvision's NMS."""
    import torch
    from torchvision import ops

    rows = torch.from_numpy(output[0].T.astype(np.float64))
    rows = rows[rows[:, 4:].amax(1) > 0.001]
    scores, kinds = rows[:, 4:].max(1)
    kept = ops.batched_nms(ops.box_convert(rows[:, :4], "cxcywh", "xyxy"), scores, kinds, 0.7)[:100]
    boxes = ops.box_convert(rows[:, :4], "cxcywh", "xywh")
    return [
        {"image_id": number, "category_id": int(kinds[i]) + 1, "bbox": boxes[i].tolist(), "score": float(scores[i])}
        for i in kept
    ]


def map_by_coco(model: Path | bytes, folder: Path, numbers: Sequence[int] = ()) -> float:
    """Without assay. NNCF calls this for single samples too, so what it loads is kept."""
    from pycocotools.cocoeval import COCOeval

    inputs = inputs_in(folder)
    numbers = numbers or range(len(inputs))
    found = [box for i in numbers for box in boxes_in(session_of(model).run(None, {"images": inputs[i]})[0], i)]
    if not found:
        return 0
    with contextlib.redirect_stdout(io.StringIO()):
        labels = labels_in(folder)
        scoring = COCOeval(labels, labels.loadRes(found), "bbox")
        scoring.params.imgIds = list(numbers)
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return float(scoring.stats[0])


def quantize_by_peer(peer: str, model: Path, data: Path, output: Path) -> None:
    """Runs in a process of its own."""
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    feeds = [{"images": each} for each in inputs_in(data)]
    if peer == "ort":
        from onnxruntime import quantization as q

        samples = iter(feeds[:CALIBRATING])

        class Reader(q.CalibrationDataReader):  # type: ignore[misc]
            def get_next(self) -> dict[str, Any] | None:
                return next(samples, None)

        q.quantize_static(model, output, Reader())
        return
    import nncf
    import onnx

    def validate(candidate: Any, numbers: Any) -> float:
        return map_by_coco(candidate.SerializeToString(), data, list(numbers))

    held_out = nncf.Dataset(range(len(feeds) // 2, len(feeds)), feeds.__getitem__)
    made = nncf.quantize_with_accuracy_control(
        onnx.load(model), nncf.Dataset(feeds[:CALIBRATING]), held_out, validate, max_drop=0.01
    )
    onnx.save(made, output)


def measure_quantizers(scratch: Path) -> None:
    import scene_detector
    from quantizers import timed

    model = scene_detector.trained()
    data, test = model.with_name("data"), model.with_name("test")
    seconds = {
        peer: timed(sys.executable, ROOT / "benchmarks/detectors.py", peer, model, data, scratch / f"{peer}.onnx")[0]
        for peer in ("ort", "nncf")
    }
    # The last has the pictures without their labels.
    (scratch / "pictures").mkdir()
    for picture in (data / "images").iterdir():
        (scratch / "pictures" / picture.name).write_bytes(picture.read_bytes())
    notes = {}
    for name, call in {
        "repaired": ["repair", scratch / "ort.onnx", "--like", model, "--data", data / "images"],
        "assay": ["quantize", model, "--data", data / "images"],
        "unlabelled": ["quantize", model, "--data", scratch / "pictures"],
    }.items():
        start = time.perf_counter()
        report = report_of(*call, "-o", scratch / f"{name}.onnx")  # type: ignore[arg-type]
        seconds[name] = time.perf_counter() - start
        notes[name] = len(report["repairs" if name == "repaired" else "in_float"])
    paths = [model, *(scratch / f"{name}.onnx" for name in seconds)]
    evaluated = report_of("evaluate", *paths, "--data", test / "images", "--labels", test / "coco.json")["models"]
    columns = ("mAP", "By pycocotools", "Lost", "Size", "p50", "Took", "In float", "Worst layer")
    print_header("A detector in INT8", "Model", *columns)
    for path, each in zip(paths, evaluated, strict=True):
        worst = next((f"{d['op']}, {d['share']:.0%}, {d['cause']}" for d in each["damage"]), "")
        figures = [
            f"{each['metrics']['map']:.4f}",
            f"{map_by_coco(path, test):.4f}",
            f"{each['drops'].get('map', 0):.4f}",
        ]
        costs = [f"{each['bytes'] / 1e3:.0f} kB", f"{each['p50_ms']:.2f} ms", f"{seconds.get(path.stem, 0):.1f} s"]
        print_row(path.stem, *figures, *costs, notes.get(path.stem, ""), worst)


def measure(models: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measure_quantizers(Path(scratch))
        print_header(
            "Detectors in float16", "Model", "Size", "Decoding in float32", "Others in float32", "Error", "Took"
        )
        for path in (ZOO / "detr" / "model.onnx", model_path("ssdlite-trained-backbone"), model_path("ssdlite")):
            start = time.perf_counter()
            flags = ("--to", "fp16", "--inputs", path.with_name("real.npz"), "-o", Path(scratch, "half.onnx"))
            report = report_of("convert", path, *flags)
            reasons = [kept["reason"] for kept in report["precision"]["kept"]]
            size = report["after"]["weight_bytes"] / report["before"]["weight_bytes"]
            counts = reasons.count("decoding"), len(reasons) - reasons.count("decoding")
            error, seconds = report["precision"]["error"], time.perf_counter() - start
            print_row(path.parent.name, f"{size:.0%}", *counts, f"{error:.2%}", f"{seconds:.0f} s")


if __name__ == "__main__":
    quantize_by_peer(sys.argv[1], *map(Path, sys.argv[2:]))
