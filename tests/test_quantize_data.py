"""The samples and labels that `assay quantize` takes, from files and from Python."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import assay as library
from quantizing import ANY, computed, images, quantize, residual, said, stack
from support import assay, normal, outputs, save_model

COLOURS = {"blue": 2, "green": 1, "red": 0}


def by_colour():
    """Its classes are in the order of their names."""
    graph = "g (float[1, 3, 8, 8] x) => (float[1, 3] y) { a = GlobalAveragePool(x)  b = Flatten(a)  y = Gemm(b, w) }"
    return save_model(graph, w=np.eye(3, dtype=np.float32)[::-1].copy())


def photos(in_folders=True):
    rows = []
    for (name, channel), i in itertools.product(COLOURS.items(), range(20)):
        pixels = np.random.default_rng(i).integers(0, 100, (20, 30, 3), np.uint8)
        pixels[..., channel] += 120
        path = Path("data", name if in_folders else "", f"{name} {i}.{'JPG' if i % 2 else 'png'}")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
        rows.append((path.name, name))
    return rows


def test_class_folders_are_labels_and_what_is_passed_over_is_named():
    photos()
    Path("data/red/one.webp").write_text("")
    whole = quantize(by_colour(), "--data", "data", *ANY)
    assert [whole["accuracy"][key] for key in ("metric", "samples", "before", "after")] == ["top1", 30, 1, 1]
    assert ("red/one.webp" in said(whole)["passed-over"], "30 samples" in said(whole)["few-samples"]) == (True, True)
    assert "uncertain-drop" in said(quantize("model.onnx", "--data", "data", "--no-verify"))


def test_folders_that_are_no_classes_are_not_taken_for_them():
    photos()
    Path("data/red").rename("red")
    whole = quantize(by_colour(), "--data", "data", *ANY)
    assert (whole["accuracy"]["metric"], "name 2 classes" in said(whole)["labels-unused"]) == ("cosine", True)


@pytest.mark.parametrize(
    ("heading", "line", "encoding"),
    [
        ("", "{file},{name}\n", "utf-8"),
        ("Label;File;Note\r\n", '{number}.0;"{file}";"a ""b"";\nc"\r\n', "utf-8-sig"),
        ("a\tb\r\n", "{stem}\t{number}\r\n\t\r\n", "utf-16"),
        ("sep=,\nfilename,class\n", "data\\{file}, {name},,\r", "utf-8"),
        ("", '"{file}"  {number}\n', "utf-8"),
        ("Labels of May,\n\nrows,60\nfile,label\n", "{file},{number}\n", "utf-8"),
    ],
)
def test_a_table_of_labels_as_people_save_it(heading, line, encoding):
    rows = [line.format(file=file, stem=file[:-4], name=name, number=2 - COLOURS[name]) for file, name in photos(False)]
    Path("labels.csv").write_text(heading + "".join(rows), encoding=encoding, newline="")
    accuracy = quantize(by_colour(), "--data", "data", "--labels", "labels.csv", *ANY)["accuracy"]
    assert (accuracy["metric"], accuracy["before"]) == ("top1", 1)


def test_labels_that_are_missing_or_do_not_fit_are_refused():
    rows = photos(False)

    def complaint(pairs):
        Path("labels.csv").write_text("".join(f"{file},{label}\n" for file, label in pairs))
        return assay("quantize", by_colour(), "--data", "data", "--labels", "labels.csv", status=2).stderr

    assert "no label for data/blue 0.png" in complaint(rows[1:])
    assert '"N/A" is not' in complaint([*((file, 1) for file, _ in rows[1:]), (rows[0][0], "N/A")])
    assert "holds no labels" in complaint([("file", "label")])
    assert "classes are 0 to 2" in complaint((file, 3) for file, _ in rows)
    assert "gets only 0.0%" in complaint((file, (3 - COLOURS[name]) % 3) for file, name in rows)


def test_each_bad_sample_is_named():
    photos()
    Path("data/red/red 2.png").write_bytes(Path("data/red/red 2.png").read_bytes()[:80])
    np.save("data/blue/wide.npy", normal(1, 3, 8, 9))
    np.save("data/blue/nan.npy", np.full((1, 3, 8, 8), np.nan, np.float32))
    complaint = assay("quantize", by_colour(), "--data", "data", status=2).stderr
    assert [name in complaint for name in ("red 2.png", "wide.npy", "nan.npy")] == [True] * 3


@pytest.mark.parametrize(("batch", "held"), [("n", 101), (1, 101), (4, 100)])
def test_one_file_holds_many_samples(batch, held):
    np.save("y.npy", computed(residual(), images(202)).argmax(1))
    whole = quantize(residual(batch=batch), "--data", stack(202), "--labels", "y.npy", *ANY)
    assert (whole["accuracy"]["samples"], whole["accuracy"]["before"], "passed-over" in said(whole)) == (
        held,
        1,
        batch == 4,
    )


def test_ranges_that_still_move_are_warned_of():
    assert "unsettled-ranges" not in said(quantize(residual(), "--data", stack(), *ANY))
    found = []
    for loud in range(4):
        np.save("x.npy", images(4) * np.where(np.arange(4) == loud, 9, 1).astype(np.float32)[:, None, None, None])
        found.append("unsettled-ranges" in said(quantize("model.onnx", "--data", "x.npy", "--holdout", "x.npy", *ANY)))
    assert found.count(True) >= 2


@pytest.mark.parametrize("resize", ["32", "stretch"])
def test_an_image_is_prepared_as_pillow_would(resize):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)).resize((96, 64))
    image.save("a.png")
    model = save_model("g (float[1, 3, h, w] x) => (float[1, 3, h, w] y) { y = Identity(x) }")
    got = outputs(
        model,
        "--inputs",
        "a.png",
        "--resize",
        resize,
        "--crop",
        "24x20",
        "--mean",
        "0.1,0.2,0.3",
        "--std",
        "0.5",
        "--bgr",
    )["y"]
    small = image.resize((48, 32) if resize == "32" else (20, 24), Image.Resampling.BILINEAR)
    pixels = np.asarray(small.crop((14, 4, 34, 28)) if resize == "32" else small)[..., ::-1]
    np.testing.assert_allclose(got[0], ((pixels / 255 - [0.1, 0.2, 0.3]) / 0.5).transpose(2, 0, 1), atol=0.01)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--mean", "1,2"], "3 channels"),
        (["--mean", "120"], "--range 0,255"),
        (["--std", "0"], "above 0"),
        (["--resize", "4"], "too little"),
        (["--crop", "9"], "takes 8x8"),
    ],
)
def test_a_bad_recipe_for_images_is_explained_once(flags, words):
    photos()
    assert assay("quantize", by_colour(), "--data", "data", *flags, status=2).stderr.count(words) == 1


def test_python_takes_a_loader_and_an_endless_iterable():
    x = images(300)
    pairs = torch.utils.data.TensorDataset(torch.from_numpy(x), torch.from_numpy(computed(residual(), x).argmax(1)))
    found = library.quantize(residual(batch=1), torch.utils.data.DataLoader(pairs, 32), "out.onnx", max_drop="20%")
    assert (found.ok, found.accuracy.metric, found.accuracy.samples, found.accuracy.before) == (True, "top1", 150, 1)
    endless = ({"x": images(1, seed)} for seed in itertools.count())
    found = library.quantize("model.onnx", endless, "out.onnx", samples=20, holdout_samples=10, verify=False)
    assert (found.accuracy.metric, found.accuracy.samples, found.written) == ("cosine", 10, ["out.onnx"])


def test_the_users_metric_decides_what_stays_in_float():
    model = residual()
    data = [(batch, {"truth": computed(model, batch)}) for batch in np.split(images(200), 10)]

    def closeness(outputs, target):
        return 1 - np.abs(outputs["y"] - target["truth"]).mean(1)

    loose = library.quantize(model, data, "out.onnx", metric=closeness, max_drop="50%", verify=False)
    assert (loose.accuracy.metric, loose.accuracy.before, loose.in_float) == ("python", pytest.approx(1, abs=1e-4), [])
    budget = 0.8 * loose.accuracy.drop
    tight = library.quantize(model, data, "out.onnx", metric=closeness, max_drop=f"{100 * budget}%", verify=False)
    assert (0 < tight.accuracy.drop <= budget, tight.in_float[0].reason) == (True, "accuracy")


def test_a_metric_that_fails_raises_its_own_error():
    with pytest.raises(ZeroDivisionError):
        library.quantize(residual(), images(20), "out.onnx", metric=lambda *_: 1 / 0)
    with pytest.raises(library.Error, match="no finite number"):
        library.quantize(residual(), images(20), "out.onnx", metric=lambda *_: float("nan"))
    assert not Path("out.onnx").exists()
