"""Language, speech and streaming models: `verify` with no flag, INT4 and float16, and the speed of generation."""

import inspect
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import ROOT, errors, print_header, print_row, report_of
from language_models import MAKERS, language_model, run_with
from large_decoder import save_decoder
from scale import peak_bytes

NEWEST = f"ort:python={ROOT / '.toolchain' / 'accelerators'}"
PROMPT, STEPS = "Once upon a time, in a small village by the sea,", 64


def timed(*arguments: str | Path) -> tuple[float, Any]:
    start = time.perf_counter()
    report = report_of(*arguments)
    return time.perf_counter() - start, report


def measure_verify() -> None:
    print_header("Scenarios", "Model", "Engine", "Nodes judged", "Errors", "Verdict", "`verify`", "Over `run`")
    for name in MAKERS:
        model = language_model(name)
        is_real = name.startswith(("smollm2", "whisper", "t5", "silero"))
        for engine in ("ort", "openvino") if is_real else ("ort" if name.startswith("kokoro") else NEWEST,):
            # OpenVINO refuses a merged decoder, since one of its outputs has no fixed rank.
            if engine == "openvino" and "merged" in model.name:
                model = model.with_name("decoder_with_past_model.onnx")
            took, report = timed("verify", model, "--engine", engine, "--reproducers", "")
            alone = timed("run", model, "--engine", engine)[0]
            run = report["runs"][0]
            judged = f"{run['nodes_judged']} of {report['nodes']}"
            cells = judged, len(errors(run)), run["verdict"], f"{took:.1f} s", f"{took / alone:.1f}"
            print_row(name, engine.partition(":")[0], *cells)


def prose(folder: Path) -> Path:
    """From Python's reference manual. assay calibrates on the model's own text, and so has not seen it."""
    from pydoc_data.topics import topics

    chosen = (topics[name] for name in ("execmodel", "objects", "exceptions", "import"))
    (folder / "prose.txt").write_text(" ".join(inspect.cleandoc(" ".join(chosen)).split()))
    return folder / "prose.txt"


def size_of(model: Path) -> int:
    return sum(each.stat().st_size for each in model.parent.glob(f"{model.name}*"))


def by_onnxruntime(model: str, method: str, output: str) -> None:
    """Runs in a process of its own. All its methods leave the head's tie to the embedding undone."""
    import onnx
    from onnxruntime.quantization import matmul_nbits_quantizer as q

    configs = {
        "default": q.DefaultWeightOnlyQuantConfig(32, is_symmetric=False, accuracy_level=4),
        "hqq": q.HQQWeightOnlyQuantConfig(32),
        "k_quant": q.KQuantWeightOnlyQuantConfig(),
    }
    quantizer = q.MatMulNBitsQuantizer(onnx.load(model), block_size=32, accuracy_level=4, algo_config=configs[method])
    quantizer.process()
    onnx.save(quantizer.model.model, output, save_as_external_data=True, location=f"{Path(output).name}.data")


def tokens_per_second(*models: Path) -> list[float]:
    flags = ("--prompt", PROMPT, "--steps", str(STEPS), "--no-verify", "--seconds", "1", "--rounds", "3")
    rounds = [[report_of("bench", each, *flags)["runs"][0]["tokens_per_s"] for each in models] for _ in range(2)]
    return [max(each) for each in zip(*rounds, strict=True)]


def measure_compression(folder: Path) -> None:
    model, copies = language_model("smollm2-genai"), {"onnxruntime-genai": language_model("smollm2-genai-int4")}
    for name in ("tokenizer.json", "genai_config.json"):
        shutil.copyfile(model.with_name(name), folder / name)
    copies["assay"] = folder / "assay.onnx"
    took = {"assay": timed("quantize", model, "--mode", "int4-weights", "--no-verify", "-o", copies["assay"])[0]}
    for method in ("default", "hqq", "k_quant"):
        name, start = f"ONNX Runtime, {method}", time.perf_counter()
        copies[name] = folder / f"{method}.onnx"
        run_with("genai", __file__, "quantize", model, method, copies[name])
        took[name] = time.perf_counter() - start
    copies["assay, float16"] = folder / "half.onnx"
    took["assay, float16"] = timed("convert", model, "--to", "fp16", "-o", copies["assay, float16"])[0]
    flags = ("--data", prose(folder), "--samples", "12", "--no-timing", "--no-damage")
    measured = report_of("evaluate", model, *copies.values(), *flags)["models"]
    speeds = dict(zip(copies, tokens_per_second(*list(copies.values())[:2]), strict=False))
    print_header("SmolLM2", "Made by", "Size", "Divergence", "Same top token", "Perplexity", "Tokens/s", "Took")
    print_row(
        "float32", f"{size_of(model) / 1e6:.1f} MB", "", "", f"{measured[0]['metrics']['perplexity']:.1f}", "", ""
    )
    for (name, path), each in zip(copies.items(), measured[1:], strict=True):
        figures = "{divergence:.3g} | {top_token:.1%} | {perplexity:.1f}".format(**each["metrics"])
        rest = f"{speeds[name]:.0f}" if name in speeds else "", f"{took[name]:.0f} s" if name in took else ""
        print_row(name, f"{size_of(path) / 1e6:.1f} MB", figures, *rest)


def loop_of_genai(folder: str) -> None:
    """Runs in a process of its own, and prints the seconds to the first token and the tokens a second."""
    import onnxruntime_genai as genai

    # By default it takes half of the processors, and ONNX Runtime under assay takes all.
    config, threads = genai.Config(folder), {"intra_op_num_threads": len(os.sched_getaffinity(0))}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": threads}}}))
    model = genai.Model(config)
    prompt, firsts, steps = genai.Tokenizer(model).encode(PROMPT), [], []
    for _ in range(6):
        options = genai.GeneratorParams(model)
        options.set_search_options(
            do_sample=False, max_length=len(prompt) + STEPS + 2, min_length=len(prompt) + STEPS + 2
        )
        generator, start = genai.Generator(model, options), time.perf_counter()
        generator.append_tokens(prompt)
        generator.generate_next_token()
        firsts.append((middle := time.perf_counter()) - start)
        for _ in range(STEPS):
            generator.generate_next_token()
        steps.append(STEPS / (time.perf_counter() - middle))
    print(json.dumps([statistics.median(firsts[1:]), statistics.median(steps[1:])]))


def measure_bench() -> None:
    print_header("Generation", "Model", "Timed by", "First token", "Tokens/s")
    for name in ("smollm2-genai-int4",):
        model = language_model(name)
        flags = ("--prompt", PROMPT, "--steps", str(STEPS), "--no-verify", "--seconds", "1", "--rounds", "4")
        ours, theirs = [], []
        for _ in range(3):
            theirs.append(json.loads(run_with("genai", __file__, "loop", model.parent)))
            run = report_of("bench", model, "--engine", NEWEST, *flags)["runs"][0]
            ours.append([run["first_token_ms"] / 1000, run["tokens_per_s"]])
        for timer, rounds in (("assay", ours), ("onnxruntime-genai", theirs)):
            first, speed = (statistics.median(each) for each in zip(*rounds, strict=True))
            print_row(name, timer, f"{1000 * first:.1f} ms", f"{speed:.1f}")


def measure_memory(folder: Path) -> None:
    model = folder / "large.onnx"
    size, start = save_decoder(model, layers=9), time.perf_counter()
    whole, took = peak_bytes("verify", model), time.perf_counter() - start
    alone = peak_bytes("run", model)
    print_header("A large decoder", "Weights", "The engine alone", "`verify`", "Excess", "Took")
    print_row(*(f"{each / 1e9:.2f} GB" for each in (size, alone, whole, whole - alone)), f"{took:.0f} s")


def measure(_: Sequence[Path]) -> None:
    measure_verify()
    with tempfile.TemporaryDirectory() as scratch:
        measure_compression(Path(scratch))
        measure_memory(Path(scratch))
    measure_bench()


if __name__ == "__main__":
    {"quantize": by_onnxruntime, "loop": loop_of_genai}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
