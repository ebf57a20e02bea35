"""Which axes the user wants to be dynamic, in either of PyTorch's two spellings."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from assay.exporting.example import Axis, Example, by_parameter


@dataclass(frozen=True)
class Wish:
    name: str
    low: int = 1
    high: float = float("inf")
    is_firm: bool = True  # unless PyTorch may choose


def from_dynamic_axes(
    axes: Mapping[str, Any], example: Example, names: Mapping[int, str], outputs: Collection[str]
) -> dict[Axis, Wish]:
    leaves = {name: leaf for leaf, name in names.items()}
    wishes = {}
    for name, own in axes.items():
        if name not in leaves and name not in outputs:
            raise ValueError(f'dynamic_axes has "{name}", which is none of {[*leaves, *outputs]}; see input_names')
        for axis in own or () if name in leaves else ():
            rank = example.leaves[leaves[name]].dim()
            if not -rank <= axis < rank:
                raise ValueError(f'dynamic_axes has the axis {axis} of "{name}", which has {rank} axes')
            wishes[leaves[name], axis % rank] = Wish(own[axis] if isinstance(own, Mapping) else f"{name}_{axis % rank}")
    return wishes


def wish_of(dim: Any, fallback: str) -> Wish | None:
    if dim is None or isinstance(dim, int):
        return None
    if isinstance(dim, str):
        return Wish(dim)
    kind = getattr(getattr(dim, "type", dim), "name", "")
    low, high = getattr(dim, "min", None), getattr(dim, "max", None)
    bounds = max(int(low or 1), 1), float("inf") if high is None else float(high)
    return None if kind == "STATIC" else Wish(getattr(dim, "__name__", fallback), *bounds, is_firm=kind != "AUTO")


def from_dynamic_shapes(
    shapes: Any, model: torch.nn.Module, example: Example, names: Mapping[int, str]
) -> dict[Axis, Wish]:
    """What does not fit the arguments is passed over, for PyTorch to refuse."""
    wishes: dict[Axis, Wish] = {}

    def walk(value: Any, spec: Any) -> None:
        if not isinstance(spec, Mapping | list | tuple):
            return
        if isinstance(value, Mapping) and isinstance(spec, Mapping):
            for key in value.keys() & spec.keys():
                walk(value[key], spec[key])
        elif isinstance(value, Mapping | Sequence):
            for each, own in zip(value.values() if isinstance(value, Mapping) else value, spec, strict=False):
                walk(each, own)
        elif isinstance(value, int) and torch.is_tensor(example.leaves[value]):
            rank = example.leaves[value].dim()
            for axis, dim in spec.items() if isinstance(spec, Mapping) else enumerate(spec):
                if isinstance(axis, int) and -rank <= axis < rank and (wish := wish_of(dim, f"{names[value]}_{axis}")):
                    wishes[value, axis % rank] = wish

    walk(by_parameter(model, example, range(len(example.leaves))), shapes)
    return wishes


def named_axes(wishes: Mapping[Axis, Wish], leaf: int) -> dict[int, str]:
    return {axis: wish.name for (own, axis), wish in wishes.items() if own == leaf}


def as_dynamic_shapes(wishes: Mapping[Axis, Wish], model: torch.nn.Module, example: Example) -> tuple[Any, ...]:
    specs = [named_axes(wishes, leaf) or None for leaf in range(len(example.leaves))]
    return tuple(by_parameter(model, example, specs).values())


def assumed_ranges(program: Any, example: Example) -> dict[Axis, tuple[float, float]]:
    """The sizes that torch.export took each axis to lie between. The file does not say them."""
    exported = getattr(program, "exported_program", None)
    if exported is None:
        return {}
    user_inputs = set(filter(lambda name: isinstance(name, str), exported.graph_signature.user_inputs))
    values = [
        node.meta.get("val") for node in exported.graph.nodes if node.op == "placeholder" and node.name in user_inputs
    ]
    ranges = {}
    for leaf, value in zip(example.tensors(), filter(torch.is_tensor, values), strict=False):
        for axis, size in enumerate(value.shape):
            if isinstance(size, torch.SymInt) and (bounds := exported.range_constraints.get(size.node.expr)):
                ranges[leaf, axis] = float(bounds.lower), float(bounds.upper)
    return ranges
