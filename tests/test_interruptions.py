"""However a command ends, what it writes is whole or absent, and no process stays.

Only SIGKILL may leave a temporary file, under a hidden name.
"""

import itertools
import os
import re
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from support import ASSAY, wait_for
from writers import CALLS, files_in, prepare


@pytest.fixture(autouse=True)
def _own_temporary_folder(monkeypatch):
    prepare()
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").resolve()))


def survivors():
    """The processes whose working folder is this one. Their shared memory is anonymous, and goes with them."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if int(process.name) != os.getpid() and (process / "cwd").readlink() == Path.cwd():
                found.append(process.name)
        except OSError:
            continue
    return found


def by_output():
    """Each output's files and how they end. A model and its data are one output, and so is a folder."""
    outputs = {}
    for each in Path("out").iterdir():
        name = "model" if each.name.startswith("m.") else each.name
        files = files_in(each) if each.is_dir() else {each.name: each.read_bytes()}
        outputs.setdefault(name, {}).update({file: content[-2:] for file, content in files.items()})
    return outputs


def start_afresh():
    shutil.rmtree("out")
    Path("out").mkdir()


@pytest.mark.parametrize("name", CALLS)
def test_a_signal_at_any_moment(name):
    command = [ASSAY, *CALLS[name].split()]
    start = time.monotonic()
    assert subprocess.run(command, capture_output=True, check=False).returncode in (0, 1)
    took, whole = time.monotonic() - start, by_output()
    assert whole

    def is_writing():
        return any(Path("out").iterdir()) or any(Path("tmp").iterdir())

    # Writing takes a small part of the time, so the last tries wait for its first sign.
    endings = itertools.cycle([signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
    for ending, share in zip(endings, [0.1, 0.4, 0.7, 0.9, None, None, None], strict=False):
        start_afresh()
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, process_group=0
        ) as process:
            time.sleep(took * (share or 0))
            while share is None and not is_writing() and process.poll() is None:
                pass
            if process.returncode is None:
                os.killpg(process.pid, ending) if ending == signal.SIGINT else process.send_signal(ending)
        wait_for(lambda: not survivors())
        if ending == signal.SIGKILL:
            for draft in list(Path().rglob(".assay-*")):
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
        assert list(Path().rglob(".assay-*")) == []
        assert list(Path("tmp").iterdir()) == []
        assert by_output().items() <= whole.items()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_a_draft_that_holds_files(ending, request):
    # A test that runs in the background would hand on a signal that it ignores.
    request.addfinalizer(partial(signal.signal, ending, signal.signal(ending, signal.SIG_DFL)))
    command = [ASSAY, "package", "m.onnx", "--for", "docker", "-o", "out/package"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, process_group=0) as process:
        while not any(Path("out").glob(".assay-*/assay/bin/assay")):
            assert process.poll() is None
        os.killpg(process.pid, ending)
    assert (process.returncode, list(Path("out").iterdir())) == (-ending, [])


def on_a_small_disk(options, command):
    """In a private view of the file system. It lists what is there afterwards."""
    script = f"""mount -t tmpfs -o size=16k none out && echo old > out/old && {options} || exit 99
        "$@"; status=$?; echo "left: $(ls -A out | xargs)"; exit $status"""
    wrapper = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, "sh", ASSAY]
    done = subprocess.run([*wrapper, *command.split()], capture_output=True, text=True, check=False)
    assert done.returncode != 99, done.stderr
    return done


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("trouble", "words", "status"),
    [
        ("head -c 12288 /dev/zero >> out/old", "No space left on device", 3),
        ("mount -o remount,ro,bind out", "Read-only file system", 2),
    ],
    ids=["full", "read-only"],
)
def test_a_disk_that_takes_nothing(name, trouble, words, status):
    done = on_a_small_disk(trouble, CALLS[name])
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr
    assert re.search(r"left: (.*)", done.stdout)[1] == "old"
    assert list(Path("tmp").iterdir()) == []
    wait_for(lambda: not survivors())
