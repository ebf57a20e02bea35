"""Runs the commands of the guide and the tutorial, and holds each to the lines that the page shows after it."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from support import ASSAY, LITERT_ENVIRONMENT, ROOT, TEST_TOOLS, free_port

ENVIRONMENT = {"PATH": f"{ASSAY.parent}:{os.environ['PATH']}:{TEST_TOOLS}"}


def steps_of(name):
    page = (ROOT / "docs" / name).read_text()
    steps = re.findall(r"```(sh|python)\n([^`]*)```\n\n```text\n(.*?)```", page, re.S)
    assert len(steps) == page.count("```sh") + page.count("```python") >= 6
    return steps


def run(language, code):
    Path("step").write_text(code)
    command = ["sh", "-e", "step"] if language == "sh" else ["python", "step"]
    with Path("stdout").open("w") as out, Path("stderr").open("w") as errors:
        process = subprocess.Popen(command, env=os.environ | ENVIRONMENT, stdout=out, stderr=errors, process_group=0)
    status = process.wait()
    with suppress(ProcessLookupError):  # A step that fails may leave its server.
        os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, status, Path("stdout").read_text(), Path("stderr").read_text())


def assert_in_order(shown, printed):
    rest = iter(printed.splitlines())
    for line in shown.splitlines():
        assert line in rest, (line, printed)


def test_the_guides_commands_print_what_it_says():
    Path("examples").symlink_to(ROOT / "examples")
    for language, code, shown in steps_of("guides/wrong-on-device.md"):
        done = run(language, code)
        assert all(line.startswith("progress: ") for line in done.stderr.splitlines()), code
        assert_in_order(shown, done.stdout)
    assert done.returncode == 1
    assert Path("report.xml").exists()


def test_the_guide_to_phones_prints_what_it_says():
    Path("examples").symlink_to(ROOT / "examples")
    Path("litert-env").symlink_to(LITERT_ENVIRONMENT)
    for language, code, shown in steps_of("guides/phone.md"):
        assert_in_order(shown, run(language, code).stdout)


def test_the_guide_to_language_models_prints_what_it_says():
    for language, code, shown in steps_of("guides/language.md"):
        done = run(language, code)
        assert done.returncode == 0, done.stdout + done.stderr
        assert_in_order(shown, done.stdout)


def test_the_tutorial_goes_the_whole_road():
    def without_figures(text):
        """Training, timing and the choice of an engine depend on the CPU."""
        return re.sub(" +", " ", re.sub(r"-?\d+(\.\d+)?(e-\d+)?", "#", text))

    port = str(free_port())
    for language, code, shown in steps_of("tutorial.md"):
        done = run(language, code.replace("8000", port))
        assert done.returncode == 0, done.stdout + done.stderr
        assert_in_order(without_figures(shown), without_figures(done.stdout))
    assert Path("deploy/kubernetes.yaml").exists()
