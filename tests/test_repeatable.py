"""One seed gives one report and the same files, on any number of threads."""

import re
import shutil
from pathlib import Path

import pytest

from support import report
from writers import CALLS, files_in, prepare

READERS = {
    "inspect": "inspect m.onnx",
    "lint": "lint m.onnx --target tensorrt",
    "diff": "diff m.onnx half.onnx --shape batch=300",
    "sim": "verify m.onnx --engine sim:precision=fp16 --shape batch=300",
    "compare": "compare x.npy x.npy",
}
TIMINGS = re.compile("seconds|speed")


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(each) for key, each in value.items() if not TIMINGS.search(key)}
    return [timeless(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", [name for name in CALLS | READERS if name != "package"])
def test_threads_change_nothing(name):
    prepare()
    report("convert", "m.onnx", "--to", "fp16", "-o", "half.onnx")
    results = []
    for threads in (1, 2, 7):
        shutil.rmtree("out")
        Path("out").mkdir()
        found = report(*(CALLS | READERS)[name].split(), "--threads", threads, status=None)
        assert "error" not in found
        # These two hold a report, with its timings.
        files = {path: content for path, content in files_in("out").items() if not re.search("/r[.]|state", path)}
        results.append((timeless(found), files))
    assert results[0] == results[1] == results[2]
