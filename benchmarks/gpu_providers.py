"""`verify` of the zoo on ONNX Runtime's CUDA and WebGPU providers, on a real GPU.

The providers are those of the environment that assay is installed in. As a script it needs only onnx, numpy and ONNX
Runtime, and takes the zoo's folder.
"""

import collections
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accelerators import MODELS, planted
from common import print_header, print_row, report_of, verify

CUDA, WEBGPU = "ort:provider=cuda", "ort:provider=webgpu"

# The engine, and the folder of the model's form.
SETUPS = {
    "CUDA": (CUDA, ""),
    "CUDA without TF32": (f"{CUDA},provider.use_tf32=0", ""),
    "CUDA, float16": (CUDA, "half"),
    "WebGPU": (WEBGPU, ""),
    "WebGPU, float16": (WEBGPU, "half"),
}


def healthy(folder: Path, engine: str) -> str:
    if not folder.exists():
        return ""
    run = verify(folder / "model.onnx", "--inputs", folder / "real.npz", "--engine", engine)
    if run["verdict"] == "ok":
        return f"{run['nodes_judged']} right, {run['closest']['score']:.1f}"
    found = [each for each in run["findings"] if each["severity"] == "error" or each["rule"].endswith("not-judged")]
    print(folder, engine, *(f"{each['message']}: {each['details'][:2]}" for each in found), sep="\n  ", file=sys.stderr)
    counts = collections.Counter(each["rule"] for each in found)
    return ", ".join(f"{count} {rule}" for rule, count in counts.items()) or str(run["verdict"])


def faulty(folder: Path, engine: str) -> str:
    if not folder.exists():
        return ""
    with tempfile.TemporaryDirectory() as scratch:
        found, smallest, padding, _ = planted(folder / "model.onnx", folder / "real.npz", engine, set(), scratch)
    return ", ".join(filter(None, [found, smallest, padding]))


def measure(models: Sequence[Path]) -> None:
    if not report_of("engines", "--engine", CUDA)["engines"][0]["available"]:
        print("\nProviders on a GPU: not measured, since the CUDA provider is missing.")
        return
    with ThreadPoolExecutor(2 * len(SETUPS)) as pool:
        list(pool.map(lambda setup: report_of("probe", "--engine", setup), {spec for spec, _ in SETUPS.values()}))
        tables = {
            title: {
                model.parent.name: [pool.submit(cell, model.parent / form, spec) for spec, form in SETUPS.values()]
                for model in models
                if cell is healthy or model.parent.name in MODELS
            }
            for title, cell in (("Providers on a GPU", healthy), ("Planted faults on a GPU", faulty))
        }
        for title, rows in tables.items():
            print_header(title, "Model", *SETUPS)
            for name, cells in rows.items():
                print_row(name, *(each.result() for each in cells))


if __name__ == "__main__":
    measure(sorted(Path(sys.argv[1]).glob("[!.]*/model.onnx")))
