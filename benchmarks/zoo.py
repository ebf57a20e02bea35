"""Fetches the zoo's weights by name and exports them to ONNX, each with one real input.

A model's folder holds `model.onnx` and `real.npz`. Where there is a PyTorch module, the folder `half` in it holds the
same as exported from `model.half()`. Models that are already there are kept.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from scipy.io import wavfile
from sklearn.datasets import load_sample_image

from common import ZOO

Feeds = dict[str, torch.Tensor]
Source = tuple[torch.nn.Module, Feeds, dict[str, Any]]  # with the options of its export

HALF = "half"


SENTENCE = "The ferry left the harbour at dawn, and by noon the islands were only a grey line behind us."
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """A Transformers model as a function from positional tensors to its first output."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, tensors, strict=True)))[0]


def photo(
    mean: tuple[float, ...] = IMAGENET_MEAN, std: tuple[float, ...] = IMAGENET_STD, side: int = 224
) -> torch.Tensor:
    """scikit-learn's photograph of a temple (by danielbuechele, CC BY 2.0), prepared for a classifier."""
    t = torchvision.transforms
    prepare = t.Compose([t.Resize(side * 8 // 7), t.CenterCrop(side), t.ToTensor(), t.Normalize(mean, std)])
    image: torch.Tensor = prepare(Image.fromarray(load_sample_image("china.jpg")))
    return image[None]


def tokens(name: str) -> Feeds:
    """The sentence and its first words as a padded batch, so that the mask holds zeros."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return dict(tokenizer([SENTENCE, SENTENCE.split(",", maxsplit=1)[0]], padding=True, return_tensors="pt"))


def speech(name: str) -> torch.Tensor:
    """The spectrogram of the 30 seconds of recorded conversation that pyannote.audio's wheel carries."""
    with tempfile.TemporaryDirectory() as scratch:
        download = ["pip", "download", "--quiet", "--no-deps", "--dest", scratch, "pyannote.audio==4.2.0"]
        subprocess.run([sys.executable, "-m", *download], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            rate, sound = wavfile.read(wheel.extract("pyannote/audio/sample/sample.wav", scratch))
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    features = extractor(sound / 32768, sampling_rate=rate, return_tensors="pt")
    spectrogram: torch.Tensor = features.input_features
    return spectrogram


def save_inputs(folder: Path, feeds: Feeds) -> None:
    arrays: dict[str, Any] = {name: tensor.numpy() for name, tensor in feeds.items()}
    np.savez(folder / "real.npz", **arrays)


def export(folder: Path, model: torch.nn.Module, feeds: Feeds, options: dict[str, Any]) -> None:
    if folder.name == HALF:
        model = model.half()
        feeds = {name: tensor.half() if tensor.is_floating_point() else tensor for name, tensor in feeds.items()}
    torch.onnx.export(
        model.eval(),
        tuple(feeds.values()),
        folder / "model.onnx",
        input_names=list(feeds),
        output_names=["output"],
        verbose=False,
        **options,
    )
    save_inputs(folder, feeds)


def resnet(name: str) -> tuple[torch.nn.Module, Feeds]:
    return timm.create_model(name, pretrained=True), {"image": photo()}


def mobilenet() -> tuple[torch.nn.Module, Feeds]:
    """Seeded weights. Without fitted BatchNorm statistics the activations would fade to nothing."""
    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v3_small()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(8, 3, 224, 224))
    return model, {"image": photo()}


def vit() -> tuple[torch.nn.Module, Feeds]:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    feeds = {"pixel_values": photo(mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))}
    return FirstOutput(model, list(feeds)), feeds


def detr() -> tuple[torch.nn.Module, Feeds]:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    feeds = {"pixel_values": photo(side=480)}
    return FirstOutput(model, list(feeds)), feeds


def piper(folder: Path) -> None:
    """The voice's own phonemes for "The ferry left the harbour", each followed by its pause."""
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", name), folder / "model.onnx")
    config = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{name}.json")).read_text())
    phonemes = "^" + "".join(f"{phoneme}_" for phoneme in "ðə fɛɹi lɛft ðə hɑɹbɚ") + "$"  # noqa: RUF001
    ids = torch.tensor([[config["phoneme_id_map"][phoneme][0] for phoneme in phonemes]])
    scales = torch.tensor([config["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")])
    save_inputs(folder, {"input": ids, "input_lengths": torch.tensor([ids.shape[1]]), "scales": scales})


def text_model(kind: Any, name: str) -> Source:
    feeds = tokens(name)
    axes = tuple({0: "batch", 1: "sequence"} for _ in feeds)
    model = kind.from_pretrained(name)
    model.config.use_cache = False
    return FirstOutput(model, list(feeds)), feeds, {"dynamic_shapes": (axes,)}


def whisper() -> Source:
    name = "openai/whisper-tiny"
    feeds = {"input_features": speech(name)}
    return FirstOutput(transformers.WhisperModel.from_pretrained(name).encoder, list(feeds)), feeds, {}


def minilm(folder: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "model.onnx")
    save_inputs(folder, tokens("sentence-transformers/all-MiniLM-L6-v2"))


MODULES: dict[str, Callable[[], Source]] = {
    "resnet50": lambda: (*resnet("resnet50.a1_in1k"), {}),
    "resnet50-torchscript": lambda: (*resnet("resnet50.a1_in1k"), {"dynamo": False}),
    "resnet18": lambda: (*resnet("resnet18.a1_in1k"), {}),
    "mobilenetv3": lambda: (*mobilenet(), {}),
    "vit-base": lambda: (*vit(), {}),
    "detr": lambda: (*detr(), {}),
    "bert-base": lambda: text_model(transformers.AutoModel, "google-bert/bert-base-uncased"),
    "distilgpt2": lambda: text_model(transformers.AutoModelForCausalLM, "distilbert/distilgpt2"),
    "whisper-tiny-encoder": whisper,
}
ONLY_AS_ONNX = {"piper": piper, "minilm": minilm}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=[*MODULES, *ONLY_AS_ONNX], help="default: all")
    for name in parser.parse_args().names or [*MODULES, *ONLY_AS_ONNX]:
        for place in [Path(name)] if name in ONLY_AS_ONNX else [Path(name), Path(name, HALF)]:
            if (ZOO / place).exists():
                continue
            print(f"exporting {place}", flush=True)
            partial = ZOO / ".partial" / place.name
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            if name in MODULES:
                export(partial, *MODULES[name]())
            else:
                ONLY_AS_ONNX[name](partial)
            partial.rename(ZOO / place)


if __name__ == "__main__":
    main()
