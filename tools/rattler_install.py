"""Installs a conda environment file into a folder, on a machine that has no conda."""

import asyncio
import os
import sys
from pathlib import Path

import rattler
import yaml


async def install(manifest: Path, prefix: Path) -> None:
    wanted = yaml.safe_load(manifest.read_text())
    channels = [channel for channel in wanted["channels"] if channel != "nodefaults"]
    records = await rattler.solve(channels, wanted["dependencies"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
    # rattler's threads may still call into Python while it shuts down, which aborts a finished installation.
    os._exit(0)
