"""The error bars on a real GPU: `assay verify` on PyTorch's CUDA kernels, which are taken to be right.

It needs a GPU, PyTorch, torchvision and transformers. As a script it takes any models, and so needs no zoo.
"""

import collections
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers

from common import ROOT, print_header, print_row, verify

ENGINE = f"python:python={sys.executable},class={ROOT}/examples/torch_engine.py:Torch,device=cuda"
SETTINGS = ("compute=fp32", "compute=tf32", "compute=fp16", "compute=bf16", "compute=tf32,profile=fp32")


def seeded_models() -> Iterator[tuple[str, Any, Any]]:
    tokens, image = torch.randint(1000, (2, 128)), torch.randn(2, 3, 224, 224)
    for name in ("resnet50", "mobilenet_v3_small"):
        model = torchvision.models.get_model(name)
        for _ in range(30):
            model(image)  # which gives its batch norms statistics that keep the values alive
        yield name, model, image
    yield "vit-base", transformers.ViTModel(transformers.ViTConfig(num_hidden_layers=4)), image
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 2, "vocab_size": 1000}
    yield "llama", transformers.LlamaModel(transformers.LlamaConfig(**sizes, use_cache=False)), tokens


def export(folder: Path) -> Iterator[Path]:
    torch.manual_seed(0)
    for name, model, example in seeded_models():
        (folder / name).mkdir()
        torch.onnx.export(model.eval(), (example,), folder / name / "model.onnx", opset_version=23, verbose=False)
        yield folder / name / "model.onnx"


def cell(model: Path, setting: str) -> str:
    real = model.with_name("real.npz")
    run = verify(model, "--engine", f"{ENGINE},{setting}", *(["--inputs", str(real)] if real.exists() else []))
    found = collections.Counter(each["rule"] for each in run["findings"] if each["severity"] != "note")
    summary = ", ".join(f"{count} {rule}" for rule, count in found.items())
    return summary or f"{run['nodes_judged']} right, {run['closest']['score']:.1f}"


def measure(zoo: Sequence[Path]) -> None:
    judge([model for model in zoo if model.parent.name in ("resnet18", "whisper-tiny-encoder")])


def judge(given: Sequence[Path]) -> None:
    """Those, and the models with seeded weights."""
    if not torch.cuda.is_available():
        print("\nA real GPU: not measured, since PyTorch finds none.")
        return
    print(f"{torch.cuda.get_device_name()}; torch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(SETTINGS)) as pool:
        models = [*given, *export(Path(scratch))]
        print_header("A real GPU", "Model", *SETTINGS)
        for model in models:
            print_row(model.parent.name, *pool.map(cell, [model] * len(SETTINGS), SETTINGS))


if __name__ == "__main__":
    judge([Path(name) for name in sys.argv[1:]])
