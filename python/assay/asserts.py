"""Assertions for pytest, whose message is the whole report."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assay._call import Names
from assay._files import Inputs, Model, Tensors
from assay._options import CompareOptions, VerifyOptions
from assay.commands import compare, verify
from assay.reports import CompareReport, VerifyReport

if TYPE_CHECKING:
    from typing import Unpack


def assert_close(actual: Tensors, expected: Tensors, **options: Unpack[CompareOptions]) -> CompareReport:
    """The arguments are in the order of `torch.testing.assert_close`. A tensor that only one side has fails too."""
    __tracebackhide__ = True
    report = compare(expected, actual, **options)
    if not report.ok:
        raise AssertionError(f"the tensors are not close; A is the expected one\n{report}")
    return report


def assert_verified(
    model: Model, engine: Names = (), inputs: Inputs | None = None, **options: Unpack[VerifyOptions]
) -> VerifyReport:
    """It fails too if an engine is missing, or if a node could not be judged."""
    __tracebackhide__ = True
    report = verify(model, engine, inputs, **options)
    if not report.ok:
        raise AssertionError(f"the verdict is {report.verdict}\n{report}")
    return report
