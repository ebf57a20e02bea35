"""Times the reference and PyTorch in float64, in turns, on the same weights, inputs and threads."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import transformers

import zoo
from common import ENVIRONMENT, ROOT, print_header, print_row

ROUNDS = 9
PEAK_SIZE = 1536
# Each side's threads spin for a while after its work, and would take a core from the other's.
PAUSE = 0.25


def bert() -> tuple[torch.nn.Module, zoo.Feeds]:
    name = "google-bert/bert-base-uncased"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    feeds = dict(tokenizer([" ".join([zoo.SENTENCE] * 9)], truncation=True, max_length=128, return_tensors="pt"))
    return zoo.FirstOutput(transformers.AutoModel.from_pretrained(name), list(feeds)), feeds


MODULES: dict[str, Callable[[], tuple[torch.nn.Module, zoo.Feeds]]] = {
    "resnet50": lambda: zoo.resnet("resnet50.a1_in1k"),
    "bert-base": bert,
    "vit-base": zoo.vit,
    "mobilenetv3": zoo.mobilenet,
}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(model: Path, scratch: Path) -> tuple[int, list[float]]:
    """The model's operations, and the median times of a large product, of PyTorch, of the values, and with bars."""
    square, result = torch.randn(2, PEAK_SIZE, PEAK_SIZE, dtype=torch.float64)
    module, feeds = MODULES[model.parent.name]()
    zoo.save_inputs(scratch, feeds)
    module = module.eval().double()
    tensors = [tensor.double() if tensor.is_floating_point() else tensor for tensor in feeds.values()]
    command = [ROOT / "build" / "reference_time", model, scratch / "real.npz"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as ours:
        assert ours.stdin is not None
        assert ours.stdout is not None
        requests, answers = ours.stdin, ours.stdout
        operations = int(answers.readline())

        def time_of(side: str) -> float:
            if side == "product":
                return seconds(lambda: torch.mm(square, square, out=result))
            if side == "torch":
                with torch.inference_mode():
                    return seconds(lambda: module(*tensors))
            print(side, file=requests, flush=True)
            return float(answers.readline())

        times: dict[str, list[float]] = {"product": [], "torch": [], "values": [], "bars": []}
        for _ in range(ROUNDS):
            for side, own in times.items():
                time.sleep(PAUSE)
                time_of(side)  # wakes its threads and warms the caches
                own.append(time_of(side))
    return operations, [statistics.median(own) for own in times.values()]


def measure(models: Sequence[Path]) -> None:
    columns = (
        "GFLOP",
        "GEMM peak",
        "PyTorch",
        "Values",
        "Against PyTorch",
        "Share of the peak",
        "With bars",
        "Against PyTorch",
    )
    print_header("The reference", "Model", *columns)
    for model in (model for model in models if model.parent.name in MODULES):
        with tempfile.TemporaryDirectory() as scratch:
            operations, (product, theirs, values, bars) = compare(model, Path(scratch))
        peak = 2 * PEAK_SIZE**3 / product
        print_row(
            model.parent.name,
            f"{operations / 1e9:.2f}",
            f"{peak / 1e9:.0f} GFLOP/s",
            f"{1000 * theirs:.0f} ms",
            f"{1000 * values:.0f} ms",
            f"{values / theirs:.2f}",
            f"{operations / values / peak:.0%}",
            f"{1000 * bars:.0f} ms",
            f"{bars / theirs:.2f}",
        )
