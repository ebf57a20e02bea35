"""From a function's arguments to the program's, and from what the program answers to a report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from assay._files import Scratch, scratch
from assay._program import Answer, Error, call
from assay._report import Report, read

R = TypeVar("R", bound=Report)

Names: TypeAlias = str | Sequence[str]
# {"batch": 4}, {"x": (1, 3, 224, 224)}, or as the command line spells them
Shapes: TypeAlias = Mapping[str, int | Sequence[int]] | Names
# {"x": (0, 255)}, or (0, 1) for all inputs
Ranges: TypeAlias = Mapping[str, tuple[float, float]] | tuple[float, float] | Names

Form: TypeAlias = Literal["model", "tensors", "shapes", "ranges", "numbers", "negated"]


def spelt(name: str, form: Form | None, value: Any, files: Scratch) -> Any:
    """The value as the program takes it. What is in memory goes to a file."""
    match form, value:
        case "model", list() | tuple():
            return [files.model(model, f"other {index + 1}") for index, model in enumerate(value)]
        case "model", _:
            return files.model(value, name)
        case "tensors", _:
            return files.tensors(value, name)
        case "shapes", Mapping():
            return [
                f"{axis}:[{','.join(map(str, size))}]" if isinstance(size, Sequence) else f"{axis}={size}"
                for axis, size in value.items()
            ]
        case "ranges", Mapping():
            return [f"{tensor}:{low},{high}" for tensor, (low, high) in value.items()]
        case "ranges", _ if len(value) > 0 and not isinstance(value[0], str):
            return f"{value[0]},{value[1]}"
        case "numbers", list() | tuple():
            return ",".join(map(str, value))
    return value


@dataclass(frozen=True)
class Command:
    name: str
    positional: Sequence[str]  # the parameters that the program takes without a flag
    forms: Mapping[str, Form]  # of the parameters whose values are not passed on as they are

    def arguments(self, given: Mapping[str, Any], files: Scratch) -> tuple[list[Path], dict[str, Any]]:
        """The positional ones, and the flags. An unknown name is passed on, and the program says what was meant."""
        flags: dict[str, Any] = {}
        for name, value in given.items():
            if value is not None and self.forms.get(name) == "negated":
                flags[f"no_{name}"] = not value
            elif value is not None:
                flags[name.removesuffix("_")] = spelt(name, self.forms.get(name), value, files)
        paths: list[Path] = []
        for value in (flags.pop(name) for name in self.positional if name in flags):
            paths += value if isinstance(value, list) else [value]
        return paths, flags

    def run(self, kind: type[R], given: Mapping[str, Any]) -> R:
        with scratch() as files:
            return self.run_in(files, kind, given)

    def run_in(self, files: Scratch, kind: type[R], given: Mapping[str, Any], answer: Answer | None = None) -> R:
        try:
            data, text, status = call(self.name, *self.arguments(given, files), files.folder, answer)
        except Error as error:
            raise files.hidden_in(error) from None
        return read(kind, data | {"data": data, "text": files.hide(text), "status": status})
