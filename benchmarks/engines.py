"""The zoo on the other engines, which should raise no alarm."""

import collections
from collections.abc import Sequence
from pathlib import Path

from common import print_header, print_row, verify

ENGINES = ("openvino", "openvino:precision=bf16", "tvm:cache=off", "iree:cache=off")

# Each window of a model is compiled anew, so only these go to the compilers.
COMPILED = ("minilm", "resnet18")


def cell(model: Path, engine: str) -> str:
    if not engine.startswith("openvino") and model.parent.name not in COMPILED:
        return ""
    run = verify(model, "--inputs", model.with_name("real.npz"), "--engine", engine)
    found = collections.Counter(each["rule"] for each in run["findings"] if each["severity"] != "note")
    return "; ".join([run["verdict"], *(f"{n} {rule}" for rule, n in found.items())])


def measure(models: Sequence[Path]) -> None:
    print_header("Other engines", "Model", *(engine.removesuffix(":cache=off") for engine in ENGINES))
    for model in models:
        print_row(model.parent.name, *(cell(model, engine) for engine in ENGINES))
