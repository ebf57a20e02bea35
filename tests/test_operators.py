"""All of ONNX's own node tests: the reference's values and inferred shapes, and ONNX Runtime inside its bars."""

import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import operator_table
from support import HELPERS, assay, node_cases, rules, verify

# The exceptions that docs/reference/operators.md lists.
NOT_FOR_INFERENCE = re.compile("test_(image_decoder|adagrad|adam|momentum|nesterov_momentum|gradient_of).*")
STORED_DRAWS = re.compile("test_(bernoulli.*|training_dropout(_default|_default_mask|_mask)?)")
# One stored value is the other side of a near tie.
ONE_OTHER_VALUE = re.compile("test_dynamicquantizelinear_expanded")
# Its last windows reach past the end by one of five places, which it counts as padding. ONNX Runtime and ONNX 1.22's
# test of that name do not, and the operator's text is unchanged.
COUNTS_OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

# Where ONNX Runtime 1.30 is wrong.
ENGINE_FAULTS = re.compile(
    # For a causally masked score it gives the lowest float, where ONNX has -inf.
    "test_attention_4d_with_past_and_present_qk_matmul_bias_[34]d_mask_causal"
    # It pads for SAME as if the kernel were not dilated.
    "|test_averagepool_1d_dilations_same_(lower|upper)"
)

# They cast floats that the type cannot hold, for which ONNX gives no result. Only the others are compared.
OPEN_RESULTS = re.compile("test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?")


CASES = [case for case in node_cases() if not NOT_FOR_INFERENCE.fullmatch(case.name)]


def as_array(tensor):
    return numpy_helper.to_array(tensor) if isinstance(tensor, onnx.TensorProto) else np.asarray(tensor)


def as_proto(data, value):
    if value.type.HasField("optional_type"):
        return numpy_helper.from_optional(data, value.name)
    if value.type.HasField("sequence_type"):
        return numpy_helper.from_list(data, value.name)
    return data if isinstance(data, onnx.TensorProto) else numpy_helper.from_array(np.asarray(data), value.name)


def save(case):
    onnx.save(case.model, "model.onnx")
    Path("data").mkdir()
    for index, (value, data) in enumerate(zip(case.model.graph.input, case.data_sets[0][0], strict=True)):
        Path(f"data/input_{index}.pb").write_bytes(as_proto(data, value).SerializeToString())


def for_onnxruntime(case):
    """The bundled one reads opsets up to 26. A newer model is converted, which tests the conversion too."""
    if max(opset.version for opset in case.model.opset_import) <= 26:
        case.model.ir_version = min(case.model.ir_version, 13)
        onnx.save(case.model, "model.onnx")
        return "model.onnx"
    done = assay("convert", "model.onnx", "--opset", 26, "--inputs", "data", "-o", "older.onnx", status=None)
    assert done.returncode in (0, 3), done.stdout + done.stderr
    assert "other results" not in done.stdout, done.stdout
    if done.returncode == 3:
        return "model.onnx"
    assay("run", "older.onnx", "--engine", "reference", "--inputs", "data", "-o", "out.npz")
    with np.load("out.npz") as got:
        check_values(case, dict(got))
    return "older.onnx"


def stored_tensors(case):
    for value, stored in zip(case.model.graph.output, case.data_sets[0][1], strict=True):
        if isinstance(stored, list):
            yield from ((f"{value.name}[{index}]", as_array(item)) for index, item in enumerate(stored))
        elif stored is not None:
            yield value.name, as_array(stored)


def check_values(case, got):
    stored = dict(stored_tensors(case))
    assert {name: tensor.shape for name, tensor in got.items()} == {name: want.shape for name, want in stored.items()}
    if STORED_DRAWS.fullmatch(case.name):
        return
    name = next(iter(stored), None)
    if OPEN_RESULTS.fullmatch(case.name):
        x, limits = as_array(case.data_sets[0][0][0]), ml_dtypes.iinfo(stored[name].dtype)
        fits = (x >= limits.min) & (x <= limits.max)
        got, stored = {name: got[name][fits]}, {name: stored[name][fits]}
    if case.name == COUNTS_OVERHANG:
        gains = np.append(np.ones(8), 5 / 4)
        stored[name] = stored[name] * np.einsum("i,j,k", gains, gains, gains)
    if ONE_OTHER_VALUE.fullmatch(case.name):
        assert np.sum(got.pop(name) != stored.pop(name).astype(float)) == 1
    for name, want in stored.items():
        if got[name].dtype.kind == "f":
            # The stored values were themselves computed in the model's type.
            slack = 1.6e-2 if want.dtype == ml_dtypes.bfloat16 else {1: 0, 2: 2e-3}.get(want.itemsize, 1e-6)
            slack *= max(1, np.abs(want[np.isfinite(want)]).max(initial=0))
            np.testing.assert_allclose(got[name], want.astype(float), rtol=case.rtol, atol=slack)
        else:
            np.testing.assert_array_equal(
                got[name], want.astype(got[name].dtype.kind if want.dtype == object else got[name].dtype)
            )


def check_inferred_shapes(case):
    done = subprocess.run([HELPERS / "describe", "model.onnx"], capture_output=True, text=True, check=True)
    assert not done.stderr
    for inferred, stored in zip(done.stdout.splitlines()[1:], case.data_sets[0][1], strict=True):
        sizes = re.fullmatch(r"\w+\[([^.]*)\]", inferred)
        if sizes and not isinstance(stored, list):
            dims = [size for size in sizes[1].split(",") if size]
            shape = as_array(stored).shape
            assert [int(size) if size.isdigit() else real for size, real in zip(dims, shape, strict=True)] == [*shape]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_reference_gives_the_stored_outputs_and_its_bars_hold_onnxruntime(case):
    save(case)
    assay("run", "model.onnx", "--engine", "reference", "--inputs", "data", "-o", "out.npz")
    with np.load("out.npz") as got:
        check_values(case, dict(got))
    check_inferred_shapes(case)

    run = verify(for_onnxruntime(case), "--inputs", "data", "--reproducers", "", status=None)
    found = {rule for _, rule, _ in rules(run)} - {"model-refused", "first-nan", "first-infinity", "first-zeros"}
    if OPEN_RESULTS.fullmatch(case.name):
        found -= {"node-not-judged"}
    assert found == ({"wrong-node"} if ENGINE_FAULTS.fullmatch(case.name) else set()), run["findings"]


def test_the_table_of_operators_is_current_and_lacks_only_the_image_decoder():
    page = operator_table.page(HELPERS / "describe")
    assert operator_table.PAGE.read_text() == page, "run `make docs`"
    assert re.findall(r"\| (\w+) \|.*\*\*nothing", page) == ["ImageDecoder"]
