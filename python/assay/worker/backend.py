"""What the worker needs from each engine."""

from __future__ import annotations

import difflib
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from assay.worker.arrays import Array, add_array, arrays_in
from assay.worker.timing import content_of, time_model
from assay.worker.wire import Failure, Message

Options = Mapping[str, str]

# From the inputs to the outputs, which are in order or by name.
Run = Callable[[dict[str, Array]], Sequence[Any] | Mapping[str, Any]]


class Backend:
    def __init__(self) -> None:
        self.sessions: dict[str, Run] = {}

    def describe(self, reply: Message) -> None:
        raise NotImplementedError

    def describe_file(self, hello: Message, reply: Message) -> None:
        """Tells about the compiled file that it is to run."""

    def load(self, request: Message) -> Run:
        raise Failure("refused", "it runs no whole model")

    def compute(self, request: Message, reply: Message) -> None:
        raise Failure("refused", "it has no single kernels")

    def save(self, request: Message, reply: Message) -> None:
        raise Failure("refused", "it has no files of its own")

    def list_variants(self, reply: Message) -> None:
        pass

    def answer(self, request: Message, reply: Message) -> None:
        session = request.text("session")
        match request.kind:
            case "load":
                start = time.perf_counter_ns()
                self.sessions[session] = self.load(request)
                reply.add("span", str(time.perf_counter_ns() - start))
            case "time":
                run, given = self.sessions[session], feeds_in(request)
                time_model(lambda: run(given), request, reply)
            case "system":
                reply.add("content", *map(content_of, request.texts("file")))
            case "profile":
                pass
            case "run":
                add_results(reply, request.texts("output"), self.sessions[session](feeds_in(request)))
            case "unload":
                del self.sessions[session]
            case "compute":
                self.compute(request, reply)
            case "save":
                self.save(request, reply)
            case "variants":
                self.list_variants(reply)
            case _:
                raise Failure("usage", f'the request "{request.kind}" is unknown')


def feeds_in(request: Message) -> dict[str, Array]:
    return {name: array for name, array in arrays_in(request) if array is not None}


def add_results(reply: Message, names: Sequence[str], results: Sequence[Any] | Mapping[str, Any]) -> None:
    """Those of `names` first."""
    if isinstance(results, Mapping):
        asked = set(names)
        names = [*names, *(name for name in results if name not in asked)]
        results = [results.get(name) for name in names]
    if not isinstance(results, list | tuple) or len(results) != len(names):
        raise Failure("failed", f"it must give a list of {len(names)}, with an array for each output")
    for name, result in zip(names, results, strict=True):
        add_array(reply, name, result)


def with_defaults(engine: str, options: Options, defaults: Options) -> dict[str, str]:
    for key in options.keys() - defaults.keys():
        near = "".join(f'did you mean "{each}"? ' for each in difflib.get_close_matches(key, defaults, 1))
        raise Failure("usage", f'{engine} has no option "{key}"; {near}it has {", ".join(["python", *defaults])}')
    return {**defaults, **options}


def one_of(options: Options, key: str, choices: Collection[str]) -> str:
    if options[key] not in choices:
        raise Failure("usage", f'{key} must be one of {", ".join(choices)}, not "{options[key]}"')
    return options[key]


def whole_number(options: Options, key: str) -> int | None:
    if options[key] and not options[key].isdecimal():
        raise Failure("usage", f'{key} must be a whole number, not "{options[key]}"')
    return int(options[key]) if options[key] else None
