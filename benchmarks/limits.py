"""How soon a file past each limit is refused, with 2 GB of address space."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from common import ASSAY, print_header, print_row
from oversized import CASES


def measure(_: Sequence[Path]) -> None:
    print_header("Refusals", "Past the limit on", "Time", "Refused for that")
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            case.write()
            start = time.perf_counter()
            command = ["prlimit", f"--as={2 * 10**9}", str(ASSAY), *case.call.split()]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            print_row(name, f"{time.perf_counter() - start:.2f} s", case.words in done.stdout + done.stderr)
