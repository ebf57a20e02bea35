"""Trains digits.onnx, a small classifier of 8x8 handwritten digits, and saves ten held-out ones in digits.npz.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository,
CC BY 4.0), as scikit-learn carries it. Run this with the Python that `make zoo` installs.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
HELD_OUT = 297


def network() -> nn.Module:
    features = [nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 16, 3, padding=1), nn.ReLU()]
    head = [nn.Flatten(), nn.Linear(256, 24), nn.LayerNorm(24), nn.GELU(), nn.Linear(24, 10), nn.LogSoftmax(dim=1)]
    return nn.Sequential(*features, *head)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32)[:, None] / 16
    labels = torch.tensor(digits.target)
    model = network()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(40):
        for batch in torch.randperm(len(images) - HELD_OUT).split(64):
            optimizer.zero_grad()
            nn.functional.nll_loss(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    accuracy = (model.eval()(images[-HELD_OUT:]).argmax(1) == labels[-HELD_OUT:]).float().mean()
    print(f"held-out accuracy: {accuracy:.1%}")

    names = {"input_names": ["image"], "output_names": ["log_probabilities"], "dynamic_shapes": ({0: "batch"},)}
    exported: onnx.ModelProto = torch.onnx.export(model, (images[:2],), verbose=False, **names).model_proto
    for node in exported.graph.node:
        node.name = node.name.removeprefix("node_")
        del node.metadata_props[:]  # They hold the paths of the machine that exported.
    onnx.save(exported, HERE / "digits.onnx")
    np.savez(HERE / "digits.npz", image=images[-10:].numpy())


if __name__ == "__main__":
    main()
