"""Writes all that follows from `assay schema`: Python's functions and types, the viewer's types, and reference tables.

`make docs` runs it, and a test fails if a file is stale.
"""

from __future__ import annotations

from pathlib import Path

from generating import markdown, python, typescript
from generating.schema import ROOT, Schema, load


def generated_files(schema: Schema) -> dict[Path, str]:
    return python.files(schema) | typescript.files(schema) | markdown.files(schema)


if __name__ == "__main__":
    for path, content in generated_files(load(ROOT / ".venv/bin/assay")).items():
        # An unchanged file keeps its time, so that the viewer is not bundled again.
        if not path.exists() or path.read_text() != content:
            path.write_text(content)
