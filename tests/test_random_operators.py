"""Both sides of every operator's bar, on seeded random nodes: honest engines stay inside, and a small fault not."""

import numpy as np
import pytest

import operator_table
from operator_cases import MAKERS
from operator_cases.case import Draw
from support import HELPERS, report, rules

CASES = [
    pytest.param(operator, make, seed, id=f"{operator}-{make.__name__}-{seed}")
    for operator, make, seeds in MAKERS
    for seed in range(seeds)
]


@pytest.mark.parametrize(("operator", "make", "seed"), CASES)
def test_both_sides_of_the_bar(operator, make, seed):
    case = make(Draw(seed), operator)
    case.save("model.onnx")
    case.save("faulty.onnx", has_fault=True)
    np.savez("x.npz", **{name: x.astype(str) if x.dtype == object else x for name, x in case.feeds().items()})
    first = case.engines[0]
    engines = [*case.engines, f"{first}{',' if ':' in first else ':'}model=faulty.onnx"]
    arguments = [argument for engine in engines for argument in ("--engine", engine)]

    *honest, faulty = report("verify", "model.onnx", "--inputs", "x.npz", *arguments, status=None)["runs"]
    for run in honest:
        assert run["verdict"] == "ok", (run["spec"], run["findings"])
    # Where a coordinate lies halfway between two values, rounding picks one of them.
    has_ties = (operator, make.__name__, seed) == ("Resize", "resize", 0)
    assert rules(honest[0]) == ([("warning", "lost-to-rounding", ["y"])] if has_ties else [])
    assert [finding[:2] for finding in rules(faulty)] == [("error", "wrong-node")], faulty["findings"]


def test_every_operator_that_computes_has_cases():
    """Those that only move data have no bar. The node tests hold them to equality."""
    own = operator_table.own_rules(HELPERS / "describe")
    moves = {name for name, (_, kind) in own.items() if kind == "move"}
    assert (own.keys() | operator_table.standard_versions().keys()) - moves - {name for name, _, _ in MAKERS} == {
        "ImageDecoder"
    }
