"""What `assay conform` finds in ten minutes."""

import collections
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from common import ASSAY, print_header, print_row

STATUSES = ("right", "open", "wrong", "crashed", "unsupported")


def measure(_: Sequence[Path]) -> None:
    print_header("Conformance", "Engine", "Cases", *(f"Cells {status}" for status in STATUSES), "Faults")
    for engine in ("ort", "openvino:precision=f32"):
        command: list[str | Path] = [
            ASSAY,
            "conform",
            "--engine",
            engine,
            "--budget",
            "600",
            "--reproducers",
            "",
            "--json",
        ]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        cells = collections.Counter(cell["status"] for cell in report["cells"])
        name = f"{engine} {report['engine']['version']}"
        print_row(name, report["cases"], *(cells[status] for status in STATUSES), len(report["findings"]))
