"""`assay advise`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import assay as library
from support import DIGITS, PAD_THEN_POOL, TIMED, WITH_ORT, assay, normal, outputs, report, save_model

SLEEPERS = [word for rest in ("1,wrong=1", "40", "10") for word in ("--engine", f"{TIMED},delay={rest}")]


def relu():
    return save_model("g (float[1, 64] x) => (float[1, 64] y) { y = Relu(x) }")


def test_the_fastest_right_engine_is_advised_and_the_wrong_one_dropped():
    advice = report("advise", relu(), *SLEEPERS, "--p99", "0.5s", "--budget", "10s")
    assert (advice["best"]["spec"].startswith("plugin:delay=10,"), advice["meets_goal"], advice["measured"]) == (
        True,
        True,
        True,
    )
    assert advice["best"]["run"]["verdict"] == "ok"
    assert [each["reasons"][0][:12] for each in advice["dropped"] if "wrong=1" in each["spec"]] == ["wrong: y (Re"]


def test_it_says_when_nothing_meets_the_goal_and_what_to_try():
    said = assay("advise", relu(), *SLEEPERS, "--p99", "5ms", "--budget", 5, status=1).stdout
    assert [words in said for words in ("nothing meets the goal", "nearest: plugin:delay=10,", "to try:")] == [True] * 3
    assert not report("advise", relu(), "--engine", "ort", "--memory", "1MB", "--budget", 3, status=1)["meets_goal"]


def test_an_engine_that_is_wrong_by_default_is_advised_only_with_a_workaround_or_a_repair():
    advice = report("advise", PAD_THEN_POOL, "--engine", "ort:lib=bundled", "--budget", 20)
    right = [each for each in (advice["best"], *advice["runners_up"]) if each["run"]["verdict"] == "ok"]
    assert advice["dropped"][0]["reasons"][0].startswith("wrong: pad -> pool")
    assert advice["best"] in right
    assert {each["repaired_for"] for each in right} == {None, "ort:lib=bundled"}
    assert all(each["repaired_for"] or "disable=Pad_Fusion" in each["spec"] for each in right)

    advice["best"] = next(each for each in right if each["repaired_for"])
    Path("advice.json").write_text(json.dumps(advice))
    refusal = assay("package", PAD_THEN_POOL, "--for", "docker", "--advice", "advice.json", status=2)
    assert "only for a repaired model" in refusal.stderr


def test_a_throughput_goal_tries_batches_and_streams_and_keeps_the_users_options():
    model = save_model("g (float[n, 256] x) => (float[n, 256] y) { y = MatMul(x, w) }", w=normal(256, 256))
    best = library.advise(model, "ort:threads=1", throughput=10, budget="20s").best
    assert (best.run.batch > 1, "threads=1" in best.spec) == (True, True)


@pytest.mark.parametrize(
    ("engine", "goal"),
    [("ort:arena=exact,pin=on,spin=off,threads=2", []), ("openvino", []), ("openvino", ["--throughput", 1])],
)
def test_the_code_runs_and_computes_the_model(engine, goal):
    advice = report("advise", DIGITS, "--engine", engine, "--keep-precision", "--budget", 8, *goal)
    assert (advice["best"]["run"]["engine"]["precision"], advice["kind"]) == ("float32", "convolutional")
    np.save("x.npy", normal(1, 1, 8, 8))
    script = f"import numpy; inputs = [numpy.load('x.npy')]\n{advice['code']}\nnumpy.save('y.npy', outputs[0])"
    subprocess.run([sys.executable, "-c", script], env=WITH_ORT, check=True)
    (expected,) = outputs(DIGITS, "--inputs", "x.npy", "--engine", "reference").values()
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-4)


def test_without_a_list_it_tries_what_is_installed():
    advice = report("advise", DIGITS, "--budget", 15)
    seen = {each["engine"] for each in [advice["best"], *advice["runners_up"], *advice["dropped"]]}
    assert seen == {"ort", "openvino", "tensorrt", "tvm", "iree"}
    assert {run["spec"] for run in advice["defaults"]} >= {"ort", "openvino"}


MODELS = {
    "convolutional": "y = Conv(x, w)",
    "transformer": "s = MatMul(x, x) p = Softmax(s) y = MatMul(p, x)",
    "custom": "y = custom.Mine(x)",
    "rare": "d = Det(x) y = Mul(x, d)",
}


@pytest.mark.parametrize(
    ("model", "hardware", "p99", "engine", "words"),
    [
        ("convolutional", "nvidia-gpu", "50ms", "tensorrt", "NVIDIA"),
        ("convolutional", "jetson", "50ms", "tensorrt", "JetPack"),
        ("convolutional", "intel-cpu", "5ms", "openvino", "under 10 ms"),
        ("convolutional", "arm", "50ms", "ort", "Arm"),
        ("convolutional", "mixed", "5ms", "ort", "mixed fleet"),
        ("convolutional", "nvidia-gpu", "100ms", "ort", "enough"),
        ("transformer", "nvidia-gpu", "50ms", "tensorrt", "transformer"),
        ("custom", "intel-cpu", "5ms", "ort", "custom.Mine"),
        ("rare", "nvidia-gpu", "5ms", "ort", "more operators"),
    ],
)
def test_hardware_that_is_not_here_is_reasoned_about(model, hardware, p99, engine, words):
    path = save_model(f"g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) {{ {MODELS[model]} }}", w=normal(1, 1, 1, 1))
    advice = report("advise", path, "--hardware", hardware, "--p99", p99)
    assert (advice["best"]["engine"], advice["measured"], advice["meets_goal"]) == (engine, False, None)
    assert words in " ".join(advice["best"]["reasons"])
    if model == "rare":
        assert "Det" in advice["dropped"][0]["reasons"][0]


def test_such_advice_is_labelled_and_says_how_to_serve():
    said = assay("advise", DIGITS, "--hardware", "arm").stdout
    assert ("not measured" in said, "`assay serve`" in said) == (True, True)
    assert report("advise", DIGITS, "--hardware", "mixed", "--fleet")["serving"].startswith("Triton")


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--p99", "fast", "10ms"),
        ("--p99", "5kg", "10ms"),
        ("--memory", "0", "500MB"),
        ("--budget", "", "2m"),
        ("--hardware", "tpu", "jetson"),
        ("--engine", "none", "no engine"),
    ],
)
def test_a_bad_call_is_explained(flag, value, words):
    assert words in assay("advise", DIGITS, flag, value, status=2).stderr
