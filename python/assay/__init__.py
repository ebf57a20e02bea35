"""assay says whether an inference engine computes an ONNX model correctly. The work is done by its program."""

from pathlib import Path

from assay.engine import Kernels, Node, Runtime

__all__ = ["Kernels", "Node", "Runtime", "program"]


def program() -> Path:
    """The `assay` program that was installed with this package, whether or not it is on the path."""
    # The package lies under the prefix that it was installed into, except in a checkout, which has its own.
    for folder in Path(__file__).parents:
        for prefix in (folder, folder / ".venv"):
            if (prefix / "lib/assay/assay-worker").exists():
                return prefix / "bin/assay"
    raise FileNotFoundError("the assay program is missing; install onnx-assay again")
