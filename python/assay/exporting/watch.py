"""Runs a module, and notes the path that its code takes and the tensors that its submodules exchange."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils.weak import WeakIdKeyDictionary

from assay._files import save_tensors
from assay.exporting.example import Example
from assay.exporting.state import in_full_precision, preserved

Place = tuple[str, int]  # a file and a line

LIBRARIES = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parent}/")
# What hands a tensor's values to Python, where tracing loses them.
ESCAPES = {"__bool__", "__int__", "__float__", "__index__", "__array__", "item", "tolist", "numpy", "equal", "allclose"}


def users_place() -> Place:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(LIBRARIES):
        if frame.f_code is run.__code__:
            break
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame and frame.f_code is not run.__code__ else ("", 0)


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@dataclass(frozen=True)
class Origin:
    """Of a tensor that depends on the inputs."""

    records: frozenset[int] = frozenset()  # the nearest that it is computed from
    place: Place = ("", 0)
    is_record: bool = False


@dataclass
class Course:
    """One run."""

    outputs: list[Any] = field(default_factory=list)
    steps: list[tuple[str, Place]] = field(default_factory=list)
    decisions: list[tuple[Place, str]] = field(default_factory=list)  # values that the inputs handed to Python
    records: list[dict[str, Any]] = field(default_factory=list)  # as diff/trace.h has them
    tensors: list[torch.Tensor] = field(default_factory=list)  # one for each

    def save_trace(self, folder: Path) -> Path:
        save_tensors({str(index): tensor for index, tensor in enumerate(self.tensors)}, folder / "trace.npz")
        (folder / "trace.json").write_text(json.dumps(self.records))
        return folder / "trace.json"

    def fork_from(self, other: Course) -> Place | None:
        """Where this run first does something that the other does not."""
        for own, others in zip([*self.steps, None], [*other.steps, None], strict=False):
            if own != others:
                return (own or others or ("", ("", 0)))[1]
        return None


class Watcher(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, inputs: list[torch.Tensor]) -> None:
        super().__init__()
        self.course = Course()
        self.origins = WeakIdKeyDictionary({tensor: Origin(is_record=True) for tensor in inputs})
        self.running: list[tuple[str, str]] = []  # each module's name and class
        self.is_idle = False

    def __torch_function__(self, func: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        sources = (
            [] if self.is_idle else [self.origins[each] for each in tensors_in((args, kwargs)) if each in self.origins]
        )
        if not sources:
            return result
        name, place = getattr(func, "__name__", ""), users_place()
        made = tensors_in(args[0] if name == "__setitem__" else result)
        if name in ESCAPES:
            self.course.decisions.append((place, repr(result)[:200]))
        elif made:
            self.course.steps.append((name, place))
        is_in_place = (
            name == "__setitem__" or name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
        )
        for tensor in made:
            # `contiguous` and its like may return the tensor as it is.
            if is_in_place or (kwargs or {}).get("inplace") or tensor not in self.origins:
                self.origins[tensor] = Origin(frozenset().union(*(each.records for each in sources)), place)
        return result

    def record(self, tree: Any, callee: str = "") -> None:
        self.is_idle = True
        for tensor in tensors_in(tree):
            origin = self.origins.get(tensor)
            if origin is None or origin.is_record or not self.running or tensor.is_complex() or tensor.is_sparse:
                continue
            (module, kind), (file, line) = self.running[-1], origin.place
            own = {"module": module, "kind": kind, "callee": callee, "file": file, "line": line}
            self.origins[tensor] = Origin(frozenset({len(self.course.records)}), origin.place, is_record=True)
            self.course.records.append(own | {"parents": sorted(origin.records), "outputs": []})
            self.course.tensors.append(tensor.detach().to("cpu", copy=True))
        self.is_idle = False

    @contextmanager
    def hooked_into(self, model: torch.nn.Module) -> Iterator[None]:
        names = {
            module: name for name, module in model.named_modules() if not isinstance(module, torch.jit.ScriptModule)
        }

        def enter(module: torch.nn.Module, args: Any, kwargs: Any) -> None:
            self.record((args, kwargs), callee=names[module])
            self.running.append((names[module], type(module).__name__))

        def leave(_module: torch.nn.Module, _args: Any, result: Any) -> None:
            self.record(result)
            self.running.pop()

        with ExitStack() as hooks:
            for module in names:
                hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(leave))
            yield


def run(model: torch.nn.Module, example: Example, *, records: bool = False, evaluates: bool = True) -> Course:
    args, kwargs = example.arguments()
    watcher = Watcher(tensors_in((args, kwargs)))
    with preserved(model, evaluates=evaluates), in_full_precision(), torch.no_grad(), ExitStack() as hooks:
        if records:
            hooks.enter_context(watcher.hooked_into(model))
        with watcher:
            result = model(*args, **kwargs)
        leaves = [leaf for leaf in pytree.tree_leaves(result) if isinstance(leaf, torch.Tensor | int | float)]
        watcher.course.outputs = [torch.as_tensor(leaf).detach().clone() for leaf in leaves]
    for index, leaf in enumerate(leaves):
        origin = watcher.origins.get(leaf) if torch.is_tensor(leaf) else None
        for record in origin.records if origin and origin.is_record else ():
            watcher.course.records[record]["outputs"].append(index)
    return watcher.course
