"""Compiled models on disk, known by a hash of all that went into them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

MOST_BYTES = 4 << 30
ENTRY = re.compile(r"[0-9a-f]{64}\.(so|vmfb|plan|state)")


def processor() -> str:
    """Code that was compiled for the host must not be run by another that shares the home folder."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return platform.machine() + next((line for line in lines if line.startswith(("flags", "Features"))), "")


def state_file(name: str) -> str:
    return f"{hashlib.sha256(name.encode()).hexdigest()}.state"


class Cache:
    def __init__(self, option: str) -> None:
        """`option` is a folder, "off", or empty for the usual folder."""
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "assay", "compiled")
        self.folder = None if option == "off" else Path(option or usual)

    @contextlib.contextmanager
    def file(self, ending: str, make: Callable[[Path], object], *sources: str | bytes | memoryview) -> Iterator[Path]:
        """The file that `make` writes, or wrote earlier from the same sources."""
        digest = hashlib.sha256()
        for source in (processor(), *sources):
            digest.update(hashlib.sha256(source.encode() if isinstance(source, str) else source).digest())
        name = digest.hexdigest() + ending
        if self.folder and (self.folder / name).exists():
            with contextlib.suppress(OSError):
                (self.folder / name).touch()
            yield self.folder / name
            return
        with tempfile.TemporaryDirectory() as scratch:
            make(Path(scratch, name))
            # A cache that cannot be written only costs time.
            with contextlib.suppress(OSError):
                self.keep(Path(scratch, name))
            yield Path(scratch, name)

    def read_state(self, name: str) -> bytes:
        """What an engine has learnt in earlier runs, such as its kernels' times. Empty if there is nothing."""
        with contextlib.suppress(OSError):
            return (self.folder / state_file(name)).read_bytes() if self.folder else b""
        return b""

    def write_state(self, name: str, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(OSError):
            Path(scratch, state_file(name)).write_bytes(content)
            self.keep(Path(scratch, state_file(name)))

    def keep(self, made: Path) -> None:
        if self.folder is None:
            return
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        partial = self.folder / f"{made.stem}.{os.getpid()}"
        shutil.copyfile(made, partial)
        partial.rename(self.folder / made.name)
        entries = [(path.stat(), path) for path in self.folder.iterdir() if ENTRY.fullmatch(path.name)]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > MOST_BYTES:
                path.unlink()
