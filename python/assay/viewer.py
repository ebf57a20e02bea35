"""`assay view`, in the background."""

from __future__ import annotations

import html
import json
import sys
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay._background import start
from assay._files import Location, Model, Scratch, scratch
from assay._options import VIEW, ViewOptions
from assay._program import Error, call
from assay._report import Report

if TYPE_CHECKING:
    from typing import Unpack


class Viewer:
    """A page that is served until `close()`, or until Python ends. In a notebook it shows itself inline."""

    def __init__(self, files: Scratch, paths: list[Path], flags: dict[str, Any], resources: ExitStack) -> None:
        self.url = ""  # empty if a file was written
        self._files, self._paths, self._flags, self._resources = files, paths, flags, resources
        # A script that drops the object keeps its page.
        self._end = weakref.finalize(Viewer, resources.close)

    def _serve(self, flags: dict[str, Any]) -> None:
        self.url = start("view", self._paths, self._flags | flags, self._resources, is_quiet=True)["url"]

    def _write(self, output: Location) -> None:
        call("view", self._paths, self._flags | {"output": output}, self._files.folder)

    def close(self) -> None:
        self._end()

    def __enter__(self) -> Viewer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<assay viewer at {self.url}>" if self.url else "<assay viewer>"

    def _repr_html_(self) -> str | None:
        """The page itself and not its address, so that it shows in a remote notebook, and in a saved one."""
        if not self._end.alive or not self._paths:
            return None
        page = self._files.folder / "inline.html"
        self._write(page)
        frame = (
            '<iframe sandbox="allow-scripts allow-downloads" style="width:100%;height:640px;border:1px solid #8884" '
            f'srcdoc="{html.escape(page.read_text(encoding="utf-8"))}"></iframe>'
        )
        url = html.escape(self.url)
        return frame + (f'<p>With its weights: <a href="{url}" target="_blank">{url}</a></p>' if url else "")


def view(model: Model | None = None, other: Model | None = None, **options: Unpack[ViewOptions]) -> Viewer:
    """Shows a model, with reports laid over it or beside another. Outside a notebook it opens a browser."""
    given: dict[str, Any] = {"model": model, "other": other, **options}
    report, output, browser = (given.pop(name, None) for name in ("report", "output", "browser"))
    address = {name: given.pop(name, None) for name in ("host", "port")}
    with ExitStack() as stack:
        files = stack.enter_context(scratch())
        reports = []
        for index, each in enumerate(report if isinstance(report, list | tuple) else [report] if report else []):
            if isinstance(each, Report):
                reports.append(files.folder / f"report {index + 1}.json")
                reports[-1].write_text(json.dumps({"format": 1} | each.data))
            else:
                reports.append(Path(str(each)).absolute())
        paths, flags = VIEW.arguments(given | {"report": reports}, files)
        viewer = Viewer(files, [path.absolute() for path in paths], flags, stack.pop_all())
    try:
        if output is None:
            opens = "ipykernel" not in sys.modules if browser is None else browser
            viewer._serve(address | {"no_browser": not opens})
        else:
            viewer._write(output)
    except BaseException as error:
        viewer.close()
        if isinstance(error, Error):
            raise files.hidden_in(error) from None
        raise
    return viewer
