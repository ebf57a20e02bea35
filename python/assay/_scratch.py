"""Temporary folders that no way of ending leaves behind, as in worker/scratch.cpp."""

from __future__ import annotations

import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SWEEP = "trap '' HUP INT TERM; read -r _; command -p rm -rf \"$0\""


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    """A shell removes it if this process is killed."""
    folder = Path(within or tempfile.gettempdir(), f".assay-{secrets.token_hex(8)}").resolve()
    try:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", SWEEP, folder], stdin=subprocess.PIPE, env={}, start_new_session=True
        )
    except FileNotFoundError:
        shell = None
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if shell is not None:
            shell.kill()
            shell.communicate()
