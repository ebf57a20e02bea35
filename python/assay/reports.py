"""The commands' reports. docs/reference/json.md describes their members, and `data` has the whole JSON object."""

from __future__ import annotations

import types
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
Verdict = Literal["ok", "wrong", "incomplete"]
Sameness = Literal["same", "different", "incomplete"]


def read(kind: type[T], data: Any) -> T:
    """A value of that type, from its JSON. Keys that the type lacks are passed over."""
    made: Any = data
    if data is not None and get_origin(kind) is types.UnionType:
        made = read(get_args(kind)[0], data)
    elif data is not None and get_origin(kind) is list:
        made = [read(get_args(kind)[0], each) for each in data]
    elif data is not None and is_dataclass(kind):
        hints = get_type_hints(kind)
        known = {each.name: read(hints[each.name], data[each.name]) for each in fields(kind) if each.name in data}
        made = kind(**known)
    result: T = made
    return result


@dataclass(kw_only=True)
class Source:
    node: str = ""
    module: str = ""
    file: str = ""
    line: int = 0


@dataclass(kw_only=True)
class Explanation:
    kind: str
    text: str


@dataclass(kw_only=True)
class Effect:
    output: str
    change: float | None
    rounding: float | None
    text: str


@dataclass(kw_only=True)
class ErrorMap:
    shape: list[int]
    axes: list[str]
    plane: list[str]


@dataclass(kw_only=True)
class Finding:
    rule: str
    severity: Literal["error", "warning", "note"] = "error"
    nodes: list[str] = field(default_factory=list)
    message: str
    details: list[str] = field(default_factory=list)
    help: str = ""
    tensor: str = ""
    sources: list[Source] = field(default_factory=list)
    explanations: list[Explanation] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    map: ErrorMap | None = None
    optimizers: list[str] = field(default_factory=list)
    workaround: str = ""
    reproducer: str = ""
    accepted: bool = False


@dataclass(kw_only=True)
class Engine:
    name: str
    version: str
    device: str
    precision: str
    library: str
    settings: str
    host: str


@dataclass(kw_only=True)
class TensorType:
    name: str = ""
    dtype: str
    shape: list[int | str | None] | None


@dataclass(kw_only=True, repr=False)
class Report:
    """`print` shows it as the program would."""

    data: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    status: int = 0  # the program's exit status

    @property
    def ok(self) -> bool:
        return self.status == 0

    def __repr__(self) -> str:
        return self.text.rstrip()


@dataclass(kw_only=True)
class Unjudged:
    name: str
    reason: str


@dataclass(kw_only=True)
class Score:
    node: str
    score: float | None


@dataclass(kw_only=True)
class Run:
    engine: Engine
    spec: str
    verdict: Verdict
    findings: list[Finding]
    nodes_judged: int
    unjudged_nodes: list[Unjudged]
    unjudged_outputs: list[Unjudged]
    exempt_nodes: list[Unjudged]
    bar: float
    scores: list[Score]
    deployed: str
    seconds: float
    model: str = ""  # if there are several


@dataclass(kw_only=True, repr=False)
class VerifyReport(Report):
    nodes: int
    samples: list[str]
    inputs: list[TensorType]
    runs: list[Run]
    notes: list[Finding]

    @property
    def verdict(self) -> Verdict:
        """The worst of the runs'."""
        return max((run.verdict for run in self.runs), key=["ok", "incomplete", "wrong"].index)

    @property
    def findings(self) -> list[Finding]:
        return [finding for run in self.runs for finding in run.findings] + self.notes


@dataclass(kw_only=True, repr=False)
class ManyReport(Report):
    runs: list[Run]
    models: list[dict[str, Any]] = field(default_factory=list)


@dataclass(kw_only=True, repr=False)
class PackageReport(Report):
    name: str
    written: str  # the folder; empty if the engine is wrong
    files: list[str]
    steps: list[str]
    findings: list[Finding]


@dataclass(kw_only=True)
class Change:
    kind: str
    op: str
    a: str
    b: str
    text: str


@dataclass(kw_only=True, repr=False)
class DiffReport(Report):
    verdict: Sameness
    identical: bool
    findings: list[Finding]
    changes: list[Change]


@dataclass(kw_only=True)
class Pair:
    name: str
    agrees: bool
    mode: str
    rtol: float
    atol: float
    a: TensorType
    b: TensorType
    max_abs_error: float | None = None
    mean_abs_error: float | None = None
    max_rel_error: float | None = None
    mean_rel_error: float | None = None
    max_ulps: float | None = None
    mean_ulps: float | None = None
    error_std: float | None = None
    cosine: float | None = None


@dataclass(kw_only=True, repr=False)
class CompareReport(Report):
    verdict: Sameness
    tensors: list[Pair]
    findings: list[Finding]


@dataclass(kw_only=True)
class Sample:
    name: str
    saved_to: str
    outputs: list[TensorType]
    arrays: dict[str, Any] = field(default_factory=dict)  # NumPy's, by name, unless they were saved to `output`


@dataclass(kw_only=True, repr=False)
class RunReport(Report):
    engine: Engine
    findings: list[Finding]
    samples: list[Sample]

    @property
    def outputs(self) -> dict[str, Any]:
        """The first sample's arrays."""
        if not self.samples:
            raise LookupError(f"the model did not run:\n{self.text}")
        return self.samples[0].arrays


@dataclass(kw_only=True)
class Cell:
    op: str
    type: str
    status: str
    cases: dict[str, int]
    findings: list[int]


@dataclass(kw_only=True, repr=False)
class ConformReport(Report):
    engine: Engine
    verdict: Verdict
    cases: int
    rounds: int
    findings: list[Finding]
    cells: list[Cell]


@dataclass(kw_only=True)
class Census:
    nodes: int
    weight_bytes: int
    opset: int
    operators: dict[str, int]


@dataclass(kw_only=True)
class Remark:
    kind: Literal["declined", "unchecked", "failed"]
    name: str
    node: str
    reason: str


@dataclass(kw_only=True, repr=False)
class OptimizeReport(Report):
    before: Census
    after: Census
    applied: dict[str, int]
    checked: int
    not_applied: list[Remark]
    verdict: Sameness | None
    written: list[str]
    findings: list[Finding]


@dataclass(kw_only=True)
class Precision:
    dtype: str
    nodes: int
    kept: list[Unjudged]
    limited: list[str]
    error: float | None
    budget: float


@dataclass(kw_only=True, repr=False)
class ConvertReport(Report):
    written: list[str]
    findings: list[Finding]
    verify: VerifyReport | None  # of an engine's own file
    # Of a result in ONNX.
    before: Census | None = None
    after: Census | None = None
    verdict: Sameness | None = None
    precision: Precision | None = None


@dataclass(kw_only=True)
class EngineStatus(Engine):
    available: bool
    devices: list[str]
    summary: str
    problem: str
    help: str


@dataclass(kw_only=True, repr=False)
class EnginesReport(Report):
    engines: list[EngineStatus]


@dataclass(kw_only=True)
class Target:
    name: str
    version: str
    asked: bool
    source: str
    oldest_opset: int | None
    newest_opset: int | None
    ir_version: int | None


@dataclass(kw_only=True, repr=False)
class LintReport(Report):
    verdict: Verdict
    nodes: int
    opset: int
    targets: list[Target]
    findings: list[Finding]
    fixed: list[Finding]
    fixable: list[str]
    written: str


@dataclass(kw_only=True)
class Tally:
    op: str
    nodes: int
    parameters: int
    flops: int


@dataclass(kw_only=True)
class Alive(TensorType):
    bytes: int


@dataclass(kw_only=True)
class Peak:
    bytes: int
    node: str
    alive: list[Alive]
    unsized: int


@dataclass(kw_only=True)
class NodeView:
    name: str
    op: str
    inputs: list[TensorType]
    outputs: list[TensorType]
    attributes: dict[str, str]
    metadata: dict[str, str]
    module: str
    file: str
    line: int
    flops: int | str | None


@dataclass(kw_only=True)
class TensorView(TensorType):
    role: str
    producer: str
    readers: list[str]
    histogram: list[int]
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    zeros: int | None = None
    nans: int | None = None
    infinities: int | None = None


@dataclass(kw_only=True, repr=False)
class InspectReport(Report):
    ir_version: int
    opsets: dict[str, int]
    producer: str
    metadata: dict[str, str]
    inputs: list[TensorType]
    outputs: list[TensorType]
    nodes: int
    operators: list[Tally]
    parameters: int
    weight_bytes: int
    tensors: int
    unknown_shapes: list[str]
    sized_inputs: list[TensorType]
    flops: int
    symbolic_flops: int | str | None
    uncounted: list[str]
    peak: Peak
    ir: list[str]
    shown_nodes: list[NodeView]
    shown_tensors: list[TensorView]
    findings: list[Finding]
