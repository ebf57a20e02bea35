"""Letterboxes, stored settings, and `assay compare PICTURE TENSOR`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from support import assay, outputs, report, save_model

IMAGENET = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
FLAGS = ["--resize", "128", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"]


@pytest.fixture
def photo():
    """scikit-learn's photograph of a temple (by danielbuechele, CC BY 2.0)."""
    image = Image.fromarray(load_sample_image("china.jpg")).crop((0, 0, 640, 400))
    image.save("photo.png")
    return image


def image_model(shape="1, 3, 112, 112", **metadata):
    model = onnx.load(save_model(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}"))
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, "model.onnx")
    return "model.onnx"


def letterboxed(photo, top=21, colour=114):
    canvas = Image.new("RGB", (112, 112), (colour,) * 3)
    canvas.paste(photo.resize((112, 70), Image.Resampling.BILINEAR), (0, top))
    return np.asarray(canvas, float)


def cropped(photo, kind=Image.Resampling.BILINEAR):
    return np.asarray(photo.resize((112, 112), kind, (145, 25, 495, 375)), float)


def fed(model, *flags):
    return outputs(model, "--inputs", "photo.png", *flags)["y"][0].transpose(1, 2, 0)


def compare(values, *flags, order=(2, 0, 1), **options):
    values.transpose(order).astype(np.float32).tofile("input.bin")
    return report("compare", "photo.png", "input.bin", "--model", image_model(), *flags, **options)


def test_a_letterbox_is_pillows(photo):
    assert np.abs(255 * fed(image_model(), "--resize", "letterbox") - letterboxed(photo)).max() < 1.1
    corner = fed(image_model(), "--resize", "letterbox-corner", "--pad", 0)
    assert np.abs(255 * corner - letterboxed(photo, 0, 0)).max() < 1.1
    assert "letterbox" in assay("run", "model.onnx", "--inputs", "photo.png", "--resize", "fit", status=2).stderr


@pytest.mark.parametrize(
    "geometry",
    [
        {"size": {"shortest_edge": 128}, "do_center_crop": True, "crop_size": {"height": 112, "width": 112}},
        {"size": 128, "do_center_crop": True, "crop_size": 112},
        {"size": 112, "crop_pct": 0.875, "do_center_crop": None},
        {"size": {"shortest_edge": 112}, "crop_pct": 0.875, "do_center_crop": True, "crop_size": 112},
        {"size": 112, "do_center_crop": True, "crop_size": 112, "image_processor_type": "LevitImageProcessor"},
    ],
)
def test_a_hugging_face_configuration_is_used_unasked(photo, geometry):
    mean, deviation = IMAGENET
    settings = {"image_mean": mean.tolist(), "image_std": deviation.tolist(), "resample": 3, **geometry}
    Path("preprocessor_config.json").write_text(json.dumps(settings), "utf-8-sig")
    model = image_model("1, 3, height, width")
    assert np.abs(255 * (fed(model) * deviation + mean) - cropped(photo, Image.Resampling.BICUBIC)).mean() < 0.4
    assert "preprocessor_config.json" in assay("run", model, "--inputs", "photo.png").stderr
    assert fed(model, "--range", "0,255").max() > 200
    assert fed(model, "--preprocessor", "none").shape == (224, 224, 3)


def test_a_configuration_may_keep_the_proportions_or_be_damaged(photo):
    Path("preprocessor_config.json").write_text('{"size": {"shortest_edge": 100, "longest_edge": 120}}')
    assert fed(image_model("1, 3, height, width")).shape == (75, 120, 3)
    Path("preprocessor_config.json").write_text('{"size": "large"}')
    assert "--preprocessor none" in assay("run", "model.onnx", "--inputs", "photo.png", status=2).stderr


def test_a_configuration_may_pad_after_it_has_normalised(photo):
    settings = {"size": {"longest_edge": 112}, "do_pad": True, "image_mean": [0.4] * 3, "image_std": [0.5] * 3}
    Path("preprocessor_config.json").write_text(json.dumps(settings))
    assert np.abs(255 * (fed(image_model()) * 0.5 + 0.4) - letterboxed(photo, 0, 102)).max() < 1.1


@pytest.mark.parametrize("command", ["run", "verify", "bench"])
def test_a_setting_that_is_not_followed_is_refused(photo, command):
    Path("preprocessor_config.json").write_text('{"size": 112, "do_thumbnail": true}')
    assert "do_thumbnail" in assay(command, image_model(), "--inputs", "photo.png", status=2).stderr


def test_the_models_metadata_is_used(photo):
    assert np.abs(255 * fed(image_model(author="Ultralytics", task="detect")) - letterboxed(photo)).max() < 1.1
    model = image_model(**{"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "NominalRange_0_255"})
    assert np.abs(fed(model, "--resize", 128) - cropped(photo)[..., ::-1]).max() < 1.1


def test_a_tensor_that_is_made_as_the_flags_say_passes(photo):
    whole = compare((cropped(photo) / 255 - IMAGENET[0]) / IMAGENET[1], *FLAGS)
    assert (whole["verdict"], whole["findings"], whole["preprocessing"]["flags"]) == ("same", [], " ".join(FLAGS))


def test_each_difference_is_named_and_the_flags_make_the_same_tensor(photo):
    values = letterboxed(photo, colour=0)[..., ::-1] / 127.5 - 1
    whole = compare(values, *FLAGS, order=(0, 1, 2), status=1)
    messages = [each["message"] for each in whole["findings"]]
    assert len(messages) == 4
    for words in ("channels last", "letterboxed", "BGR", "from -1 to 1"):
        assert sum(words in message for message in messages) == 1
    assert np.abs(fed("model.onnx", *whole["preprocessing"]["flags"].split()) - values).max() < 0.01


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda values: values[::-1], "flipped"),
        (lambda values: values * 255, "from 0 to 255"),
        (lambda values: values + 0.03, "less -0.03"),
        (lambda values: np.roll(values, 30, 1), "no way of preparing"),
        (lambda values: 0 * values, "no way of preparing"),
    ],
)
def test_one_mistake_is_one_finding(photo, change, words):
    [finding] = compare(change(cropped(photo) / 255), "--resize", 128, status=1)["findings"]
    assert words in finding["message"]


def test_what_a_picture_cannot_tell_is_said(photo):
    grey = photo.convert("L").crop((0, 0, 400, 400)).convert("RGB")
    grey.save("photo.png")
    assert compare(np.asarray(grey.resize((112, 112))) / 255)["preprocessing"]["channel_order"] == "unknown"
    printed = assay("compare", "photo.png", "input.bin", "--model", "model.onnx", "--bgr", status=3).stdout
    assert "too little colour" in printed
    assert "other proportions" in printed
