"""Counts false alarms: what each tool says about an engine with nothing planted in it."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

import peer
from common import ASSAY, ENVIRONMENT, print_header, print_row, verify


def peer_alarms(model: Path) -> str:
    """Polygraphy compares ONNX Runtime's tensors with the true ones, which assay's reference gives in float64."""
    if any(node.op_type.startswith("Random") for node in onnx.load(model, load_external_data=False).graph.node):
        return "it is random"
    real = model.with_name("real.npz")
    with tempfile.TemporaryDirectory() as scratch:
        marked, saved = Path(scratch, "marked.onnx"), Path(scratch, "true.npz")
        onnx.save(peer.with_all_outputs(model), marked)
        command = [str(ASSAY), "run", str(marked), "--engine", "reference", "--inputs", str(real), "-o", str(saved)]
        subprocess.run(command, check=True, capture_output=True, env=ENVIRONMENT)
        true = dict(np.load(saved))
    return f"{len(peer.failing_tensors(peer.run_all_tensors(model, dict(np.load(real))), true))} of {len(true)}"


def measure(models: Sequence[Path]) -> None:
    columns = ("Nodes", "Generated", "All ones", "Real", "Unjudged", "Time (real)", "Polygraphy: tensors failed (real)")
    print_header("False alarms", "Model", *columns)
    for model in models:
        inputs: list[list[str | Path]] = [[], ["--range", "1,1"], ["--inputs", model.with_name("real.npz")]]
        runs = [verify(model, *arguments) for arguments in inputs]
        unjudged = sum(len(run["unjudged_nodes"]) + len(run["unjudged_outputs"]) for run in runs)
        alarms = [len(run["findings"]) for run in runs]
        seconds = f"{runs[-1]['seconds']:.1f} s"
        print_row(model.parent.name, runs[0]["nodes_judged"], *alarms, unjudged, seconds, peer_alarms(model))
