"""What reports have beyond the keys of their JSON. A class `XBase` here is the base of the generated class `X`."""

from __future__ import annotations

import types
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin, get_type_hints

if TYPE_CHECKING:
    from assay.reports import Finding, Run, Sample, Verdict

T = TypeVar("T")


def read(kind: type[T], data: Any) -> T:
    """A value of that type, from its JSON. Keys that the type lacks are passed over."""
    made: Any = data
    if data is not None and get_origin(kind) is types.UnionType:
        made = read(get_args(kind)[0], data)
    elif data is not None and get_origin(kind) is list:
        made = [read(get_args(kind)[0], each) for each in data]
    elif data is not None and is_dataclass(kind):
        hints = hints_of(kind)
        known = {each.name: read(hints[each.name], data[each.name]) for each in fields(kind) if each.name in data}
        made = kind(**known)
    result: T = made
    return result


hints_of = cache(get_type_hints)


@dataclass(kw_only=True, repr=False)
class Report:
    """`print` shows it as the program would."""

    data: dict[str, Any] = field(default_factory=dict)  # the whole JSON object
    text: str = ""
    status: int = 0  # the program's exit status

    @property
    def ok(self) -> bool:
        return self.status == 0

    def __repr__(self) -> str:
        return self.text.rstrip()


class VerifyReportBase(Report):
    if TYPE_CHECKING:
        runs: list[Run]
        notes: list[Finding]

    @property
    def verdict(self) -> Verdict:
        """The worst of the runs'."""
        return max((run.verdict for run in self.runs), key=["ok", "incomplete", "wrong"].index)

    @property
    def findings(self) -> list[Finding]:
        return [finding for run in self.runs for finding in run.findings] + self.notes


@dataclass(kw_only=True)
class SampleBase:
    arrays: dict[str, Any] = field(default_factory=dict)  # NumPy's, by name, unless they were saved to `output`


class RunReportBase(Report):
    if TYPE_CHECKING:
        samples: list[Sample]

    @property
    def outputs(self) -> dict[str, Any]:
        """The first sample's arrays."""
        if not self.samples:
            raise LookupError(f"the model did not run:\n{self.text}")
        return self.samples[0].arrays
