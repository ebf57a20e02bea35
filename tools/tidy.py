"""Runs clang-tidy on every C++ file, skipping those that passed before with the same content, headers and flags."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from builder import BUILD
from provision import ENVIRONMENT, MANIFEST, ONNX, ROOT

# Shared by all checkouts, as ccache's is.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "assay", "clang-tidy")
PROJECT_INCLUDE = re.compile(r'^#include ["<]([^">]+\.h(?:pp)?)[">]', re.MULTILINE)


@cache
def included_by(file: Path) -> frozenset[Path]:
    """The file and the project's headers that it reaches. All the others are pinned."""
    names = PROJECT_INCLUDE.findall(file.read_text())
    bases = (ROOT / "src", ROOT, ROOT / "tests", ROOT / "include", file.parent)
    headers = [base / name for name in names for base in bases if (base / name).exists()]
    return frozenset({file}).union(*map(included_by, headers))


def flags_for_clang(command: str) -> list[str]:
    """Only what affects the meaning of the code. GCC's precompiled header is left out, so a missing include shows."""
    words = iter(shlex.split(command))
    flags = []
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-D", "-I", "-std=")):
            flags.append(word)
    compiler = next(ENVIRONMENT.glob("lib/gcc/*/*/include/c++")).parents[1]
    triple = compiler.parent.name
    system = [compiler / "include/c++", compiler / "include/c++" / triple, ENVIRONMENT / "include"]
    return [*flags, f"--sysroot={ENVIRONMENT / triple / 'sysroot'}", "-nostdinc++", *(f"-isystem{p}" for p in system)]


def check(entry: dict[str, str]) -> bool:
    file, flags = Path(entry["file"]), flags_for_clang(entry["command"])
    digest = hashlib.sha256(" ".join([ONNX, *flags]).replace(str(ROOT), "").encode())
    configs = [folder / ".clang-tidy" for folder in file.parents if folder.is_relative_to(ROOT)]
    for part in (MANIFEST, *filter(Path.exists, configs), *sorted(included_by(file))):
        digest.update(part.read_bytes())
    passed = CACHE / digest.hexdigest()
    if passed.exists():
        return True
    command = [str(ENVIRONMENT / "bin" / "clang-tidy"), "--quiet", str(file), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    passed.touch()
    return True


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(BUILD)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(check, entries)).count(False)
    print(f"clang-tidy: {failed} of {len(entries)} files have findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
