"""Language, speech and streaming models, as their usual exporters write them. Each has a folder with its tokeniser."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from common import CACHE, ENVIRONMENT

FOLDER = CACHE / "language"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Each set hides the packages of the benchmarks' own environment that it clashes with.
PACKAGES = {
    "genai": ["onnxruntime-genai==0.18.0", "onnxruntime==1.32.0"],
    "optimum": [
        "optimum-onnx==0.1.0",
        "optimum==2.1.*",
        "transformers==4.57.*",
        "huggingface_hub<1",
        "tokenizers==0.22.*",
    ],
    "silero": ["silero-vad==6.3"],
}

TINY: dict[str, Any] = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 256,
    "initializer_range": 0.08,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 16}
HYBRID = {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 0.5,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
SEEDED: dict[str, tuple[str, dict[str, Any]]] = {
    "qwen3": ("qwen3", TINY),
    "gemma2": ("gemma2", TINY | {"sliding_window": 16, "query_pre_attn_scalar": 32}),
    "phi3": ("phi3", TINY | {"sliding_window": 16, "original_max_position_embeddings": 256}),
    "lfm2": ("lfm2", TINY | {"layer_types": ["conv", "full_attention"] * 2}),
    "qwen3.5": ("qwen3_5", {"text_config": TINY | HYBRID, "vision_config": {"depth": 1, "hidden_size": 32}}),
    "gpt-oss": ("gpt_oss", TINY | EXPERTS),
}


def packages(name: str) -> Path:
    folder = FOLDER / ".packages" / name
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*install, folder, *PACKAGES[name]], check=True)
    return folder


def run_with(name: str, *words: str | Path) -> str:
    environment = ENVIRONMENT | {
        "PYTHONPATH": os.pathsep.join([str(packages(name)), *filter(None, [os.getenv("PYTHONPATH")])])
    }
    return subprocess.run(
        [sys.executable, *words], env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def by_optimum(source: str, task: str, folder: Path) -> None:
    run_with("optimum", "-m", "optimum.exporters.onnx", "--model", source, "--task", task, folder)


def by_genai(source: str | Path, precision: str, folder: Path, *options: str) -> None:
    from huggingface_hub import snapshot_download

    local = source if isinstance(source, Path) else snapshot_download(source)
    flags = ("-i", local, "-o", folder, "-p", precision, "-e", "cpu", "-c", folder / ".cache")
    run_with("genai", "-m", "onnxruntime_genai.models.builder", *flags, "--extra_options", "hf_token=false", *options)


def seeded(name: str, folder: Path) -> None:
    """The builder wants a tokeniser, so the model gets one with a word for each id."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    kind, settings = SEEDED[name]
    torch.manual_seed(0)
    has_vision = "text_config" in settings
    auto = transformers.AutoModelForImageTextToText if has_vision else transformers.AutoModelForCausalLM
    auto.from_config(transformers.AutoConfig.for_model(kind, **settings)).save_pretrained(folder / "source")
    words = Tokenizer(models.WordLevel({f"w{i}": i for i in range(TINY["vocab_size"])}, "w3"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder / "source")
    by_genai(folder / "source", "fp32", folder, *["exclude_embeds=false"] * has_vision)
    shutil.rmtree(folder / "source")


def silero(folder: Path) -> None:
    shutil.copyfile(packages("silero") / "silero_vad/data/silero_vad.onnx", folder / "model.onnx")


def kokoro(file: str, folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{file}"), folder / "model.onnx")


MAKERS: dict[str, Callable[[Path], None]] = {
    "smollm2-optimum": partial(by_optimum, SMOLLM2, "text-generation-with-past"),
    "smollm2-genai": partial(by_genai, SMOLLM2, "fp32"),
    "smollm2-genai-int4": partial(by_genai, SMOLLM2, "int4"),
    "whisper-tiny": partial(by_optimum, "openai/whisper-tiny", "automatic-speech-recognition-with-past"),
    "t5-small": partial(by_optimum, "google-t5/t5-small", "text2text-generation-with-past"),
    "silero-vad": silero,
    **{name: partial(seeded, name) for name in SEEDED},
    "kokoro": partial(kokoro, "model.onnx"),
    "kokoro-quantized": partial(kokoro, "model_quantized.onnx"),
}


def language_model(name: str) -> Path:
    if not (FOLDER / name).exists():
        partial_folder = FOLDER / ".partial"
        shutil.rmtree(partial_folder, ignore_errors=True)
        partial_folder.mkdir(parents=True)
        MAKERS[name](partial_folder)
        partial_folder.rename(FOLDER / name)
    merged = FOLDER / name / "decoder_model_merged.onnx"
    return merged if merged.exists() else merged.with_name("model.onnx")
