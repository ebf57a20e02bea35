"""The engine `dump`, mapping files, and golden vectors."""

import re
from pathlib import Path

import numpy as np
import pytest
import tomllib

from support import DIGITS, assay, normal, outputs, report, rules, save_model, verify

INPUTS = ["--inputs", DIGITS.with_suffix(".npz")]
IMAGES = ["conv2d", "relu", "max_pool2d", "conv2d_1", "relu_1"]


@pytest.fixture
def tensors():
    return outputs(DIGITS, *INPUTS, "--all-tensors")


def save_folder(arrays, ending=".npy"):
    Path("dump").mkdir(exist_ok=True)
    for name, array in arrays.items():
        (np.save if ending == ".npy" else lambda path, a: a.tofile(path))(
            f"dump/{name}{ending}", np.ascontiguousarray(array)
        )


def on_dump(options="", path="dump", **keywords):
    return verify(DIGITS, *INPUTS, "--engine", f"dump:path={path}{options}", **keywords)


def last(array, padding=0):
    return np.pad(array.transpose(0, 2, 3, 1), [(0, 0)] * 3 + [(0, padding)], constant_values=7)


@pytest.mark.parametrize("engine", ["ort", "reference", "sim"])
@pytest.mark.parametrize("form", [["golden.npz"], ["golden.safetensors"], ["golden"], ["golden", "--format", "bin"]])
def test_golden_vectors_verify_without_further_inputs(engine, form):
    assay("run", DIGITS, *INPUTS, "--engine", engine, "--all-tensors", "-o", *form)
    run = verify(DIGITS, "--engine", f"dump:path={form[0]}")
    assert (run["findings"], run["nodes_judged"], run["engine"]["name"]) == ([], 11, "dump")


@pytest.mark.parametrize("ending", [".npy", ".bin"])
def test_a_fault_is_found_at_its_node_in_each_form(tensors, ending):
    tensors["log_probabilities"] *= 1.001
    save_folder(tensors, ending)
    assert rules(on_dump(status=1)) == [("error", "wrong-node", ["log_softmax"])]


def test_nodes_between_saved_tensors_are_judged_as_a_group(tensors):
    kept = {name: tensors[name] for name in ("max_pool2d", "linear", "log_probabilities")}
    np.savez("dump.npz", **kept)
    assert on_dump(path="dump.npz")["nodes_judged"] == 11
    np.savez("dump.npz", **kept | {"log_probabilities": kept["log_probabilities"] * 1.001})
    assert rules(on_dump(path="dump.npz", status=1)) == [
        ("error", "wrong-node", ["layer_norm", "gelu", "linear_1", "log_softmax"])
    ]


def test_nodes_after_the_last_saved_tensor_are_not_judged(tensors):
    np.savez("dump.npz", gelu=tensors["gelu"], stray=normal(3))
    run = on_dump(path="dump.npz", status=3)
    assert [node["name"] for node in run["unjudged_nodes"]] == ["linear_1", "log_softmax"]
    assert [rule for _, rule, _ in rules(run)] == ["node-not-judged", "dump-unused"]


@pytest.mark.parametrize("gain", [1, 1.001])
def test_a_deep_model_with_only_its_output_saved(gain):
    layers = " ".join(f"m{i} = MatMul(h{i}, w) a{i} = Tanh(m{i}) h{i + 1} = Add(a{i}, h{i})" for i in range(30))
    save_model(f"g (float[8, 64] h0) => (float[8, 64] h30) {{ {layers} }}", w=normal(64, 64, scale=0.03))
    np.savez("in.npz", h0=normal(8, 64))
    np.savez("dump.npz", h30=outputs("model.onnx", "--inputs", "in.npz")["h30"] * np.float32(gain))
    verify("model.onnx", "--inputs", "in.npz", "--engine", "dump:path=dump.npz", status=int(gain != 1))


def test_names_that_became_file_names_and_those_of_nodes_match():
    save_model('g (float[4] "in:0") => (float[4] y) { "/a/b.0" = Exp("in:0")  [last] y = Neg("/a/b.0") }')
    x = normal(4)
    save_folder({"in_0": x, "_a_b_0": np.exp(x), "last": -np.exp(x)})
    assert verify("model.onnx", "--engine", "dump:path=dump")["findings"] == []


MAPPING = """format = 1
[default]
layout = "NHWC"
align_channels = 32
[tensors.relu]
file = "layer 1.bin"
[tensors.max_pool2d]
layout = "NCHW4c"
align_channels = 4
[tensors.conv2d_1]
shape = [10, 4, 6, 16]
"""


def as_a_chip_saves(tensors):
    saved = {name: last(a, 32 - a.shape[1]) if a.ndim == 4 else a for name, a in tensors.items()}
    saved["layer 1"] = saved.pop("relu")
    saved["max_pool2d"] = tensors["max_pool2d"].reshape(10, 2, 4, 4, 4).transpose(0, 1, 3, 4, 2)
    saved["conv2d_1"] = np.pad(last(tensors["conv2d_1"]), [(0, 0), (0, 0), (0, 2), (0, 0)])
    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_mapping_gives_names_layouts_and_padding(tensors, encoding):
    save_folder(as_a_chip_saves(tensors), ".bin")
    Path("map.toml").write_text(MAPPING, encoding, newline="\r\n")
    run = on_dump(",mapping=map.toml")
    assert (run["findings"], run["nodes_judged"]) == ([], 11)


def test_golden_vectors_are_written_as_the_mapping_says(tensors):
    Path("map.toml").write_text(MAPPING)
    assay("run", DIGITS, *INPUTS, "--all-tensors", "--mapping", "map.toml", "--format", "bin", "-o", "dump")
    for name, array in as_a_chip_saves(tensors).items():
        np.testing.assert_array_equal(
            np.fromfile(f"dump/{name}.bin", np.float32), np.where(array == 7, 0, array).ravel()
        )
    assert on_dump()["findings"] == []


@pytest.mark.parametrize("ending", [".npy", ".bin"])
@pytest.mark.parametrize(("padding", "words"), [(0, "channels-last"), (16, "padded to|in the shape")])
def test_a_layout_is_found_and_its_mapping_works(tensors, ending, padding, words):
    save_folder(
        tensors | {name: last(tensors[name], padding and padding * 2 - tensors[name].shape[1]) for name in IMAGES},
        ending,
    )
    (finding,) = on_dump()["findings"]
    assert finding["rule"] == "dump-matched"
    assert re.search(words, finding["details"][0])
    assert verify(DIGITS, *INPUTS, "--engine", finding["help"].split("--engine ")[1])["findings"] == []


def test_a_mapping_wins_but_one_that_the_values_contradict_judges_nothing(tensors):
    save_folder(tensors | {"relu": last(tensors["relu"])}, ".bin")
    Path("map.toml").write_text("[tensors.relu]\nlayout = 'NCHW'")
    finding = on_dump(",mapping=map.toml", status=3)["findings"][0]
    assert (finding["rule"], "channels-last" in finding["details"][0]) == ("dump-layout", True)


def test_a_scale_among_floats_is_only_suggested(tensors):
    tensors["linear"] = np.round(tensors["linear"] / 0.002 + 3).clip(-128, 127).astype(np.int8)
    tensors["gelu"] = tensors["gelu"].astype(np.float16)
    save_folder(tensors, ".bin")
    assert "exact scales" in on_dump(status=3)["findings"][0]["help"]
    found = tomllib.loads(Path("assay-out/suggested_mapping.toml").read_text())["tensors"]
    assert found == {
        "linear": {"dtype": "int8", "scale": pytest.approx(0.002, rel=2e-3), "zero_point": 3},
        "gelu": {"dtype": "float16"},
    }


@pytest.mark.parametrize(("rounding", "found"), [(np.round, []), (np.floor, ["truncation"])])
@pytest.mark.parametrize("goes_on_from", ["integers", "floats"])
def test_integers_with_a_scale(rounding, found, goes_on_from):
    w, x, scale = normal(64, 8), normal(32, 64), np.linspace(0.1, 0.2, 8)
    save_model("g (float[32, 64] x) => (float[32, 8] y) { a = MatMul(x, w)  y = Softmax(a) }", w=w)
    a = x.astype(float) @ w
    q = (rounding(a / scale) + 100).clip(0, 255)
    powers = np.exp((q - 100) * scale if goes_on_from == "integers" or found else a)
    np.savez("dump.npz", x=x, a=q.astype(np.uint8), y=(powers / powers.sum(1, keepdims=True)).astype(np.float32))
    Path("map.toml").write_text(f"[tensors.a]\nscale = {scale.tolist()}\nzero_point = 100")
    run = verify("model.onnx", "--engine", "dump:path=dump.npz,mapping=map.toml", status=len(found))
    assert [(each["nodes"], each["explanations"][0]["kind"]) for each in run["findings"]] == [
        (["a"], kind) for kind in found
    ]


def test_an_input_that_the_device_got_differently_is_reported_and_blames_no_node():
    np.savez("bgr.npz", image=np.load(INPUTS[1])["image"] * 255)
    assay("run", DIGITS, "--inputs", "bgr.npz", "--all-tensors", "-o", "dump")
    assert rules(on_dump(status=1)) == [("error", "input-differs", [])]


@pytest.mark.parametrize(
    "saved", [np.int64([[1, 2], [3, 4], [5, 6]]), np.int32([[1, 2], [3, 5]])], ids=["shape", "type"]
)
def test_an_input_of_another_shape_or_type_is_no_pass(saved):
    save_model("g (int64[N, 2] x) => (int64[2] y) { y = ReduceMin<keepdims = 0>(x, axes) }", axes=np.int64([0]))
    np.save("x.npy", np.int64([[1, 2], [3, 4]]))
    call = ["model.onnx", "--inputs", "x.npy", "--engine", "dump:path=dump"]
    save_folder({"x": saved, "y": np.int64([1, 2])})
    assert rules(verify(*call, status=1)) == [("error", "input-differs", [])]
    save_folder({"x": np.int32([[1, 2], [3, 4]])})
    assert rules(verify(*call)) == []


def test_run_does_not_present_a_dump_as_the_answer_to_other_inputs(tensors):
    save_folder(tensors)
    call = ["run", DIGITS, "--engine", "dump:path=dump"]
    assert report(*call, *INPUTS)["findings"] == []
    np.savez("other.npz", image=tensors["image"] * 2)
    assert rules(report(*call, "--inputs", "other.npz", status=1)) == [("error", "input-differs", [])]
    assert "of one run" in assay(*call, "--samples", 2, status=2).stderr
    assert report(*call)["samples"][0]["name"] == "the dump"
    assert "an input of this command" in assay(*call, "-o", "dump/relu.npy", status=2).stderr


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        ("[tensors.relu\n", "map.toml:1: this is not valid TOML"),
        *((text, "map.toml:1: this is not valid TOML") for text in ("[。]", "é = 1", "имя = 1", "a = 「b」", "a = [}")),
        ("format = 2", "reads up to 1"),
        ("[tensors.relu]\nlayuot = 'NHWC'", 'map.toml:2: "layuot" is unknown'),
        ("[tensors.a.b]\nfile = 'x'", "with a dot in it goes in quotes"),
        ("[tensors.nobody]\nfile = 'relu'", "the model does not"),
        ("[tensors.relu]\nfile = 'gone.bin'", 'has no "gone.bin"'),
        ("[tensors.relu]\nlayout = 'XYZ'", "order of axes"),
        ("[tensors.linear]\nlayout = 'NHWC'", "has 2 axes"),
        ("[tensors.relu]\nshape = [1, 2]", "does not fit"),
        ("[tensors.relu]\nshape = [2000000000, 2000000000, 2000000000, 9]", 'the tensor "relu"'),
        ("[tensors.relu]\nscale = 0", "above 0"),
        ("[tensors.relu]\nscale = true", "a number"),
        ("[tensors.relu]\ndtype = 'quad'", "such as float32"),
        ("a" + ".a" * 100_000 + " = 1", "more than 200 parts"),
        ("a = " + '["]",' * 100_000, "nested more than 256 deep"),
        ("a = " + "{a=" * 256 + "1" + "}" * 256, '"a" is unknown'),
        ("a = '" + "[." * 300 + "'  # " + "{" * 300, '"a" is unknown'),
        ("a\0 \0=\0", "is not UTF-8 text"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_mapping_is_refused_with_its_cause(tensors, mapping, words):
    save_folder(tensors)
    Path("map.toml").write_text(mapping)
    assert words in assay("verify", DIGITS, *INPUTS, "--engine", "dump:path=dump,mapping=map.toml", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["dump"], "needs the path"),
        (["dump:path=nowhere.npz"], "nowhere.npz"),
        (["dump:path=other.npz", *INPUTS], "none of the model's tensors"),
        (["dump:path=partial.npz"], "with --inputs"),
        (["dump:path=partial.npz,colour=red"], 'no option "colour"'),
        (["dump:path=partial.npz", *INPUTS, "--max-shape", "batch=2"], "one run"),
    ],
)
def test_a_bad_dump_is_refused_with_its_cause(tensors, arguments, words):
    np.savez("other.npz", stranger=normal(3))
    np.savez("partial.npz", relu=tensors["relu"])
    assert words in assay("verify", DIGITS, "--engine", *arguments, status=2).stderr


def test_a_raw_file_that_is_cut_off_is_not_judged(tensors):
    save_folder(tensors, ".bin")
    Path("dump/relu.bin").write_bytes(b"abc")
    assert rules(on_dump(status=3)) == [("warning", "dump-layout", [])]


def test_golden_vectors_replace_only_their_own_kind():
    golden = ["run", DIGITS, "--all-tensors", "-o", "dump"]
    assay(*golden)
    Path("dump/.keep.toml").touch()
    folder = Path("dump").stat().st_ino
    assay(*golden, "--format", "bin")
    assert (Path("dump").stat().st_ino, Path("dump/.keep.toml").exists()) == (folder, True)
    assert {path.suffix for path in Path("dump").glob("[!.]*")} == {".bin", ".toml"}
    Path("dump/notes.txt").write_text("mine")
    assert "notes.txt" in assay(*golden, status=2).stderr
    Path("map.toml").write_text("[tensors.relu]\nfile = '../escaped.bin'")
    assay(*golden[:-1], "new", "--mapping", "map.toml", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["dump", "map.toml"]


def test_each_sample_gets_golden_vectors_of_its_own():
    document = report("run", DIGITS, "--all-tensors", "--samples", 2, "-o", "golden")
    assert [sample["saved_to"] for sample in document["samples"]] == ["golden/sample_0", "golden/sample_1"]
    assert verify(DIGITS, "--engine", "dump:path=golden/sample_1")["verdict"] == "ok"
