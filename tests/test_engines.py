"""Finding ONNX Runtime, and surviving it."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import ASSAY, DIGITS, HELPERS, ROOT, assay, parent_of, report, rules, verify, wait_for

BUNDLED = next((ROOT / ".venv/lib/assay/onnxruntime").glob("libonnxruntime.so.*"))
OLDER = ROOT / ".toolchain/env"  # It has ONNX Runtime 1.24.2.
FAULTY = f"ort:lib={HELPERS / 'libfaulty_ort.so'}"


@pytest.fixture
def fault(monkeypatch):
    monkeypatch.setenv("REAL_ORT", str(BUNDLED))
    return lambda name: monkeypatch.setenv("ORT_FAULT", name)


def test_engines_lists_what_works_here():
    engines = {engine["name"]: engine for engine in report("engines")["engines"]}
    assert engines["reference"]["available"]
    assert (engines["ort"]["version"], engines["ort"]["library"]) == ("1.30.0", str(BUNDLED))
    assert "CPU" in engines["ort"]["devices"]


def test_the_active_environments_library_comes_before_the_bundled_one(tmp_path, monkeypatch):
    package = tmp_path / "lib/python3.12/site-packages/onnxruntime/capi"
    package.mkdir(parents=True)
    library = shutil.copy(BUNDLED, package)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    assert report("engines")["engines"][0]["library"] == library


def test_two_versions_run_side_by_side(monkeypatch):
    monkeypatch.setenv("CONDA_PREFIX", str(OLDER))
    runs = report("verify", DIGITS, "--engine", "ort", "--engine", "ort:lib=bundled")["runs"]
    assert [(run["engine"]["version"], run["verdict"]) for run in runs] == [("1.24.2", "ok"), ("1.30.0", "ok")]


def test_the_loaders_path_comes_before_the_bundled_one(tmp_path, monkeypatch):
    (tmp_path / "libonnxruntime.so.1").symlink_to((OLDER / "lib/libonnxruntime.so").resolve())
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{OLDER / 'lib'}")
    assert report("engines")["engines"][0]["version"] == "1.24.2"


@pytest.mark.parametrize(
    ("engine", "rule", "words"),
    [
        ("ort:lib=/nowhere/libonnxruntime.so", "engine-missing", "/nowhere/libonnxruntime.so"),
        (f"ort:lib={OLDER}/lib/libz.so", "engine-missing", "is not ONNX Runtime"),
        (f"ort:lib={DIGITS}", "engine-missing", "cannot load"),
        ("tensorrt", "engine-missing", "tensorrt"),
        ("ort:provider=cuda", "provider-missing", 'no provider "cuda", only Azure, CPU'),
    ],
)
def test_a_missing_engine_leaves_the_work_unfinished(engine, rule, words):
    run = verify(DIGITS, "--engine", engine, status=3)
    assert (run["verdict"], run["nodes_judged"], rules(run)) == ("incomplete", 0, [("warning", rule, [])])
    assert words in run["findings"][0]["message"]
    assert words in assay("run", DIGITS, "--engine", engine, status=3).stderr
    assert words in assay("engines", "--engine", engine, status=3).stdout


def test_a_provider_that_leaves_the_whole_model_to_the_cpu_is_an_error():
    # This provider is in every build, and takes only its own operators.
    run = verify(DIGITS, "--engine", "ort:provider=AzureExecutionProvider", status=1)
    assert rules(run) == [("error", "provider-fallback", [])]
    assert "provider-fallback" in assay("run", DIGITS, "--engine", "ort:provider=azure", status=1).stderr


@pytest.mark.parametrize(
    ("option", "precision"),
    [("trt_fp16_enable=True", "float16"), ("trt_fp16_enable=0", "float32"), ("migraphx_bf16_enable=1", "bfloat16")],
)
def test_a_provider_is_held_to_the_precision_that_its_options_ask_for(option, precision):
    run = verify(DIGITS, "--engine", f"ort:provider=azure,provider.{option}", status=1)
    assert run["engine"]["precision"] == precision


def test_a_provider_finds_the_cuda_libraries_that_pip_installed(tmp_path, fault):
    packages = tmp_path / "lib/python3.12/site-packages"
    cuda, capi = packages / "nvidia/cu13/lib", packages / "onnxruntime/capi"
    cuda.mkdir(parents=True)
    capi.mkdir(parents=True)
    shutil.copy(HELPERS / "libfaulty_ort.so", cuda / "libcudart.so")
    link = ["-Wl,--no-as-needed", "-L", cuda, "-lcudart"]
    subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", capi / "libonnxruntime.so", *link], check=True)
    assert "libcudart.so" in assay("run", DIGITS, "--engine", f"ort:lib={tmp_path}", status=3).stderr
    assert "only Azure, CPU" in assay("run", DIGITS, "--engine", f"ort:lib={tmp_path},provider=cuda", status=3).stderr


def test_nodes_that_a_provider_leaves_to_the_cpu_are_named(fault):
    fault("split-placement")
    run = verify(DIGITS, "--engine", f"{FAULTY},provider=azure")
    assert rules(run) == [("warning", "provider-fallback", ["relu"])]
    assert (run["nodes_judged"], [each["name"] for each in run["exempt_nodes"]]) == (10, ["relu"])


def test_nodes_that_only_a_cut_out_leaves_to_the_cpu_are_not_judged_on_the_device(fault):
    fault("split-placement-of-files")
    run = verify(DIGITS, "--engine", f"{FAULTY},provider=azure", status=3)
    assert (run["nodes_judged"], len(run["unjudged_nodes"]), run["groups_judged"]) == (0, 10, 0)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("crash-on-load", "crashed while loading the model: Segmentation fault"),
        ("crash-on-run", "crashed while running the model: Segmentation fault"),
        ("crash-on-second-run", "crashed while running the model: Segmentation fault"),
        ("exit", "it exited with status 7"),
    ],
)
def test_a_crash_is_a_finding_and_costs_only_its_own_run(fault, name, words):
    fault(name)
    crashed, healthy = report("verify", DIGITS, "--engine", FAULTY, "--engine", "ort", status=1)["runs"]
    assert (crashed["verdict"], rules(crashed)) == ("wrong", [("error", "engine-crash", [])])
    assert words in crashed["findings"][0]["message"]
    assert crashed["findings"][0]["details"] == ([] if name == "exit" else ["it printed: last words"])
    assert healthy["verdict"] == "ok"


def test_a_hang_is_a_finding(fault):
    fault("hang")
    assert rules(verify(DIGITS, "--engine", FAULTY, "--run-timeout", 0.2, status=1)) == [("error", "engine-hang", [])]
    assert "engine-hang" in assay("run", DIGITS, "--engine", FAULTY, "--run-timeout", 0.2, status=1).stderr


def test_what_an_engine_prints_stays_out_of_the_report(fault):
    fault("chatter")
    assert verify(DIGITS, "--engine", FAULTY)["verdict"] == "ok"


def child_of(parent):
    return next((path.name for path in Path("/proc").glob("[0-9]*") if parent_of(path.name) == parent), None)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_assay(fault, ending):
    fault("hang")
    # Run in the background, this test would otherwise hand on an ignored SIGINT.
    pid = os.posix_spawn(ASSAY, [ASSAY, "verify", DIGITS, "--engine", FAULTY], os.environ, setsigdef=[signal.SIGINT])
    worker = wait_for(lambda: child_of(pid))
    wait_for(lambda: "libonnxruntime" in Path(f"/proc/{worker}/maps").read_text())
    os.kill(pid, ending)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -ending
    assert wait_for(lambda: parent_of(worker) is None)
