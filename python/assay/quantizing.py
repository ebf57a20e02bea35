"""What the commands that measure quality need of Python: samples from an iterable, and the user's metric."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from assay._files import Array, Location, as_array, save_tensors
from assay._program import Error

USUAL_SAMPLES, MOST_HELD = 500, 5000

# Each item is the inputs, or a pair of the inputs and a target. Inputs are a tensor, a dict, or a list in order.
Data: TypeAlias = "Location | Array | Iterable[Any]"
# From the outputs by name, and the target, to a score or one for each row. More is better.
Metric: TypeAlias = "Callable[[dict[str, Array], Any], Any]"


def labels_in(target: Any) -> Array | None:
    try:
        array = as_array(target)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "iu" and array.size == (array.shape or (1,))[0] else None


class Spool:
    """The program reads each sample several times, so an iterable's go to files, one at a time."""

    def __init__(self, folder: Path, metric: Metric | None) -> None:
        self.folder, self.metric = folder, metric
        self.targets: dict[str, Any] = {}

    def path_of(self, data: Data | None, name: str, most: float) -> Location | None:
        if data is None or isinstance(data, str | os.PathLike):
            return data
        is_pair = isinstance(data, tuple) and len(data) == 2 and not isinstance(data[0], tuple)
        (folder := self.folder / name).mkdir()
        rows = 0
        for index, item in enumerate(
            [data] if hasattr(data, "shape") or isinstance(data, Mapping) or is_pair else data
        ):
            rows += self.save(item, folder / f"item_{index}.npz")
            if rows >= most:
                break
        if rows == 0:
            raise Error(f"`{name}` gave no samples", "an iterator can be read only once")
        return folder

    def save(self, item: Any, path: Path) -> int:
        """Gives the least number of samples that it may hold."""
        inputs, target = item, None
        if isinstance(item, tuple | list) and len(item) in (1, 2):
            inputs, target = (*item, None)[:2]
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, tuple | list) else [inputs]
            inputs = {f"arr_{index}": each for index, each in enumerate(listed)}
        tensors = dict(inputs)
        labels = None if target is None else labels_in(target)
        if self.metric:
            self.targets[str(path)] = target
        elif labels is not None or hasattr(target, "shape"):
            tensors["labels"] = target if labels is None else labels
        save_tensors(tensors, path)
        return 1 if labels is None else labels.size

    def answer(self, connection: socket.socket) -> None:
        import numpy as np

        from assay.worker.backend import feeds_in
        from assay.worker.wire import Channel, Message

        descriptor = os.dup(connection.fileno())
        channel = Channel(descriptor, descriptor)
        with channel.socket or connection:
            while self.metric:
                try:
                    number, request = channel.receive()
                except (EOFError, ConnectionError):
                    return
                first, rows, rows_in_file = map(int, request.texts("place"))
                target = self.targets.get(request.text("file"))
                if target is None:
                    labels = np.array(request.texts("label"), np.int64)
                    target = labels if labels.size else request.text("file")
                elif rows < rows_in_file:
                    target = rows_of(target, slice(first, first + rows))
                scores = as_array(self.metric(feeds_in(request), target)).astype(float).ravel().tolist()
                channel.send(number, Message("ok").add("score", *map(repr, scores)))


def rows_of(target: Any, rows: slice) -> Any:
    return {key: rows_of(each, rows) for key, each in target.items()} if isinstance(target, Mapping) else target[rows]
