"""An engine is one folder, and the rest of the code asks its descriptor."""

import re
import subprocess
import sys

import numpy as np
import pytest

from assay.worker import wire
from support import DIGITS, ROOT, assay, normal, report

FOLDERS = [
    folder
    for place in ("src/assay/engines", "worker/engines")
    for folder in (ROOT / place).iterdir()
    if (folder / "descriptor.cpp").exists()
]
NAMES = {folder.name for folder in FOLDERS}

# These words also name an option, a metric, a target of `package` or a key of a report.
HOMONYMS = {"dump", "kserve", "plugin", "python", "reference"}


def compares_a_name(line):
    """A comparison may take the name from a list or a variable, so a distinct name may not be a literal at all."""
    is_comparison = re.search(r"[=!]=|\b(contains|find|starts_with|startswith)\(| in [({\[]", line)
    is_about_an_engine = re.search(r"\b(name|engine\w*)\b", line)
    words = set(re.findall(r'"(\w+)[":]' if is_comparison else r'"(\w+)"', line)) & NAMES
    return bool(words - HOMONYMS or (words and is_about_an_engine and is_comparison))


@pytest.mark.parametrize(
    ("line", "compares"),
    [
        ('if (spec.name == "ort") return;', True),
        ('constexpr std::array kThreaded{"tvm", "iree"};', True),
        ('if (target.starts_with("tensorrt:")) return;', True),
        ('return "kserve" != row.engine.name;', True),
        ('if hello.text("engine") in ("python", "plugin"):', True),
        ('if (options.target == "kserve") return;', False),
        ('const std::string given = spec.take("python");', False),
        ('"assay bench model.onnx --engine ort"', False),
    ],
)
def test_a_comparison_is_told_from_a_mention(line, compares):
    assert compares_a_name(line) == compares


def test_no_code_outside_an_engines_folder_compares_its_name():
    files = [
        path
        for place in ("src", "worker", "python/assay/worker")
        for path in (ROOT / place).rglob("*")
        if path.suffix in (".h", ".cpp", ".py") and not any(map(path.resolve().is_relative_to, FOLDERS))
    ]
    assert len(files) > 300
    found = {
        str(path.relative_to(ROOT))
        for path in files
        for line in path.read_text().splitlines()
        if compares_a_name(re.sub(r"(^|\s)(//|# ).*", "", line))
    }
    assert found == set()


def test_each_folder_is_an_engine_and_is_documented():
    listed = [engine["name"] for engine in report("engines")["engines"]]
    assert listed[0] == "ort"
    assert sorted(listed) == sorted(folder.name for folder in FOLDERS)
    rows = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/reference/engines.md").read_text(), re.M)
    assert set(listed) <= set(re.findall(r"`(\w+)`", " ".join(rows)))


@pytest.mark.parametrize(
    "command",
    [
        ["bench"],
        ["advise"],
        ["advise", "--hardware", "arm"],
        ["serve", "--port", "0"],
        ["quantize", "--mode", "int8-weights"],
        ["package", "--for", "docker"],
        ["conform"],
    ],
    ids=" ".join,
)
def test_an_engine_that_runs_no_model_is_refused(command, tmp_path):
    np.savez("saved.npz", logits=normal(1, 10))
    model = [] if command == ["conform"] else [DIGITS]
    done = assay(*command, *model, "--engine", "dump:path=saved.npz", status=2)
    assert "the engine dump runs no model, so it cannot" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["saved.npz"]


def test_the_package_starts_an_engine_as_a_module():
    """This is how a worker is started on another machine."""
    command = [sys.executable, "-m", "assay.worker", "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        channel = wire.Channel(worker.stdout.fileno(), worker.stdin.fileno())
        channel.send(1, wire.Message("hello").add("protocol", wire.PROTOCOL).add("engine", "iree"))
        _, reply = channel.receive()
    assert (reply.kind, reply.text("title").lower()) == ("ok", "iree")
