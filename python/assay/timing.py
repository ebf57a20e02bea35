"""The reports of `bench` and `advise`. docs/reference/json.md describes their members."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from assay.reports import Engine, Finding, Report


@dataclass(kw_only=True)
class Latency:
    p50: float | None
    p90: float | None
    p99: float | None
    max: float | None
    mean: float | None


@dataclass(kw_only=True)
class Step:
    kernel: str
    op: str
    form: str
    ms: float
    nodes: list[str]


@dataclass(kw_only=True)
class TimedRun:
    engine: Engine
    spec: str
    model: str
    shapes: str
    batch: int
    streams: int
    rate: float
    together: bool
    verdict: Literal["ok", "wrong", "incomplete", "not-verified"]
    standing: Literal["fastest", "tie", "slower", ""]
    slowdown: float | None
    runs: int
    latency_ms: Latency
    throughput: float | None
    cpu_cores: float | None
    load_ms: float | None
    first_result_ms: float | None
    peak_memory_bytes: float | None
    spread: dict[str, list[float]] | None
    findings: list[Finding]
    profile: list[Step] = field(default_factory=list)


@dataclass(kw_only=True, repr=False)
class BenchReport(Report):
    scenario: str
    ranked_by: str
    machines: list[dict[str, Any]]
    runs: list[TimedRun]
    findings: list[Finding]


@dataclass(kw_only=True)
class Choice:
    engine: str
    spec: str
    reasons: list[str]
    run: TimedRun | None


@dataclass(kw_only=True, repr=False)
class AdviseReport(Report):
    kind: str
    measured: bool
    meets_goal: bool | None
    best: Choice | None
    runners_up: list[Choice]
    dropped: list[Choice]
    defaults: list[TimedRun]
    code: str
    serving: str
    suggestions: list[str]
    findings: list[Finding]
