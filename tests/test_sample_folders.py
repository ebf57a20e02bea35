"""Each sample that the user gives is taken, or named."""

from pathlib import Path

import numpy as np
import pytest

from support import assay, normal, outputs, report, save_model

ONE = "g (float[N, 3] x) => (float[N, 3] y) { y = Neg(x) }"
TWO = 'g (float[N, 3] "x:0", int64[2] k) => (float[N, 3] y, int64[2] m) { y = Neg("x:0")  m = Neg(k) }'


def save(*names):
    for name in names:
        path = Path("samples", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, normal(2, 3))
        else:
            normal(2, 3).tofile(path)


@pytest.mark.parametrize(
    ("files", "taken", "named"),
    [
        (["x.npy", "x2.npy", "x3.npy"], 3, []),
        (["x.npy", "x (1).npy"], 2, []),
        (["x.npy", "y.npy"], 1, []),
        (["x.npy", "x.bin"], 1, ["x.bin"]),
        (["x.npy", "other.npy"], 1, ["other.npy"]),
        (["x.npy", "more/a.npy"], 1, ["more"]),
        (["a.npy", "b.bmp", "c.json"], 1, ["b.bmp", "c.json"]),
        (["a.npy", "b.bin"], 1, ["b.bin"]),
        (["cats/a.npy", "cats/deeper/b.npy"], 1, ["cats/deeper"]),
        (["0/x.npy", "1/x.bin"], 2, []),
        (["a.bin", "b.raw"], 2, []),
    ],
    ids=str,
)
def test_a_folder(files, taken, named):
    save(*files)
    document = report("verify", save_model(ONE), "--inputs", "samples")
    said = [each["message"] for each in document["runs"][0]["findings"] if each["rule"] == "passed-over"]
    assert len(document["samples"]) == taken
    assert said == [f"samples also holds what is no sample: {', '.join(named)}"] * bool(named)


@pytest.mark.parametrize("call", ["run", "diff other.onnx", "optimize", "convert --to fp16", "convert --opset 19"])
def test_each_command_says_what_it_passed_over(call):
    save("a.npy", "b.bmp")
    save_model(ONE.replace("y = Neg(x)", "n = Neg(x)  y = Identity(n)"))
    save_model(ONE, "other.onnx")
    command, *rest = call.split()
    done = assay(command, "model.onnx", *rest, "--inputs", "samples")
    assert "b.bmp" in done.stdout + done.stderr


@pytest.mark.parametrize("call", ["inspect", "bench --seconds 0.1 --rounds 2"])
def test_a_command_that_takes_one_sample_says_so(call):
    save("a.npy", "b.npy")
    assert "of 2 samples, only samples/a.npy" in assay(*call.split(), save_model(ONE), "--inputs", "samples").stdout


def test_a_raw_file_takes_its_type_and_shape_from_the_model():
    normal(5, 3).tofile("x.bin")
    np.testing.assert_array_equal(outputs(save_model(ONE), "--inputs", "x.bin")["y"], -normal(5, 3))
    assert "read as float32[5,3]" in assay("run", "model.onnx", "--inputs", "x.bin").stderr
    assert "takes 24 bytes" in assay("run", "model.onnx", "--inputs", "x.bin", "--shape", "N=2", status=2).stderr
    normal(4).tofile("x.bin")
    assert "a multiple of 12 bytes" in assay("run", "model.onnx", "--inputs", "x.bin", status=2).stderr
    Path("empty.bin").touch()
    assert "an empty file" in assay("run", "model.onnx", "--inputs", "empty.bin", status=2).stderr
    save_model(ONE.replace("3", "C"))
    assert "--shape" in assay("run", "model.onnx", "--inputs", "x.bin", status=2).stderr
    assert outputs("model.onnx", "--inputs", "x.bin", "--shape", "C=2")["y"].shape == (2, 2)


@pytest.mark.parametrize("given", ["k:k.dat,'x:0':x.bin", "x:0:x.bin,k:k.npy", "bindings"])
def test_several_inputs_as_trtexec_takes_and_writes_them(given):
    x, k = normal(4, 3), np.array([5, -(2**40)])
    Path("bindings").mkdir()
    for array, names in (
        (x, ["x.bin", "bindings/x_0.input.4.3.Float.raw", "bindings/y.output.4.3.Float.raw"]),
        (k, ["k.dat", "bindings/k.input.2.Int64.raw"]),
    ):
        for name in names:
            array.tofile(name)
    np.save("k.npy", k)
    got = outputs(save_model(TWO), "--inputs", given)
    assert (got["y"].tolist(), got["m"].tolist()) == ((-x).tolist(), (-k).tolist())
    assert "x:x.bin" in assay("run", "model.onnx", "--inputs", "x.bin", status=2).stderr


def test_the_type_in_the_name_of_trtexec_s_file_counts():
    np.float16([[1, 2, 3]]).tofile("x.input.1.3.fp16.raw")
    assert outputs(save_model(ONE), "--inputs", "x.input.1.3.fp16.raw")["y"].tolist() == [[-1, -2, -3]]
    np.int32([[1, 2, 3]]).tofile("x.input.1.3.int32.raw")
    assert "wrong type" in assay("run", "model.onnx", "--inputs", "x.input.1.3.int32.raw", status=2).stderr


def test_outputs_that_were_saved_beside_the_samples_are_no_samples():
    save("a.npy", "b.npy")
    for _ in range(2):
        assert len(report("run", save_model(ONE), "--inputs", "samples", "-o", "samples")["samples"]) == 2
    for name in ("a.npy", "b.npy"):
        Path("samples", name).unlink()
    second = save_model("g (float[N, 3] y) => (float[N, 3] z) { z = Neg(y) }")
    assert len(report("run", second, "--inputs", "samples")["samples"]) == 2
