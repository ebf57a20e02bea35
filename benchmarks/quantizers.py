"""`assay quantize` beside ONNX Runtime's quantiser and NNCF: accuracy, speed, time and memory."""

import inspect
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from common import ASSAY, CACHE, ENVIRONMENT, ROOT, print_header, print_row, report_of

ENGINES = {"ort": "ort", "openvino": "openvino:precision=f32"}
PEERS = {"ort-default": "ONNX Runtime, defaults", "ort": "ONNX Runtime, tuned", "nncf": "NNCF"}


def timed(*command: object) -> tuple[float, int]:
    """Its seconds, and the most memory that it and its children had together."""
    import psutil

    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=ENVIRONMENT
    ) as process:
        while process.poll() is None:
            try:
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            except psutil.Error:
                continue
            time.sleep(0.1)
    if process.returncode != 0:
        print(f"{command} ended with status {process.returncode}", file=sys.stderr)
    return time.perf_counter() - start, peak


def by_peer(peer: str, model: Path, data: Path, count: int, output: Path) -> tuple[float, int]:
    return timed(sys.executable, ROOT / "benchmarks/quantizer_peers.py", peer, model, data, count, output)


def outputs_of(engine: str, model: Path, samples: Sequence[dict[str, Any]]) -> list[Any]:
    """Without assay."""
    if engine == "ort":
        import onnxruntime

        session = onnxruntime.InferenceSession(model)
        return [session.run(None, each)[0] for each in samples]
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return [compiled(each)[0] for each in samples]


def contest(
    model: Path, data: Path, count: int, peers: dict[str, str], flags: Sequence[str], scratch: Path
) -> dict[str, dict[str, tuple[Path, str]]]:
    """For each engine, each quantiser's model and how long it took."""
    theirs = {
        title: (scratch / f"{peer}.onnx", f"{by_peer(peer, model, data, count, scratch / f'{peer}.onnx')[0]:.0f} s")
        for peer, title in peers.items()
    }
    made = {}
    # As for the tuned peer, the weights have 8 bits where this machine takes them.
    flags = [*flags, "--reduce-range", "off" if "vnni" in Path("/proc/cpuinfo").read_text() else "on"]
    for target in ENGINES:
        output = scratch / f"assay-{target}.onnx"
        report = report_of(
            "quantize", model, "--data", data, "--samples", str(count), "--target", target, "-o", output, *flags
        )
        kept = sum(each["reason"] == "accuracy" for each in report["in_float"])
        ours = {f"assay, with {kept} in float" if kept else "assay": (output, f"{report['seconds']:.0f} s")}
        made[target] = {"float32": (model, ""), **ours, **theirs}
    return made


def speeds(engine: str, models: Sequence[Path], *flags: str | Path) -> list[str]:
    """In turns, as the gain over the first."""
    specs = [
        word
        for each in models
        for word in ("--engine", f"{ENGINES[engine]}{',' if ':' in ENGINES[engine] else ':'}model={each}")
    ]
    runs = report_of("bench", models[0], *specs, "--no-verify", "--seconds", "3", *flags)["runs"]
    times = [run["latency_ms"]["p50"] for run in runs]
    return [f"{each:.3g} ms, {times[0] / each:.2f}×" for each in times]  # noqa: RUF001


def verdict(engine: str, model: Path, *flags: str | Path) -> str:
    return str(
        report_of("verify", model, "--engine", ENGINES[engine], "--reproducers", "", *flags)["runs"][0]["verdict"]
    )


def on_fashion(scratch: Path) -> None:
    import fashion

    print_header("Fashion-MNIST", "Model", "Engine", "Quantiser", "Top-1", "assay's lead", "Batch of 64", "Took")
    for name in ("plain", "depthwise"):
        model, test = fashion.trained(name), dict(np.load(fashion.FOLDER / "test.npz"))
        batches = [{"image": each} for each in np.split(test["image"], 100)]
        for engine, made in contest(model, fashion.FOLDER / "data.npz", 500, PEERS, [], scratch).items():
            paths = [path for path, _ in made.values()]
            right = [np.concatenate(outputs_of(engine, path, batches)).argmax(1) == test["labels"] for path in paths]
            for (title, (_, took)), own, speed in zip(
                made.items(), right, speeds(engine, paths, "--batch", "64"), strict=True
            ):
                lead = 100.0 * right[1] - 100.0 * own
                interval = f"{lead.mean():+.2f} ± {1.96 * lead.std() / len(lead) ** 0.5:.2f}" if lead.any() else ""
                print_row(name, engine, title, f"{100 * own.mean():.2f}%", interval, speed, took)


def crops(count: int) -> Path:
    """Random crops of the two photographs that scikit-learn carries."""
    import torch
    from PIL import Image
    from sklearn.datasets import load_sample_images
    from torchvision import transforms as t

    import zoo

    folder = CACHE / f"crops-{count}"
    if not folder.exists():
        folder.mkdir()
        torch.manual_seed(0)
        prepare = t.Compose(
            [
                t.RandomResizedCrop(224),
                t.RandomHorizontalFlip(),
                t.ToTensor(),
                t.Normalize(zoo.IMAGENET_MEAN, zoo.IMAGENET_STD),
            ]
        )
        photos = [Image.fromarray(each) for each in load_sample_images().images]
        for i in range(count):
            np.savez(folder / f"{i}.npz", image=prepare(photos[i % 2])[None].numpy())
    return folder


def sentences() -> tuple[Path, Path]:
    """Prose from Python's own reference manual: 600 sentences to quantise with, and 400 others."""
    from pydoc_data.topics import topics

    import transformers

    folders = CACHE / "sentences", CACHE / "sentences-test"
    if not folders[1].exists():
        prose = " ".join(inspect.cleandoc(" ".join(topics.values())).split())
        found = sorted(
            set(re.findall(r"(?<=\. )[A-Z][A-Za-z ,'-]{40,200}\.", prose))
            | set(re.findall(r"(?<=\. )[A-Z][^.>=*]{40,200}\.(?= [A-Z])", prose))
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        for i, sentence in enumerate(np.random.default_rng(0).permutation(found)[:1000]):
            folders[i >= 600].mkdir(exist_ok=True)
            np.savez(folders[i >= 600] / f"{i}.npz", **tokenizer(str(sentence), return_tensors="np"))
    return folders


def on_model(
    model: Path, data: Path, test: Sequence[Path], peers: dict[str, str], flags: Sequence[str], scratch: Path
) -> None:
    samples = [dict(np.load(path)) for path in test]
    for engine, made in contest(model, data, 100, peers, flags, scratch).items():
        paths = [path for path, _ in made.values()]
        # A sentence's embedding is the mean over its tokens.
        found = [
            np.stack([each[0].mean(0) if each.ndim == 3 else each[0] for each in outputs_of(engine, path, samples)])
            for path in paths
        ]
        found = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in found]
        for (title, (path, took)), own, speed in zip(
            made.items(), found, speeds(engine, paths, "--inputs", test[0]), strict=True
        ):
            checked = verdict(engine, path, "--inputs", test[0]) if title.startswith("assay") else ""
            print_row(model.parent.name, engine, title, f"{(own * found[0]).sum(1).mean():.4f}", speed, took, checked)


def on_calibration(model: Path, scratch: Path) -> None:
    """ONNX Runtime keeps each sample's tensors, so it is given few, and its start is taken off by a second run."""
    import json

    data, report = crops(1100), scratch / "report.json"
    flags = ["--method", "entropy", "--samples", "1000", "--holdout-samples", "20", "--max-drop", "100%", "--no-verify"]
    _, peak = timed(ASSAY, "quantize", model, "--data", data, *flags, "-o", scratch / "out.onnx", "--json-file", report)
    ours = json.loads(report.read_text())["calibration"]["seconds"] / 1000
    (few, _), (more, their_peak) = (
        by_peer("ort-entropy", model, data, count, scratch / "taps.onnx") for count in (5, 30)
    )
    print_header("Entropy calibration of ResNet-50", "Tool", "Samples", "For each", "Peak memory")
    print_row("assay", 1000, f"{1000 * ours:.0f} ms", f"{peak / 1e6:.0f} MB")
    print_row(
        "ONNX Runtime",
        30,
        f"{1000 * (more - few) / 25:.0f} ms, or with its start {1000 * more / 30:.0f}",
        f"{their_peak / 1e6:.0f} MB",
    )


def measure(models: Sequence[Path]) -> None:
    named = {model.parent.name: model for model in models}
    with tempfile.TemporaryDirectory() as scratch:
        if len(models) > 2 or "fashion" in named:
            on_fashion(Path(scratch))
        print_header("Without labels", "Model", "Engine", "Quantiser", "Cosine", "Batch of 1", "Took", "`verify`")
        if "minilm" in named:
            data, test = sentences()
            peers = {"ort-dynamic": "ONNX Runtime, dynamic", "nncf-transformer": "NNCF"}
            on_model(named["minilm"], data, sorted(test.iterdir()), peers, ["--holdout-samples", "200"], Path(scratch))
        if "resnet50" in named:
            others = sorted(crops(1100).iterdir())[-50:]
            on_model(
                named["resnet50"], crops(200), others, {key: PEERS[key] for key in ("ort", "nncf")}, [], Path(scratch)
            )
            on_calibration(named["resnet50"], Path(scratch))
