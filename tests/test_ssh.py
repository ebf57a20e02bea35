"""Workers on another machine, through a real sshd."""

import shutil
import socket
import subprocess
import sys

import pytest

from support import CLASSES, DIGITS, ROOT, TEST_TOOLS, assay, report, rules, save_model, verify

WORKER = ROOT / ".venv/lib/assay/assay-worker"
PYTHON_WORKER = f"{sys.executable} {ROOT / '.venv/lib/assay/python/assay_worker.py'}"


def test_the_worker_and_the_example_chip_build_for_aarch64_and_are_judged_there(board):
    prefix = TEST_TOOLS / "aarch64-conda-linux-gnu"
    cmake = ROOT / ".toolchain/env/bin/cmake"
    settings = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_CXX_COMPILER={prefix}-g++", "-DORT_INCLUDE_DIR=OFF"]
    for folder in ("worker", "include"):
        shutil.copytree(ROOT / folder, f"copied/{folder}", symlinks=True)
    subprocess.run([cmake, "-S", "copied/worker", "-B", "arm", *settings], check=True)
    subprocess.run([cmake, "--build", "arm"], check=True)
    sources = (ROOT / "examples/chip").glob("*.c")
    flags = ["-O2", "-shared", "-fPIC", f"-I{ROOT / '.venv/include'}"]
    subprocess.run([f"{prefix}-gcc", *flags, *sources, "-lm", "-o", "arm/libchip.so"], check=True)

    built = save_model("g (float[1] x) => (float[1] y) { y = Relu(x) }").with_name("arm")
    emulator = f"{TEST_TOOLS / 'qemu-execve-aarch64'} -L {TEST_TOOLS.parent / prefix.name / 'sysroot'}"
    engine = f"plugin:{board},worker={emulator} {built / 'assay-worker'},lib={built / 'libchip.so'}"
    run = verify(DIGITS, "--engine", engine)
    assert (run["engine"]["host"], run["nodes_judged"]) == ("board", 5)
    assert rules(verify(DIGITS, "--engine", f"{engine},faults=conv-edge", status=1))[0] == (
        "error",
        "wrong-node",
        ["conv2d_1", "conv2d"],
    )
    assert (
        "built without ort"
        in assay("run", DIGITS, "--engine", f"ort:{board},worker={emulator} {built}/assay-worker", status=3).stderr
    )


def test_a_python_engine_works_there_whatever_the_shell_and_the_engine_print(board):
    engine = f"{CLASSES}:Moody,{board},worker=echo Welcome to the board; {PYTHON_WORKER}"
    assert (
        verify(save_model("g (float[300, 300] x) => (float[300, 300] y) { y = Mul(x, x) }"), "--engine", engine)[
            "nodes_judged"
        ]
        == 1
    )


def test_a_crash_there_costs_one_case(board):
    engine = f"{CLASSES}:Moody,moods=on,{board},worker={PYTHON_WORKER}"
    done = report("conform", "--engine", engine, "--op", "Mul", "--type", "float32", "--rounds", 13, status=1)
    assert done["findings"][0]["message"].endswith("Aborted")
    assert done["cells"][0]["cases"]["right"] == 16


def test_a_compiled_file_travels_there(board):
    library = report("engines", "--engine", "openvino")["engines"][0]["library"]
    done = report("convert", DIGITS, "-o", "m.blob", "--engine", f"openvino:{board},worker={WORKER},lib={library}")
    assert done["verify"]["runs"][0]["engine"]["host"] == "board"


def test_a_worker_that_is_not_there_is_missing(board):
    printed = assay("run", DIGITS, "--engine", f"ort:{board}", status=3).stderr
    assert "the worker did not start on board" in printed
    assert "assay-worker" in printed


def test_a_host_that_does_not_answer_is_no_crash(board):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"host=ssh://board:{closed.getsockname()[1]}"
        run = verify(DIGITS, "--engine", f"ort:{board.replace('host=board', host)}", status=3)
    assert rules(run) == [("warning", "engine-missing", [])]
    assert "refused" in run["findings"][0]["details"][0]


@pytest.mark.usefixtures("board")
def test_a_host_is_never_taken_for_an_option_of_ssh(tmp_path):
    assay("run", DIGITS, "--engine", "ort:host=-oProxyCommand=touch touched", status=3)
    assert not (tmp_path / "touched").exists()
