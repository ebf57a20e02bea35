"""Writes device_dump/, which stands in for what a chip saves when it runs digits.onnx on digits.npz.

This chip computes in float16, and saves raw files, channels last and under names of its own. It has one fault: its
second convolution pads with the values at the edge, where the model says zeros. Run this with the Python that
`make test` installs.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

HERE = Path(__file__).parent
Array = NDArray[Any]


def stored(x: Array) -> Array:
    return x.astype(np.float16).astype(np.float64)


def saved(name: str, x: Array) -> Array:
    (np.moveaxis(x, 1, -1) if x.ndim == 4 else x).astype(np.float16).tofile(HERE / "device_dump" / f"{name}.bin")
    return stored(x)


def main() -> None:
    (HERE / "device_dump").mkdir(exist_ok=True)
    initializers = onnx.load(HERE / "digits.onnx").graph.initializer
    w = {tensor.name: stored(numpy_helper.to_array(tensor)) for tensor in initializers}

    def conv_relu(x: Array, layer: int, padding: Any) -> Array:
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], padding)
        patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        y: Array = np.einsum("nchwij,ocij->nohw", patches, w[f"{layer}.weight"]) + w[f"{layer}.bias"][:, None, None]
        return y.clip(0)

    x = conv_relu(stored(np.load(HERE / "digits.npz")["image"]), 0, "constant")
    x = saved("max_pool2d", stored(x).reshape(-1, 8, 4, 2, 4, 2).max((3, 5)))
    x = saved("relu_1", conv_relu(x, 3, "edge"))
    x = saved("linear", x.reshape(len(x), -1) @ w["6.weight"].T + w["6.bias"])
    x = stored((x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * w["7.weight"] + w["7.bias"])
    x = saved("gelu", x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))))
    x = stored(x @ w["9.weight"].T + w["9.bias"])
    saved("npu_out_0", x - np.log(np.exp(x).sum(1, keepdims=True)))


if __name__ == "__main__":
    main()
