"""Models with branches, loops or NMS. Each has a folder like those of the zoo."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from common import CACHE

FOLDER = CACHE / "control-flow"
DETECTING = {"num_classes": 4, "score_thresh": 0.3, "detections_per_img": 50, "topk_candidates": 100}

DECODER = """<ir_version: 10, opset_import: ["" : 18]>
decoder (float[batch, steps, 16] x, int64 rounds) => (float[batch, 32] state, float[n, batch, 8] scores) {
  [start] first = ReduceMean<keepdims = 0>(x, one)
  [widen] h0 = MatMul(first, w_in)
  [encode] encoded = Scan<num_scan_inputs = 1, scan_input_axes = [1], body = cell (float[batch, 32] h, float[batch, 16] row) => (float[batch, 32] next) {
    [from_row] a = Gemm<beta = 0.5>(row, w_in, b_in)  [from_state] b = MatMul(h, w_state)  [sum] c = Add(a, b)
    [gate] g = Sigmoid(a)  [squash] t = Tanh(c)  [blend] next = Mul(g, t)
  }>(h0, x)
  [limit] count = Max(rounds, three)
  [decode] state, scores = Loop<body = step (int64 i, bool on, float[batch, 32] s) => (bool more, float[batch, 32] s2, float[batch, 8] p) {
    [norm] u = LayerNormalization<epsilon = 0.001>(s, gain, b_in)
    [parity] rest = Mod(i, two)  [is_odd] odd = Greater(rest, zero)
    [choose] s2 = If(odd) <
      then_branch = up () => (float[batch, 32] raised) { [leak] l = LeakyRelu<alpha = 0.1>(u)  [up] raised = Add(l, encoded) },
      else_branch = down () => (float[batch, 32] lowered) { [clip] k = Clip(u, low, high)  [down] lowered = Sub(k, encoded) }>
    [head] logits = MatMul(s2, w_out)  [softmax] p = Softmax<axis = -1>(logits)
    [goes_on] more = Less(i, nine)
  }>(count, yes, encoded)
}"""  # noqa: E501


def looping_decoder(folder: Path) -> None:
    """A Scan, and a Loop with an If in it, with seeded weights."""
    random = np.random.default_rng(0)
    shapes = {"w_in": (16, 32), "b_in": (32,), "w_state": (32, 32), "gain": (32,), "w_out": (32, 8)}
    weights: dict[str, Any] = {name: random.normal(0, 0.4, shape).astype(np.float32) for name, shape in shapes.items()}
    weights |= {"one": [1], "zero": 0, "two": 2, "three": 3, "nine": 9, "yes": True}
    weights |= {"low": np.float32(-0.5), "high": np.float32(0.5)}
    model = onnx.parser.parse_model(DECODER)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(each), name) for name, each in weights.items())
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "real.npz", x=random.standard_normal((2, 7, 16), np.float32), rounds=np.int64(20))


def save_detector(model: Any, batch: Any, image: Any, folder: Path) -> None:
    """The norms of the seeded layers first get their statistics from the batch."""
    import torch

    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model.head(list(model.backbone(batch).values()))
    names = {"input_names": ["image"], "output_names": ["boxes", "scores", "labels"]}
    torch.onnx.export(model.eval(), (image,), folder / "model.onnx", dynamo=False, opset_version=17, **names)
    np.savez(folder / "real.npz", image=image.numpy())


def detector(folder: Path) -> None:
    """torchvision's SSDlite for three classes, with its decoding and NMS, and with seeded weights."""
    import torch
    import torchvision

    from zoo import photo

    torch.manual_seed(0)
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, **DETECTING)
    save_detector(model.train(), torch.randn(8, 3, 320, 320), photo(side=320), folder)


def detector_on_trained_backbone(folder: Path) -> None:
    """The same on timm's MobileNetV3, whose tensors come in the order of torchvision's."""
    import timm
    import torch
    import torchvision
    from torchvision.models import detection

    from zoo import photo

    torch.manual_seed(0)
    trained = torchvision.models.mobilenet_v3_large()
    stored = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True).state_dict().values()
    trained.features.load_state_dict(dict(zip(trained.features.state_dict(), stored, strict=False)))
    norm = torch.nn.BatchNorm2d
    backbone = detection.ssdlite.SSDLiteFeatureExtractorMobileNet(trained.features, 13, norm)
    anchors = detection.anchor_utils.DefaultBoxGenerator([[2, 3]] * 6, min_ratio=0.2, max_ratio=0.95)
    head = detection.ssdlite.SSDLiteHead([672, 960, 512, 256, 256, 128], [6] * 6, DETECTING["num_classes"], norm)
    model = detection.ssd.SSD(
        backbone, anchors, (320, 320), head=head, image_mean=[0] * 3, image_std=[1] * 3, **DETECTING
    )
    backbone.features.eval()
    image, crop = photo(side=320), torchvision.transforms.RandomResizedCrop(320)
    save_detector(model, torch.cat([crop(image) for _ in range(16)]), image, folder)


def merged_whisper(folder: Path) -> None:
    """Optimum's export. Its samples are a prefill and a step over the cache, on random encoder states."""
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx"), folder / "model.onnx")
    random = np.random.default_rng(0)
    feeds: dict[str, Any] = {"encoder_hidden_states": random.standard_normal((1, 50, 384), np.float32)}
    for value in onnx.load(folder / "model.onnx").graph.input:
        if value.name.startswith("past_key_values"):
            feeds[value.name] = random.standard_normal((1, 6, 50 if "encoder" in value.name else 4, 64), np.float32)
    np.savez(folder / "real.npz", input_ids=[[50258, 50259, 50359, 50363]], use_cache_branch=[False], **feeds)
    np.savez(folder / "step.npz", input_ids=[[440]], use_cache_branch=[True], **feeds)


MAKERS: dict[str, Callable[[Path], None]] = {
    "looping-decoder": looping_decoder,
    "ssdlite": detector,
    "ssdlite-trained-backbone": detector_on_trained_backbone,
    "whisper-tiny-merged": merged_whisper,
}


def model_path(name: str) -> Path:
    if not (FOLDER / name).exists():
        partial = FOLDER / ".partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        MAKERS[name](partial)
        partial.rename(FOLDER / name)
    return FOLDER / name / "model.onnx"
