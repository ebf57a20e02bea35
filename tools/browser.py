"""Finds or installs the Chromium that the viewer's tests and benchmark drive."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys

from playwright.sync_api import Browser, Playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")


def installed() -> str | None:
    return next(filter(None, map(shutil.which, NAMES)), None)


def launch(playwright: Playwright) -> Browser:
    """Playwright turns the browser's own traffic off. With these flags no name but localhost resolves, either."""
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    return playwright.chromium.launch(executable_path=installed(), args=flags)


def install() -> None:
    """Debian's build where that can be installed, and else Playwright's."""
    if not installed() and shutil.which("apt-get") and os.geteuid() == 0:
        print("Installing Chromium", flush=True)
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for words in (["update"], ["install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core"]):
            subprocess.run(["apt-get", "-qq", *words], env=quiet, stdout=subprocess.DEVNULL, check=False)
    if installed():
        return
    if subprocess.run(
        [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"], check=False
    ).returncode:
        sys.exit("error: the viewer's tests need Chromium; put it on the path")


if __name__ == "__main__":
    install()
