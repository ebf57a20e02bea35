"""No command replaces or deletes what the user has."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay as package
from support import HELPERS, PAD_THEN_POOL, assay, normal, outputs, report, save_model, verify
from writers import files_in

MLP = "g (float[N, 32] x) => (float[N, 32] y) { a = MatMul(x, w1)  b = Relu(a)  y = MatMul(b, w2) }"


def save_apart(path, location, **more):
    """A model whose weights are in a file of their own."""
    model = onnx.load(save_model(MLP, path, w1=normal(32, 32), w2=normal(32, 32, seed=1), **more))
    onnx.save(model, path, save_as_external_data=True, location=location)


def refused(*call):
    """The message and the way out. No file has changed, and no work has been reported."""
    before = files_in(".")
    done = assay(*call, status=2)
    assert (files_in("."), done.stdout, "help: " in done.stderr) == (before, "", True)
    return done.stderr


# Calls that use every input that a command takes. Any other flag for a path is taken to be an output.
MODEL = ["m.onnx", "m.onnx.data"]
CALLS = [
    ("verify m.onnx --inputs in.npz --engine sim:profile=chip.toml", [*MODEL, "in.npz", "chip.toml"]),
    (
        "verify m.onnx n.onnx --inputs samples --accepted known.toml",
        ["n.onnx", "n.data", "samples/0.npy", "known.toml"],
    ),
    ("verify m.onnx m.xml --inputs x:x.bin", ["m.xml", "m.bin", "x.bin"]),
    ("verify m.onnx --inputs in.npz --engine dump:path=dump", ["dump/y.npy", "dump/mapping.toml"]),
    ("verify t.onnxtxt --inputs p.json --engine plugin:lib=./chip.so", ["t.onnxtxt", "p.json", "chip.so"]),
    ("diff m.onnx n.onnx --inputs in.npz --accepted known.toml", [*MODEL, "n.onnx", "n.data", "in.npz", "known.toml"]),
    ("compare in.npz dump/y.npy --model m.onnx", [*MODEL, "in.npz", "dump/y.npy"]),
    ("run m.onnx --inputs in.npz", [*MODEL, "in.npz"]),
    ("run m.onnx --inputs samples/0.npy --all-tensors --mapping map.toml", ["samples/0.npy", "map.toml"]),
    ("inspect m.onnx --to a --inputs in.npz", [*MODEL, "in.npz"]),
    ("lint m.onnx --fix --accepted known.toml", [*MODEL, "known.toml"]),
    ("view m.onnx n.onnx --report r.json --no-browser --port 0 --exit-with-stdin", [*MODEL, "n.onnx", "r.json"]),
    ("optimize m.onnx --inputs in.npz", [*MODEL, "in.npz"]),
    ("repair m.onnx --inputs in.npz", [*MODEL, "in.npz"]),
    ("convert m.onnx --to fp16 --inputs in.npz", [*MODEL, "in.npz"]),
    ("convert t.onnxtxt --to text", ["t.onnxtxt"]),
    (
        "quantize m.onnx --data in.npz --labels labels.csv --holdout samples",
        [*MODEL, "in.npz", "labels.csv", "samples/0.npy"],
    ),
    ("evaluate m.onnx n.onnx --data samples --labels labels.csv", [*MODEL, "n.onnx", "samples/0.npy", "labels.csv"]),
    ("probe --engine plugin:lib=./chip.so,profile=chip.toml", ["chip.so", "chip.toml"]),
    ("conform --engine plugin:lib=./chip.so,profile=chip.toml --op Relu --rounds 1", ["chip.so", "chip.toml"]),
    (
        "bench m.onnx --with n.onnx --baseline r.json --inputs in.npz --seconds 0.1",
        [*MODEL, "n.onnx", "r.json", "in.npz"],
    ),
    ("advise m.onnx --inputs in.npz --hardware arm", [*MODEL, "in.npz"]),
    ("serve m=m.onnx --token-file token.txt --port 0 --exit-with-stdin", [*MODEL, "token.txt"]),
    ("package m.onnx --for triton --advice r.json --inputs in.npz", [*MODEL, "r.json", "in.npz"]),
    ("engines --engine plugin:lib=./chip.so", ["chip.so"]),
    ("completion bash", []),
]
INPUT_FLAGS = {"--inputs", "--accepted", "--data", "--labels", "--holdout", "--report", "--baseline", "--advice"}
INPUT_FLAGS |= {"--token-file", "--mapping", "--device", "--preprocessor", "--alphabet", "--tokenizer", "--encoder"}


def output_flags(command):
    listed = re.findall(r"(--[a-z-]+) (?:PATH|DIR|FILE)\b", assay(command, "--help").stdout.partition("Examples:")[0])
    return sorted(set(listed) - INPUT_FLAGS)


@pytest.fixture(scope="module")
def all_inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        save_apart("m.onnx", "m.onnx.data", unused=normal(3))
        save_apart("n.onnx", "n.data")
        Path("t.onnxtxt").write_text(
            '# mine\n<ir_version: 10, opset_import: ["" : 18]> g (float[1, 32] x) => (float[1, 32] y) { y = Relu(x) }'
        )
        np.savez("in.npz", x=normal(8, 32))
        normal(1, 32).tofile("x.bin")
        Path("samples").mkdir()
        np.save("samples/0.npy", normal(1, 32))
        from polygraphy.json import save_json

        save_json([{"x": normal(1, 32)}], "p.json")
        for name in ("chip.toml", "known.toml", "map.toml"):
            Path(name).write_text("format = 1\n")
        Path("labels.csv").write_text("0.npy,1\n")
        Path("token.txt").write_text("a-token-that-is-long-enough\n")
        shutil.copy(HELPERS / "libchip.so", "chip.so")
        assay("run", "m.onnx", "--inputs", "in.npz", "--all-tensors", "-o", "dump")
        assay("convert", "m.onnx", "--to", "openvino", "-o", "m.xml", "--no-verify")
        assay("advise", "m.onnx", "--hardware", "arm", "--json-file", "r.json")
    return folder


def test_the_calls_cover_every_command():
    commands = set(re.findall(r"^  ([a-z]+)  ", assay("--help").stdout, re.M))
    assert commands == {call.split()[0] for call, _ in CALLS}
    assert {"--output", "--json-file", "--tensorrt-cache", "--calibration", "--html"} == set(output_flags("quantize"))


@pytest.mark.parametrize(("call", "inputs"), CALLS, ids=[call for call, _ in CALLS])
def test_no_output_replaces_an_input(all_inputs, call, inputs):
    shutil.copytree(all_inputs, ".", dirs_exist_ok=True)
    flags = output_flags(call.split()[0])
    assert "--json-file" in flags
    before = {name: Path(name).read_bytes() for name in inputs}
    Path("here").symlink_to(".")
    for flag in flags:
        # `lint --fix` changes its model in place, unless the result has a place of its own.
        elsewhere = ["-o", "fixed.onnx"] if "--fix" in call and flag != "--output" else []
        elsewhere = (
            ["-o", "out"] if call.startswith(("inspect", "run m.onnx --inputs s")) and flag != "--output" else elsewhere
        )
        for name in inputs:
            link = Path(f"link{''.join(Path(name).suffixes)}")
            link.symlink_to(name)
            for target in (name, link, f"here/{name}"):
                done = assay(*call.split(), *elsewhere, flag, target, status=None, input="")
                assert {each: Path(each).read_bytes() for each in inputs} == before, (flag, target)
                # Reproducers go into a folder, and only if there is something to show.
                assert done.returncode == 2 or flag == "--reproducers", (flag, target, done.stdout, done.stderr)
            link.unlink()


def test_the_json_of_a_bad_call_replaces_only_a_report_that_is_no_input():
    save_apart("m.onnx", "m.data")
    assay("inspect", "m.onnx", "--json-file", "r.json")
    Path("notes.txt").write_text("mine")
    for name in ("m.onnx", "m.data", "r.json", "notes.txt"):
        refused("bench", "m.onnx", "--baseline", "r.json", "--json-file", name, "--no-such-flag")
    assay("inspect", "gone.onnx", "--json-file", "r.json", status=2)
    assert "error" in json.loads(Path("r.json").read_text())


@pytest.mark.parametrize("name", ["other.onnx", "other.data", "no-ending", "model.txt", "ir.xml", "w.safetensors"])
def test_a_report_replaces_no_model(name):
    save_apart("other.onnx", "other.data")
    shutil.copy("other.onnx", "no-ending")
    shutil.copy(PAD_THEN_POOL, "model.txt")
    Path("ir.xml").write_text('<?xml version="1.0"?>\n<net name="n" version="11"></net>')
    assay("run", "other.onnx", "-o", "w.safetensors")
    assert f"{name}" in refused("lint", PAD_THEN_POOL, "--junit", name)


def test_a_report_replaces_an_earlier_one_and_keeps_its_mode():
    call = [
        "lint",
        PAD_THEN_POOL,
        "--junit",
        "r.xml",
        "--markdown",
        "r.txt",
        "--html",
        "r.html",
        "--json-file",
        "r.json",
    ]
    assay(*call)
    Path("r.json").chmod(0o600)
    assay(*call)
    assert Path("r.json").stat().st_mode & 0o777 == 0o600


def test_two_outputs_take_two_places():
    save_apart("m.onnx", "m.data")
    assert "twice" in refused("lint", "m.onnx", "--junit", "r", "--markdown", "./r")
    Path("ahead").symlink_to("o.onnx")
    for name in ("o.onnx", "o.onnx.data", "ahead"):
        assert "twice" in refused("lint", "m.onnx", "--fix", "-o", "o.onnx", "--html", name)


WRITERS = [
    "optimize",
    "repair",
    "convert --to fp16",
    "quantize --mode int8-weights --max-drop 100% --no-verify",
    "lint --fix",
]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_data_file_is_replaced_only_with_the_one_model_that_uses_it(writer):
    command, *flags = writer.split()
    save_apart("m.onnx", "m.data")
    call = [command, "m.onnx", *flags, "-o", "out.onnx"]
    for _ in range(2):
        assay(*call)
    shutil.copy("out.onnx", "out.onnx.bak")
    assert "out.onnx.bak" in refused(*call)
    Path("out.onnx").unlink()
    Path("out.onnx.bak").rename("renamed.onnx")
    assert "renamed.onnx" in refused(*call)
    assert "an input" in refused(command, "renamed.onnx", *flags, "-o", "out.onnx")
    Path("elsewhere").mkdir()
    Path("renamed.onnx").rename("elsewhere/renamed.onnx")
    assert "another model may need" in refused(*call)


def test_openvinos_weights_replace_no_others():
    save_apart("model.onnx", "model.bin")
    assert "model.bin" in refused("convert", "model.onnx", "--to", "openvino")
    save_apart("m.onnx", "m.data")
    assert "model.onnx" in refused("convert", "m.onnx", "--to", "openvino", "-o", "model.xml")
    for named in ([], [], ["-o", "m.xml"]):
        assay("convert", "m.onnx", "--to", "openvino", "--no-verify", *named)
    assert "m.xml" in refused("optimize", "m.onnx", "-o", "m.bin")


@pytest.mark.parametrize(
    ("call", "written"),
    [
        ("optimize m.onnx", "m.optimized.onnx"),
        ("convert m.onnx --to fp16", "m.fp16.onnx"),
        ("convert m.onnx --to text", "m.onnxtxt"),
        ("quantize m.onnx --mode int8-weights --max-drop 100% --no-verify", "m.int8.onnx"),
        ("run m.onnx -o .", "seed 0.out.npz"),
    ],
)
def test_a_name_that_assay_chose_replaces_only_its_own_unchanged_file(call, written):
    save_model(MLP, "m.onnx", w1=normal(32, 32), w2=normal(32, 32))
    Path(written).write_text("mine")
    assert written in refused(*call.split())
    Path(written).unlink()
    for _ in range(2):
        assay(*call.split())
    with Path(written).open("ab") as file:
        file.write(b"\n")
    assert written in refused(*call.split())


def hugging_face_cache(data):
    save_apart("model.onnx", data, unused=normal(32, 32))
    Path("blobs").mkdir()
    for name, blob in (("model.onnx", "aaa"), (data, "bbb")):
        Path(name).rename(f"blobs/{blob}")
        for snapshot in ("r1", "r2"):
            Path("snapshots", snapshot).mkdir(parents=True, exist_ok=True)
            Path("snapshots", snapshot, name).symlink_to(f"../../blobs/{blob}")
    return files_in("blobs"), outputs("snapshots/r2/model.onnx")["y"]


@pytest.mark.parametrize("data", ["model.onnx_data", "model.onnx.data"])
def test_a_repair_in_place_leaves_shared_blobs_whole(data):
    blobs, right = hugging_face_cache(data)
    Path("blobs/bbb").chmod(0o600)
    assert report("lint", "snapshots/r1/model.onnx", "--fix")["fixed"]
    assert files_in("blobs") == blobs
    assert {file.stat().st_mode & 0o777 for file in Path("snapshots/r1").glob("*data")} == {0o600}
    assert report("lint", "snapshots/r1/model.onnx")["findings"] == []
    for snapshot in ("r1", "r2"):
        np.testing.assert_array_equal(outputs(f"snapshots/{snapshot}/model.onnx")["y"], right)


def test_a_result_replaces_a_link_and_not_the_blob_behind_it():
    blobs, _ = hugging_face_cache("model.onnx.data")
    assert "may hold weights" in refused("optimize", PAD_THEN_POOL, "-o", "blobs/bbb")
    assay("optimize", PAD_THEN_POOL, "-o", "snapshots/r1/model.onnx")
    assert (files_in("blobs"), Path("snapshots/r1/model.onnx").is_symlink()) == (blobs, False)


def test_a_repair_in_place_keeps_the_mode_and_the_data_file():
    save_apart("m.onnx", "m.onnx.data", unused=normal(32, 32))
    shutil.copy("m.onnx", "twin.onnx")
    Path("m.onnx").chmod(0o640)
    data, right = Path("m.onnx.data").read_bytes(), outputs("m.onnx")["y"]
    assert report("lint", "m.onnx", "--fix")["fixed"]
    assert (Path("m.onnx").stat().st_mode & 0o777, Path("m.onnx.data").read_bytes()) == (0o640, data)
    assert [weight.name for weight in onnx.load("m.onnx").graph.initializer] == ["w1", "w2"]
    for name in ("m.onnx", "twin.onnx"):
        np.testing.assert_array_equal(outputs(name)["y"], right)


def test_a_repair_in_place_loses_no_comments():
    graph = "g (float[2] x) => (float[2] y) { y = Relu(x)  dead = Neg(x) }"
    Path("m.onnxtxt").write_text(f'# my notes\n<ir_version: 10, opset_import: ["" : 18]> {graph}')
    assert "comments" in refused("lint", "m.onnxtxt", "--fix")


def test_a_folder_that_is_written_anew_keeps_the_permissions_of_its_files():
    call = ["run", PAD_THEN_POOL, "--all-tensors", "-o", "golden"]
    assay(*call)
    Path("golden/features.npy").chmod(0o600)
    assay(*call)
    assert Path("golden/features.npy").stat().st_mode & 0o777 == 0o600


def add(folder):
    (folder / "mine.txt").write_text("mine")


def hide(folder):
    (folder / ".mine").write_text("mine")


def change(folder):
    with min(folder.iterdir()).open("ab") as file:
        file.write(b"\n")


@pytest.mark.parametrize("touch", [add, hide, change])
def test_a_rerun_leaves_what_the_user_touched(touch):
    save_model(MLP, "m.onnx", w1=normal(32, 32), w2=normal(32, 32))
    call = ["package", "m.onnx", "--for", "triton", "--no-verify"]
    assay(*call)
    touch(Path("m-triton/models/m/1"))
    assert "models/m/1/" in refused(*call)

    assert verify(PAD_THEN_POOL, status=1)["findings"][0]["reproducer"] == "assay-out/pad"
    touch(Path("assay-out/pad/test_data_set_0"))
    before = files_in("assay-out/pad")
    assert verify(PAD_THEN_POOL, status=1)["findings"][0]["reproducer"] == "assay-out/pad-2"
    assert files_in("assay-out/pad") == before


def test_a_reproducer_that_is_being_verified_is_not_replaced():
    verify(PAD_THEN_POOL, status=1)
    run = verify("assay-out/pad/model.onnx", "--inputs", "assay-out/pad/test_data_set_0", status=1)
    assert run["findings"][0]["reproducer"] == "assay-out/pad-2"


def test_golden_vectors_that_were_changed_or_are_read_stay():
    save_model(MLP, "m.onnx", w1=normal(32, 32), w2=normal(32, 32))
    call = ["run", "m.onnx", "--all-tensors", "-o", "golden"]
    assay(*call)
    assert "reads x.npy" in refused(*call, "--inputs", "golden")
    np.save("golden/y.npy", normal(1, 32))
    assert "y.npy" in refused(*call)


def test_an_export_replaces_no_weights_of_another_model():
    import torch

    module, example = torch.nn.Linear(32, 32).eval(), torch.zeros(1, 32)
    for _ in range(2):
        assert package.export(module, example, "m.onnx").ok
    Path("m.onnx").rename("earlier.onnx")
    before = files_in(".")
    with pytest.raises(package.Error, match=r"earlier\.onnx"):
        package.export(module, example, "m.onnx")
    assert files_in(".") == before
