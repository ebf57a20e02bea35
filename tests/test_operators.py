"""All of ONNX's own node tests: the reference's values and inferred shapes, and ONNX Runtime inside its bars."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import operator_table
from onnx_cases import results_of
from operator_cases.unjudged import NOT_CONVERTIBLE, REFUSED
from support import HELPERS, node_cases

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


# Their loss is the logarithm of a probability that rounds to one.
CANCELS = re.compile("test_sce_small_loss_float32_(sum|mean)(_expanded)?")

# Its inner nodes get nothing but empty tensors, whatever its input holds.
EMPTY = re.compile("test_unpack_empty_expanded")

# The bundled ONNX Runtime reads opsets up to this one. A newer model is converted, which tests the conversion too.
OPSET = 26
SHARES = 8

# The engine refuses these unless the machine has an American locale.
NEEDS_LOCALE = re.compile("test_strnormalizer_export_monday_.*")


def as_array(tensor):
    return numpy_helper.to_array(tensor) if isinstance(tensor, onnx.TensorProto) else np.asarray(tensor)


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


def check_inferred_shapes(case, inferred):
    assert inferred["conflicts"] == []
    for kind, stored in zip(inferred["types"], case.data_sets[0][1], strict=True):
        sizes = re.fullmatch(r"\w+\[([^.]*)\]", kind)
        if sizes and not isinstance(stored, list):
            dims = [size for size in sizes[1].split(",") if size]
            shape = as_array(stored).shape
            assert [int(size) if size.isdigit() else real for size, real in zip(dims, shape, strict=True)] == [*shape]


def check_saved(case, name):
    with np.load(Path(case.name, name)) as got:
        check_values(case, dict(got))


def check(case, result):
    name = case.name.removeprefix("test_")
    assert result.get("reference") == []
    check_saved(case, "out.npz")
    check_inferred_shapes(case, result["inferred"])
    assert ("verified" not in result) == (name in NOT_CONVERTIBLE.split())
    if "verified" not in result:
        (finding,) = result["converted"]["findings"]
        assert (finding["rule"], "other results" in str(finding)) == ("not-convertible", False)
        return
    if "converted" in result:
        check_saved(case, "older.npz")
    found = {each["rule"] for each in result["verified"]["findings"]} - {"first-nan", "first-infinity", "first-zeros"}
    if name in REFUSED.split():
        assert found == {"model-refused"}
    elif NEEDS_LOCALE.fullmatch(case.name):
        assert found <= {"model-refused"}
    elif OPEN_RESULTS.fullmatch(case.name) or EMPTY.fullmatch(case.name):
        assert found == {"node-not-judged"}
    elif CANCELS.fullmatch(case.name):
        assert found == {"lost-to-rounding"}
    else:
        assert found == ({"wrong-node"} if ENGINE_FAULTS.fullmatch(case.name) else set())
        assert result["verified"]["nodes_judged"] > 0


@pytest.mark.parametrize("share", range(SHARES))
def test_the_reference_gives_the_stored_outputs_and_its_bars_hold_onnxruntime(share):
    cases = [case for case in node_cases() if not NOT_FOR_INFERENCE.fullmatch(case.name)][share::SHARES]
    assert len(cases) > 2000 / SHARES
    failures = []
    for case, result in results_of("judge", OPSET, cases):
        try:
            check(case, result)
        except AssertionError as error:
            failures.append(f"{case.name}: {error}\n{result}")
    assert not failures, "\n\n".join(failures)


def test_the_table_of_operators_is_current_and_lacks_only_the_image_decoder():
    page = operator_table.page(HELPERS / "describe")
    assert operator_table.PAGE.read_text() == page, "run `make docs`"
    assert re.findall(r"\| (\w+) \|.*\*\*nothing", page) == ["ImageDecoder"]
