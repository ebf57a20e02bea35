"""Runs the commands of the guide, and holds each to the lines that the guide shows after it."""

import os
import re
import subprocess
from pathlib import Path

from support import ASSAY, ROOT


def test_the_guides_commands_print_what_it_says():
    Path("examples").symlink_to(ROOT / "examples")
    guide = (ROOT / "docs/guide.md").read_text()
    steps = re.findall(r"```sh\n(.*?)```\n\n```text\n(.*?)```", guide, re.S)
    assert len(steps) == guide.count("```sh") >= 8
    environment = os.environ | {"PATH": f"{ASSAY.parent}:{os.environ['PATH']}"}
    for commands, shown in steps:
        done = subprocess.run(
            ["sh", "-e", "-c", commands], env=environment, capture_output=True, text=True, check=False
        )
        assert done.stderr == "", commands
        printed = iter(done.stdout.splitlines())
        for line in shown.splitlines():
            assert line in printed, (line, done.stdout)
    assert done.returncode == 1
    assert Path("report.xml").exists()
