"""The engine `python`: a class of the user's, as assay/engine.py describes it."""

from __future__ import annotations

import importlib
import inspect
import runpy
import sys
from pathlib import Path
from typing import Any

from assay.engine import Node
from assay.worker.arrays import Array, arrays_in
from assay.worker.backend import Backend, Options, Run, add_results
from assay.worker.wire import Failure, Message


def find_class(spelling: str) -> Any:
    source, _, name = spelling.rpartition(":")
    if source.endswith(".py") and Path(source).is_file():
        sys.path.insert(0, str(Path(source).resolve().parent))
        members = runpy.run_path(source, run_name=Path(source).stem)
    elif source and not source.endswith(".py"):
        members = vars(importlib.import_module(source))
    else:
        raise Failure("usage", f'there is no file or module in "{spelling}"; write FILE.py:CLASS or MODULE:CLASS')
    if name not in members:
        raise Failure("usage", f'{source} has no class "{name}"')
    return members[name]


def plain(name: str, attribute: Array | None) -> Any:
    """Of ONNX's own attributes, only those named `value` are tensors."""
    return attribute if attribute is None or name == "value" or attribute.ndim > 1 else attribute.tolist()


class UserClass(Backend):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.spelling = options["class"]
        make, arguments = find_class(self.spelling), {key: options[key] for key in options if key != "class"}
        try:
            inspect.signature(make).bind(**arguments)
        except TypeError as error:
            raise Failure("usage", f"the options do not fit {self.spelling}: {error}") from error
        self.engine = make(**arguments)
        if not hasattr(self.engine, "load") and not hasattr(self.engine, "compute"):
            raise Failure("usage", f"{self.spelling} has neither the method load nor compute")

    def describe(self, reply: Message) -> None:
        usual = {"name": type(self.engine).__name__, "version": "", "device": "CPU", "precision": ""}
        for key, fallback in usual.items():
            reply.add("title" if key == "name" else key, str(getattr(self.engine, key, "") or fallback))
        reply.add("library", self.spelling).add("ability", "alone")
        if not hasattr(self.engine, "load"):
            reply.add("ability", "kernels").add("operator", *getattr(self.engine, "operators", ()))

    def load(self, request: Message) -> Run:
        run: Run = self.engine.load(bytes(request.all("model")[0]))
        return run

    def compute(self, request: Message, reply: Message) -> None:
        tensors = arrays_in(request)
        first_input = int(request.text("attributes"))
        first_output = first_input + int(request.text("inputs"))
        arrays = [array for _, array in tensors]
        attributes = {name: plain(name, array) for name, array in tensors[:first_input]}
        opset = int(request.text("opset"))
        node = Node(request.text("node"), request.text("operator"), opset, attributes, arrays[first_output:])
        results = self.engine.compute(node, arrays[first_input:first_output])
        if results is None:
            raise Failure("refused", "it returned None")
        add_results(reply, [name for name, _ in tensors[first_output:]], results)


open_backend = UserClass
