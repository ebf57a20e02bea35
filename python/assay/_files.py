"""Models and tensors that are in memory, as files for the program."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from assay._program import Error
from assay._scratch import scratch_folder

if TYPE_CHECKING:
    import numpy as np
    import onnx
    import torch

Location: TypeAlias = "str | os.PathLike[str]"
Array: TypeAlias = "np.ndarray[Any, Any]"
Model: TypeAlias = "Location | onnx.ModelProto | bytes"
Tensor: TypeAlias = "Array | np.generic | torch.Tensor"
Tensors: TypeAlias = "Location | Tensor | Mapping[str, Tensor] | Sequence[Tensor]"
Inputs: TypeAlias = "Tensors | Sequence[Mapping[str, Tensor]]"


def as_array(tensor: Any) -> Array:
    """A type that NumPy lacks is widened exactly."""
    import numpy as np

    if hasattr(tensor, "detach"):
        tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4 and str(tensor.dtype) != "torch.float16"
        tensor = (tensor.float() if is_narrow else tensor).numpy()
    array: Array = np.asarray(tensor)
    if array.dtype.type.__module__.startswith("ml_dtypes"):
        return array.astype(np.int8 if "int" in array.dtype.name else np.float32)
    if array.dtype.kind == "O" and not all(isinstance(each, str) for each in array.flat):
        raise TypeError(f"a tensor must be a NumPy array or a torch tensor, not {type(tensor).__name__}")
    return array.astype(str) if array.dtype.kind == "O" else array


def save_tensors(tensors: Mapping[str, Any], path: Path) -> Path:
    """`numpy.savez` would take some names for its own arguments."""
    import numpy as np

    with zipfile.ZipFile(path, "w") as archive:
        for name, tensor in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, as_array(tensor), allow_pickle=False)
    return path


def load_tensors(path: Location) -> dict[str, Array]:
    import numpy as np

    with np.load(path) as archive:
        return dict(archive)


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def model(self, model: Model, name: str = "model") -> Path:
        if isinstance(model, str | os.PathLike):
            return Path(model)
        path = self.folder / f"{name}.onnx"
        if isinstance(model, bytes):
            path.write_bytes(model)
        elif hasattr(model, "SerializeToString"):
            self._save_proto(model, path)
        else:
            raise TypeError(f"a model must be a path or an onnx.ModelProto, not {type(model).__name__}")
        return path

    @staticmethod
    def _save_proto(model: onnx.ModelProto, path: Path) -> None:
        import copy

        import onnx

        if sum(weight.ByteSize() for weight in model.graph.initializer) < 0.9 * onnx.checker.MAXIMUM_PROTOBUF:
            path.write_bytes(model.SerializeToString())
        else:  # Saving takes the weights out of the message that it is given.
            onnx.save(copy.deepcopy(model), path, save_as_external_data=True, location=f"{path.name}.data")

    def tensors(self, tensors: Inputs | None, name: str = "inputs") -> Path | None:
        """A list of tensors is one sample, in the model's order, and a list of mappings is several."""
        if tensors is None or isinstance(tensors, str | os.PathLike):
            return None if tensors is None else Path(tensors)
        if isinstance(tensors, Mapping):
            return save_tensors(tensors, self.folder / f"{name}.npz")
        items: Sequence[Any] = tensors if isinstance(tensors, list | tuple) else [tensors]
        if items and all(isinstance(each, Mapping) for each in items):
            (self.folder / name).mkdir()
            for index, sample in enumerate(items):
                save_tensors(sample, self.folder / name / f"sample_{index}.npz")
            return self.folder / name
        if not all(hasattr(each, "shape") for each in items):  # A list of numbers is one tensor.
            items = [tensors]
        return save_tensors({f"arr_{index}": each for index, each in enumerate(items)}, self.folder / f"{name}.npz")

    def hide(self, text: str) -> str:
        return text.replace(f"{self.folder}/", "")

    def hidden_in(self, error: Error) -> Error:
        return Error(self.hide(error.message), self.hide(error.help), error.cause)


@contextmanager
def scratch() -> Iterator[Scratch]:
    with scratch_folder() as folder:
        yield Scratch(folder)
