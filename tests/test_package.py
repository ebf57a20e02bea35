"""`assay package`. No Triton or Docker is started: Triton's schema judges, and the image's entry point is run."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay as api
import provision
from served import Served, doubling
from support import (
    ACCELERATORS,
    ASSAY,
    CHIP,
    DIGITS,
    HELPERS,
    PAD_THEN_POOL,
    assay,
    only,
    outputs,
    report,
    save_model,
    stored_output,
)
from triton_rules import read_config


def package(model, target, *flags, **options):
    return report("package", model, "--for", target, "-o", "out", *flags, **options)


def triton_config(model, *flags):
    done = package(model, "triton", *flags)
    return done, read_config(f"out/models/{done['name']}/config.pbtxt")


def entry_point():
    return json.loads(re.search(r"^ENTRYPOINT (.*)", Path("out/Dockerfile").read_text(), re.M)[1])


def test_triton_with_onnx_runtime():
    done, config = triton_config(DIGITS, "--engine", "ort:threads=1,level=basic", "--instances", 2, "--max-batch", 16)
    assert (done["verdict"], done["findings"]) == ("ok", [])
    assert (config["name"], config["backend"], config["max_batch_size"]) == ("digits", "onnxruntime", 16)
    assert config["input"][0]["dims"] == ["1", "8", "8"]
    assert "dynamic_batching" in config
    assert (config["instance_group"][0]["count"], config["instance_group"][0]["kind"]) == (2, "KIND_CPU")
    assert config["parameters"]["intra_op_thread_count"]["string_value"] == "1"
    assert config["optimization"]["graph"]["level"] == -1
    right = outputs("out/models/digits/1/model.onnx", "--inputs", "out/smoke/test_data_set_0", "--engine", "reference")
    np.testing.assert_array_equal(stored_output(Path("out/smoke")), next(iter(right.values())))


def test_triton_with_openvino_says_what_it_cannot_carry():
    done, config = triton_config(DIGITS, "--engine", "openvino:precision=f32,hint=throughput,pin=on")
    assert (config["backend"], config["default_model_filename"]) == ("openvino", "model.onnx")
    assert config["parameters"]["PERFORMANCE_HINT"]["string_value"] == "THROUGHPUT"
    assert "pin=on" in done["findings"][-1]["message"]


def test_names_stay_text_in_the_config_and_in_the_script_for_tensorrt():
    name = "x\" } $(touch hacked) 'é\n"
    model = onnx.load(save_model("g (float[N] x) => (float[N] y) { y = Neg(x) }"))
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    onnx.save(model, "9 $(b).onnx")
    done, config = triton_config("9 $(b).onnx", "--engine", "tensorrt:tf32=off")
    assert (done["name"], done["verdict"], done["needs"]["measured"]) == ("model-9-b", "not-verified", False)
    assert (config["platform"], config["instance_group"][0]["kind"]) == ("tensorrt_plan", "KIND_GPU")
    assert (config["input"][0]["name"], config["input"][0]["dims"], config["input"][0]["reshape"]) == (
        name,
        ["1"],
        {},
    )
    Path("trtexec").write_text('#!/bin/sh\nprintf "%s\\0" "$@"\n')
    Path("trtexec").chmod(0o755)
    path = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    words = subprocess.check_output(["sh", "out/build_plan.sh"], env=path, text=True).split("\0")
    assert {f"--minShapes={name}:1", f"--maxShapes={name}:8", "--noTF32", "--stronglyTyped"} < set(words)
    assert not list(Path().rglob("hacked"))


def test_a_plan_for_one_length_is_warned_of():
    flags = [doubling(), "triton", "--engine", "tensorrt"]
    assert "--max-shape" in package(*flags)["findings"][-1]["help"]
    assert len(package(*flags, "--min-shape", "M=2", "--max-shape", "M=99")["findings"]) == 1
    assert "--maxShapes=x:8x99" in Path("out/build_plan.sh").read_text()


def test_triton_does_not_batch_a_model_that_mixes_its_rows():
    _, config = triton_config(save_model("g (float[N, 4] x) => (float[N, 4] y) { y = Softmax<axis = 0>(x) }"))
    assert (config.get("max_batch_size", 0), config["input"][0]["dims"]) == (0, ["-1", "4"])
    assert "dynamic_batching" not in config


@pytest.mark.parametrize("engine", ["ort", f"plugin:lib={HELPERS / 'librelu_runtime.so'}"])
def test_the_images_entry_point_runs_from_the_package_alone_and_passes_the_smoke_test(engine):
    model = DIGITS if engine == "ort" else save_model("g (float[32] x) => (float[32] y) { y = Relu(x) }")

    onnx.save(onnx.load(model), "digits.onnx", save_as_external_data=True, location="weights.bin")
    package("digits.onnx", "docker", "--engine", engine)
    Path("weights.bin").unlink(missing_ok=engine != "ort")
    assert "USER 65532:65532" in Path("out/Dockerfile").read_text()
    inside = {"/opt/assay/": f"{Path.cwd()}/out/assay/", "/model/": f"{Path.cwd()}/out/model/"}
    inside |= {"0.0.0.0": "127.0.0.1", "8000": "0"}
    words = [re.sub("|".join(inside), lambda found: inside[found[0]], word) for word in entry_point()]
    with subprocess.Popen([*words, "--json"], stdout=subprocess.PIPE, text=True, env=only()) as process:
        try:
            server = Served(process, Path("/dev/null"))
            assert server.report["models"][0]["engine"]["library"].startswith(f"{Path.cwd()}/out/")
            path = only(PATH=f"{ASSAY.parent}:{os.environ['PATH']}")
            assert "\nok" in subprocess.check_output(["sh", "out/smoke/test.sh", server.url], env=path, text=True)
        finally:
            process.kill()


def test_the_image_has_the_cuda_and_the_tensorrt_that_its_wheel_links_to():
    package(DIGITS, "docker", "--engine", "ort:provider=tensorrt")
    provider = (ACCELERATORS / "for-cuda/onnxruntime/capi/libonnxruntime_providers_tensorrt.so").read_bytes()
    cuda, tensorrt = (int(re.search(rb"\0lib%b\.so\.(\d+)\0" % name, provider)[1]) for name in (b"cudart", b"nvinfer"))
    dockerfile = Path("out/Dockerfile").read_text()
    assert re.match(rf"ARG BASE=nvidia/cuda:{cuda}\.[\d.]+-cudnn-runtime", dockerfile)
    assert f" {provision.ONNXRUNTIME_FOR_CUDA} 'tensorrt-cu{cuda}-libs=={tensorrt}.*'\n" in dockerfile
    assert re.search("tensorrt_libs > /etc/ld.so.conf.d/.* && ldconfig", dockerfile)


def test_from_advice():
    best = report("advise", DIGITS, "--budget", 3, "--json-file", "advice.json")["best"]
    assert api.package(DIGITS, "docker", "out", advice="advice.json").data["spec"] == best["spec"]
    Path("advice.json").write_text("{}")
    assert "no report" in assay("package", DIGITS, "--for", "docker", "--advice", "advice.json", status=2).stderr


def test_a_wrong_engine_is_not_packed():
    assert package(PAD_THEN_POOL, "triton", status=1)["written"] == ""
    assert list(Path().iterdir()) == []
    assert package(PAD_THEN_POOL, "triton", "--no-verify")["verdict"] == "not-verified"


def test_only_an_earlier_package_is_replaced():
    for _ in range(2):
        package(doubling(), "triton")
    Path("out/models/mine").mkdir()
    assert "more than a package" in package("double.onnx", "triton", status=2)["error"]["message"]
    assert Path("out/models/mine").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--for", "lambda"], "triton, kserve"),
        (["--for", "triton", "--engine", "tvm"], "no backend"),
        (["--for", "docker", "--engine", CHIP], "does not run a whole model"),
        (["--for", "k8s", "--name", "My Model"], "my-model"),
        (["--for", "k8s", "--min-replicas", "5"], "--max-replicas"),
        (["--for", "k8s", "--device", "/etc"], "under /dev"),
        (["--for", "kserve", "--device", "/dev/npu0", "--min-replicas", "0"], "needs Knative"),
        (["--for", "triton", "--triton-release", "23.05"], "24.08 or later"),
        (["--for", "triton", "--triton-release", "latest"], "written as 26.09"),
        (["--for", "kserve", "--triton-release", "26.09"], "with --storage-uri"),
    ],
)
def test_bad_calls(flags, words):
    assert words in assay("package", DIGITS, *flags, status=2).stderr
    assert list(Path().iterdir()) == []


def test_each_of_several_extensions_goes_into_the_image():
    library = (HELPERS / "libcustom_op.so").read_bytes()
    Path("a.so").write_bytes(library)
    Path("b.so").write_bytes(library.replace(b"custom\0", b"second\0"))  # A domain is registered only once.
    package(DIGITS, "docker", "--engine", "ort:extension=a.so:b.so")
    assert "extension=/model/extension/a.so:/model/extension/b.so" in Path("out/Dockerfile").read_text()
    assert sorted(path.name for path in Path("out/model/extension").iterdir()) == ["a.so", "b.so"]
