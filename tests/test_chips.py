"""What a chip team uses: the plugin header, Python classes, and the test library."""

import json
import os
import signal
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from support import (
    ASSAY,
    CHIP,
    CLASSES,
    DIGITS,
    HELPERS,
    ROOT,
    assay,
    parent_of,
    report,
    rules,
    save_model,
    verify,
    wait_for,
)

RELU = "g (float[32] x) => (float[32] y) { [relu] y = Relu(x) }"
RUNTIME = f"plugin:lib={HELPERS / 'librelu_runtime.so'}"
TOOLS = ROOT / ".toolchain/env/bin"


def test_the_reference_computes_what_a_plugin_has_no_kernel_for_and_says_so():
    run = verify(DIGITS, "--engine", CHIP)
    left = [node["name"] for node in run["exempt_nodes"]]
    assert (run["nodes_judged"], len(left), rules(run)) == (5, 6, [("note", "left-to-reference", left)])
    assert "the reference computed 6 nodes" in assay("run", DIGITS, "--engine", CHIP).stderr


def test_a_kernels_fault_is_found_at_each_of_its_nodes():
    run = verify(DIGITS, "--engine", f"{CHIP},faults=conv-edge", status=1)
    assert [sorted(nodes) for severity, _, nodes in rules(run) if severity == "error"] == [["conv2d", "conv2d_1"]]


def test_a_model_of_which_every_kernel_declines_does_not_pass():
    run = verify(save_model("g (double[4] x) => (double[4] y) { y = Relu(x) }"), "--engine", CHIP, status=3)
    assert (run["nodes_judged"], run["exempt_nodes"][0]["reason"]) == (0, "its kernel declines: it has only float32")


def test_a_plugin_may_be_a_whole_runtime():
    model = save_model(RELU)
    assert verify(model, "--engine", RUNTIME)["engine"]["version"] == "2"
    assert rules(verify(model, "--engine", f"{RUNTIME},fault=leaks", status=1)) == [("error", "wrong-node", ["relu"])]
    assert "malformed tensor" in assay("run", model, "--engine", f"{RUNTIME},fault=short", status=1).stderr
    other = save_model(RELU.replace("Relu", "Abs"))
    assert "only Relu is known" in assay("run", other, "--engine", RUNTIME, status=3).stderr


@pytest.mark.parametrize(
    ("engine", "status", "words"),
    [
        ("plugin", 2, "needs its library"),
        ("plugin:lib=nowhere.so", 3, "nowhere.so"),
        (f"plugin:lib={HELPERS / 'libcustom_op.so'}", 3, "no assay_plugin_open"),
        (f"{RUNTIME},fault=abi", 3, "version 1 of plugin.h"),
        (f"{CHIP},faults=gremlins", 2, "flush+"),
        ("python", 2, "needs its class"),
        ("python:class=nowhere.py:Chip", 2, "FILE.py:CLASS"),
        ("python:class=nowhere:Chip", 3, "No module named 'nowhere'"),
        (f"{CLASSES}:Missing", 2, 'no class "Missing"'),
        ("python:class=pathlib:PurePath", 2, "neither the method load nor compute"),
        (f"{CLASSES}:Buggy", 3, "IndexError at classes.py:"),
        (f"{CLASSES}:Moody,python=/nowhere", 3, "cannot start /nowhere"),
    ],
)
def test_a_chip_that_cannot_work_is_explained(engine, status, words):
    assert words in assay("run", save_model(RELU), "--engine", engine, status=status).stderr


def test_a_python_kernel_gets_its_attributes():
    model = save_model("g (float[32] x) => (float[32] y) { y = LeakyRelu<alpha = 0.3>(x) }")
    assert verify(model, "--engine", f"{CLASSES}:Moody")["nodes_judged"] == 1


def test_a_python_worker_imports_nothing_from_the_working_folder():
    Path("numpy.py").write_text("raise SystemExit(9)")
    assert verify(save_model(RELU), "--engine", f"{CLASSES}:Evaluator")["verdict"] == "ok"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_python_worker_or_compiler_outlives_assay(ending):
    call = [ASSAY, "verify", DIGITS, "--engine", f"{CLASSES}:Stuck"]
    pid = os.posix_spawn(ASSAY, call, os.environ, setsigdef=[signal.SIGINT])
    wait_for(Path("pids").exists)
    worker, compiler, scratch = Path("pids").read_text().split()
    os.kill(pid, ending)
    os.waitpid(pid, 0)
    assert wait_for(lambda: parent_of(worker) is None and parent_of(compiler) is None and not Path(scratch).exists())


@pytest.mark.parametrize("engine", ["tvm", "iree"])
def test_a_compiled_model_is_cached(engine):
    model = save_model(RELU)
    assay("run", model, "--engine", f"{engine}:cache=kept")
    (entry,) = Path("kept").iterdir()
    # In its place goes that of another model, which shows in the result.
    assay("run", save_model(RELU.replace("Relu", "Neg"), "other.onnx"), "--engine", f"{engine}:cache=other")
    next(Path("other").iterdir()).replace(entry)
    assert report("run", model, "--engine", f"{engine}:cache=kept")["samples"][0]["outputs"][0]["min"] < 0
    assert report("run", model, "--engine", f"{engine}:cache=off")["samples"][0]["outputs"][0]["min"] == 0


def build_example(*settings):
    configure = [TOOLS / "cmake", "-S", ROOT / "examples/chip", "-B", "build", "-G", "Ninja", *settings]
    subprocess.run([*configure, f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}"], check=True)
    subprocess.run([TOOLS / "cmake", "--build", "build"], check=True)


def test_the_example_builds_with_the_systems_compiler_and_reports_its_cases():
    compilers = ["-DCMAKE_C_COMPILER=/usr/bin/cc", "-DCMAKE_CXX_COMPILER=/usr/bin/c++"]
    build_example(f"-DCMAKE_PREFIX_PATH={ROOT / '.venv'}", "-DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON", *compilers)
    assert verify(DIGITS, "--engine", "plugin:lib=build/libchip.so")["verdict"] == "ok"

    subprocess.run(["build/chip_suite", "right.xml"], check=True)
    assert [suite.get("failures") for suite in ET.parse("right.xml").getroot()] == ["0"] * 6

    done = subprocess.run(["build/chip_suite", "wrong.json", "0xff"], capture_output=True, text=True, check=False)
    cases = {case["name"]: case for case in json.loads(Path("wrong.json").read_text())["cases"]}
    assert done.returncode == 1
    assert {name: [finding["rule"] for finding in case["findings"]] for name, case in cases.items()} == {
        "add a bias": [],
        "add subnormals": ["wrong-node"],
        "long product": ["wrong-node"],
        "sigmoid": ["wrong-node"],
        "sigmoid, loosely": ["different-values"],
        "sigmoid, to the data sheet": [],
    }
    assert "flushed to zero" in done.stdout

    done = subprocess.run(["build/chip_suite", "nowhere/r.md"], capture_output=True, text=True, check=False)
    assert (done.returncode, "cannot write" in done.stderr) == (2, True)


def test_the_matcher_works_in_googletest():
    compilers = [f"-DCMAKE_C_COMPILER={TOOLS / 'gcc'}", f"-DCMAKE_CXX_COMPILER={TOOLS / 'g++'}"]
    build_example(f"-DCMAKE_PREFIX_PATH={ROOT / '.venv'};{TOOLS.parent}", *compilers)
    assert (
        "[  PASSED  ] 3 tests."
        in subprocess.run(["build/chip_test"], capture_output=True, text=True, check=True).stdout
    )
