"""Against files that the formats' own libraries write and read."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import numpy_helper
from PIL import ExifTags, Image, ImageOps, PngImagePlugin
from polygraphy.json import save_json

from support import DIGITS, ROOT, assay, normal, outputs, report, rules, save_model, verify

X = normal(2, 3, 4)
IDS = np.array([2**62 + 1, -5])
FEEDS = {"x": X, "ids": IDS}


@pytest.fixture
def echo():
    return save_model(
        "g (float[n, 3, 4] x, int64[2] ids) => (float[] y, int64[2] z) { y = Identity(x) z = Identity(ids) }"
    )


def folder_of(files):
    def write(path):
        path.mkdir()
        (path / ".DS_Store").write_text("stray")
        for name, array in files.items():
            if name.endswith(".pb"):
                onnx.save_tensor(numpy_helper.from_array(array), path / name)
            else:
                np.save(path / name, array)

    return write


def polygraphy_from_windows(path):
    save_json([FEEDS], str(path))
    path.write_text(path.read_text().replace("\n", "\r\n"), encoding="utf-16")


WRITERS = {
    "plain.npz": lambda path: np.savez(path, **FEEDS),
    "压缩 的.npz": lambda path: np.savez_compressed(path, **FEEDS),
    "unnamed.npz": lambda path: np.savez(path, X, IDS),
    "fortran.npz": lambda path: np.savez(path, x=np.asfortranarray(X), ids=IDS),
    "big-endian.npz": lambda path: np.savez(path, x=X.astype(">f4"), ids=IDS.astype(">i8")),
    "in.safetensors": lambda path: safetensors.numpy.save_file(FEEDS, path, {"format": "np"}),
    "polygraphy.json": lambda path: save_json([FEEDS], str(path)),
    "utf16.json": polygraphy_from_windows,
    "test_data_set_0": folder_of({"input_0.pb": X, "input_1.pb": IDS, "output_0.pb": IDS}),
    "by-name": folder_of({"x.npy": X, "ids.npy": IDS}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_arrives_whole(echo, name):
    WRITERS[name](Path(name))
    got = outputs(echo, "--inputs", name)
    np.testing.assert_array_equal(got["y"], X, strict=True)
    np.testing.assert_array_equal(got["z"], IDS, strict=True)


def test_what_loses_nothing_that_matters_is_adapted_with_a_note(echo):
    np.savez("in.npz", x=X[0].astype(np.float64), ids=np.int32([1, 2]))
    assert rules(verify(echo, "--inputs", "in.npz")) == [("note", "input-adapted", [])] * 2
    np.testing.assert_array_equal(outputs(echo, "--inputs", "in.npz")["y"], X[:1], strict=True)


def test_an_integer_that_would_wrap_is_refused():
    np.save("ids.npy", IDS)
    save_model("g (int32[2] ids) => (int32[2] y) { y = Identity(ids) }")
    assert "wrong type" in assay("run", "model.onnx", "--inputs", "ids.npy", status=2).stderr


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("out.npy", np.load),
        ("out.pb", lambda path: numpy_helper.to_array(onnx.load_tensor(path))),
        ("out.safetensors", lambda path: safetensors.numpy.load_file(path)["/block/y:0"]),
        ("out.npz", lambda path: np.load(path)["/block/y:0"]),
    ],
)
def test_each_format_of_output(name, load):
    save_model('g (float[2, 3, 4] x) => (float[] "/block/y:0") { "/block/y:0" = Neg(x) }')
    np.save("x.npy", X)
    assay("run", "model.onnx", "--inputs", "x.npy", "-o", name)
    np.testing.assert_array_equal(load(name), -X, strict=True)


@pytest.mark.parametrize("engine", ["ort", "reference"])
def test_outputs_keep_their_types_or_widen_exactly(engine):
    save_model("""g (float x, string[2] s) => (float16 half, bfloat16 brain, bool flag, string[2] t) {
        half = Cast<to = 10>(x)  brain = Cast<to = 16>(x)  flag = Cast<to = 9>(x)  t = Identity(s) }""")
    np.savez("in.npz", x=np.float32(1.01), s=np.array(["", "模型 é"]))
    got = outputs("model.onnx", "--inputs", "in.npz", "--engine", engine)
    assert [(array.dtype.name, array.item()) for array in (got["half"], got["brain"], got["flag"])] == [
        ("float16", 1.009765625),
        ("float32", 1.0078125),
        ("bool", True),
    ]
    assert got["t"].tolist() == ["", "模型 é"]


def test_a_folder_of_samples():
    digits = np.load(ROOT / "examples/digits.npz")["image"]
    Path("samples").mkdir()
    Path("samples/labels.json").write_text("{}")
    for index, digit in enumerate(digits):
        np.save(f"samples/{index + 1}.npy", digit[None])
    assert report("verify", DIGITS, "--inputs", "samples")["samples"] == [f"samples/{n}.npy" for n in range(1, 11)]

    assert "10 samples" in assay("run", DIGITS, "--inputs", "samples", "-o", "out.npz", status=2).stderr
    assay("run", DIGITS, "--inputs", "samples", "-o", ".")
    read = [np.load(f"{n}.out.npz")["log_probabilities"].argmax() for n in range(1, 11)]
    assert read == [5, 4, 8, 8, 4, 9, 0, 8, 9, 8]

    np.save("samples/11.npy", X)
    assert "samples/11.npy" in assay("verify", DIGITS, "--inputs", "samples", status=2).stderr


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "RGB"), ("a.PNG", "P"), ("a.png", "L"), ("a.jpg", "RGB"), ("a.JPEG", "CMYK")]
)
@pytest.mark.parametrize("layout", ["float[n, 3, 16, 16]", "uint8[1, 16, 16, 3]"])
def test_an_image_is_scaled_and_cropped_as_pillow_does_it(name, mode, layout):
    Path("images").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
    Image.fromarray(pixels).resize((96, 64)).convert(mode).save(f"images/{name}")
    save_model(f"g ({layout} x) => ({layout} y) {{ y = Identity(x) }}")
    got = outputs("model.onnx", "--inputs", "images")["y"][0]
    with Image.open(f"images/{name}") as image:
        want = np.asarray(image.convert("RGB").resize((16, 16), Image.Resampling.BILINEAR, box=(16, 0, 80, 64)))
    np.testing.assert_allclose(
        got if got.dtype == np.uint8 else 255 * got.transpose(1, 2, 0), want.astype(float), atol=1.5
    )


def as_read(name, height, width):
    save_model(f"g (uint8[1, {height}, {width}, 3] x) => (uint8[] y) {{ y = Identity(x) }}")
    return outputs("model.onnx", "--inputs", name)["y"][0].astype(float)


PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)


@pytest.mark.parametrize("name", ["照片 1.JPG", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_as_its_camera_says(name, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(PIXELS[..., :3]).save(name, exif=exif)
    with Image.open(name) as image:
        want = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_allclose(as_read(name, *want.shape[:2]), want, atol=1)


@pytest.mark.parametrize("mode", ["1", "P", "LA"])
def test_a_png_of_any_kind_becomes_rgb(mode):
    Image.fromarray(PIXELS).convert(mode).save("a.png")
    with Image.open("a.png") as image:
        np.testing.assert_array_equal(as_read("a.png", 6, 9), np.asarray(image.convert("RGBA"))[..., :3])


def test_a_png_may_lack_its_end_but_not_its_pixels():
    Image.fromarray(PIXELS[..., :3]).save("a.png")
    whole = Path("a.png").read_bytes()
    Path("a.png").write_bytes(whole[:-12])
    np.testing.assert_array_equal(as_read("a.png", 6, 9), PIXELS[..., :3])
    Path("a.png").write_bytes(whole[:-60])
    assert "is damaged: it is cut off" in assay("run", "model.onnx", "--inputs", "a.png", status=2).stderr


def test_sixteen_bits_are_scaled_and_transparency_is_dropped():
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save("deep.png")
    np.testing.assert_allclose(as_read("deep.png", 6, 9), PIXELS[..., [0, 0, 0]], atol=1)
    Image.fromarray(PIXELS).save("clear.png")
    np.testing.assert_array_equal(as_read("clear.png", 6, 9), PIXELS[..., :3])


def test_a_pngs_gamma_leaves_its_pixels_as_they_are():
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", (100_000).to_bytes(4, "big"))
    Image.fromarray(PIXELS[..., :3]).save("linear.png", pnginfo=linear)
    assert b"gAMA" in Path("linear.png").read_bytes()
    np.testing.assert_array_equal(as_read("linear.png", 6, 9), PIXELS[..., :3])


def test_an_ending_may_be_in_capitals(echo):
    WRITERS["by-name"](Path("数据 1"))
    Path("数据 1/x.npy").rename("数据 1/x.NPY")
    np.testing.assert_array_equal(outputs(echo, "--inputs", "数据 1")["y"], X)


def test_an_output_that_is_listed_twice_is_saved_once():
    model = save_model("g (float[2] x) => (float[2] y, float[2] y) { y = Neg(x) }")
    assay("run", model, "--engine", "reference", "-o", "out.safetensors")
    assert list(safetensors.numpy.load_file("out.safetensors")) == ["y"]


def test_each_float8_of_safetensors_is_read():
    import safetensors.torch
    import torch

    values = torch.tensor([0.5, 2, 64])
    kinds = ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
    safetensors.torch.save_file({kind: values.to(getattr(torch, f"float8_{kind}")) for kind in kinds}, "a.safetensors")
    np.savez("b.npz", **dict.fromkeys(kinds, values.numpy()))
    tensors = report("compare", "b.npz", "a.safetensors", status=1)["tensors"]  # The types differ.
    assert {each["b"]["dtype"]: each["max_abs_error"] for each in tensors} == {
        f"float8{kind.removesuffix('fnu')}": 0 for kind in kinds
    }
