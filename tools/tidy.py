"""Runs clang-tidy on all C++ code, skipping what passed before with the same content, headers and flags.

Most of its time goes into headers, so the files of a folder that the build compiles in units are checked as one.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from builder import BUILD
from provision import ENVIRONMENT, MANIFEST, ONNX, ROOT

# Shared by all checkouts, as ccache's is.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "assay", "clang-tidy")
PROJECT_INCLUDE = re.compile(r'^#include ["<]([^">]+\.h(?:pp)?)[">]', re.MULTILINE)

Job = tuple[list[Path], tuple[str, ...]]  # files that are checked together, and their flags


@cache
def included_by(file: Path) -> frozenset[Path]:
    """The file and the project's headers that it reaches. All the others are pinned."""
    names = PROJECT_INCLUDE.findall(file.read_text())
    bases = (ROOT / "src", ROOT, ROOT / "tests", ROOT / "include", file.parent)
    headers = [base / name for name in names for base in bases if (base / name).exists()]
    return frozenset({file}).union(*map(included_by, headers))


def flags_for_clang(command: str) -> tuple[str, ...]:
    """Only what affects the meaning of the code."""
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
    return (*flags, f"--sysroot={ENVIRONMENT / triple / 'sysroot'}", "-nostdinc++", *(f"-isystem{p}" for p in system))


def find_jobs() -> list[Job]:
    alone: list[Job] = []
    folders: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file, flags = Path(entry["file"]), flags_for_clang(entry["command"])
        if not file.is_relative_to(BUILD):
            alone.append(([file], flags))
        elif file.parent.name == "Unity":
            for member in map(Path, re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE)):
                folders[member.parent, flags].append(member)
    return [(sorted(files), flags) for (_, flags), files in folders.items()] + alone


def check(job: Job) -> bool:
    files, flags = job
    digest = hashlib.sha256(" ".join([ONNX, *flags]).replace(str(ROOT), "").encode())
    configs = [folder / ".clang-tidy" for folder in files[0].parents if folder.is_relative_to(ROOT)]
    for part in (MANIFEST, *filter(Path.exists, configs), *sorted(frozenset().union(*map(included_by, files)))):
        digest.update(part.read_bytes())
    passed = CACHE / digest.hexdigest()
    if passed.exists():
        return True
    others = [f"-include{file}" for file in files[:-1]]
    command = [str(ENVIRONMENT / "bin" / "clang-tidy"), "--quiet", str(files[-1]), "--", *flags, *others]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    passed.touch()
    return True


def main() -> int:
    """The arguments, if any, are the folders or files to check."""
    CACHE.mkdir(parents=True, exist_ok=True)
    wanted = [Path(argument).resolve() for argument in sys.argv[1:]] or [ROOT]
    jobs = [job for job in find_jobs() if any(file.is_relative_to(place) for file in job[0] for place in wanted)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(check, jobs)).count(False)
    print(f"clang-tidy: {failed} of {len(jobs)} folders and files have findings")
    return 1 if failed or not jobs else 0


if __name__ == "__main__":
    sys.exit(main())
