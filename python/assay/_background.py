"""Commands that serve."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from assay._program import Error, program, words_of


def start(
    command: str, paths: Sequence[str | Path], flags: Mapping[str, object], resources: ExitStack, *, is_quiet: bool
) -> dict[str, Any]:
    """Its report, once it listens. It ends when `resources` closes, or when Python ends."""
    # In a session of its own, interrupting a notebook's cell leaves it be.
    process = subprocess.Popen(
        [program(), command, "--json", "--exit-with-stdin", *paths, *words_of(flags)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if is_quiet else None,
        encoding="utf-8",
        start_new_session=True,
    )
    resources.enter_context(process)
    said = ""
    try:
        for line in process.stdout or ():
            said += line
            if line == "}\n":
                break
    except BaseException:
        process.kill()
        raise
    if not said:
        raise Error(f"assay {command} ended with status {process.wait()}", cause="unavailable")
    answer: dict[str, Any] = json.loads(said)
    if "error" in answer:
        raise Error(**answer["error"])
    return answer
