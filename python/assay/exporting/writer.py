"""Has PyTorch write the file."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from assay._scratch import scratch_folder
from assay.exporting import axes
from assay.exporting.example import Axis, Example, names_of, signature_of
from assay.exporting.placing import move_model
from assay.exporting.state import preserved
from assay.exporting.watch import Place


@dataclass
class Request:
    """The arguments of `torch.onnx.export`, with the dynamic axes in the spelling that its exporter takes."""

    model: torch.nn.Module
    example: Example
    dynamo: bool
    names: dict[int, str]  # of the example's leaves that become inputs
    wishes: dict[Axis, axes.Wish]
    options: dict[str, Any]

    @staticmethod
    def of(model: torch.nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any], options: dict[str, Any]) -> Request:
        dynamo, by_axes, by_shapes = options["dynamo"], options.pop("dynamic_axes"), options.pop("dynamic_shapes")
        if by_axes and by_shapes:
            raise ValueError("give dynamic_axes or dynamic_shapes, and not both")
        # The inputs are in the order that PyTorch's exporters give them.
        if by_axes or not dynamo:
            order = {name: place for place, name in enumerate(signature_of(model).parameters)}
            kwargs = dict(sorted(kwargs.items(), key=lambda item: order.get(item[0], len(order))))
        example = Example.of(args, kwargs)
        # The older exporter makes an input of a number too.
        kinds = torch.Tensor if dynamo else (torch.Tensor, int, float)
        counted = [index for index, leaf in enumerate(example.leaves) if isinstance(leaf, kinds)]
        names = names_of(model, example, options["input_names"] or (), counted)
        outputs = options["output_names"] or ()
        wishes = axes.from_dynamic_axes(by_axes or {}, example, names, outputs)
        wishes |= axes.from_dynamic_shapes(by_shapes, model, example, names)
        if dynamo:
            options["dynamic_shapes"] = axes.as_dynamic_shapes(wishes, model, example) if by_axes else by_shapes
        else:
            options["input_names"] = list(names.values())
            options["dynamic_axes"] = {name: own for name, own in (by_axes or {}).items() if name in outputs}
            options["dynamic_axes"] |= {
                name: own for leaf, name in names.items() if (own := axes.named_axes(wishes, leaf))
            }
        return Request(model, example, dynamo, names, wishes, options)


@dataclass
class Written:
    ranges: dict[Axis, tuple[float, float]] = field(default_factory=dict)
    lost: set[Place] = field(default_factory=set)  # where the tracer saw a tensor become a Python value


def write(request: Request, path: Path) -> Written:
    """An older file is replaced only once the new one is whole."""
    args, kwargs = request.example.arguments()
    if not request.dynamo and args and isinstance(args[-1], dict) and not kwargs:
        args = (*args, {})  # The older exporter takes a last dict for keyword arguments.
    with scratch_folder(path.parent) as folder:
        with warnings.catch_warnings(record=True) as caught, preserved(request.model):
            warnings.simplefilter("always")
            program = torch.onnx.export(
                request.model, args, str(Path(folder, path.name)), kwargs=kwargs, **request.options
            )
        move_model(folder, path)
    for each in caught:
        if each.category is UserWarning and "will not be used, since it shares" not in str(each.message):
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    lost = {(each.filename, each.lineno) for each in caught if each.category is torch.jit.TracerWarning}
    return Written(axes.assumed_ranges(program, request.example), lost)
