"""Finds the program, and runs it."""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

# Answers what the program asks on a socket, until that closes.
Answer = Callable[[socket.socket], None]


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


def call(
    command: str, paths: Sequence[Path], flags: Mapping[str, object], scratch: Path, answer: Answer | None = None
) -> tuple[Any, str, int]:
    """The report as JSON and as text, and the exit status. On a terminal, the program shows its progress."""
    report = scratch / "report.json"
    report.unlink(missing_ok=True)
    named = [f"./{path}" if str(path).startswith("-") else str(path) for path in paths]
    shows_progress = sys.stderr is not None and sys.stderr.isatty()
    ours, theirs = socket.socketpair()
    with ours, (scratch / "stdout").open("wb") as out, (scratch / "stderr").open("wb") as errors:
        with theirs:
            done = subprocess.Popen(
                [str(program()), command, f"--json-file={report}", *named, *words_of(flags)],
                stdin=theirs.fileno() if answer else subprocess.DEVNULL,
                stdout=out,
                stderr=None if shows_progress else errors,
            )
        try:
            if answer:
                answer(ours)
            done.wait()
        finally:
            done.kill()
            done.wait()
    printed, complaint = ((scratch / name).read_text("utf-8", "replace") for name in ("stdout", "stderr"))
    if not report.exists():
        complaint = re.sub(r"^progress: .*\n", "", complaint, flags=re.M).strip().removeprefix("error: ")
        cause = "bad-input" if done.returncode == 2 else "unavailable"
        raise Error(complaint or f"assay {command} ended with status {done.returncode}", cause=cause)
    document = json.loads(report.read_bytes())
    if "error" in document:
        raise Error(**document["error"])
    return document, printed, done.returncode
