"""OpenVINO: its bugs, its precision, and its own files."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from cases import bury, cases
from support import DIGITS, assay, normal, outputs, report, residual_blocks, rules, save_model, stored_output, verify

F32 = "openvino:precision=f32"
NORM = "normalization-lookalike-fused-on-openvino"
CASES = {case.folder.name: case for case in cases("engine-bugs", "openvino")}
ON_DIGITS = ["--inputs", DIGITS.with_suffix(".npz")]


@pytest.mark.parametrize("name", CASES)
def test_a_bug_is_found_at_its_culprits_unless_this_version_has_mended_it(name):
    folder = CASES[name].folder
    call = [folder / "model.onnx", "--inputs", folder / "test_data_set_0", "--engine", F32]
    got, right = next(iter(outputs(*call).values())), stored_output(folder)
    is_mended = got.shape == right.shape and np.allclose(got, right, rtol=1e-4 * (got.dtype.kind == "f"), atol=1e-4)
    assert is_mended == (name in ("constant-integer-div-floors", "reducel1-axes-ignored"))
    run = verify(*call, status=0 if is_mended else 1)
    assert is_mended or CASES[name].shortfall(run["findings"]) == ""


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_fusion_fault_deep_in_a_model_is_located(precision):
    onnx.save(bury(residual_blocks(), CASES[NORM]), "buried.onnx")
    run = verify("buried.onnx", "--engine", f"openvino:precision={precision}", status=1)
    assert CASES[NORM].shortfall(run["findings"], "case/") == ""


@pytest.mark.parametrize(("asked", "name"), [("bf16", "bfloat16"), ("f16", "float16"), ("", "float32")])
def test_it_is_judged_in_the_precision_that_it_takes_and_another_than_asked_is_a_warning(asked, name):
    run = verify(DIGITS, *ON_DIGITS, "--engine", "openvino" + (f":precision={asked}" if asked else ""))
    used = run["engine"]["precision"]
    assert rules(run) == ([] if used == name else [("warning", "silent-precision", [])])
    held_to_float32 = verify(
        DIGITS, *ON_DIGITS, "--engine", f"{run['spec']}{',' if asked else ':'}profile=fp32", status=None
    )
    assert held_to_float32["verdict"] == ("ok" if used == "float32" else "wrong")


def test_a_silent_drop_to_bf16_is_a_warning_that_says_how_to_turn_it_off():
    # This library makes bf16 the default, as it is on a processor with AVX512-BF16.
    real = report("engines", "--engine", "openvino:precision=bf16")["engines"][0]
    Path("shim.c").write_text("""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        int ov_core_set_property(void*, const char*, ...);
        int ov_core_create(void** core) {
          return ((int (*)(void**))dlsym(RTLD_NEXT, "ov_core_create"))(core) ||
                 ov_core_set_property(*core, "CPU", "INFERENCE_PRECISION_HINT", "bf16", 0);
        }""")
    rpath = f"-Wl,-rpath,{Path(real['library']).parent}"
    subprocess.run(["cc", "-shared", "-fPIC", "shim.c", real["library"], rpath, "-o", "shim.so"], check=True)
    run = verify(DIGITS, "--engine", "openvino:lib=shim.so")
    assert run["engine"]["precision"] == real["precision"]
    expected = ["--engine openvino:lib=shim.so,precision=f32 turns that off"] * (real["precision"] == "bfloat16")
    assert [finding["help"] for finding in run["findings"]] == expected
    assert verify(DIGITS, "--engine", "openvino:lib=shim.so,precision=f32")["findings"] == []


def test_a_sum_that_it_computes_anew_from_the_integers_is_right_and_a_small_offset_is_not():
    # It takes the zero point off after the sum, so a small sum gets the rounding of scale times zero point.
    graph = """g (float[1, 16, 8, 8] x) => (float[1, 16, 8, 8] y) {{
        xq = QuantizeLinear(x, step, zero)  xd = DequantizeLinear(xq, step, zero)
        w = DequantizeLinear(wq, fine)  v = DequantizeLinear(vq, coarse)  a = Conv(xd, w)  b = Conv(xd, v)
        bq = QuantizeLinear(b, step, zero)  bd = DequantizeLinear(bq, step, zero)
        {}  r = Relu(s)  rq = QuantizeLinear(r, step, zero)  y = DequantizeLinear(rq, step, zero) }}"""
    wq = np.round(normal(16, 16, 1, 1, scale=30)).astype(np.int8)
    scales = {"step": np.float32(0.108), "zero": np.uint8(163), "fine": np.float32(1e-5), "coarse": np.float32(1e-3)}
    weights = {"wq": wq, "vq": wq[::-1].copy(), "offset": np.float32(1e-4), **scales}
    model = save_model(graph.format("[sum] s = Add(a, bd)"), **weights)
    save_model(graph.format("[sum] s = Sum(a, bd, offset)"), "other.onnx", **weights)
    assert verify(model, "--engine", F32)["verdict"] == "ok"
    wrong = verify(model, "--engine", f"{F32},model=other.onnx", status=1)
    assert [nodes for severity, _, nodes in rules(wrong) if severity == "error"] == [["sum"]]


def test_a_gelu_that_it_computes_anew_from_its_input_is_right():
    model = save_model(
        """g (float[64, 64] x) => (float[64, 64] y) { d = Div(x, root)  e = Erf(d)  a = Add(e, one)  m = Mul(x, a)
            y = Mul(m, half) }""",
        **{name: np.float32(value) for name, value in {"root": 2**0.5, "one": 1, "half": 0.5}.items()},
    )
    assert rules(verify(model, "--engine", F32, "--range", "-6,6")) == []
    assert (
        report("convert", model, "-o", "m.xml", "--engine", F32, "--range", "-6,6")["verify"]["runs"][0]["findings"]
        == []
    )


@pytest.mark.parametrize("engine", ["openvino:precision=bf16", "sim:precision=bf16"])
def test_a_mask_that_bf16_cannot_hold_may_overflow_or_stay_finite(engine):
    graph = "g (float[32] x) => (float[32] y) { keep = Relu(x)  mask = Mul(keep, lowest)  y = Exp(mask) }"
    run = verify(
        save_model(graph, lowest=np.array(np.finfo(np.float32).min)),
        "--range",
        "-1,0.9",
        "--engine",
        engine,
        status=None,
    )
    assert [found for found in rules(run) if found[0] == "error"] == []


@pytest.mark.parametrize(
    ("engine", "status", "words"),
    [
        ("openvino:device=FPGA", 3, "no device FPGA here, only CPU"),
        ("openvino:lib=/nowhere.so", 3, "pip install openvino"),
        ("openvino:precision=int8", 2, "f32, bf16 or f16"),
        ("openvino:property.NO_SUCH=1", 2, "NO_SUCH"),
        ("openvino:extension=nowhere.so", 2, "nowhere.so"),
    ],
)
def test_what_cannot_be_had_is_named(engine, status, words):
    assert words in assay("run", DIGITS, "--engine", engine, status=status).stderr


@pytest.mark.parametrize(("file", "written"), [("m.xml", ["m.xml", "m.bin"]), ("m.blob", ["m.blob"])])
def test_convert_writes_a_file_that_verifies_and_runs(file, written):
    done = report("convert", DIGITS, "--to", "openvino", "-o", file, "--engine", F32, *ON_DIGITS)
    assert (done["written"], done["verify"]["runs"][0]["verdict"]) == (written, "ok")
    assert verify(DIGITS, file, "--engine", F32)["nodes_judged"] == 11
    ((_, got),) = outputs(DIGITS, file, "--engine", F32, *ON_DIGITS).items()
    ((_, right),) = outputs(DIGITS, "--engine", "reference", *ON_DIGITS).items()
    np.testing.assert_allclose(got, right, atol=1e-4)


def test_a_file_from_another_tool_is_judged_by_its_own_weights():
    # OpenVINO's own converter rounds the weights to float16, unless it is told not to.
    script = "import sys; sys.modules['openvino.tools.ovc'] = None; import openvino as ov; "
    script += f"ov.save_model(ov.Core().read_model('{DIGITS}'), 'theirs.xml')"
    subprocess.run([sys.executable, "-c", script], check=True)
    run = verify(DIGITS, "theirs.xml", "--engine", F32, *ON_DIGITS, status=1)
    assert "conv2d" in [node for _, _, nodes in rules(run) for node in nodes]
    assert "lower-precision" in [
        each["kind"] for finding in run["findings"] for each in finding.get("explanations", [])
    ]
    assert verify(DIGITS, "theirs.xml", "--engine", f"{F32},profile=fp16", *ON_DIGITS)["verdict"] == "ok"


@pytest.mark.parametrize(("file", "blamed"), [("m.xml", ["first"]), ("m.blob", ["first", "relu", "last"])])
def test_a_file_of_another_model_is_wrong_where_its_tensors_show(file, blamed):
    graph = """g (float[4, 16] x) => (float[4, 16] y) {
        [first] "a,<&>" = MatMul(x, v)  [relu] b = Relu("a,<&>")  [last] y = MatMul(b, w) }"""
    weights = {"v": normal(16, 16, seed=1), "w": normal(16, 16, seed=2)}
    model = save_model(graph, **weights)
    weights["v"][:, 3] *= 1.01
    assay("convert", save_model(graph, "other.onnx", **weights), "-o", file, "--engine", F32, "--no-verify")
    assert rules(verify(model, file, "--engine", F32, status=1)) == [("error", "wrong-node", blamed)]


def test_convert_fixes_the_shapes_that_are_given():
    model = save_model("g (float[n, 3] x) => (float[n, 3] y) { y = Relu(x) }")
    assay("convert", model, "--to", "openvino", "--shape", "n=5")
    assert 'shape="5,3"' in Path("model.xml").read_text()


@pytest.mark.parametrize("file", ["bad.xml", "bad.blob"])
def test_a_broken_file_is_refused(file):
    Path(file).write_text("<net><layers></layers></edges>")
    assert rules(verify(DIGITS, file, "--engine", F32, status=3)) == [("warning", "model-refused", [])]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (["convert", DIGITS], "--to openvino"),
        (["convert", DIGITS, "--to", "plan", "-o", "m.xml"], ".plan"),
        (["convert", DIGITS, "-o", "m.xml", "--engine", "ort"], "made by openvino"),
        (["convert", DIGITS, "-o", "nowhere/m.blob"], "cannot write"),
        (["run", DIGITS, DIGITS], "assay diff"),
        (["verify", DIGITS, "m.plan", "--engine", "openvino"], "a file of tensorrt"),
        (["run", DIGITS, "missing.xml"], "missing.xml"),
    ],
)
def test_a_bad_call_is_explained(call, words):
    assert words in assay(*call, status=2).stderr


def test_a_plan_is_not_written_without_tensorrt():
    assert "pip install tensorrt" in assay("convert", DIGITS, "--to", "plan", status=3).stdout
    assert list(Path().iterdir()) == []
    assert "never run one on a GPU" in assay("engines", "--engine", "tensorrt", status=3).stdout


def test_a_cut_out_that_serves_a_smaller_sample_leaves_the_one_before_alone():
    """Tapped, the Cast passes its input to an output. OpenVINO then writes into the input of the run before."""
    save_model("g (float[N, 4096] x) => (float[N, 4096] y) { same = Cast<to = 1>(x) y = Relu(same) }")
    Path("samples").mkdir()
    for index, rows in enumerate([20, 50, 10, 30, 90, 20]):
        np.savez(f"samples/{index}.npz", x=normal(rows, 4096, seed=index))
    assert rules(verify("model.onnx", "--inputs", "samples", "--engine", F32)) == []
