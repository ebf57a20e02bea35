"""Runs the tests, or the fuzzers, on a build with sanitizers. That build stands in .venv/ for as long as they run."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from builder import BUILD, SANITIZERS, build, install
from provision import ROOT, run

VENV = ROOT / ".venv"


def options(logs: str) -> dict[str, str]:
    # The tests crash engines on purpose, and ask for more memory than there is.
    crashes = ":".join(f"handle_{name}=0" for name in ("segv", "sigbus", "sigfpe"))
    shared = f"log_path={logs}/report:allocator_may_return_null=1:{crashes}"
    return {
        # Without VNNI, QDQS8ToU8Transformer of ONNX Runtime 1.24 writes just past the inputs of a node that has no
        # zero point. Behind the default redzone of 16 bytes, that is the sanitizer's header of the next block.
        "ASAN_OPTIONS": f"{shared}:redzone=32",
        "UBSAN_OPTIONS": f"{shared}:print_stacktrace=1",
        # It cannot see how the engines' own threads wait for each other. The price: a race within memcpy is missed.
        "TSAN_OPTIONS": f"{shared}:ignore_noninstrumented_modules=1",
        "TBB_ENABLE_SANITIZERS": "1",  # Or OpenVINO's TBB loads a library with RTLD_DEEPBIND, which they refuse.
    }


def check(sanitizer: str, commands: Sequence[Sequence[str | Path]]) -> None:
    """Reports go to files, since one from a worker, or from a run that is meant to fail, may fail no test."""
    build(["all", "test_programs"], sanitizer)
    with tempfile.TemporaryDirectory() as logs:
        try:
            install(VENV, sanitizer=sanitizer)
            for command in commands:
                run(command, ASSAY_SANITIZER=sanitizer, **options(logs))
        finally:
            install(VENV)
            reports = [path.read_text() for path in sorted(Path(logs).iterdir())]
            reports = [each for each in reports if "SUMMARY" in each or "runtime error" in each]
            print(*reports, sep="\n", file=sys.stderr)
    if reports:
        sys.exit(f"error: the {sanitizer} sanitizer made {len(reports)} reports")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to pytest, or to fuzzing.py.")
    parser.add_argument("--only", choices=list(SANITIZERS))
    parser.add_argument("--fuzz", action="store_true")
    arguments, rest = parser.parse_known_args()
    if arguments.fuzz:
        check("address", [[VENV / "bin/python", "tests/fuzzing.py", *rest]])
        return
    for sanitizer in [arguments.only] if arguments.only else SANITIZERS:
        unit: list[str | Path] = [BUILD / sanitizer / "tests/assay_tests", "--gtest_brief=1"]
        check(sanitizer, [unit, [VENV / "bin/pytest", "-q", "--numprocesses", "auto", *rest]])


if __name__ == "__main__":
    main()
