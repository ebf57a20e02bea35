"""The layouts of a file's inputs and outputs, where their shapes do not show them."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from assay.worker.engines.litert.adapter import channels_last
from assay.worker.ports import Array, Network, Port, Ports

MOST_INPUTS_TRIED = 4


def is_open(port: Port) -> bool:
    shape = port.shape or ()
    return len(shape) > 2 and shape[1] != 1 and shape == channels_last(shape)


def distance(got: Array, wanted: Array) -> float:
    if got.shape != wanted.shape:
        return np.inf
    return float(np.linalg.norm(np.nan_to_num(got.astype(float) - wanted.astype(float))))


def kept_in_order(ports: Ports, own: Network, load: Callable[[set[str]], Network]) -> set[str]:
    """Those that are not channels-last: with them the file is nearest to `own`, whose layouts are known."""
    generator = np.random.default_rng(0)
    sample = [
        (generator.uniform(0, 1 if port.dtype.kind == "f" else 2, port.shape or ())).astype(port.dtype)
        for port in ports.inputs
    ]
    wanted = own(sample)
    inputs = [port.name for port in ports.inputs if is_open(port)][:MOST_INPUTS_TRIED]
    trials = []
    for choice in itertools.product((False, True), repeat=len(inputs)):
        kept = set(itertools.compress(inputs, choice))
        results = load(kept)(sample)
        total = 0.0
        for port in ports.outputs:
            got = results[port.name]
            moved = distance(got, wanted[port.name])
            unmoved = distance(np.moveaxis(got, 1, -1), wanted[port.name]) if is_open(port) else np.inf
            total += min(moved, unmoved)
            kept = kept | {port.name} if unmoved < moved else kept
        trials.append((total, kept))
    return min(trials, key=lambda trial: trial[0])[1]
