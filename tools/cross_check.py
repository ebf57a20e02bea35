"""Checks that every source compiles for aarch64. The libraries' headers are the host's, and nothing is linked."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from builder import BUILD
from provision import ENVIRONMENT, ONNX_SOURCES, ROOT, TEST_ENVIRONMENT

HEADERS = [f"-isystem{folder}" for folder in (ONNX_SOURCES, ENVIRONMENT / "include")]
COMPILER = [str(TEST_ENVIRONMENT / "bin" / "aarch64-conda-linux-gnu-g++"), *HEADERS]
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-Wno-psabi"]
HEADER = BUILD / "aarch64" / "precompiled.h"


def compiles(entry: dict[str, str]) -> bool:
    flags = [word for word in shlex.split(entry["command"]) if word.startswith(("-D", "-I", "-std="))]
    # Vector code is checked only as it is generated.
    has_vectors = "hwy/" in Path(entry["file"]).read_text()
    mode = ["-O1", "-c", "-o", os.devnull] if has_vectors else ["-fsyntax-only", "-include", str(HEADER)]
    return subprocess.run([*COMPILER, *WARNINGS, *flags, *mode, entry["file"]], check=False).returncode == 0


def main() -> int:
    HEADER.parent.mkdir(exist_ok=True)
    HEADER.write_text((ROOT / "src/assay/base/precompiled.h").read_text().replace("#pragma once", ""))
    subprocess.run([*COMPILER, "-std=c++23", "-DNDEBUG", "-x", "c++-header", HEADER], check=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entries = [entry for entry in entries if Path(entry["file"]).is_relative_to(ROOT / "src")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(compiles, entries)).count(False)
    print(f"aarch64: {failed} of {len(entries)} files do not compile")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
