"""What the benchmarks share: the zoo's place, running assay, and printing tables."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / "benchmarks" / ".cache"
ZOO = CACHE / "zoo"
ASSAY = ROOT / ".venv" / "bin" / "assay"

# Some machines hold OpenBLAS to an old instruction set with these. No peer is measured under them.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}


def without_verify_only(models: Sequence[Path]) -> list[Path]:
    """DETR and Piper are in the zoo to be verified as they are."""
    return [model for model in models if model.parent.name not in ("detr", "piper")]


def zoo_models(names: Sequence[str] = ()) -> list[Path]:
    return [ZOO / name / "model.onnx" for name in names] or sorted(ZOO.glob("[!.]*/model.onnx"))


def first_sample(model: Path, folder: Path) -> Path:
    """The model's real input at batch 1."""
    import numpy as np

    with np.load(model.with_name("real.npz")) as real:
        feeds: dict[str, Any] = {name: array[:1] if array.ndim > 1 else array for name, array in real.items()}
    np.savez(folder / "sample.npz", **feeds)
    return folder / "sample.npz"


def verify(model: Path, *arguments: str | Path, reproducers: str = "") -> dict[str, Any]:
    """The first run in the report of `assay verify`."""
    command = [ASSAY, "verify", model, "--json", "--reproducers", reproducers, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, check=False)
    if done.returncode == 2:
        raise RuntimeError(done.stderr)
    run: dict[str, Any] = json.loads(done.stdout)["runs"][0]
    return run


def report_of(*arguments: str | Path) -> Any:
    return json.loads(subprocess.run([ASSAY, *arguments, "--json"], capture_output=True, check=False).stdout)


def errors(run: dict[str, Any]) -> list[dict[str, Any]]:
    return [finding for finding in run["findings"] if finding["severity"] == "error"]


def print_header(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
