"""The arguments of one call of a module, and others that are made from them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

# Which of the example's leaves, and which of its axes.
Axis = tuple[int, int]


@dataclass(frozen=True)
class Example:
    leaves: list[Any]
    structure: Any

    @staticmethod
    def of(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Example:
        return Example(*pytree.tree_flatten((tuple(args), dict(kwargs)))).changed(
            lambda _, tensor: tensor.detach().clone()
        )

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Copies, since a module may change what it is given."""
        args, kwargs = pytree.tree_unflatten(self.changed(lambda _, tensor: tensor.clone()).leaves, self.structure)
        return args, kwargs

    def tensors(self) -> list[int]:
        return [index for index, leaf in enumerate(self.leaves) if torch.is_tensor(leaf)]

    def changed(self, change: Callable[[int, torch.Tensor], torch.Tensor]) -> Example:
        leaves = [change(index, leaf) if torch.is_tensor(leaf) else leaf for index, leaf in enumerate(self.leaves)]
        return Example(leaves, self.structure)

    def size(self, axis: Axis) -> int:
        return int(self.leaves[axis[0]].shape[axis[1]])

    def resized(self, sizes: Mapping[Axis, int]) -> Example:
        def resize(index: int, tensor: torch.Tensor) -> torch.Tensor:
            for (leaf, axis), size in sizes.items():
                tensor = repeated(tensor, axis, size) if leaf == index else tensor
            return tensor

        return self.changed(resize)

    def other_values(self) -> list[Example]:
        """Examples of the same shapes, which may take other branches."""
        floats: list[Callable[[torch.Tensor], torch.Tensor]] = [
            torch.neg,
            torch.abs,
            lambda x: -x.abs(),
            lambda x: 100 * x,
            lambda x: x / 100,
        ]
        changes = [lambda _, x, f=f: f(x) if x.is_floating_point() else x for f in floats]
        return [
            self.changed(each) for each in (*changes, lambda _, x: torch.zeros_like(x), lambda _, x: torch.ones_like(x))
        ]


def repeated(tensor: torch.Tensor, axis: int, size: int) -> torch.Tensor:
    """Repeats keep ids and masks valid. Those of other floats are scaled, so that mixing them up shows."""
    own = tensor.shape[axis]
    if own == 0:
        return tensor.new_zeros(*tensor.shape[:axis], size, *tensor.shape[axis + 1 :])
    positions = torch.arange(size, device=tensor.device)
    result = tensor.index_select(axis, positions % own)
    if tensor.is_floating_point() and not torch.equal(tensor, tensor.round()):
        scales = 1 - (positions // own % 4) / 8
        result = result * scales.to(tensor.dtype).reshape(-1, *[1] * (tensor.dim() - axis - 1))
    return result


def signature_of(model: torch.nn.Module) -> inspect.Signature:
    try:
        return inspect.signature(model.forward)
    except ValueError:  # A traced module has none.
        return inspect.signature(lambda *input: None)


def by_parameter(model: torch.nn.Module, example: Example, leaves: Sequence[Any]) -> dict[str, Any]:
    """The arguments of `forward` by name, with `leaves` in place of the example's."""
    args, kwargs = pytree.tree_unflatten(leaves, example.structure)
    try:
        return dict(signature_of(model).bind(*args, **kwargs).arguments)
    except TypeError as error:
        raise TypeError(f"the arguments do not fit {type(model).__name__}.forward: {error}") from None


def names_of(
    model: torch.nn.Module, example: Example, given: Sequence[str], counted: Collection[int]
) -> dict[int, str]:
    """For each leaf that becomes an input: the name that it was given, or else that of its parameter."""
    names: dict[int, str] = {}
    for parameter, value in by_parameter(model, example, range(len(example.leaves))).items():
        leaves = pytree.tree_leaves(value)
        names |= {leaf: parameter if leaf == value else f"{parameter}_{place}" for place, leaf in enumerate(leaves)}
    return {leaf: given[place] if place < len(given) else names[leaf] for place, leaf in enumerate(counted)}
