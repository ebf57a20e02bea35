"""Optimum's merged Whisper decoder, with no inputs given: a fault in each branch, and its smaller copies."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx

import control_flow
from common import errors, print_header, print_row, report_of, verify


def measure(_: Sequence[Path]) -> None:
    path = control_flow.model_path("whisper-tiny-merged")
    with tempfile.TemporaryDirectory() as scratch:
        print_header("A merged decoder", "Tanh for the last Erf in", "`verify` names", "`diff` names")
        other = Path(scratch, "other.onnx")
        for branch in ("then_branch", "else_branch"):
            model = onnx.load(path)
            choice = next(node for node in model.graph.node if node.op_type == "If")
            graph = next(each.g for each in choice.attribute if each.name == branch)
            next(node for node in reversed(graph.node) if node.op_type == "Erf").op_type = "Tanh"
            onnx.save(model, other)
            reports = (
                verify(path, "--engine", f"ort:model={other}"),
                report_of("diff", path, other, "--reproducers", ""),
            )
            print_row(
                branch, *(", ".join(node for each in errors(report) for node in each["nodes"]) for report in reports)
            )

        print_header("Its copies", "Command", "Size", "`verify` on it")
        for name, arguments in (("int8.onnx", ["quantize"]), ("fp16.onnx", ["convert", "--to", "fp16"])):
            report_of(arguments[0], path, *arguments[1:], "-o", copy := Path(scratch, name))
            print_row(
                f"`{' '.join(arguments)}`", f"{copy.stat().st_size / path.stat().st_size:.1%}", verify(copy)["verdict"]
            )
