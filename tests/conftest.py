import getpass
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from browser import launch
from support import TEST_TOOLS, VULKAN_DRIVER, free_port, wait_for
from viewing import serving, settle

# Run by root, sshd wants a user and a folder of its own. It gets them in a private view of the file system.
AS_ROOT = 'mount --bind passwd /etc/passwd && mount -t tmpfs none /var && mkdir -m 755 /var/empty && exec "$@"'


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Reproducers land in the working folder, and an active environment could hold another ONNX Runtime."""
    monkeypatch.chdir(tmp_path)
    # Measured profiles and compiled shaders serve all the tests of one run, and stay out of the user's own cache.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("VK_ICD_FILENAMES", str(VULKAN_DRIVER))
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """A real one on loopback. Gives the client's configuration, in which it is the host `board`."""
    folder = tmp_path_factory.mktemp("ssh")
    for key in ("host", "user"):
        subprocess.run([TEST_TOOLS / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    sanitizing = [f"{k}={v}" for k, v in os.environ.items() if k.endswith(("SAN_OPTIONS", "_ENABLE_SANITIZERS"))]
    (folder / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        f"PidFile {folder}/pid\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"SetEnv HOME={folder} {' '.join(sanitizing)}\n"
    )
    (folder / "known").write_text("* " + (folder / "host.pub").read_text())
    (folder / "client").write_text(
        f"Host board\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nIdentityFile {folder}/user\n"
        f"IdentitiesOnly yes\nUserKnownHostsFile {folder}/known\n"
    )
    (folder / "passwd").write_text(Path("/etc/passwd").read_text() + "sshd:x:65534:65534::/:/bin/false\n")
    wrapper = ["unshare", "--mount", "sh", "-c", AS_ROOT, "sh"] if os.geteuid() == 0 else []
    with subprocess.Popen([*wrapper, TEST_TOOLS / "sshd", "-D", "-e", "-f", folder / "server"], cwd=folder) as server:
        try:
            wait_for((folder / "pid").exists)
            yield folder / "client"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(chromium):
    """Opens an address, or a file. No page may fail, or ask for anything from elsewhere."""
    context = chromium.new_context(viewport={"width": 1440, "height": 900})
    trouble = []

    def go(where, is_drawn=True, **media):
        url = where if "://" in str(where) else Path(where).resolve().as_uri()
        page = context.new_page()
        own = ("blob:", "data:", url.partition("#")[0])
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.on("console", lambda message: "Security Policy" in message.text and trouble.append(message.text))
        page.emulate_media(**media)
        page.goto(url)
        if is_drawn:
            page.wait_for_selector(".stage[aria-busy=false]")
        return settle(page)

    yield go
    context.close()
    assert trouble == []


@pytest.fixture
def view(visit):
    """The page of `assay view` with these arguments."""
    with ExitStack() as servers:
        yield lambda *arguments, **options: visit(servers.enter_context(serving(*arguments)).url, **options)


@pytest.fixture
def board(sshd, monkeypatch):
    """An engine's options for that host."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{TEST_TOOLS}")
    return f"host=board,ssh_config={sshd}"
