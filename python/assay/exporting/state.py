"""Leaves a module as it was, whatever running or exporting it does to it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch


def changeable_tensors(module: torch.nn.Module) -> list[torch.Tensor]:
    """Copying every weight would double the memory. Of PyTorch's own layers, only this one changes them as it runs."""
    tensors = [*module.buffers(recurse=False), *(each for each in vars(module).values() if torch.is_tensor(each))]
    return tensors + ([module.weight] if getattr(module, "max_norm", None) is not None else [])


@contextmanager
def preserved(model: torch.nn.Module, *, evaluates: bool = True) -> Iterator[None]:
    """Restores attributes, buffers and the random state. `eval()` is not called, since it may be overridden."""
    modules = list(model.modules())
    attributes = [dict(vars(module)) for module in modules]
    containers: list[Any] = [each for own in attributes for each in own.values() if isinstance(each, dict | list | set)]
    contents = [copy.copy(each) for each in containers]
    tensors = [(each, each.detach().clone()) for module in modules for each in changeable_tensors(module)]
    modes = [module.training for module in modules]
    gpus = sorted({each.device.index for each in model.parameters() if each.is_cuda})
    try:
        for module in modules if evaluates else ():
            module.training = False
        with torch.random.fork_rng(devices=gpus):
            yield
    finally:
        for container, content in zip(containers, contents, strict=True):
            container.clear()
            container.extend(content) if isinstance(container, list) else container.update(content)
        for module, own, mode in zip(modules, attributes, modes, strict=True):
            vars(module).clear()
            vars(module).update(own)
            module.training = mode
        for tensor, content in tensors:
            if tensor.shape != content.shape:
                tensor.data = content
            elif not torch.equal(tensor, content):
                tensor.data.copy_(content)


@contextmanager
def in_full_precision() -> Iterator[None]:
    """PyTorch convolves in TF32 on a GPU, and the user may have let it multiply in TF32 or bfloat16 on any device."""
    with ExitStack() as undo:

        def change(backend: Any, setting: str, value: object) -> None:
            undo.callback(setattr, backend, setting, getattr(backend, setting))
            setattr(backend, setting, value)

        cudnn = torch.backends.cudnn
        # `allow_tf32` cannot be read once `fp32_precision` is at odds with it, and `cudnn.flags()` reads it.
        with suppress(RuntimeError):
            change(cudnn, "allow_tf32", False)
        for backend in (cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
            if backend.fp32_precision in ("tf32", "bf16"):
                change(backend, "fp32_precision", "ieee")
        yield
