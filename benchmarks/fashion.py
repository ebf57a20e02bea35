"""Two CNNs, trained on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; MIT licence) from Debian's package."""

import gzip
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from common import CACHE

FOLDER = CACHE / "fashion"
EPOCHS = 2


def fetch() -> None:
    """`train.npz` and `test.npz`, and `data.npz` with training images that the models never saw."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", "dataset-fashion-mnist"], cwd=scratch, check=True, capture_output=True)
        subprocess.run(["dpkg-deb", "--extract", next(Path(scratch).glob("*.deb")), scratch], check=True)

        def read(part: str) -> tuple[Any, Any]:
            images, labels = (
                np.frombuffer(
                    gzip.decompress(next(Path(scratch).rglob(f"{part}-{kind}-*")).read_bytes())[head:], np.uint8
                )
                for kind, head in (("images", 16), ("labels", 8))
            )
            return images.reshape(-1, 1, 28, 28).astype(np.float32) / 255, labels.astype(np.int64)

        (images, labels), test = read("train"), read("t10k")
    np.savez(FOLDER / "train.npz", image=images[:55000], labels=labels[:55000])
    np.savez(FOLDER / "data.npz", image=images[55000:], labels=labels[55000:])
    np.savez(FOLDER / "test.npz", image=test[0], labels=test[1])


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    ]


def plain() -> nn.Module:
    layers = [*conv(1, 32), nn.MaxPool2d(2), *conv(32, 64), nn.MaxPool2d(2), *conv(64, 128), *conv(128, 128, stride=2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * 16, 10))


def depthwise() -> nn.Module:
    """MobileNet's blocks. As in MobileNet, some channels end up far larger than others: here they start out so."""
    layers = conv(1, 32, stride=2)
    for inputs, outputs, stride in ((32, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2), (256, 256, 1)):
        scales = layers[-2].weight
        scales.data = torch.exp(1.5 * torch.randn_like(scales))
        layers += [*conv(inputs, inputs, stride=stride, groups=inputs), *conv(inputs, outputs, size=1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 10))


def trained(name: str) -> Path:
    path = FOLDER / f"{name}.onnx"
    if path.exists():
        return path
    if not (FOLDER / "test.npz").exists():
        fetch()
    torch.manual_seed(0)
    model = {"plain": plain, "depthwise": depthwise}[name]().to(memory_format=torch.channels_last)
    with np.load(FOLDER / "train.npz") as train:
        images, labels = torch.from_numpy(train["image"]), torch.from_numpy(train["labels"])
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(images)).split(128)]
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=len(batches))
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimizer.step()
        schedule.step()
    model = model.to(memory_format=torch.contiguous_format).eval()
    options: dict[str, Any] = {"input_names": ["image"], "dynamic_shapes": ({0: "batch"},), "external_data": False}
    torch.onnx.export(model, (images[:2],), path, verbose=False, **options)
    return path
