"""Puts ONNX's own node tests through tests/helpers/node_cases.cpp, many in one process."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from support import ASSAY, HELPERS

NEWEST_IR_OF_ONNXRUNTIME = 13


def as_proto(data, value):
    if value.type.HasField("optional_type"):
        return numpy_helper.from_optional(data, value.name)
    if value.type.HasField("sequence_type"):
        return numpy_helper.from_list(data, value.name)
    return data if isinstance(data, onnx.TensorProto) else numpy_helper.from_array(np.asarray(data), value.name)


def save(case, opset):
    data = Path(case.name, "data")
    data.mkdir(parents=True)
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    if max(each.version for each in model.opset_import) <= opset:
        model.ir_version = min(model.ir_version, NEWEST_IR_OF_ONNXRUNTIME)
    onnx.save(model, data.with_name("model.onnx"))
    for index, (value, content) in enumerate(zip(model.graph.input, case.data_sets[0][0], strict=True)):
        (data / f"input_{index}.pb").write_bytes(as_proto(content, value).SerializeToString())


def results_of(task, opset, cases):
    """Each case with its result. Its files are in a folder of its name."""
    for case in cases:
        save(case, opset)
    # The library looks for its worker in the tree that its program lies in.
    Path("bin").mkdir()
    Path("lib").symlink_to(ASSAY.parent.parent / "lib")
    program = shutil.copy(HELPERS / "node_cases", "bin")
    done = subprocess.run(
        [program, task, str(opset), *(case.name for case in cases)], stdout=subprocess.PIPE, check=True
    )
    return list(zip(cases, map(json.loads, done.stdout.splitlines()), strict=True))
