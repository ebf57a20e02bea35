"""Each gets a message that names its cause, and the right exit status."""

import random
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import ASSAY, DIGITS, PATIENCE, assay, normal, report, rules, save_model, verify

WHOLE = DIGITS.read_bytes()


@pytest.mark.parametrize("command", ["verify", "run"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"", "the file is empty"),
        (WHOLE[:20000], "cut off"),
        (WHOLE[:2], "holds no graph"),
        (b"just some words\n", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html><html>", "an HTML page"),
        (b"PK\x03\x04" + bytes(40), "PyTorch checkpoint"),
        (b'\x10\0\0\0\0\0\0\0{"weight": {}}  ', "safetensors"),
        (b'<ir_version: 8, opset_import: ["" : 18]> g () => () {}', ".onnxtxt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model(command, content, words):
    if content is not None:
        Path("model.onnx").write_bytes(content)
    done = assay(command, "model.onnx", status=2)
    assert done.stdout == ""
    assert "model.onnx" in done.stderr
    assert words in done.stderr
    assert "help:" in done.stderr


def test_an_error_is_json_too():
    assert report("verify", "missing.onnx", status=2)["error"]["cause"] == "bad-input"


def test_a_model_that_is_cut_off_anywhere_is_unreadable():
    opsets_start = len(WHOLE) - len(onnx.ModelProto(opset_import=onnx.load(DIGITS).opset_import).SerializeToString())
    for size in (*range(1, 40), *range(40, len(WHOLE), 1999), opsets_start, len(WHOLE) - 1):
        Path("model.onnx").write_bytes(WHOLE[:size])
        assert "cut off" in assay("verify", "model.onnx", status=2).stderr, size


@pytest.mark.parametrize("seed", range(8))
def test_damaged_bytes_never_crash_assay(seed):
    model = onnx.load(DIGITS)
    del model.graph.value_info[:]
    whole, pick = model.SerializeToString(), random.Random(seed)
    for _ in range(25):
        damaged = bytearray(whole)
        damaged[pick.randrange(1200)] = pick.choice([0, 1, 2, 3, 7, 127, 255])
        Path("model.onnx").write_bytes(damaged)
        done = assay("run", "model.onnx", "--engine", "reference", status=None)
        assert done.returncode in (0, 2, 3)
        assert "internal error" not in done.stderr


def test_bad_text_says_where():
    Path("model.onnxtxt").write_text(
        '<ir_version: 8, opset_import: ["" : 18]>\ng (float x) => (float y) {\n y = Neg(x }'
    )
    assert "line: 3" in assay("verify", "model.onnxtxt", status=2).stderr
    Path("model.onnxtxt").write_text("g (" + "seq(" * 100_000)
    assert "nest" in assay("verify", "model.onnxtxt", status=3).stderr


@pytest.fixture
def with_data_file():
    model = onnx.load(save_model("g (float[500] x) => (float[500] y) { y = Add(x, w) }", w=normal(500)))
    Path("folder").mkdir()
    onnx.save(model, "folder/model.onnx", save_as_external_data=True, location="weights.bin")
    return Path("folder/model.onnx")


def test_a_data_file_that_is_missing_or_cut_off(with_data_file):
    Path("folder/weights.bin").write_bytes(bytes(100))
    assert '"weights.bin" is cut off' in assay("verify", with_data_file, status=2).stderr
    Path("folder/weights.bin").unlink()
    assert '"weights.bin" is missing' in assay("verify", with_data_file, status=2).stderr


@pytest.mark.parametrize("location", ["../weights.bin", "link", "{here}/weights.bin"])
def test_a_data_file_outside_the_models_folder_is_not_read(with_data_file, location):
    Path("folder/weights.bin").rename("weights.bin")
    Path("folder/link").symlink_to("../weights.bin")
    model = onnx.load(with_data_file, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(here=Path.cwd())
    with_data_file.write_bytes(model.SerializeToString())
    assert "outside the model's folder" in assay("verify", with_data_file, status=2).stderr


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"img": normal(1, 1, 8, 8)}, 'no input "img"'),
        (
            {"image": normal(1, 3, 8, 8)},
            "wrong shape: it is float32[1,3,8,8], and the model takes float32[batch,1,8,8]",
        ),
        ({"image": np.zeros((1, 1, 8, 8), np.int64)}, "wrong type: it is int64[1,1,8,8]"),
        ({"image": np.array([{}])}, "pickled"),
        ({}, 'the input "image" is missing'),
    ],
)
def test_inputs_that_do_not_fit(arrays, words):
    np.savez("in.npz", **arrays)
    message = assay("verify", DIGITS, "--inputs", "in.npz", status=2).stderr
    assert "in.npz" in message
    assert words in message


@pytest.mark.parametrize(
    "name", ["in.npz", "in.npy", "in.pb", "in.safetensors", "in.json", "in.png", "in.jpg", "in.csv"]
)
@pytest.mark.parametrize(
    "content", [b"", b"PK\x03\x04", b"\x93NUMPY\x01\x00\xff\xff", b"[" * 9999, b"\x89PNG", b"\xff\xd8"], ids=len
)
def test_inputs_that_cannot_be_read(name, content):
    Path(name).write_bytes(content)
    assert name in assay("verify", DIGITS, "--inputs", name, status=2).stderr


def test_an_array_that_claims_more_than_it_has():
    with zipfile.ZipFile("in.npz", "w") as archive:
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (999999999, 999999), }\n"
        archive.writestr("image.npy", b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header)
    assert "cut off" in assay("verify", DIGITS, "--inputs", "in.npz", status=2).stderr


def test_an_unknown_operator():
    save_model("g (float[4] x) => (float[4] y) { a = Exp(x) [odd] y = custom.Frobnicate(a) }")
    run = verify("model.onnx", status=3)
    assert (run["verdict"], rules(run)) == ("incomplete", [("warning", "unknown-operator", ["odd"])])
    for engine in ("ort", "reference"):
        assert "custom.Frobnicate is unknown" in assay("run", "model.onnx", "--engine", engine, status=3).stderr


def test_a_model_that_is_too_new_for_the_engine():
    model = onnx.load(DIGITS)
    model.ir_version = 99
    onnx.save(model, "model.onnx")
    assert "failed: Unsupported model IR version: 99" in verify("model.onnx", status=3)["findings"][0]["message"]


def test_the_model_is_blamed_where_it_cannot_take_its_inputs():
    save_model("g (float[n, 12] x) => (float[] y) <int64[2] shape = {1, 12}> { [flat] y = Reshape(x, shape) }")
    assert (
        "flat (Reshape): it cannot reshape [3,12] to [1,12]"
        in assay("verify", "model.onnx", "--shape", "n=3", status=2).stderr
    )
    save_model("g (int64[4] ids) => (float[4] y) { [lookup] y = Gather(table, ids) }", table=normal(10))
    assert (
        "lookup (Gather): the index 50 is outside" in assay("verify", "model.onnx", "--range", "50,50", status=2).stderr
    )


def test_inputs_that_no_machine_could_hold():
    assert "GiB" in assay("verify", DIGITS, "--shape", "batch=9999999999999", status=3).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--engine", "nope"], 'no engine "nope"'),
        (["--engine", "ort:thread=2"], 'no option "thread"'),
        (["--engine", "ort:threads=many"], "must be a number"),
        (["--engine", "ort:fast"], "NAME:key=value"),
        (["--shape", "image:1x1x9x9"], "cannot be [1,1,9,9]"),
        (["--range", "image:5,1"], "cannot read the range"),
        (["--seed", "-1"], "--seed"),
        (["--run-timeout", "0"], "--run-timeout"),
        (["--inputs", "."], "holds no inputs"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_a_bad_call(arguments, words):
    assert words in assay("verify", DIGITS, *arguments, status=2).stderr


def test_an_output_that_cannot_be_written_leaves_the_old_one():
    Path("out.npz").write_text("old")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))}
    done = assay("run", DIGITS, "--engine", "reference", "--shape", "batch=99", "-o", "out.npz", status=3, **limit)
    assert "cannot write" in done.stderr
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.npz", "old")]
    assert "cannot write" in assay("run", DIGITS, "-o", "missing/out.npz", status=2).stderr
    assert ".npz" in assay("run", DIGITS, "-o", "out.csv", status=2).stderr


def test_inputs_are_generated_for_a_node_that_lacks_an_operand():
    model = save_model('g (float[2] x) => (float[2] y) { y = Pow(x, "") }')
    assert "Pow" in assay("run", model, "--engine", "reference", status=2).stderr


HUGE, LEAST, MOST = 2**50, -(2**63), 2**63 - 1


@pytest.mark.parametrize(
    ("node", "weights"),
    [
        ("Pow(x, x, x)", {}),
        ("Where(a, x, x, x)", {"a": True}),
        ("Pad(x, a)", {"a": [0, 0, 0, LEAST, 0, 0, 0, MOST]}),
        (f"LRN<size = {LEAST}>(x)", {}),
        (f"Conv<strides = [{2**28}, {2**28}]>(x, x)", {}),
        (
            f"MaxPool<kernel_shape = [1, 1], strides = [{2**30}, 1]>(a)",
            {"a": np.zeros((0, 1, 2, 2**40), np.float32)},
        ),
        (f"ConvTranspose<pads = [{MOST}, 0, {MOST}, 0]>(x, x)", {}),
        ("QuantizeLinear(x, a, a)", {"a": np.float32(1)}),
        ("CumSum(a, b)", {"a": np.zeros((0, HUGE), np.float32), "b": 1}),
        ("RNN(a, b, c)", {"a": np.zeros((2**26, 1, 0), "f"), "b": np.zeros((1, 1, 0), "f"), "c": normal(1, 1, 1)}),
        ("Col2Im(a, b, c)", {"a": np.zeros((1, HUGE, 0), np.float32), "b": [0, 0], "c": [1, 1]}),
        ("MelWeightMatrix(a, b, c, d, d)", {"a": HUGE, "b": -1, "c": 1, "d": np.float32(0)}),
        ("Tile(a, b)", {"a": np.zeros((0, HUGE), np.float32), "b": [1, HUGE]}),
        ("MatMul(a, b)", {"a": np.zeros((2**20, 1, 0, 1), np.float32), "b": np.zeros((2**20, 1, 0), np.float32)}),
    ],
    ids=lambda value: value.partition("(")[0].partition("<")[0] if isinstance(value, str) else "",
)
def test_a_node_with_absurd_operands_is_computed_or_refused(node, weights):
    model = save_model(
        f"g (float[1, 1, 16, 16] x) => (float[] y) {{ y = {node} }}", **{k: np.array(v) for k, v in weights.items()}
    )
    done = subprocess.run(
        [ASSAY, "run", model, "--engine=reference"], capture_output=True, text=True, timeout=60 * PATIENCE, check=False
    )
    assert done.returncode in (0, 2, 3), done.stderr
    assert "internal error" not in done.stderr
