"""A Hugging Face language model as a module whose cache is plain tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from assay.exporting.state import preserved

# The example's sizes all differ, and none is 1, or PyTorch would tie them together or fix them.
BATCH, PAST, NEW = 2, 7, 4


class WithCache(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.training = model, model.training

    def forward(self, input_ids: Any, attention_mask: Any, position_ids: Any, past: list[Any]) -> tuple[Any, ...]:
        from transformers import DynamicCache

        # Made without the model's configuration, it keeps every row, so a sliding window is left to the mask.
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        given = {"attention_mask": attention_mask, "position_ids": position_ids, "past_key_values": cache}
        logits = self.model(input_ids=input_ids, use_cache=True, return_dict=True, **given).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))


def keeps_cache(model: Any, kwargs: Mapping[str, Any], names_axes: bool) -> bool:
    """Whether it is a decoder that the call would give a cache, with no inputs of the caller's own design."""
    if not hasattr(model, "can_generate") or not model.can_generate() or model.config.is_encoder_decoder:
        return False
    if kwargs.get("past_key_values") is not None or kwargs.get("use_cache"):
        return True
    return not names_axes and kwargs.get("use_cache") is None and bool(getattr(model.config, "use_cache", False))


def with_cache(
    model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[WithCache, tuple[Any, ...], dict[str, Any]]:
    """The module, its example, and the options that name its tensors and axes as Optimum does."""
    if set(getattr(model.config, "layer_types", None) or ()) - {"full_attention", "sliding_attention"}:
        raise ValueError("the model has a state other than keys and values; export a module that takes it as tensors")
    given = args[0] if args else kwargs.get("input_ids")
    tokens = (torch.arange(1, 9) if given is None else given).flatten().to(model.device)
    ids = tokens[torch.arange(BATCH * (PAST + NEW)) % len(tokens)].reshape(BATCH, -1)
    mask, positions = torch.ones_like(ids), torch.arange(PAST + NEW, device=ids.device).repeat(BATCH, 1)
    module = WithCache(model)
    with torch.no_grad(), preserved(module):
        past = list(module(ids[:, :PAST], mask[:, :PAST], positions[:, :PAST], [])[1:])
    parts = [f"{layer}.{part}" for layer in range(len(past) // 2) for part in ("key", "value")]
    new = {0: "batch_size", 1: "sequence_length"}
    axes = {"input_ids": new, "attention_mask": {0: "batch_size", 1: "total_sequence_length"}, "position_ids": new}
    axes |= {f"past_key_values.{part}": {0: "batch_size", 2: "past_sequence_length"} for part in parts}
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    options = {"input_names": list(axes), "output_names": outputs, "dynamic_axes": axes, "dynamic_shapes": None}
    return module, (ids[:, PAST:].contiguous(), mask, positions[:, PAST:].contiguous(), past), options
