"""Temporary folders, named as those of the program are."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".assay-", dir=within, ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()
