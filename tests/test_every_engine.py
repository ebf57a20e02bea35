"""One suite, on every engine that runs here."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import (
    ACCELERATORS,
    CHIP,
    CLASSES,
    DIGITS,
    HELPERS,
    LITERT,
    LITERT_ENVIRONMENT,
    QNN,
    ROOT,
    WEBGPU,
    WITH_ORT,
    assay,
    normal,
    outputs,
    report,
    rules,
    save_model,
    verify,
)

ENGINES = {
    "ort": "ort:threads=1",
    "openvino": "openvino:precision=f32",
    "tvm": "tvm:pipeline=default",
    "tvm-fused": "tvm:pipeline=fused",
    "iree": "iree:pipeline=O0",
    "webgpu": WEBGPU,
    "qnn": QNN,
    "mnn": "mnn:threads=1",
    "ncnn": "ncnn:threads=1,fp16=off",
    "litert": LITERT,
    "plugin": CHIP,
    "python": f"{CLASSES}:Evaluator",
    "sim": "sim:precision=fp32",
    "ssh": None,
}
CONVERTING = ("mnn", "ncnn", "litert")
# What any GPU or NPU is warned of.
EXPECTED = ("measured-arithmetic", "provider-fallback", "needs-static-shapes")


def close_on(engine):
    """QNN computes in float16."""
    return {"rtol": 2e-3, "atol": 2e-3} if engine == QNN else {"rtol": 1e-6}


@pytest.fixture(params=ENGINES)
def engine(request):
    worker = ROOT / ".venv/lib/assay/assay-worker"
    library = next((worker.parent / "onnxruntime").glob("libonnxruntime.so.*"))
    return ENGINES[request.param] or f"ort:{request.getfixturevalue('board')},worker={worker},lib={library}"


def errors(run):
    return [(rule, nodes) for severity, rule, nodes in rules(run) if severity != "note" and rule not in EXPECTED]


def test_a_trained_model_verifies(engine):
    run = verify(DIGITS, "--inputs", DIGITS.with_suffix(".npz"), "--engine", engine)
    assert (errors(run), run["nodes_judged"] + len(run["exempt_nodes"])) == ([], 11)
    assert run["nodes_judged"] >= 5


@pytest.mark.parametrize("passed_on", ["Dropout(z)", "Identity(z)", "Cast<to = 1>(z)", "Sum(z)"])
def test_each_input_gets_its_own_tensor(engine, passed_on):
    """An engine may drop an input that nothing reads, and rename one that a node only passes on."""
    model = save_model(
        f"""g (float[3] z, float[3] unread, float[3] a, float[3] m) => (float[3] y, float[3] b) {{
            passed = {passed_on}  y = Sub(passed, a)  b = Div(m, a) }}"""
    )
    given = {name: normal(3, seed=seed) for seed, name in enumerate(["z", "unread", "a", "m"])}
    np.savez("in.npz", **given)
    if passed_on == "Sum(z)" and engine.startswith(CONVERTING):  # All three converters fail on a Sum of one input.
        assert "in its converter" in assay("run", model, "--engine", engine, status=None).stderr
        return
    got = outputs(model, "--engine", engine, "--inputs", "in.npz")
    np.testing.assert_allclose(got["y"], given["z"] - given["a"], **close_on(engine))
    np.testing.assert_allclose(got["b"], given["m"] / given["a"], **close_on(engine))


def test_a_weight_that_is_fed_is_used_or_refused(engine):
    model = save_model("g (float[3] x, float[3] w) => (float[3] y) { y = Add(x, w) }", w=normal(3))
    np.savez("in.npz", x=np.zeros(3, np.float32), w=np.ones(3, np.float32))
    done = assay("run", model, "--engine", engine, "--inputs", "in.npz", "-o", "out.npz", status=None)
    if engine.startswith(("openvino", "tvm", "iree", *CONVERTING)):
        assert (done.returncode, 'takes the input "w" for a constant' in done.stderr) == (3, True)
    else:
        np.testing.assert_allclose(np.load("out.npz")["y"], [1, 1, 1], rtol=1e-6)


def test_shapes_may_change_from_sample_to_sample_and_be_computed_in_the_model(engine):
    model = save_model(
        """g (float[n, 6] "a b/é:0", int64[n] k) => (float[n, 2, 3] y, int64[n] m, bool[n] more) {
            size = Shape<end = 1>("a b/é:0")  shape = Concat<axis = 0>(size, rest)  r = Relu("a b/é:0")
            y = Reshape(r, shape)  m = Add(k, k)  more = Greater(m, k) }""",
        rest=np.array([2, 3]),
    )
    # A budget of nothing cuts the model at each node, so sizes arrive as inputs too.
    flags = "--engine", engine, "--min-shape", "n=1", "--max-shape", "n=3", "--tap-budget", 0
    if engine.startswith("ncnn"):  # It has no comparisons.
        run = verify(model, *flags, status=3)
        assert (errors(run)[0], run["nodes_judged"]) == (("model-refused", ["more"]), 5)
        return
    run = verify(model, *flags)
    assert errors(run) == []
    x, k = normal(2, 6), np.array([-4, 5])
    np.savez("in.npz", **{"a b/é:0": x, "k": k})
    got = outputs(model, "--engine", engine, "--inputs", "in.npz")
    np.testing.assert_allclose(got["y"], np.maximum(x, 0).reshape(2, 2, 3), strict=True, **close_on(engine))
    np.testing.assert_array_equal(got["m"], 2 * k, strict=True)
    np.testing.assert_array_equal(got["more"], k > 0, strict=True)


def test_a_small_fault_is_found_at_its_node_and_its_script_shows_it(engine):
    graph = "g (float[4, 16] x) => (float[4, 16] y) { [first] a = MatMul(x, v)  b = Relu(a)  [last] y = MatMul(b, w) }"
    weights = {"v": normal(16, 16, seed=1), "w": normal(16, 16, seed=2)}
    model = save_model(graph, **weights)
    weights["v"][:, 3] *= 1.02 if engine == QNN else 1.002
    run = verify(model, "--engine", f"{engine},model={save_model(graph, 'other.onnx', **weights)}", status=1)
    assert errors(run) == [("wrong-node", ["first"])]
    script = Path(run["findings"][0]["reproducer"], "reproduce.py")
    assert script.exists() == (run["engine"]["name"] in ("ort", "openvino", "tvm", "iree", *CONVERTING))
    if script.exists():
        folder = {WEBGPU: ACCELERATORS, QNN: ACCELERATORS, LITERT: LITERT_ENVIRONMENT}.get(engine)
        python, env = (folder / "bin/python", None) if folder else (sys.executable, WITH_ORT)
        done = subprocess.run([python, script], env=env, capture_output=True, text=True, check=False)
        wrong = 2 if engine == QNN else 4  # Two of the channel's values are too small for float16 to show it.
        assert (done.returncode, f"\nwrong: {wrong} of 64 values\n" in f"\n{done.stdout}") == (1, True), done.stderr


def test_an_unknown_operator_leaves_the_work_unfinished(engine):
    model = save_model("g (float[2] x) => (float[2] y) { y = custom.Flip(x) }")
    crashes = engine.startswith("ncnn")  # pnnx does.
    run = verify(model, "--engine", engine, status=1 if crashes else 3)
    assert errors(run)[0][0] in (("engine-crash",) if crashes else ("unknown-operator", "model-refused"))


def test_an_unknown_option_is_a_bad_call(engine):
    assert "option" in assay("run", DIGITS, "--engine", f"{engine},colour=red", status=2).stderr


def test_conform_passes_plain_operators(engine):
    done = report("conform", "--engine", engine, "--op", "Add,MatMul", "--type", "float32", "--rounds", 2)
    assert [(cell["op"], cell["status"]) for cell in done["cells"]] == [("Add", "right"), ("MatMul", "right")]


@pytest.mark.parametrize("engine", [name for name in ENGINES if name != "ssh"], indirect=True)
def test_no_connection_is_made(engine, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0")
    monkeypatch.setenv("LD_PRELOAD", str(HELPERS / "libno_network.so"))
    monkeypatch.setenv("NO_NETWORK_LOG", str(Path("calls").resolve()))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    subprocess.run([sys.executable, "-c", "import socket; socket.socket()"], capture_output=True, check=False)
    assert "socket" in Path("calls").read_text()
    Path("calls").unlink()
    assay("run", DIGITS, "--inputs", DIGITS.with_suffix(".npz"), "--engine", engine)
    calls = Path("calls").read_text().splitlines()
    assert ({call.split()[0] for call in calls}, len(calls) > (engine != ENGINES["sim"])) == ({"loaded"}, True)


def test_iree_takes_float64_inputs():
    model = save_model("g (double[2] x) => (double[2] y) { y = Add(x, x) }")
    np.save("x.npy", np.array([0.5, 3]))
    assert outputs(model, "--inputs", "x.npy", "--engine", "iree:cache=off")["y"].tolist() == [1, 6]
