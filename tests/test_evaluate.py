"""`assay evaluate`: each task's metrics beside the peers', labels, intervals and reports."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from sklearn import metrics as peer

import assay as package
from detecting import ENDINGS, detector, scenes, with_quantiser
from support import TIMED, assay, normal, report, save_model

QUICK = ["--no-timing", "--no-damage"]


def evaluate(*arguments, **options):
    return report("evaluate", *arguments, *QUICK, **options)


def scores(*arguments, task):
    whole = evaluate(*arguments)
    assert whole["task"] == task
    return whole["models"][-1]["metrics"]


def passing_on(shape, name="y", op="Identity", path="model.onnx"):
    """A model whose answers are its inputs, so that a test can choose them."""
    return save_model(f"g (float[n, {shape}] x) => (float[n, {shape}] {name}) {{ {name} = {op}(x) }}", path)


def test_classification_equals_scikit_learns():
    labels = np.random.default_rng(0).integers(0, 12, 500)
    logits = normal(500, 12) + 1.5 * np.eye(12, dtype=np.float32)[labels]
    np.savez("data.npz", x=logits, labels=labels)
    whole = evaluate(passing_on(12), "--data", "data.npz")
    expected = {
        "top1": peer.accuracy_score(labels, logits.argmax(1)),
        "top5": peer.top_k_accuracy_score(labels, logits, k=5),
        "f1": peer.f1_score(labels, logits.argmax(1), average="macro"),
    }
    assert (whole["task"], whole["samples"], whole["labelled"]) == ("classification", 500, True)
    assert whole["models"][0]["metrics"] == pytest.approx(expected)
    low, high = whole["models"][0]["intervals"]["top1"]
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(expected["top1"] * (1 - expected["top1"]) / 500), rel=0.2)


@pytest.mark.parametrize("columns", [1, 3])
def test_regression_equals_scikit_learns(columns):
    truth = 1e4 + normal(200, columns) * np.arange(1, columns + 1, dtype=np.float32)
    said = truth + normal(200, columns, seed=1, scale=0.5)
    np.save("x.npy", said)
    np.save("y.npy", truth)
    truth, said = truth.astype(float), said.astype(float)
    expected = {
        "r2": peer.r2_score(truth, said),
        "rmse": peer.root_mean_squared_error(truth, said),
        "mae": peer.mean_absolute_error(truth, said),
    }
    found = scores(passing_on(columns), "--data", "x.npy", "--labels", "y.npy", task="regression")
    assert found == pytest.approx(expected)


def test_a_channel_of_small_amounts_is_not_hidden_by_large_ones():
    sizes = np.float32([1000, 1000, 1000, 1])[:, None]
    np.save("x.npy", normal(30, 4, 200) * sizes)
    model = passing_on("4, 200")
    copy = with_quantiser(model, "y", -5000, 5000)
    assert scores(model, copy, "--data", "x.npy", task="regression")["r2"] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("mode", ["L", "P", "I;16"])
def test_segmentation_equals_scikit_learns(mode):
    model = save_model("g (float[1, 3, 16, 16] x) => (float[1, 3, 16, 16] logits) { logits = Identity(x) }")
    random = np.random.default_rng(0)
    pictures = random.integers(0, 256, (6, 16, 16, 3), dtype=np.uint8)
    masks = np.where(random.random((6, 16, 16)) < 0.7, pictures.argmax(3), random.choice([0, 1, 2, 255], (6, 16, 16)))
    masks = masks.repeat(2, 1).repeat(3, 2)
    for name in ("images", "masks"):
        Path(name).mkdir()
    for number, (picture, mask) in enumerate(zip(pictures, masks, strict=True)):
        Image.fromarray(picture.repeat(2, 0).repeat(3, 1)).save(f"images/{number}.png")
        saved = Image.fromarray(mask.astype(np.uint16 if mode == "I;16" else np.uint8))
        if mode == "P":
            saved.putpalette(random.integers(0, 256, 768, dtype=np.uint8).tobytes())
        saved.save(f"masks/{number}.png")
    ran = package.run(model, inputs="images", resize="stretch").samples
    said = np.stack([each.arrays["logits"][0].argmax(0) for each in ran]).repeat(2, 1).repeat(3, 2)[masks != 255]
    expected = {
        "miou": peer.jaccard_score(masks[masks != 255], said, average="macro"),
        "pixel_accuracy": peer.accuracy_score(masks[masks != 255], said),
    }
    assert scores(model, "--data", "images", "--html", "page.html", task="segmentation") == pytest.approx(expected)
    assert Path("page.html").read_text().count("<image ") == 6 * 2 * 2


def test_embeddings_have_scikit_learns_cosine():
    vectors = normal(40, 32)
    np.save("x.npy", vectors)
    models = passing_on(32, "embedding"), passing_on(32, "embedding", "Tanh", "copy.onnx")
    expected = peer.pairwise.cosine_similarity(vectors, np.tanh(vectors)).diagonal().mean()
    assert scores(*models, "--data", "x.npy", task="embedding")["cosine"] == pytest.approx(expected)


def test_text_is_read_by_ctc():
    alphabet = "-act "
    frames = ["cc-aa--t----", "-a-a--- -tt-", "---c----a---"]
    np.save("x.npy", np.eye(5, dtype=np.float32)[[[alphabet.index(each) for each in row] for row in frames]])
    Path("labels.csv").write_text("text\ncat\naa t\ncat\n")
    Path("alphabet.txt").write_bytes(b"\xef\xbb\xbfa\r\nc\r\nt\r\n")
    flags = [passing_on("12, 5"), "--data", "x.npy", "--labels", "labels.csv"]
    whole = evaluate(*flags, "--alphabet", "alphabet.txt")
    assert whole["models"][0]["metrics"] == pytest.approx({"cer": 1 / 10, "exact": 2 / 3, "wer": 1 / 4})
    assert [(each["label"], each["answer"]) for each in whole["models"][0]["worst_samples"]] == [('"cat"', '"ca"')]
    assert "characters are not known" in assay("evaluate", *flags, status=2).stderr


def test_audio_is_compared_by_its_spectrum():
    time = np.arange(8000) / 16000
    np.save("x.npy", np.stack([np.sin(2 * np.pi * pitch * time) for pitch in (200, 300, 450)]).astype(np.float32))
    model = passing_on(8000)
    inverted, distorted = passing_on(8000, op="Neg", path="a.onnx"), passing_on(8000, op="Sign", path="b.onnx")
    whole = evaluate(model, inverted, distorted, "--data", "x.npy")
    distances = [each["metrics"]["spectral_distance"] for each in whole["models"]]
    assert (whole["task"], distances[1]) == ("audio", pytest.approx(0, abs=1e-6))
    assert distances[2] > 10


@pytest.mark.parametrize("labels", ["coco", "yolo"])
def test_map_equals_pycocotools(labels):
    """The boxes are in the pixels of a picture, which the model passes on as its list of detections."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    graph = """g (float[1, 1, 256, 256] x) => (float[1, 128, 6] y) {
        flat = Reshape(x, all)  first = Slice(flat, zero, end)  rows = Reshape(first, table)
        levels = Round(rows)  y = Mul(levels, units) }"""
    integers = {"all": [-1], "zero": [0], "end": [768], "table": [1, 128, 6]}
    units = np.float32([1, 1, 1, 1, 1 / 255, 1])
    model = save_model(graph, units=units, **{name: np.array(each) for name, each in integers.items()})
    random = np.random.default_rng(0)
    coco = {"images": [], "annotations": [], "categories": [{"id": each} for each in (7, 2, 40)]}
    found = []
    for name in ("images", "labels"):
        Path(name).mkdir()
    for number in range(30):
        corners = random.integers(10, 150, (6, 2))
        truths = np.hstack([corners, corners + random.integers(20, 90, (6, 2))])
        kinds, near = random.integers(0, 3, 6), random.integers(0, 6, 128)
        shifts = random.integers(-8, 9, (128, 4)) * (random.random((128, 1)) < 0.9)
        said = np.where(random.random(128) < 0.7, kinds[near] * (number > 3), 0)
        table = np.column_stack([truths[near] + shifts, random.integers(1, 256, 128), said])
        Image.fromarray(np.resize(table, (256, 256)).astype(np.uint8)).save(f"images/{number}.png")
        coco["images"].append(
            {
                "id": (100 - number if labels == "coco" else number),
                "file_name": f"{number}.png",
                "height": 256,
                "width": 256,
            }
        )
        lines = []
        for (left, top, right, bottom), kind in zip(truths.tolist(), kinds, strict=True):
            box, is_crowd = [left, top, right - left, bottom - top], labels == "coco" and random.random() < 0.1
            own = {"id": len(coco["annotations"]) + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": int(is_crowd)}
            coco["annotations"].append(
                {"image_id": (100 - number if labels == "coco" else number), "category_id": (2, 7, 40)[kind], **own}
            )
            lines.append(f"{kind} {(left + right) / 512} {(top + bottom) / 512} {box[2] / 256} {box[3] / 256}\r\n")
        Path(f"labels/{number}.txt").write_text("".join(lines))
        for left, top, right, bottom, score, kind in table.tolist():
            box = {"bbox": [left, top, right - left, bottom - top], "score": score / 255}
            found.append(
                {"image_id": (100 - number if labels == "coco" else number), "category_id": (2, 7, 40)[kind], **box}
            )
    Path("coco.json").write_text(json.dumps(coco))
    scoring = COCOeval(truth := COCO("coco.json"), truth.loadRes(found), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    flags = ["--labels", "coco.json"] if labels == "coco" else []
    got = scores(model, "--data", "images", "--range", "0,255", *flags, task="detection")
    assert 0.02 < scoring.stats[0] < 0.9
    assert list(got.values()) == pytest.approx(scoring.stats[:3], abs=1e-9)


@pytest.mark.parametrize("form", ENDINGS)
def test_a_detector_is_recognised_before_and_after_nms(form):
    data, model = scenes(20), detector(form)
    by_coco = scores(model, "--data", data, "--labels", "set/coco.json", task="detection")
    assert by_coco["map50"] > 0.99
    assert 0.5 < by_coco["map"] < 0.95
    assert scores(model, "--data", data, task="detection") == pytest.approx(by_coco)


def test_boxes_are_taken_back_from_a_letterbox():
    data, model = scenes(20, size=(128, 256)), detector()
    whole = evaluate(model, "--data", data)
    assert whole["models"][0]["metrics"]["map50"] > 0.99
    assert "--resize letterbox" in whole["findings"][0]["message"]
    assert scores(model, "--data", data, "--resize", "128", task="detection")["map50"] < 0.1


def test_without_labels_the_models_boxes_stand_in():
    data, model = scenes(40), detector("selected")
    shutil.rmtree("set/labels")
    copies = with_quantiser(model, "logits", -20, 20, "fine.onnx"), with_quantiser(model, "logits", -20, 0, "cut.onnx")
    whole = evaluate(model, *copies, with_quantiser(model, "boxes", 0, 1500), "--data", data)
    _, fine, _, coarse = (each["metrics"] for each in whole["models"])
    assert not whole["labelled"]
    assert fine == {"map75": 1, "map50": 1, "kept": 1}
    assert coarse["map75"] < 0.3


def test_a_budget_decides_the_exit_status():
    data, model = scenes(30), detector()
    ruined = with_quantiser(model, "y", 0, 1280)
    whole = evaluate(model, ruined, "--data", data, "--max-drop", "1%", status=1)
    assert [each["rule"] for each in whole["findings"] if each["severity"] == "error"] == ["over-budget"]
    assert "ok: each drop" in assay("evaluate", model, model, "--data", data, "--max-drop", "10%", *QUICK).stdout


def test_no_interval_is_finer_than_the_models_own_instability():
    graph = "g (float[n, 8] x) => (float[n, 8] logits) { r = RandomNormalLike(x)  logits = Add(x, r) }"
    np.save("x.npy", normal(400, 8))
    whole = evaluate(save_model(graph), save_model(graph, "copy.onnx"), "--data", "x.npy")
    low, high = whole["models"][1]["drop_intervals"]["top1"]
    assert whole["instability"]["top1"] > 0.2
    assert (high - low) / 2 >= whole["instability"]["top1"] - 1e-9


def test_nan_and_outputs_that_the_task_does_not_read_are_named():
    np.save("x.npy", normal(30, 8))
    graph = "g (float[n, 8] x) => (float[n, 8] logits, float[n, 8] depth) {{ logits = Identity(x)  depth = {}(x) }}"
    models = [save_model(graph.format(op), f"{op}.onnx") for op in ("Abs", "Neg", "Sqrt")]
    assert [(each["rule"], each["severity"]) for each in evaluate(*models[:2], "--data", "x.npy")["findings"]] == [
        ("output-unmeasured", "warning")
    ]
    assert evaluate(models[0], models[2], "--data", "x.npy", status=1)["findings"][0]["rule"] == "not-finite"


def test_the_table_has_quality_size_and_speed_for_each_model_on_each_engine():
    data, model = scenes(10), detector()
    copy = with_quantiser(model, "b", 0, 1.2)
    engines = ["--engine", "ort", "--engine", "openvino:precision=f32"]
    printed = assay("evaluate", model, copy, "--data", data, *engines, "--no-damage").stdout
    assert len(re.findall(r"\.onnx +(ort|openvino\S+) +[\d.]+% ± .* kB +[\d.]+ ms", printed)) == 4


def test_the_page_shows_the_worst_pictures_with_their_boxes_and_keeps_names_as_text():
    data, model = scenes(8), detector()
    coco = json.loads(Path("set/coco.json").read_text())
    for category in coco["categories"]:
        category["name"] = "<script>"
    Path("set/coco.json").write_text(json.dumps(coco))
    copy = with_quantiser(model, "boxes", 0, 1500)
    evaluate(model, copy, "--data", data, "--labels", "set/coco.json", "--html", "page.html", "--worst", 2)
    page = Path("page.html").read_text()
    assert (page.count("<svg"), page.count("<rect")) == (10, 40)
    assert "<script" not in page


def test_a_python_function_is_the_main_metric():
    rows = normal(50, 8)
    loader = [(rows[i : i + 10], {"best": rows[i : i + 10].max(1)}) for i in range(0, 50, 10)]
    model, copy = onnx.load(passing_on(8)), passing_on(8, op="Tanh", path="copy.onnx")

    def nearness(outputs, target):
        return -abs(outputs["y"].max(1) - target["best"])

    found = package.evaluate(model, copy, loader, metric=nearness, timing=False, damage=False)
    assert found.models[0].metrics["python"] == 0
    assert found.models[1].drops["python"] == pytest.approx((rows.max(1) - np.tanh(rows).max(1)).mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("set/labels/3.txt", "0 40 40 8 8", "not in pixels"),
        ("set/labels/3.txt", "cat 0.5 0.5 0.1 0.1", "3.txt, row 1"),
        ("set/labels/3.txt", "1 0.5 0.5", "a box has a class"),
        ("set/coco.json", '{"images": []}', "COCO's annotations"),
        ("set/coco.json", '{"images": [], "categories": [], "annotations": []}', "does not list this picture"),
    ],
)
def test_bad_labels_are_named(file, content, complaint):
    data = scenes(5)
    Path(file).write_text(content)
    flags = ["--labels", file] if file.endswith("json") else []
    assert complaint in assay("evaluate", detector(), "--data", data, *flags, status=2).stderr


def test_long_work_is_logged_where_there_is_no_terminal():
    np.save("x.npy", normal(60, 8))
    done = assay("evaluate", passing_on(8, op="Relu"), "--data", "x.npy", "--engine", f"{TIMED},delay=150", *QUICK)
    assert re.search(r"^progress: step 1 of 3, measuring ", done.stderr, re.M)


def test_a_model_that_only_guesses_cannot_carry_a_budget():
    np.savez("data.npz", x=normal(300, 12), labels=np.random.default_rng(0).integers(0, 12, 300))
    models = passing_on(12), passing_on(12, op="Neg", path="copy.onnx")
    done = assay("evaluate", *models, "--data", "data.npz", "--max-drop", "20%", *QUICK, status=2)
    assert "no better than a guess" in done.stderr


def test_scores_that_all_shrink_are_a_loss_that_map_does_not_see():
    data, model = scenes(30), detector()
    faint = onnx.load(model)
    faint.graph.node[-1].output[0] = "loud"
    gains = np.float32([1, 1, 1, 1, 0.1, 0.1, 0.1])[:, None]
    faint.graph.initializer.append(onnx.numpy_helper.from_array(gains, "gains"))
    faint.graph.node.append(onnx.helper.make_node("Mul", ["loud", "gains"], ["y"]))
    onnx.save(faint, "faint.onnx")
    whole = evaluate(model, "faint.onnx", "--data", data, "--max-drop", "10%", status=1)
    assert whole["models"][1]["drops"]["map"] < 0.02


def test_categories_may_be_numbered_as_roboflow_does():
    data, model = scenes(20), detector()
    coco = json.loads(Path("set/coco.json").read_text())
    new = {old: number for number, old in enumerate(sorted(each["id"] for each in coco["categories"]), 1)}
    coco["categories"] = [{"id": number} for number in (0, *new.values())]
    for each in coco["annotations"]:
        each["category_id"] = new[each["category_id"]]
    Path("set/coco.json").write_text(json.dumps(coco))
    assert scores(model, "--data", data, "--labels", "set/coco.json", task="detection")["map50"] > 0.99


def test_each_class_after_a_sigmoid_is_a_decision_of_its_own():
    np.save("x.npy", normal(200, 6))
    graph = "g (float[n, 6] x) => (float[n, 6] y) { z = Add(x, b)  y = Sigmoid(z) }"
    models = save_model(graph, b=np.float32(0)), save_model(graph, "copy.onnx", b=np.float32(-2))
    assert scores(*models, "--data", "x.npy", task="classification")["top1"] < 0.6


@pytest.mark.parametrize("columns", [1, 4])
def test_labels_of_one_logit_and_one_hot_labels_are_classes(columns):
    logits = normal(100, columns)
    labels = (logits[:, 0] > 0).astype(int) if columns == 1 else np.eye(4, dtype=np.float32)[logits.argmax(1)]
    np.savez("data.npz", x=logits, labels=labels)
    assert scores(passing_on(columns), "--data", "data.npz", task="classification")["top1"] == 1
