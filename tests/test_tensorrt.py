"""The engine `tensorrt`, on the real parser and builder of TensorRT for RTX. Only running a model needs a GPU."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import ACCELERATORS, DIGITS, TENSORRT, assay, node_cases, normal, report, rules, save_model, verify

NOTHING_RAN = ("warning", "nothing-ran", [])

# Each model is parsed in a process of its own, since the parser may crash.
PARSE = """
import json, os, sys, tensorrt_rtx as trt

def parses(path):
    if (child := os.fork()) == 0:
        log = trt.Logger(trt.Logger.INTERNAL_ERROR)
        builder = trt.Builder(log)
        network = builder.create_network(1)
        os._exit(0 if trt.OnnxParser(network, log).parse(open(path, "rb").read()) else 1)
    return os.waitpid(child, 0)[1] == 0

json.dump([parses(path) for path in sys.argv[1:]], open("parsed.json", "w"))
"""


@pytest.fixture
def _no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_a_model_runs_again_and_again_on_a_gpu():
    if report("engines", "--engine", TENSORRT)["engines"][0]["device"] == "no GPU":
        pytest.skip("there is no GPU")
    assert verify(DIGITS, "--samples", 8, "--engine", TENSORRT)["nodes_judged"] == 11


DRIVER = """
#include <string.h>
int cuInit() { return 0; }
int cuDeviceGet() { return 0; }
int cuDeviceGetName(char* name) { strcpy(name, "NVIDIA H100"); return 0; }
int cuDeviceGetAttribute(int* value, int attribute) { *value = attribute == 75 ? 9 : 0; return 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuStreamCreate() { return 0; }
"""


def test_a_gpu_that_the_rtx_edition_does_not_support_is_no_fault_of_the_model(tmp_path, monkeypatch):
    Path("driver.c").write_text(DRIVER)
    subprocess.run(["cc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    run = verify(DIGITS, "--engine", TENSORRT, status=3)
    assert rules(run) == [NOTHING_RAN]
    assert run["findings"][0]["details"] == ["it does not support the NVIDIA H100, of compute capability 9.0"]
    assay("lint", DIGITS, "--target", TENSORRT)


@pytest.mark.usefixtures("_no_gpu")
class TestWithoutGpu:
    def test_a_model_is_built_and_no_command_claims_more(self):
        run = verify(DIGITS, "--engine", TENSORRT, status=3)
        assert (rules(run), run["nodes_judged"]) == ([NOTHING_RAN], 0)
        assert "builds the model" in run["findings"][0]["message"]
        assert "nothing ran" in assay("lint", DIGITS, "--target", TENSORRT).stdout
        for command in (["run", DIGITS], ["bench", DIGITS], ["conform"], ["probe"]):
            done = assay(*command, "--engine", TENSORRT, status=3)
            assert "cannot run a model here" in done.stdout + done.stderr

    def test_a_plan_is_written(self):
        flags = ["--to", "plan", "--engine", TENSORRT, "--min-shape", "batch=1", "--max-shape", "batch=8"]
        assert "nothing ran" in assay("convert", DIGITS, *flags, status=3).stdout
        assert Path("digits.plan").stat().st_size > DIGITS.stat().st_size / 2
        assay("convert", DIGITS, *flags, "--no-verify")

    @pytest.mark.parametrize(
        ("body", "rule", "nodes", "is_repaired"),
        [
            ("[n] b = MaxPool<kernel_shape = [2, 1], dilations = [2, 1]>(a)", "model-refused", ["n"], True),
            ("[n] b = Attention(a, a, a)", "engine-crash", ["n"], True),
            ("[n] b = Det(a)", "model-refused", ["n"], False),
            ("[n] u = Cast<to = 2>(a)  [m] b = Cast<to = 1>(u)", "engine-failure", ["n", "m"], True),
        ],
    )
    def test_a_refusal_or_a_crash_is_traced_and_repaired(self, body, rule, nodes, is_repaired):
        model = save_model(f"g (float[1, 2, 8, 8] x) => (y) {{ a = Relu(x)  {body}  y = Neg(b) }}", opset=23)
        onnx.save(onnx.shape_inference.infer_shapes(onnx.load(model)), model)
        assert [found[1:] for found in rules(verify(model, "--engine", TENSORRT, status=None))] == [
            (rule, nodes),
            NOTHING_RAN[1:],
        ]
        assert [each["nodes"] for each in report("lint", model, "--target", TENSORRT, status=1)["findings"]] == [nodes]
        done = assay("repair", model, "--target", TENSORRT, status=0 if is_repaired else 1)
        assert "right on the engine" not in done.stdout
        assert Path("model.repaired.onnx").exists() == is_repaired
        if is_repaired:
            assert rules(verify("model.repaired.onnx", "--engine", TENSORRT, status=3)) == [NOTHING_RAN]
            assay("repair", model, "--engine", TENSORRT, "-o", "unproven.onnx", status=3)

    def test_a_quantised_model_with_tied_weights_builds(self):
        graph = """g (int64[1, 8] ids) => (float[1, 8, 256] y) {
            x = Gather(table, ids)  t = Transpose(table)  y = MatMul(x, t) }"""
        np.savez("in.npz", ids=np.arange(8)[None])
        model = save_model(graph, table=normal(256, 64))
        flags = ["--target", "tensorrt", "--mode", "static", "--max-drop", "100%", "--no-verify", "-o", "int8.onnx"]
        assay("quantize", model, "--data", "in.npz", *flags)
        assert "DequantizeLinear" in [node.op_type for node in onnx.load("int8.onnx").graph.node]
        assert rules(verify("int8.onnx", "--inputs", "in.npz", "--engine", TENSORRT, status=3)) == [NOTHING_RAN]

    def test_an_input_that_holds_sizes_gets_a_build_for_its_values(self):
        model = save_model("g (float[6] x, int64[2] target) => (float[a, b] y) { y = Reshape(x, target) }")
        np.savez("in.npz", x=np.ones(6, np.float32), target=np.array([2, 3]))
        assert rules(verify(model, "--inputs", "in.npz", "--engine", TENSORRT, status=3)) == [NOTHING_RAN]
        assert '"target" are sizes' in assay("convert", model, "--to", "plan", "--engine", TENSORRT, status=3).stdout


def test_the_table_agrees_with_the_parser_on_onnxs_node_tests():
    paths = [f"{case.name}.onnx" for case in node_cases()]
    for case, path in zip(node_cases(), paths, strict=True):
        onnx.save(case.model, path)
    subprocess.run([ACCELERATORS / "bin/python", "-c", PARSE, *paths], capture_output=True, check=True)
    parsed = json.loads(Path("parsed.json").read_text())

    # No Python starts in this environment, so the table answers at once, whatever is installed.
    no_python = os.environ | {"PYTHONHOME": "none"}

    def is_taken(path):
        findings = report("lint", path, "--target", "tensorrt:1.7", status=None, env=no_python).get("findings", [])
        return not any(each["severity"] == "error" and each["rule"].startswith("unsupported-") for each in findings)

    taken = ThreadPoolExecutor(2).map(is_taken, paths)
    differing = [path for path, by_parser, by_table in zip(paths, parsed, taken, strict=True) if by_parser != by_table]
    print(f"{len(differing)} of {len(paths)} differ, and the parser takes {sum(parsed)}")
    assert 1000 < sum(parsed) < len(paths) - 1000
    assert len(differing) < len(paths) / 100, differing
