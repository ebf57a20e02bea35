"""Checks the file against PyTorch: on the example, at other sizes, and on values that take other branches."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch

from assay._files import scratch
from assay._program import Error, call
from assay._report import read
from assay.exporting.axes import Wish
from assay.exporting.example import Axis, Example
from assay.exporting.report import Step, place_of
from assay.exporting.watch import Course, Place, run
from assay.exporting.writer import Request, Written
from assay.reports import Finding, InspectReport, Source

# Sizes that are tried beyond the nearest stay within this many times the example's, or else below the second.
MOST_GROWTH, ALWAYS_SMALL = 8, 600

BRANCH_HELP = "a trace holds one path; write the branch with torch.where or torch.cond"


def source_at(place: Place) -> Source:
    return Source(file=place[0], line=place[1])


def decision_at(place: Place) -> str:
    where = place_of(source_at(place))
    return f"the code decides by a tensor's values at {where}, and the file keeps the example's outcome"


def frozen_help(size: int | None = None) -> str:
    help = "the code uses that size as a Python number, as len() and loops do; use x.shape[i] as it is, or -1"
    return help + (
        "; PyTorch may also take a size of 1 for a constant, so give an example with 2 or more" * (size == 1)
    )


class Checks:
    def __init__(self, request: Request, written: Written, path: Path, content: InspectReport, first: Course) -> None:
        self.model, self.example, self.request, self.written = request.model, request.example, request, written
        self.path, self.content, self.first = path, content, first
        self.findings: list[Finding] = []
        self.agreed: list[str] = []
        self.largest_error = 0.0
        own = [each.name for each in content.inputs]
        # torch.export keeps every input, under names of its own.
        is_in_order = request.dynamo and len(own) == len(request.names)
        self.names = dict(zip(request.names, own, strict=True)) if is_in_order else request.names
        shapes = {each.name: each.shape or [] for each in content.inputs}
        self.declared = {leaf: shapes[name] for leaf, name in self.names.items() if name in shapes}

    def feeds(self, example: Example) -> dict[str, Any]:
        return {self.names[leaf]: torch.as_tensor(example.leaves[leaf]) for leaf in self.declared}

    def step(self, earlier: list[Finding]) -> Step:
        self.check_interface()
        fault = self.difference_on(self.example, self.first, "the example")
        if fault:
            self.findings.append(fault)
        elif self.agreed:
            self.check_sizes()
            self.check_decisions()
        findings = earlier + self.findings
        if errors := [each for each in findings if each.severity == "error"]:
            return Step("PyTorch to ONNX", "wrong", errors[0].message, findings)
        is_whole = not any(each.rule.endswith("-not-judged") for each in findings)
        summary = (
            f"the same on {', '.join(self.agreed)}; rounding of {self.largest_error:.1g}"
            if self.agreed
            else "not compared"
        )
        return Step("PyTorch to ONNX", "ok" if is_whole else "incomplete", summary, findings)

    def check_interface(self) -> None:
        for leaf in self.example.tensors():
            if leaf not in self.declared:
                message = f'the file has no input "{self.names[leaf]}", since the trace did not use it'
                self.findings.append(
                    Finding(
                        rule="unused-input",
                        severity="warning",
                        message=message,
                        tensor=self.names[leaf],
                        help="its value may have been stored as a constant",
                    )
                )
        for (leaf, axis), wish in self.request.wishes.items():
            if wish.is_firm and leaf in self.declared and isinstance(size := self.declared[leaf][axis], int):
                message = f'axis {axis} of "{self.names[leaf]}" was to be dynamic, but the file fixes it at {size}'
                self.findings.append(
                    Finding(rule="frozen-axis", message=message, tensor=self.names[leaf], help=frozen_help(size))
                )

    def try_running(self, example: Example) -> Course | None:
        try:
            return run(self.model, example)
        except Exception:  # The module may refuse these inputs in any way.
            return None

    def judge(self, example: Example, course: Course) -> dict[str, Any]:
        names = [each.name for each in self.content.outputs]
        with scratch() as files:
            flags = {
                "inputs": files.tensors(self.feeds(example)),
                "trace": course.save_trace(files.folder) if course.records else None,
            }
            flags["outputs"] = files.tensors(dict(zip(names, course.outputs, strict=True)), "outputs")
            report: dict[str, Any] = call("check-export", [self.path], flags, files.folder)[0]
            return report

    def not_judged(self, message: str, *details: str, rule: str = "output-not-judged") -> None:
        help = "compare the outputs yourself, with assay.run and assay.assert_close"
        self.findings.append(Finding(rule=rule, severity="warning", message=message, details=[*details], help=help))

    def difference_on(self, example: Example, course: Course, title: str) -> Finding | None:
        try:
            if len(course.outputs) != len(self.content.outputs):
                raise Error(
                    f"the module returns {len(course.outputs)} values, and the file {len(self.content.outputs)}"
                )
            report = self.judge(example, course)
            if report["verdict"] == "different":
                return read(
                    Finding,
                    (self.judge(example, run(self.model, example, records=True))["findings"] or report["findings"])[0],
                )
        except Error as error:
            self.not_judged(f"the file could not be compared with PyTorch on {title}", error.message)
            return None
        self.findings += [each for each in read(list[Finding], report["findings"]) if each not in self.findings]
        if report["verdict"] == "same":
            self.agreed.append(title)
            self.largest_error = max(self.largest_error, report["largest_error"] or 0)
        return None

    def dynamic_axes(self) -> dict[str, list[Axis]]:
        axes: dict[str, list[Axis]] = {}
        for leaf, shape in self.declared.items():
            for axis, size in enumerate(shape):
                if isinstance(size, str):
                    axes.setdefault(size, []).append((leaf, axis))
        return axes

    def sums(self) -> dict[str, list[str]]:
        """The axes that are the sum of two others, by their names or in the example, as a cache's mask is."""
        axes = self.dynamic_axes()
        sizes = {name: self.example.size(own[0]) for name, own in axes.items() if "batch" not in name and own[0][1] > 0}
        found = {
            whole: [a, b]
            for a, b in itertools.combinations(sizes, 2)
            for whole in sizes.keys() - {a, b}
            if sizes[whole] == sizes[a] + sizes[b]
        }
        return found | {name: terms for name in axes if len(terms := re.split(r"\s*\+\s*", name)) > 1}

    def examples_at(self, name: str, size: int) -> Iterator[Example]:
        """Other axes may have to change too: those of a sum that this one is part of, and those of its size."""
        axes, terms = self.dynamic_axes(), self.sums()
        own = self.example.size(axes[name][0])
        term = max(terms.get(name, [name]), key=lambda each: self.example.size(axes[each][0]) if each in axes else 0)
        sums = [axis for other in axes if other == term or term in terms.get(other, ()) for axis in axes[other]]
        alike = [axis for other in axes.values() for axis in other if self.example.size(axis) == own]
        for group in dict.fromkeys(
            map(
                frozenset,
                (axes[name] + sums, [each for each in alike if each[1] == axes[name][0][1]] + sums, alike + sums),
            )
        ):
            sizes = {axis: self.example.size(axis) + size - own for axis in group}
            if min(sizes.values()) >= min(size, 1):
                yield self.example.resized(sizes)

    def check_at(self, name: str, sizes: Iterable[int]) -> bool | None:
        """At the first size that PyTorch takes: whether the file is right. None if it takes none."""
        axis = self.dynamic_axes()[name][0]
        own, wish = self.example.size(axis), self.request.wishes.get(axis, Wish(name))
        for size in (size for size in sizes if (size == 0 or wish.low <= size <= wish.high) and size != own):
            for example in self.examples_at(name, size):
                if (course := self.try_running(example)) is None:
                    continue
                if fault := self.difference_on(example, course, f"{name}={size}"):
                    self.blame_size(fault, course, f"{name}={size}", own)
                return fault is None
        return None

    def blame_size(self, fault: Finding, course: Course, title: str, own: int) -> None:
        fault.details.insert(0, fault.message)
        if place := course.fork_from(self.first):
            fault.rule, fault.sources = "baked-branch", [source_at(place)]
            fault.message = f"at {title} PyTorch takes another path, and the file keeps to the example's"
            fault.help = f"{BRANCH_HELP}, or limit the axis with torch.export.Dim"
        else:
            fault.rule, fault.help = "frozen-axis", frozen_help(own)
            fault.message = f"the file is right at the example's size of {own}, and wrong at {title}"
        self.findings.append(fault)

    def check_sizes(self) -> None:
        for name, axes in self.dynamic_axes().items():
            own = self.example.size(axes[0])
            # A model may need sizes that divide evenly, and the example may have the largest.
            is_right = self.check_at(name, filter(None, [own + 1, own + 32, 2 * own, own - 1, own // 2]))
            if is_right is None and not re.search("[-+*/]", name):
                self.not_judged(
                    f"the axis {name} was checked only at {own}",
                    "PyTorch refuses each other size that was tried",
                    rule="axis-not-judged",
                )
            if is_right and name.startswith("past"):  # A prefill has an empty cache.
                is_right = self.check_at(name, [0]) is not False
            low, high = self.written.ranges.get(axes[0], (0, float("inf")))
            further = [1.0, low - 1 if low > 2 else 0, high + 1, 4 * own if self.written.lost else 0]
            for size in further:
                if (
                    is_right
                    and 0 < size <= max(MOST_GROWTH * own, ALWAYS_SMALL)
                    and f"{name}={size:.0f}" not in self.agreed
                ):
                    is_right = self.check_at(name, [int(size)]) is not False

    def check_decisions(self) -> None:
        def lost_in(course: Course) -> list[tuple[Place, str]]:
            return [decision for decision in course.decisions if decision[0] in self.written.lost]

        taken = lost_in(self.first)
        for example in self.example.other_values() if taken else ():
            course = self.try_running(example)
            turned = [
                own[0] for own, other in zip(taken, lost_in(course) if course else (), strict=False) if own != other
            ]
            if course and turned and (fault := self.difference_on(example, course, "other values")):
                fault.details.insert(0, f"on other values, {fault.message}")
                fault.message = decision_at(turned[0])
                fault.rule, fault.sources, fault.help = "baked-branch", [source_at(turned[0])], BRANCH_HELP
                self.findings.append(fault)
                return
        self.agreed = list(dict.fromkeys(self.agreed))
        if sources := [source_at(place) for place in dict.fromkeys(place for place, _ in taken)]:
            message = decision_at(taken[0][0])
            details = ["no input that was tried shows a difference"]
            self.findings.append(
                Finding(
                    rule="baked-branch",
                    severity="warning",
                    message=message,
                    details=details,
                    sources=sources,
                    help=BRANCH_HELP,
                )
            )
