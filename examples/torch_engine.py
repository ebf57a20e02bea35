"""PyTorch's kernels as an engine of assay, on any device that PyTorch has.

assay verify model.onnx --engine python:class=examples/torch_engine.py:Torch,device=cuda,compute=tf32
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F

from assay.engine import Kernels, Node

if TYPE_CHECKING:
    from assay.engine import Array

TYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def padding(node: Node, rank: int) -> list[int] | None:
    """None unless it is the same at both ends."""
    pads: list[int] = node.attributes.get("pads", [0] * 2 * rank)
    is_plain = node.attributes.get("auto_pad", "NOTSET") == "NOTSET" and pads[:rank] == pads[rank:]
    return pads[:rank] if is_plain and 1 <= rank <= 3 else None


def conv(node: Node, x: Any, weight: Any, bias: Any = None) -> Any:
    get, pads = node.attributes.get, padding(node, x.dim() - 2)
    if pads is None:
        return None
    function = (F.conv1d, F.conv2d, F.conv3d)[x.dim() - 3]
    return function(x, weight, bias, get("strides", 1), pads, get("dilations", 1), get("group", 1))


def gemm(node: Node, a: Any, b: Any, c: Any = None) -> Any:
    get = node.attributes.get
    a, b = a.T if get("transA") else a, b.T if get("transB") else b
    return get("alpha", 1) * (a @ b) if c is None else torch.addmm(c, a, b, beta=get("beta", 1), alpha=get("alpha", 1))


def layer_norm(node: Node, x: Any, scale: Any, bias: Any = None) -> Any:
    shape = x.shape[node.attributes.get("axis", -1) :]
    return F.layer_norm(x, shape, scale, bias, node.attributes.get("epsilon", 1e-5)) if scale.shape == shape else None


def softmax(node: Node, x: Any) -> Any:
    axis = node.attributes.get("axis", -1 if node.opset >= 13 else 1)
    return torch.softmax(x, axis) if node.opset >= 13 else torch.softmax(x.flatten(axis), -1).reshape(x.shape)


def reduce_mean(node: Node, x: Any, axes: Any = None) -> Any:
    axes = node.attributes.get("axes") if axes is None else axes.tolist()
    return x.mean(axes, keepdim=bool(node.attributes.get("keepdims", 1))) if axes else None


def attention(node: Node, q: Any, k: Any, v: Any, mask: Any = None, *past: Any) -> Any:
    get = node.attributes.get
    if q.dim() != 4 or past or get("softcap") or q.shape[1] != k.shape[1]:
        return None
    return F.scaled_dot_product_attention(q, k, v, mask, is_causal=bool(get("is_causal")), scale=get("scale"))


def plainly(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *inputs: function(*inputs)


KERNELS: dict[str, Callable[..., Any]] = {
    "Attention": attention,
    "Conv": conv,
    "Gelu": lambda node, x: F.gelu(x, approximate=node.attributes.get("approximate", "none")),
    "Gemm": gemm,
    "GlobalAveragePool": lambda _, x: x.mean(list(range(2, x.dim())), keepdim=True),
    "HardSwish": plainly(F.hardswish),
    "LayerNormalization": layer_norm,
    "ReduceMean": reduce_mean,
    "Softmax": softmax,
}
PLAIN = (
    "Add",
    "Cos",
    "Div",
    "Erf",
    "Exp",
    "Log",
    "MatMul",
    "Mul",
    "Pow",
    "Relu",
    "Sigmoid",
    "Sin",
    "Sqrt",
    "Sub",
    "Tanh",
)
KERNELS |= {name: plainly(getattr(torch, name.lower())) for name in PLAIN}


class Torch(Kernels):
    name, version, operators = "PyTorch", torch.__version__, tuple(KERNELS)

    def __init__(self, device: str = "cpu", compute: str = "fp32", tune: str = "off") -> None:
        """`compute` is what float32 is computed in. With `tune=on`, cuDNN takes whichever algorithm is fastest."""
        self.place, self.dtype, self.precision = torch.device(device), TYPES[compute], compute
        self.device = torch.cuda.get_device_name(self.place) if self.place.type == "cuda" else device.upper()
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = compute == "tf32"
        torch.backends.cudnn.benchmark = tune == "on"

    def compute(self, node: Node, inputs: Sequence[Array | None]) -> Sequence[Array] | None:
        wanted = node.outputs[0]
        if len(node.outputs) > 1 or wanted is None or wanted.dtype not in (np.float32, np.float16):
            return None
        result = KERNELS[node.op](node, *(None if each is None else self.upload(each) for each in inputs))
        return None if result is None else [result.float().cpu().numpy().astype(wanted.dtype)]

    def upload(self, array: Array) -> Any:
        return torch.tensor(array).to(self.place, self.dtype if array.dtype == np.float32 else None)
