"""What an export found, step by step."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from assay.reports import Finding, Source, Verdict, VerifyReport


def printable(untrusted: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in untrusted)


def place_of(source: Source) -> str:
    line = f"{Path(source.file).name}:{source.line}" if source.file else ""
    return f"{source.module} ({line})" if source.module and line else source.module or line


def text_of(finding: Finding) -> str:
    lines = [f"{finding.severity}[{finding.rule}]: {finding.message}", *finding.details]
    lines += [f"fits:   {each.text}" for each in finding.explanations]
    lines += [f"effect: {each.text}" for each in finding.effects[:3]]
    lines += [f"from:   {place}" for place in map(place_of, finding.sources[:3]) if place]
    lines += [f"help:   {finding.help}"] if finding.help else []
    lines += [f"        {finding.reproducer}/ has a model that shows it"] if finding.reproducer else []
    return "\n  ".join(map(printable, lines))


@dataclass
class Step:
    name: str  # "PyTorch to ONNX", "lint", "ONNX to openvino"
    verdict: Verdict
    summary: str
    findings: list[Finding]


@dataclass(repr=False)
class ExportReport:
    path: Path
    opset: int | None = None  # that of the file; None if PyTorch wrote none
    steps: list[Step] = field(default_factory=list)
    verify: VerifyReport | None = None  # on the engines

    @property
    def findings(self) -> list[Finding]:
        return [finding for step in self.steps for finding in step.findings]

    @property
    def parts_at(self) -> str | None:
        """The first step that is wrong."""
        return next((step.name for step in self.steps if step.verdict == "wrong"), None)

    @property
    def verdict(self) -> Verdict:
        return max((step.verdict for step in self.steps), key=["ok", "incomplete", "wrong"].index)

    @property
    def ok(self) -> bool:
        return self.verdict == "ok"

    def __repr__(self) -> str:
        width = max(len(step.name) for step in self.steps)
        heading = f"wrote {self.path}, with opset {self.opset}" if self.opset else f"{self.path} was not written"
        table = [printable(f"  {step.name:{width}}  {step.verdict:10}  {step.summary}") for step in self.steps]
        ending = {
            "ok": "ok: each step is right",
            "incomplete": "incomplete: nothing is known to be wrong, but not all was checked",
            "wrong": f'wrong: first at the step "{self.parts_at}"',
        }
        return "\n\n".join(
            ["\n".join([printable(heading), *table]), *map(text_of, self.findings), ending[self.verdict]]
        )


class ExportError(Exception):
    """A step is wrong. A file that PyTorch wrote is kept, to be looked into."""

    def __init__(self, report: ExportReport) -> None:
        super().__init__(report)
        self.report = report


class ExportWarning(UserWarning):
    """A finding that does not make an export wrong."""
