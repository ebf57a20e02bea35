"""How many seeded mutations `verify` and `diff` miss at their defaults, of those that are seen to change an output."""

import copy
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import control_flow
from common import errors, print_header, print_row, report_of, verify
from mutants import KINDS, graphs_in, mutate

Feeds = dict[str, Any]

# Mutants of each kind. Slow models get fewer.
COUNTS = {
    "looping-decoder": 15,
    "mobilenetv3": 10,
    "resnet18": 10,
    "minilm": 10,
    "ssdlite": 10,
    "whisper-tiny-merged": 6,
}
COUNTS |= {"resnet50": 4, "resnet50-torchscript": 4, "detr": 1, "whisper-tiny-encoder": 1}
USUAL_COUNT = 2
MOST_TRIES = 12  # for one mutant that runs and changes an output
LEAST_CHANGE = 1e-4  # of an output's root mean square


def witnesses(model: Path) -> list[Feeds]:
    """The model's stored samples, and each with other floats."""
    generator = np.random.default_rng(1)
    stored = [dict(np.load(file)) for file in sorted(model.parent.glob("*.npz"))]

    def redrawn(array: Any) -> Any:
        is_data = array.dtype.kind == "f" and array.size > 8
        return generator.normal(0, 2, array.shape).astype(array.dtype) if is_data else array

    return stored + [{name: redrawn(array) for name, array in feeds.items()} for feeds in stored]


def answers(model: onnx.ModelProto, folder: Path, samples: list[Feeds]) -> Iterator[list[Any]]:
    """ONNX Runtime's outputs, with its optimiser off and each random node seeded."""
    seeded = copy.deepcopy(model)
    for node in (node for graph in graphs_in(seeded.graph) for node in graph.node if node.op_type.startswith("Random")):
        node.attribute.append(onnx.helper.make_attribute("seed", 1.0))
    onnx.save(seeded, folder / "seeded.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(folder / "seeded.onnx", options)
    return (session.run(None, feeds) for feeds in samples)


def differs(right: Any, got: Any) -> bool:
    if right.shape != got.shape or right.size == 0 or right.dtype.kind != "f":
        return not np.array_equal(right, got)
    return not np.allclose(got, right, rtol=0, atol=LEAST_CHANGE * np.sqrt(np.mean(right**2)), equal_nan=True)


def effective_mutants(path: Path, folder: Path) -> Iterator[tuple[str, str, str]]:
    """Writes `model.onnx` into the folder, and then one `mutant.onnx` after another."""
    onnx.save(onnx.load(path), folder / "model.onnx", save_as_external_data=True, location="weights")
    model, samples = onnx.load(folder / "model.onnx", load_external_data=False), witnesses(path)
    right = list(answers(model, folder, samples))
    for kind in KINDS:
        pick, seen, count = (
            random.Random(f"{path.parent.name} {kind}"),
            set(),
            COUNTS.get(path.parent.name, USUAL_COUNT),
        )
        for _ in range(count * MOST_TRIES):
            mutant = copy.deepcopy(model)
            edit = mutate(mutant, folder, kind, pick)
            if edit is None or edit in seen:
                continue
            seen.add(edit)
            try:
                runs = zip(right, answers(mutant, folder, samples), strict=True)
                if not any(differs(*pair) for own, other in runs for pair in zip(own, other, strict=True)):
                    continue
            except Exception:  # The engine has a class for each way in which a mutant is invalid.
                continue
            onnx.save(mutant, folder / "mutant.onnx")
            yield kind, *edit
            if (count := count - 1) == 0:
                break


def outcome(report: dict[str, Any], node: str) -> str:
    if errors(report):
        return (
            "named"
            if any(each.endswith(node) for finding in errors(report) for each in finding["nodes"])
            else "elsewhere"
        )
    return "unjudged" if report["verdict"] == "incomplete" else "missed"


def count_false_alarms(folder: Path) -> int:
    """On the healthy model, and between it and a copy in which each node's first result passes an Identity."""
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for graph in list(graphs_in(model.graph)):
        for index, node in reversed(list(enumerate(graph.node))):
            result, node.output[0] = node.output[0], f"{node.output[0]}/before"
            graph.node.insert(index + 1, onnx.helper.make_node("Identity", [node.output[0]], [result]))
    onnx.save(model, folder / "copy.onnx")
    compared = report_of("diff", folder / "model.onnx", folder / "copy.onnx", "--reproducers", "")
    return int(verify(folder / "model.onnx")["verdict"] != "ok") + int(compared["verdict"] != "same")


def measure(models: Sequence[Path]) -> None:
    tallies: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    every = [*map(control_flow.model_path, ("looping-decoder", "ssdlite", "whisper-tiny-merged")), *models]
    alarms = 0
    for path in every:
        with tempfile.TemporaryDirectory() as scratch:
            model, mutant = Path(scratch, "model.onnx"), Path(scratch, "mutant.onnx")
            for kind, node, change in effective_mutants(path, Path(scratch)):
                reports = {"verify": verify(model, "--engine", f"ort:model={mutant}")}
                reports["diff"] = report_of("diff", model, mutant, "--reproducers", "")
                for command, report in reports.items():
                    tallies[command, kind][result := outcome(report, node)] += 1
                    if result != "named":
                        print(f"{command}, {result}: {path.parent.name}, {node}, {change}", flush=True)
            alarms += (own := count_false_alarms(Path(scratch)))
            print(f"{path.parent.name}: {own} false alarms", flush=True)

    results = ("named", "elsewhere", "unjudged", "missed")
    print_header(
        "Mutations", "Command", "Kind", "Mutants", "Named at the node", "Found elsewhere", "Not judged", "Missed"
    )
    for (command, kind), tally in sorted(tallies.items()):
        print_row(f"`{command}`", kind, tally.total(), *(tally[each] for each in results))
    print(f"\nFalse alarms: {alarms} in {2 * len(every)} runs on healthy models")
