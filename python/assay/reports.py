"""The commands' reports, whose members are the keys of their JSON.

`make docs` writes this file from the declarations in src/assay/cli/. Do not edit it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from assay import _report
from assay._report import Report as Report

Verdict = Literal["ok", "incomplete", "wrong"]
Severity = Literal["note", "warning", "error"]
Deployed = Literal["same-as-tapped", "within-rounding", "right-in-parts", "not-judged", "wrong"]
Sameness = Literal["same", "incomplete", "different"]
ChangeKind = Literal["interface", "opset", "removed", "added", "changed", "renamed", "rewired"]
CellStatus = Literal["not-tried", "unsupported", "right", "open", "wrong", "crashed"]
RemarkKind = Literal["declined", "unchecked", "failed"]
Mode = Literal["static", "dynamic", "int8-weights", "int4-weights"]
Method = Literal["minmax", "percentile", "entropy", "mse"]
Metric = Literal["top1", "cosine", "divergence", "agreement", "python", "map", "miou", "cer", "r2", "spectral_distance"]
Task = Literal["classification", "regression", "detection", "segmentation", "embedding", "text", "audio", "language"]
DamageCause = Literal[
    "rounding",
    "clipped-range",
    "wide-range",
    "outlier-channel",
    "shared-scale",
    "bias-overflow",
    "overflow",
    "underflow",
    "other",
]
Scenario = Literal["single", "offline", "server"]
Check = Literal["ok", "not-verified", "incomplete", "wrong"]
Standing = Literal["", "fastest", "tie", "slower"]


@dataclass(kw_only=True)
class TensorType:
    """A tensor, without its values."""

    name: str
    """The tensor's name."""
    dtype: str
    """The element type, or the description of a sequence."""
    shape: list[int] | None
    """Null for a sequence."""


@dataclass(kw_only=True)
class Engine:
    """An engine. All but its name is empty if it is missing."""

    name: str
    """As in `--engine`."""
    version: str
    """The version of its library."""
    device: str
    """What it computes on."""
    precision: str
    """The precision that it is held to."""
    library: str
    """Where it was found."""
    settings: str
    """What its results depend on, such as a compiler's pipeline."""
    host: str
    """The machine, if it is another."""


@dataclass(kw_only=True)
class Source:
    """Where a node comes from in the PyTorch program. What the model does not say is empty."""

    node: str = ""
    """The node."""
    module: str = ""
    """The module that made it."""
    file: str = ""
    """The innermost source file outside PyTorch."""
    line: int = 0
    """The line in that file."""


@dataclass(kw_only=True)
class Explanation:
    """A hypothesis that fits a wrong result."""

    kind: str
    """Its name, such as `gain`."""
    text: str
    """It in words, with the values."""


@dataclass(kw_only=True)
class Effect:
    """What a fault does to one of the model's outputs."""

    output: str
    """The output."""
    change: float | None
    """Its largest change."""
    rounding: float | None
    """How much rounding explains there."""
    text: str
    """The same in words."""


@dataclass(kw_only=True)
class ErrorMap:
    """Where the wrong values of a tensor lie. An axis is cut into at most 64 bins. A bin is a digit: 0 if all is
    right there, and up to 9 for the highest share of wrong values."""

    shape: list[int]
    """The tensor's shape."""
    axes: list[str]
    """The bins of each axis."""
    plane: list[str]
    """The rows of bins over the last two axes."""


@dataclass(kw_only=True)
class Finding:
    """One thing that a command has to tell."""

    rule: str
    """The name of its rule."""
    severity: Severity = "error"
    """Only an error makes the exit status 1."""
    nodes: list[str] = field(default_factory=list)
    """The nodes that it is about."""
    message: str
    """What was found."""
    details: list[str] = field(default_factory=list)
    """The evidence, a line each."""
    help: str = ""
    """A way out, or empty."""
    tensor: str = ""
    """The tensor that it is about."""
    sources: list[Source] = field(default_factory=list)
    """Where the nodes are in the PyTorch program."""
    explanations: list[Explanation] = field(default_factory=list)
    """Each hypothesis that fits."""
    effects: list[Effect] = field(default_factory=list)
    """What the fault does to the outputs."""
    map: ErrorMap | None = None
    """Where the wrong values lie."""
    optimizers: list[str] = field(default_factory=list)
    """The engine's optimisers at fault."""
    workaround: str = ""
    """An `--engine` value that avoids the fault."""
    reproducer: str = ""
    """A folder with a model that shows it."""
    reproducer_content: str = ""
    """A phrase on what that folder holds."""
    accepted: bool = False
    """True if the file of accepted findings has made it a note."""


@dataclass(kw_only=True)
class Unjudged:
    """A node or an output that was not judged."""

    name: str
    """Its name."""
    reason: str
    """Why not."""


@dataclass(kw_only=True)
class Score:
    """How far a node's result is from the reference's."""

    node: str
    """Its name."""
    score: float | None
    """Its worst value's error, in standard deviations."""


@dataclass(kw_only=True)
class Run:
    """One engine's results."""

    engine: Engine
    """What was judged."""
    spec: str
    """The engine, as it was given."""
    verdict: Verdict
    """Whether it computes the model correctly."""
    summary: str
    """The report's last line."""
    excused: bool
    """Whether all that was left unjudged is in the file of accepted findings."""
    findings: list[Finding]
    """Those on this engine."""
    nodes_judged: int
    """How many were judged on every sample, right or wrong."""
    unjudged_nodes: list[Unjudged]
    """The nodes that could not be judged."""
    exempt_nodes: list[Unjudged]
    """The nodes that are trusted, that no input can make run, or that the reference computed in the engine's
    place."""
    exercised_nodes: list[str]
    """The nodes that were judged on values of assay's own, since a sample left them idle."""
    groups_judged: int
    """The windows in which fusions were judged, over all samples."""
    groups_unjudged: int
    """The windows in which they could not be."""
    closest: Score | None
    """The right node with the highest score; null if all were exact."""
    bar: float
    """The score past which a value is wrong."""
    scores: list[Score]
    """Each node whose result was seen."""
    deployed: Deployed
    """What was found of the untouched model's outputs."""
    unjudged_outputs: list[Unjudged]
    """The outputs that could not be judged."""
    seconds: float
    """How long it took."""
    model: str = ""
    """The file, if there are several."""


@dataclass(kw_only=True, repr=False)
class VerifyReport(_report.VerifyReportBase):
    model: str
    """The file."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    nodes: int
    """The number of nodes, with those in subgraphs, and with functions inlined."""
    samples: list[str]
    """Each sample's name."""
    inputs: list[TensorType]
    """The tensors of the first sample."""
    runs: list[Run]
    """One for each `--engine`."""
    notes: list[Finding]
    """Findings that concern no one engine."""


@dataclass(kw_only=True)
class SymbolicType:
    """A tensor whose sizes may depend on those of the inputs."""

    name: str
    """The tensor's name."""
    dtype: str
    """The element type, or the description of a sequence."""
    shape: list[int | str | None] | None
    """Each size is a number, an expression such as `2*seq`, or null if it is not known."""


@dataclass(kw_only=True)
class Tally:
    """All the nodes of one operator."""

    op: str
    """The operator."""
    nodes: int
    """How many there are."""
    parameters: int
    """The parameters that they read."""
    flops: int
    """Their cost."""


@dataclass(kw_only=True)
class Alive(SymbolicType):
    """A tensor that is held at the peak."""

    bytes: int
    """Its size."""


@dataclass(kw_only=True)
class Peak:
    """The most memory that activations take at once."""

    bytes: int
    """How much."""
    node: str
    """The node that runs then."""
    alive: list[Alive]
    """The largest first."""
    unsized: int
    """How many tensors of unknown size are left out."""


@dataclass(kw_only=True)
class NodeView:
    """A node of `--node`."""

    name: str
    """Its name."""
    op: str
    """Its operator."""
    inputs: list[SymbolicType]
    """What it reads."""
    outputs: list[SymbolicType]
    """What it makes."""
    attributes: dict[str, str]
    """As text."""
    metadata: dict[str, str]
    """What the file says about it."""
    module: str
    """The PyTorch module that made it."""
    file: str
    """Its source file."""
    line: int
    """The line in that file."""
    flops: int | str | None
    """Its cost, as a number or an expression."""


@dataclass(kw_only=True)
class TensorView(SymbolicType):
    """A tensor of `--tensor`."""

    role: str
    """`input`, `weight`, `constant` or `activation`."""
    producer: str
    """The node that makes it."""
    readers: list[str]
    """The nodes that read it."""
    sample: str
    """The inputs that an activation's values come from."""
    first_values: list[str]
    """As text."""
    histogram: list[int]
    """Counts in equal steps from `min` to `max`."""
    min: float | None = None
    """The least finite value."""
    max: float | None = None
    """The greatest finite value."""
    mean: float | None = None
    """Of the finite values."""
    std: float | None = None
    """Their standard deviation."""
    zeros: int | None = None
    """How many values are zero."""
    nans: int | None = None
    """How many are NaN."""
    infinities: int | None = None
    """How many are infinite."""


@dataclass(kw_only=True, repr=False)
class InspectReport(Report):
    model: str
    """The file."""
    ir_version: int
    """The version of the file's format."""
    opsets: dict[str, int]
    """By domain; ONNX's own is `""`."""
    producer: str
    """The program that wrote it."""
    metadata: dict[str, str]
    """What the file says about the model."""
    inputs: list[SymbolicType]
    """The model's inputs."""
    outputs: list[SymbolicType]
    """The model's outputs."""
    nodes: int
    """With its functions inlined, and with those of subgraphs."""
    functions: int
    """How many it defines."""
    operators: list[Tally]
    """The most costly first."""
    parameters: int
    """How many it has."""
    parameters_by_type: dict[str, int]
    """The same for each element type."""
    weight_bytes: int
    """Their size."""
    tensors: int
    """How many the nodes make."""
    unknown_shapes: list[str]
    """Those whose shapes are not fully known."""
    sized_inputs: list[SymbolicType]
    """The inputs that `flops` and `peak` hold for."""
    flops: int
    """With a multiply-add as two."""
    symbolic_flops: int | str | None
    """The same in terms of the dynamic axes."""
    uncounted: list[str]
    """The nodes of unknown cost."""
    peak: Peak
    """The memory of the activations."""
    ir: list[str]
    """The lines of `--ir`."""
    shown_nodes: list[NodeView]
    """One for each `--node`."""
    shown_tensors: list[TensorView]
    """One for each `--tensor`."""
    written: str
    """The part that was cut out, if any. The whole report is then about it."""
    findings: list[Finding]
    """What was noticed on the way."""


@dataclass(kw_only=True)
class Target:
    """An engine that the model was checked for."""

    name: str
    """As in `--target`."""
    version: str
    """As asked for, or as installed, or else the newest that a table has."""
    asked: bool
    """Whether the installed engine answered, and no table."""
    source: str
    """What the answers rest on."""
    oldest_opset: int | None
    """Null for no limit."""
    newest_opset: int | None
    """Null for no limit."""
    ir_version: int | None
    """The newest that it reads; null for no limit."""


@dataclass(kw_only=True, repr=False)
class LintReport(Report):
    model: str
    """The file."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    nodes: int
    """How many it has."""
    opset: int
    """The opset of ONNX's own operators."""
    verdict: Verdict
    """`incomplete` if a target could not be had."""
    targets: list[Target]
    """One for each `--target`."""
    findings: list[Finding]
    """The worst first."""
    fixed: list[Finding]
    """The findings that `--fix` has repaired."""
    fixable: list[str]
    """The rules among the findings that have a repair."""
    written: str
    """The repaired model, or empty."""


@dataclass(kw_only=True)
class ComparedModel:
    """One of the two models."""

    model: str
    """The file."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    nodes: int
    """How many it has."""


@dataclass(kw_only=True)
class Change:
    """A difference in structure, from A to B."""

    kind: ChangeKind
    """What has changed."""
    op: str
    """The node's operator."""
    a: str
    """The node in A, or empty."""
    b: str
    """The node in B, or empty."""
    text: str
    """The change in words, where the rest does not tell it."""


@dataclass(kw_only=True, repr=False)
class DiffReport(Report):
    a: ComparedModel
    """The first model."""
    b: ComparedModel
    """The second."""
    samples: list[str]
    """Those that ran: none after the first with a difference that is not accepted."""
    verdict: Sameness
    """Whether they compute the same."""
    identical: bool
    """Whether the graphs differ only in names."""
    findings: list[Finding]
    """With nodes named as in A."""
    changes: list[Change]
    """What differs in structure."""
    seconds: float
    """How long it took."""


@dataclass(kw_only=True)
class Side:
    """One tensor of a pair. Its figures are missing where the shapes differ."""

    dtype: str
    """The element type, or the description of a sequence."""
    shape: list[int] | None
    """Null for a sequence."""
    mean: float | None = None
    """Of its finite values."""
    std: float | None = None
    """Their standard deviation."""
    min: float | None = None
    """The least of them."""
    max: float | None = None
    """The greatest of them."""
    nans: int | None = None
    """How many values are NaN."""


@dataclass(kw_only=True)
class Outlier:
    """A value outside the tolerance."""

    position: list[int]
    """Its index."""
    a: str
    """The value in A, as text."""
    b: str
    """The value in B, as text."""


@dataclass(kw_only=True)
class Outliers:
    """The values outside the tolerance."""

    count: int
    """How many there are."""
    share: float
    """Their share of all values."""
    worst: list[Outlier]
    """A few of them."""


@dataclass(kw_only=True)
class Bin:
    """Both ends are 0 for equal values, and null for errors that are not finite."""

    low: float | None
    """The least absolute error in it."""
    high: float | None
    """Its errors are below this."""
    count: int
    """How many there are."""


@dataclass(kw_only=True)
class TopK:
    """How far the largest values along the last axis are at the same positions."""

    k: int
    """How many of each row were compared."""
    rows: int
    """How many rows there are."""
    top_1: float
    """The share of the rows that have the same largest."""
    overlap: float
    """The share of the `k` largest that both have."""


@dataclass(kw_only=True)
class Pair:
    """Two tensors that stand for each other. Errors are over the places where both are finite, and are missing
    where the shapes differ."""

    name: str
    """The tensor's name."""
    agrees: bool
    """Whether the pair passes in its mode."""
    mode: str
    """The mode that was used: never `auto`, and also `custom` or `exact`."""
    rtol: float
    """The relative tolerance that was used."""
    atol: float
    """The absolute one."""
    a: Side
    """The expected tensor."""
    b: Side
    """The other."""
    max_abs_error: float | None = None
    """The largest absolute error."""
    mean_abs_error: float | None = None
    """The mean absolute error."""
    max_rel_error: float | None = None
    """The largest error relative to A."""
    mean_rel_error: float | None = None
    """The mean error relative to A."""
    max_ulps: float | None = None
    """The largest error in ULPs of the narrower type."""
    mean_ulps: float | None = None
    """The mean error in those ULPs."""
    error_std: float | None = None
    """The standard deviation of the differences."""
    cosine: float | None = None
    """The cosine similarity."""
    outliers: Outliers | None = None
    """The values outside the tolerance."""
    histogram: list[Bin] = field(default_factory=list)
    """The absolute errors, by powers of ten."""
    top_k: TopK | None = None
    """Null for integers, and for a last axis of 1."""


@dataclass(kw_only=True)
class Preprocessing:
    """How a tensor was made from a picture. Texts are spelt as the flags take them."""

    resize: str
    """Empty for a crop of what just covers the input."""
    pad: str
    """Empty unless there is a letterbox."""
    channel_order: str
    """`rgb`, `bgr`, `grey`, or `unknown` if the picture has too little colour."""
    channels_last: bool
    """The order of the values in memory."""
    orientation: str
    """`upright`, or how it is turned."""
    range: list[float]
    """What black and white became before they were normalised."""
    mean: str
    """What was then subtracted, or empty."""
    std: str
    """What that was divided by, or empty."""
    flags: str
    """The flags with which assay makes the same tensor."""


@dataclass(kw_only=True, repr=False)
class CompareReport(Report):
    a: str
    """The file or folder with the expected tensors."""
    b: str
    """The one that was compared with it."""
    verdict: Sameness
    """Whether all tensors agree."""
    tensors: list[Pair]
    """One for each pair."""
    preprocessing: Preprocessing | None = None
    """There if A is a picture that B was made from."""
    findings: list[Finding]
    """What differs, and what was not compared."""


@dataclass(kw_only=True)
class OutputSummary(TensorType):
    """An output. Its figures are null if it has no finite value."""

    min: float | None
    """The least finite value."""
    max: float | None
    """The greatest finite value."""
    mean: float | None
    """Of the finite values."""
    nans: int
    """How many values are NaN."""
    infinities: int
    """How many are infinite."""


@dataclass(kw_only=True)
class Sample(_report.SampleBase):
    """One run of the model. Of a scenario, it is the last step."""

    name: str
    """Where its inputs come from."""
    outputs: list[OutputSummary]
    """In the model's order."""
    saved_to: str | None
    """The file or folder that has them."""
    prompt: list[int] = field(default_factory=list)
    """Of a decoder: the tokens of its prefill."""
    tokens: list[int] = field(default_factory=list)
    """The best token after the prefill, and after each step."""
    text: str = ""
    """Both as text, up to the end of the text. Empty with no tokeniser."""


@dataclass(kw_only=True, repr=False)
class RunReport(_report.RunReportBase):
    engine: Engine
    """What ran the model."""
    samples: list[Sample]
    """Those that ran."""
    findings: list[Finding]
    """Those on the inputs and on the engine."""


@dataclass(kw_only=True)
class Cell:
    """One operator in one type."""

    op: str
    """The operator."""
    type: str
    """The element type."""
    status: CellStatus
    """The last of these that any of its cases has."""
    cases: dict[str, int]
    """A count for each status."""
    findings: list[int]
    """Indices into the report's findings."""
    refusal: str
    """The engine's first refusal, or empty."""
    open: str
    """Why a case that differs is no fault, or empty."""


@dataclass(kw_only=True, repr=False)
class ConformReport(Report):
    """The counts and the time are since the first call, if the run was resumed."""

    engine: Engine
    """What was tested."""
    spec: str
    """The engine, as it was given."""
    verdict: Verdict
    """`wrong` if there is a fault."""
    seed: int
    """The seed of the cases."""
    cases: int
    """How many were tried."""
    rounds: int
    """The whole rounds over all cells."""
    seconds: float
    """How long it took."""
    findings: list[Finding]
    """One for each fault, and then those on the engine itself."""
    cells: list[Cell]
    """The matrix."""
    without_cases: list[str]
    """The operators for which no cases are generated."""


@dataclass(kw_only=True)
class Arithmetic:
    """How one family of operators computes one type."""

    storage: str
    """What results are kept in."""
    factors: str
    """What products round their operands to."""
    accumulator: str
    """What running sums are kept in."""
    rounding: str
    """`nearest` or `toward-zero`."""
    winograd: int | None = None
    """The side of Winograd's output tile."""
    integer_points: bool = False
    """Whether its transforms interpolate at ±3."""


@dataclass(kw_only=True)
class Allowance:
    """By how much one operator may be off in one type, beyond rounding."""

    absolute: float
    """For any result."""
    relative: float
    """As a share of the result."""
    skips_quantizer: bool = False
    """Whether it may read its input unquantised."""


@dataclass(kw_only=True)
class Profile:
    """It has the keys of a profile file."""

    name: str
    """What reports call it."""
    storage: str
    """What results are kept in."""
    factors: str
    """What products round their operands to."""
    accumulator: str
    """What running sums are kept in."""
    rounding: str
    """`nearest` or `toward-zero`."""
    flush_to_zero: bool
    """Whether subnormal values become zero."""
    flush_float16: bool = False
    """The same for float16 alone."""
    saturate_at: float | None = None
    """What float16 gives in place of infinity."""
    requantize: str
    """`float`, `fixed-point` or `double-rounding`."""
    guard_bits: int | None = None
    """The bits that the requantiser keeps below the step."""
    integer_kernels: bool = False
    """Whether quantised nodes are computed in integers."""
    families: dict[str, dict[str, Arithmetic]]
    """Those that differ from the above, by family and type."""
    operators: dict[str, dict[str, Allowance]]
    """The approximated functions, by operator and type."""


@dataclass(kw_only=True)
class ProbedKernel:
    """One kernel in one type."""

    kernel: str
    """The operator, and its form."""
    type: str
    """The element type."""
    measured: bool
    """Whether the engine's own device computed it."""
    right: bool
    """Whether it is within the error bars of the profile."""


@dataclass(kw_only=True, repr=False)
class ProbeReport(Report):
    engine: Engine
    """What was measured."""
    spec: str
    """The engine, as it was given."""
    verdict: Verdict
    """`wrong` if a result fits no known design."""
    profile: Profile
    """What was found."""
    kernels: list[ProbedKernel]
    """What was tried."""
    findings: list[Finding]
    """The results that fit no design, and then each departure."""
    written: str
    """The profile's file, or empty."""
    seconds: float
    """How long it took."""


@dataclass(kw_only=True)
class Census:
    """The size of a model."""

    nodes: int
    """With its functions inlined, and with those of subgraphs."""
    weight_bytes: int
    """The size of its weights."""
    opset: int
    """The opset of ONNX's own operators."""
    operators: dict[str, int]
    """A count of nodes for each operator."""


@dataclass(kw_only=True)
class Remark:
    """A rewrite that was not applied."""

    kind: RemarkKind
    """The pass declined it, it cannot be checked, or it failed its check."""
    name: str
    """The pass."""
    node: str
    """Where it matched."""
    reason: str
    """Why, in words."""


@dataclass(kw_only=True, repr=False)
class OptimizeReport(Report):
    before: Census
    """The old model."""
    after: Census
    """The new model."""
    applied: dict[str, int]
    """A count of rewrites for each pass."""
    checked: int
    """How many rewrites were checked alone."""
    not_applied: list[Remark]
    """The rewrites that were left out."""
    verdict: Sameness | None
    """That of `diff` on the two models; null if they were not compared."""
    written: list[str]
    """The files that were written."""
    findings: list[Finding]
    """Those on the rewrites and on the comparison."""


@dataclass(kw_only=True)
class Repair:
    """One change to the model."""

    rules: list[str]
    """The repair rules, in the order in which they were applied."""
    engine: str
    """The engine or the target that needed it, as it was given."""
    nodes: list[str]
    """The nodes of each place; none if the whole model got another version."""
    places: int
    """How many places have it."""
    spared: int
    """How many other layers have the same operators, and were found right on inputs of assay's own."""
    text: str
    """What was changed."""
    reason: str
    """What was wrong."""


@dataclass(kw_only=True)
class RepairCheck:
    """What `verify` says of the result on one engine."""

    engine: Engine
    """What was judged."""
    spec: str
    """The engine, as it was given."""
    verdict: Verdict
    """Whether it computes the result correctly."""
    nodes_judged: int
    """How many were judged."""


@dataclass(kw_only=True)
class RepairCost:
    """The time of one run of the whole model."""

    engine: str
    """As it was given."""
    before_ms: float | None
    """Of the original; null if the engine failed on it."""
    after_ms: float | None
    """Of the result; null if the engine cannot be timed."""


@dataclass(kw_only=True)
class Restoration:
    """What a copy loses against its original. Shares are fractions."""

    metric: str
    """What the drops are measured in."""
    samples: int
    """How many they were measured on."""
    held_out: bool
    """Whether these samples did not steer the search."""
    drop_before: float | None
    """What the copy lost."""
    drop: float | None
    """What the result loses."""
    interval: list[float | None]
    """The ends of that drop's 95% interval."""
    budget: float
    """What may be lost."""


@dataclass(kw_only=True, repr=False)
class RepairReport(Report):
    model: str
    """The file."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    verdict: Verdict
    """Whether the result is right on each engine, and computes the same."""
    summary: str
    """The report's last line."""
    repairs: list[Repair]
    """What was changed, and why."""
    checks: list[RepairCheck]
    """One for each `--engine`."""
    other_sample: str | None
    """The sample of those checks that steered no repair."""
    compared: Sameness | None
    """The verdict of `diff` on the two models; null if they were not compared."""
    costs: list[RepairCost]
    """One for each `--engine`, if the model was repaired."""
    quality: Restoration | None
    """Null without `--like`."""
    written: list[str]
    """The files that were written."""
    findings: list[Finding]
    """Those on the result, and on what was not repaired."""
    seconds: float
    """How long it took."""


@dataclass(kw_only=True)
class KeptNode:
    """A node that stays in float32."""

    name: str
    """The node."""
    reason: str
    """`decoding`, `positions`, `overflow`, `accuracy`, or `untried` if no sample ran it."""


@dataclass(kw_only=True)
class Precision:
    """How a model was brought to 16 bits."""

    dtype: str
    """The 16-bit type."""
    nodes: int
    """How many are in that type."""
    kept: list[KeptNode]
    """The nodes that are not."""
    limited: list[str]
    """The constants that were brought into its range."""
    error: float | None
    """How far the worst output moves, as a fraction."""
    budget: float
    """How far it may move, as a fraction."""
    samples: list[str]
    """Those that this was measured on."""


@dataclass(kw_only=True, repr=False)
class ConvertReport(Report):
    """The keys from `before` on are there if the result is ONNX."""

    written: list[str]
    """The files that were written."""
    findings: list[Finding]
    """Those on the conversion."""
    verify: VerifyReport | None
    """The report on an engine's own file."""
    engine: Engine | None = None
    """What wrote a result that is not ONNX."""
    before: Census | None = None
    """The old model."""
    after: Census | None = None
    """The new model."""
    applied: dict[str, int] | None = None
    """A count of rewrites for each pass."""
    checked: int | None = None
    """How many rewrites were checked alone."""
    not_applied: list[Remark] = field(default_factory=list)
    """The rewrites that were left out."""
    verdict: Sameness | None = None
    """That of `diff` on the two models; null if they were not compared."""
    precision: Precision | None = None
    """Null unless the model went to 16 bits."""


@dataclass(kw_only=True)
class Calibration:
    """How the ranges were found."""

    samples: int
    """How many they rest on."""
    reused: bool
    """Whether they came from `--calibration`."""
    seconds: float
    """How long it took."""


@dataclass(kw_only=True)
class OutputDrop:
    """What one output, or a part of one, has lost."""

    name: str
    """The output."""
    metric: Metric
    """What its drop is measured in."""
    drop: float | None
    """What was lost."""
    interval: list[float | None]
    """The ends of the drop's 95% interval."""
    budget: float
    """What may be lost."""


@dataclass(kw_only=True)
class Accuracy:
    """Shares are fractions."""

    metric: Metric
    """What the drop is measured in."""
    samples: int
    """How many it was measured on."""
    before: float | None
    """The float model's score."""
    after: float | None
    """The quantised model's score."""
    drop: float | None
    """What was lost."""
    interval: list[float | None]
    """The ends of the drop's 95% interval."""
    budget: float
    """What may be lost."""
    plain_drop: float | None
    """The drop with nothing kept in float for accuracy."""
    held_out: bool
    """Whether these samples neither calibrated nor steered the search."""
    search_samples: int
    """How many steered the search."""
    outputs: list[OutputDrop]
    """Empty with a Python function as the metric."""


@dataclass(kw_only=True)
class WeightBytes:
    """The size of the weights."""

    before: int
    """In the float model."""
    after: int
    """In the quantised one."""


@dataclass(kw_only=True)
class MedianLatency:
    """The p50 of a run, in milliseconds."""

    before: float
    """Of the float model."""
    after: float
    """Of the quantised one."""


@dataclass(kw_only=True)
class InFloat:
    """A node that stays in float."""

    node: str
    """Its name."""
    op: str
    """Its operator."""
    reason: str
    """`accuracy`, `excluded`, `engine` or `unsupported`."""
    why: str
    """What is unsupported, or empty."""


@dataclass(kw_only=True)
class Sensitive:
    """What quantising one node costs."""

    node: str
    """Its name."""
    op: str
    """Its operator."""
    error: float | None
    """The outputs' relative error when it alone is quantised."""


@dataclass(kw_only=True, repr=False)
class QuantizeReport(Report):
    model: str
    """The float model."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    target: str
    """From `--target`."""
    engine: Engine
    """What measured."""
    spec: str
    """That engine, as for `--engine`."""
    mode: Mode
    """As it was chosen."""
    method: Method | None
    """As it was chosen. Only `static` has one."""
    reduced_range: bool
    """Whether the weights have 7 bits."""
    calibration: Calibration
    """How the ranges were found."""
    meets_budget: bool
    """Whether each drop is within its budget."""
    accuracy: Accuracy
    """What was lost."""
    weight_bytes: WeightBytes | None
    """Null if nothing was written."""
    latency_ms: MedianLatency | None
    """Null if the models were not timed."""
    verdict: Verdict | None
    """That of `verify` on the result, if it ran."""
    quantized: list[str]
    """The nodes that were quantised."""
    eight_bits: list[str]
    """With `int4-weights`, those of them that have 8 bits for accuracy."""
    equalized: list[str]
    """The nodes whose channels were evened out."""
    in_float: list[InFloat]
    """The nodes that stay in float."""
    sensitivity: list[Sensitive]
    """The most sensitive first. Empty unless the nodes were ranked."""
    written: list[str]
    """The files that were written, the model first."""
    findings: list[Finding]
    """Those on the data, the accuracy and the result."""
    seconds: float
    """How long it took."""


@dataclass(kw_only=True)
class WorstSample:
    """A sample that suffers. The answers are in a few words, or empty."""

    name: str
    """Its file, and its row there."""
    harm: float | None
    """What it loses against the first model, or for that against its label."""
    label: str
    """The right answer."""
    original: str
    """The first model's answer."""
    answer: str
    """This model's answer."""


@dataclass(kw_only=True)
class Damage:
    """What one layer of a copy does to the outputs, when it alone is put into the model."""

    nodes: list[str]
    """The layer's nodes, as the model calls them."""
    op: str
    """The operator of the first."""
    share: float
    """Its share of the damage of all layers."""
    cause: DamageCause | None
    """Null for all but the worst 16."""
    text: str
    """The cause in words, or empty."""


@dataclass(kw_only=True)
class Continuation:
    """What a language model writes after one prompt, with the best token each time."""

    prompt: str
    """Empty with no tokeniser."""
    text: str
    """What it writes. That of a copy ends a few tokens after it differs."""
    tokens: int
    """How many the first model wrote."""
    first_difference: int | None
    """The first token that is not the first model's, counted from 1."""


@dataclass(kw_only=True)
class EvaluatedModel:
    """One model on one engine. Figures are by the metric's name, the main one first. Shares are fractions."""

    path: str
    """The file."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    spec: str
    """The engine, as for `--engine`."""
    engine: Engine
    """What computed its answers."""
    metrics: dict[str, float | None]
    """Its scores."""
    intervals: dict[str, list[float | None]]
    """The ends of their 95% intervals."""
    drops: dict[str, float | None]
    """By how much each is worse than the first model's."""
    drop_intervals: dict[str, list[float | None]]
    """The ends of the drops' 95% intervals."""
    bytes: int
    """The size of its files."""
    p50_ms: float | None
    """The median time of a run; null if it was not timed."""
    worst_samples: list[WorstSample]
    """The worst first."""
    damage: list[Damage]
    """For a copy, its layers, the worst first."""
    continuation: Continuation | None
    """Null unless the model is a decoder."""
    damage_seconds: float
    """How long it took to rank them."""


@dataclass(kw_only=True, repr=False)
class EvaluateReport(Report):
    task: Task
    """What the model was taken to do."""
    reading: str
    """How its outputs were read."""
    samples: int
    """How many were measured."""
    labelled: bool
    """Whether they have labels. If not, the first model's answers stand in."""
    instability: dict[str, float]
    """How far each score of the first model moves when its inputs change in their last bits."""
    models: list[EvaluatedModel]
    """Each model on each engine, in the order given."""
    findings: list[Finding]
    """Those on the data and on the copies."""
    quality_seconds: float
    """How long it took to measure the quality."""
    seconds: float
    """How long all took."""


@dataclass(kw_only=True)
class Latency:
    """The times of single requests, in milliseconds."""

    p50: float | None
    """The median."""
    p90: float | None
    """The 90th percentile."""
    p99: float | None
    """The 99th percentile."""
    max: float | None
    """The longest."""
    mean: float | None
    """The mean."""


@dataclass(kw_only=True)
class Step:
    """A kernel of the engine's own graph."""

    kernel: str
    """The engine's name for it."""
    op: str
    """Its operator."""
    form: str
    """The implementation or the provider that ran it."""
    ms: float
    """Its time in one run."""
    nodes: list[str]
    """Your nodes in it."""


@dataclass(kw_only=True)
class TimedRun:
    """One row of `bench`. Its figures are null if it could not be timed."""

    engine: Engine
    """What was timed."""
    spec: str
    """The value for `--engine`."""
    model: str
    """The file."""
    shapes: str
    """The inputs' types and shapes, as text."""
    batch: int
    """The samples in one request."""
    streams: int
    """The requests that ran at once."""
    rate: float
    """Requests a second, or 0 for each after the last."""
    together: bool
    """Whether another model ran beside it."""
    verdict: Check
    """That of `verify` on the engine."""
    standing: Standing
    """Empty if it is not ranked."""
    slowdown: float | None
    """Its cost over that of the fastest, or if `together` over its own alone."""
    runs: int
    """How many were timed."""
    warm_up_runs: int
    """How many came before those."""
    backlog: int
    """The requests that still waited at the end."""
    latency_ms: Latency
    """The time of a request."""
    throughput: float | None
    """Samples a second."""
    first_token_ms: float | None
    """Of a decoder: the median time of its prefill."""
    tokens_per_s: float | None
    """Of a decoder: the tokens that its steps give in a second. Its latencies are those of the steps."""
    cpu_cores: float | None
    """The cores that it kept busy."""
    load_ms: float | None
    """The time to load the model."""
    first_result_ms: float | None
    """The time to the first result."""
    peak_memory_bytes: float | None
    """The most that the engine's process took."""
    spread: dict[str, list[float]] | None
    """For each of those ten figures, its lowest and its highest value."""
    series: dict[str, list[float]] | None
    """For each of them, its value in each round or start."""
    findings: list[Finding]
    """Those on this row."""
    profile: list[Step] = field(default_factory=list)
    """With `--profile`."""


@dataclass(kw_only=True)
class Party:
    """The memory of models that ran at the same time."""

    spec: str
    """The engine, as it was given."""
    bytes_apart: float
    """With a process for each model."""
    bytes_together: float | None
    """In one process; null if not known."""


@dataclass(kw_only=True, repr=False)
class BenchReport(Report):
    model: str
    """The file."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    scenario: Scenario
    """How requests arrived."""
    ranked_by: str
    """`p50`, `p99` or `throughput`."""
    rounds: int
    """The turns that each row had."""
    seconds: float
    """How long each row was timed."""
    machines: list[dict[str, Any]]
    """Where the engines ran."""
    runs: list[TimedRun]
    """One for each row."""
    parties: list[Party]
    """With `--with`, one for each engine."""
    findings: list[Finding]
    """Those on no one row."""


@dataclass(kw_only=True)
class Goal:
    """What was asked for. The rest is null."""

    p99_ms: float | None
    """From `--p99`."""
    throughput: float | None
    """From `--throughput`."""
    memory_bytes: float | None
    """From `--memory`."""


@dataclass(kw_only=True)
class Choice:
    """An engine with its settings."""

    engine: str
    """The engine's name."""
    spec: str
    """The value for `--engine`."""
    repaired_for: str | None
    """If it is set, this choice needs the model that `repair` writes for that `--engine`."""
    reasons: list[str]
    """Why it is ranked so, or was dropped."""
    run: TimedRun | None
    """Null if it was not measured."""


@dataclass(kw_only=True, repr=False)
class AdviseReport(Report):
    model: str
    """The file."""
    digest: str | None
    """Identifies the model's graph and weights; null if the file cannot be read."""
    kind: str
    """`transformer`, `convolutional`, `recurrent`, `classical` or `other`."""
    goal: Goal
    """What was asked for."""
    measured: bool
    """False if the advice follows from rules of thumb."""
    hardware: str
    """From `--hardware`."""
    machine: dict[str, Any] | None
    """Where it was measured."""
    meets_goal: bool | None
    """Null if nothing was measured."""
    best: Choice | None
    """Null if no engine can be advised."""
    runners_up: list[Choice]
    """The next best first."""
    dropped: list[Choice]
    """Those that were ruled out."""
    defaults: list[TimedRun]
    """The run of each engine with its defaults."""
    code: str
    """Python that runs the model with the best choice."""
    serving: str
    """How to serve it."""
    suggestions: list[str]
    """What else to try."""
    findings: list[Finding]
    """Those on no one run."""
    tried: int
    """How many settings were timed."""
    seconds: float
    """How long the search took."""


@dataclass(kw_only=True)
class Needs:
    """What one replica takes."""

    cpu_cores: float
    """The cores that it keeps busy."""
    memory_bytes: float
    """Its memory."""
    start_seconds: float
    """The time to load the model."""
    measured: bool
    """Whether these were measured on this engine."""


@dataclass(kw_only=True, repr=False)
class PackageReport(Report):
    name: str
    """Of the model and the service."""
    target: str
    """From `--for`."""
    written: str
    """The folder; empty if the verdict is `wrong`."""
    files: list[str]
    """What is in it."""
    spec: str
    """The engine, as for `--engine`."""
    engine: Engine
    """What serves the model."""
    verdict: Check
    """That of `verify` on the engine."""
    instances: int
    """The workers in each replica."""
    max_batch: int
    """The most samples in one run."""
    why_unbatched: str
    """Why requests are not batched, or empty."""
    needs: Needs
    """What a replica takes."""
    steps: list[str]
    """The commands that deploy it."""
    findings: list[Finding]
    """Those on the engine and on the package."""


@dataclass(kw_only=True)
class EngineAddition:
    """A further device of an engine, which is installed apart from it."""

    spec: str
    """As `--engine` takes it."""
    available: bool
    """Whether it started."""
    summary: str
    """What it is."""
    problem: str
    """Why it did not start, or empty."""
    help: str
    """How to get it."""


@dataclass(kw_only=True)
class EngineStatus(Engine):
    """Whether an engine works here."""

    available: bool
    """Whether it started."""
    devices: list[str]
    """Those that it offers."""
    summary: str
    """What it is."""
    problem: str
    """Why it did not start, or empty."""
    help: str
    """How to get it, or another version of it."""
    additions: list[EngineAddition]
    """Such as ONNX Runtime's plugin providers."""


@dataclass(kw_only=True, repr=False)
class EnginesReport(Report):
    engines: list[EngineStatus]
    """Each engine, or those of `--engine`."""


@dataclass(kw_only=True, repr=False)
class ManyReport(Report):
    """The report on several models."""

    verdict: Verdict
    """The worst of them all."""
    models: list[dict[str, Any]]
    """One for each model."""
    runs: list[Run]
    """One for each model and engine."""
