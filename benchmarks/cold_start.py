"""Times `make demo` in a fresh clone, with an empty home folder, so that no download or compilation is cached."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from common import ENVIRONMENT, ROOT, print_header, print_row

CACHE_VARIABLES = ("CCACHE_", "CONDA_", "MAMBA_", "MAKE", "XDG_")


def measure(_: Sequence[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "assay")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        environment = {key: value for key, value in ENVIRONMENT.items() if not key.startswith(CACHE_VARIABLES)}
        start = time.perf_counter()
        subprocess.run(
            ["make", "demo"], cwd=clone, env=environment | {"HOME": scratch}, check=True, capture_output=True
        )
        print_header("Cold start", "Command", "Time")
        print_row("`make demo`", f"{time.perf_counter() - start:.0f} s")
