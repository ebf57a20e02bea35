"""Hatchling's hook: builds the program, and puts its installed tree into the wheel."""

import platform
import shutil
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

import builder


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        tree = builder.BUILD / "wheel"
        shutil.rmtree(tree, ignore_errors=True)
        builder.build()
        builder.install(tree, "--strip")
        build_data["shared_scripts"][str(tree / "bin" / "assay")] = "assay"
        for folder in ("include", "lib"):
            build_data["shared_data"][str(tree / folder)] = folder
        build_data["pure_python"] = False
        # The glibc is that of the sysroot in environment.yml, and of ONNX Runtime's own wheel.
        build_data["tag"] = f"py3-none-manylinux_2_28_{platform.machine()}"
