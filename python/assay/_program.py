"""Finds the program, and runs it."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any


class Error(Exception):
    """A command could not make its report. What a command finds is in its report, and is no exception."""

    def __init__(self, message: str, help: str = "", cause: str = "bad-input") -> None:
        super().__init__(f"{message}\n  help: {help}" if help else message)
        self.message, self.help = message, help
        self.cause = cause  # or "invalid-model", "unsupported", "unavailable"


def program() -> Path:
    """The `assay` program that was installed with this package, whether or not it is on the path."""
    # The package lies under the prefix that it was installed into, except in a checkout, which has its own.
    for folder in Path(__file__).parents:
        for prefix in (folder, folder / ".venv"):
            if (prefix / "lib/assay/assay-worker").exists():
                return prefix / "bin/assay"
    raise FileNotFoundError("the assay program is missing; install onnx-assay again")


def words_of(flags: Mapping[str, object]) -> Iterator[str]:
    for key, given in flags.items():
        flag = "--" + key.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                yield flag
            elif value is not None and value is not False:
                text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
                yield from [f"{flag}={text}"] if text else [flag, ""]


def call(command: str, paths: Sequence[Path], flags: Mapping[str, object], scratch: Path) -> tuple[Any, str, int]:
    """The report as JSON and as text, and the exit status. On a terminal, the program shows its progress."""
    report = scratch / "report.json"
    report.unlink(missing_ok=True)
    named = [f"./{path}" if str(path).startswith("-") else str(path) for path in paths]
    shows_progress = sys.stderr is not None and sys.stderr.isatty()
    done = subprocess.run(
        [str(program()), command, f"--json-file={report}", *named, *words_of(flags)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if shows_progress else subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if not report.exists():
        complaint = (done.stderr or "").strip().removeprefix("error: ")
        cause = "bad-input" if done.returncode == 2 else "unavailable"
        raise Error(complaint or f"assay {command} ended with status {done.returncode}", cause=cause)
    document = json.loads(report.read_bytes())
    if "error" in document:
        raise Error(**document["error"])
    return document, done.stdout, done.returncode
