"""Builds assay with the toolchain in .toolchain/, and installs it under a prefix."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from provision import ENVIRONMENT, ROOT, TOOLCHAIN, provision, run

BUILD = ROOT / "build"

# With these, ccache serves every checkout, and works with precompiled headers.
CCACHE = {
    "CCACHE_BASEDIR": str(ROOT),
    "CCACHE_COMPILERCHECK": "content",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
}


SANITIZERS = {"address": "address,undefined", "thread": "thread"}


def configure(sanitizer: str) -> None:
    settings = {
        "CMAKE_C_COMPILER": ENVIRONMENT / "bin" / "gcc",
        "CMAKE_CXX_COMPILER": ENVIRONMENT / "bin" / "g++",
        "CMAKE_CXX_COMPILER_LAUNCHER": ENVIRONMENT / "bin" / "ccache",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-O1 -g1" if sanitizer else "-O2 -DNDEBUG",
        "CMAKE_LINKER_TYPE": "MOLD",
        "CMAKE_PREFIX_PATH": ENVIRONMENT,
        "CMAKE_INSTALL_MESSAGE": "NEVER",
        "ASSAY_TOOLCHAIN": TOOLCHAIN,
        "ASSAY_WERROR": "OFF" if sanitizer else "ON",
    }
    if sanitizer:
        settings["ASSAY_SANITIZE"] = SANITIZERS[sanitizer]
    folder = BUILD / sanitizer
    options = [f"-D{key}={value}" for key, value in settings.items()]
    stamp = folder / "configured.stamp"
    recipe = "\n".join([*options, (TOOLCHAIN / "environment.stamp").read_text()])
    if not stamp.exists() or stamp.read_text() != recipe:
        run(["cmake", "--fresh", "--log-level=WARNING", "-G", "Ninja", "-B", folder, *options], CXXFLAGS="", LDFLAGS="")
        stamp.write_text(recipe)


def build(targets: Sequence[str] = (), sanitizer: str = "") -> None:
    provision()
    configure(sanitizer)
    jobs = os.environ.get("JOBS") or str(len(os.sched_getaffinity(0)))
    run(["ninja", "-C", BUILD / sanitizer, "-j", jobs, *targets], **CCACHE)


def install(prefix: Path, *options: str, sanitizer: str = "") -> None:
    run(["cmake", "--install", BUILD / sanitizer, "--prefix", prefix.resolve(), *options])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="default: the program and its worker")
    parser.add_argument("--install", type=Path, metavar="PREFIX")
    arguments = parser.parse_args()
    build(arguments.targets)
    if arguments.install:
        install(arguments.install)


if __name__ == "__main__":
    main()
