"""`assay serve`, in the background."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from assay._background import start
from assay._files import Model, scratch
from assay._options import SERVE, ServeOptions
from assay._program import Error

if TYPE_CHECKING:
    from typing import Unpack


class Server:
    """It serves until `close()`, which lets the requests under way finish, or until Python ends."""

    def __init__(self, data: dict[str, Any], resources: ExitStack) -> None:
        self.url: str = data["url"]
        self.data = data
        # A script that drops the object keeps its server.
        self._end = weakref.finalize(Server, resources.close)

    def close(self) -> None:
        self._end()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<assay server at {self.url}>"


def serve(*models: Model | Mapping[str, Model], **options: Unpack[ServeOptions]) -> Server:
    """Returns when the models are ready. A mapping gives them names; one in memory is otherwise called `model`."""
    with ExitStack() as stack:
        files = stack.enter_context(scratch())
        words: list[str] = []
        for given in models:
            for name, model in given.items() if isinstance(given, Mapping) else [("", given)]:
                path = files.model(model, f"model{len(words) or ''}").absolute()
                words.append(f"{name}={path}" if name else str(path))
        try:
            data = start("serve", words, SERVE.arguments(options, files)[1], stack, is_quiet=False)
        except Error as error:
            raise files.hidden_in(error) from None
        return Server(data, stack.pop_all())
