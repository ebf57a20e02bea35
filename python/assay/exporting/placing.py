"""Puts an exported model in its place, under the rule that the program has for all that it writes."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from assay._program import Error, call
from assay._scratch import scratch_folder


def require_free(path: Path, side_files: Sequence[str]) -> None:
    """Raises Error if the model, or the files of these names beside it, would replace what another model needs."""
    with scratch_folder() as scratch:
        try:
            call("claim-model", [path, *(path.parent / name for name in side_files)], {}, scratch)
        except Error as error:
            raise Error(error.message, "export into a folder of its own", error.cause) from None


def move_model(folder: Path, path: Path) -> None:
    """Moves all that the folder holds beside `path`, and the model itself last."""
    side_files = [file.name for file in folder.iterdir() if file.name != path.name]
    require_free(path, side_files)
    for name in (*side_files, path.name):
        if (path.parent / name).exists():
            shutil.copymode(path.parent / name, folder / name)
        (folder / name).replace(path.parent / name)
