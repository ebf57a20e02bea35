"""What all commands share: help, suggestions for slips, and completion in real shells."""

import json
import os
import pty
import re
import select
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import ASSAY, DIGITS, TEST_TOOLS, assay, normal, report, wait_for


def commands():
    return re.findall(r"^  ([a-z]+)  ", assay("--help").stdout, re.M)


def test_each_help_has_examples_whose_flags_exist():
    assert len(commands()) >= 17
    for command in commands():
        flags, _, examples = assay(command, "--help").stdout.partition("Examples:")
        own = re.findall(rf"assay {command}\b([^#\n|)>]*)", examples)
        assert own, command
        for word in (word for line in own for word in shlex.split(line)):
            assert not word.startswith("-") or re.search(rf"\s{word}\b", flags), (command, word)


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        ("verfy m.onnx", "verify"),
        ("optimise m.onnx", "optimize"),
        ("verify m.onnx --engin ort", "--engine"),
        ("verify m.onnx --input=in.npz", "--inputs"),
        ("verify m.onnx -engine ort", "--engine"),
        ("verify m.onxn", "m.onnx"),
        ("verify m.onnx --engine openvnio", "openvino"),
        ("verify m.onnx --engine ort:thread=2", "threads"),
        ("verify m.onnx --engine sim:precison=fp16", "precision"),
        ("verify m.onnx --engine sim:precision=fp61", "fp16"),
        ("verify m.onnx --shape btach=2", "batch"),
        ("verify m.onnx --range imgae:0,1", "image"),
        ("verify m.onnx --inputs in.npz", "image"),
        ("lint m.onnx --target tensort", "tensorrt"),
        ("conform --op Rleu", "Relu"),
        ("convert m.onnx --to fp61", "fp16"),
        ("quantize m.onnx --mode dynamc", "dynamic"),
        ("package m.onnx --for trition", "triton"),
        ("completion bsah", "bash"),
    ],
)
def test_a_slip_gets_a_suggestion(call, meant):
    shutil.copy(DIGITS, "m.onnx")
    np.savez("in.npz", images=normal(1, 1, 8, 8))
    assert f'did you mean "{meant}"?' in assay(*call.split(), status=2).stderr


def test_what_is_like_nothing_gets_no_suggestion():
    complaint = assay("verify", DIGITS, "--frobnicate", status=2).stderr
    assert ("--frobnicate" in complaint, "did you mean" in complaint) == (True, False)
    assert "`assay verify model.onnx`" in assay("model.onnx", status=2).stderr


def test_each_command_answers_a_bad_call_in_the_same_form():
    for command in commands():
        assert re.fullmatch(r"error: .*--nope\n +help: .*\n", assay(command, "--nope", status=2).stderr), command
        assert report(command, "--nope", status=2)["error"]["cause"] == "bad-input"


SHELLS = {
    "bash": (["bash", "--norc", "--noprofile", "-i"], 'eval "$(assay completion bash)"'),
    "zsh": ([TEST_TOOLS / "zsh", "-f", "-i"], 'autoload compinit; compinit -uD; eval "$(assay completion zsh)"'),
}
COMPLETED = {
    "assay veri": "verify",
    "assay verify m.onnx --eng": "--engine",
    "assay verify m.onnx --engine openv": "openvino",
    "assay package m.onnx --for tri": "triton",
    "assay verify --inputs sam": "sample.npz",
}


@pytest.fixture
def environment():
    Path("sample.npz").touch()
    return {"PATH": f"{ASSAY.parent}:{os.environ['PATH']}", "HOME": str(Path.cwd()), "TERM": "dumb"}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_on_a_terminal(shell, environment):
    command, setup = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    options = {"stdin": terminal, "stdout": terminal, "stderr": terminal, "env": environment}
    with subprocess.Popen(["setsid", "--ctty", *command], **options) as process:

        def enter(line, file):
            os.write(keyboard, f"{line}\n".encode())

            def has_run():
                while select.select([keyboard], [], [], 0.2)[0]:
                    os.read(keyboard, 65536)
                return file.exists() and file.read_text()

            return wait_for(has_run).split()

        try:
            enter(f"{setup}; echo ok > ready", Path("ready"))
            for i, (typed, word) in enumerate(COMPLETED.items()):
                # Ctrl-A goes to the start of the line, where an echo takes the place of the command.
                assert enter(f"{typed}\t\x01echo >line{i} ", Path(f"line{i}"))[-1] == word
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def test_fish_completes(environment):
    for typed, word in COMPLETED.items():
        script = f"assay completion fish | source; complete -C {json.dumps(typed)}"
        done = subprocess.run(
            [TEST_TOOLS / "fish", "-N", "-c", script], env=environment, capture_output=True, check=True
        )
        assert done.stdout.decode().split()[0] == word
