"""assay says whether an inference engine computes an ONNX model correctly. The work is done by its program."""

from importlib import metadata
from pathlib import Path

__all__ = ["__version__", "program"]

_DISTRIBUTION = "onnx-assay"

__version__ = metadata.version(_DISTRIBUTION)


def program() -> Path:
    """The `assay` program that was installed with this package, whether or not it is on the path."""
    for file in metadata.files(_DISTRIBUTION) or ():
        if file.parts[-2:] == ("bin", "assay"):
            return Path(str(file.locate())).resolve()
    raise FileNotFoundError(f"the assay program is missing; install {_DISTRIBUTION} again")
