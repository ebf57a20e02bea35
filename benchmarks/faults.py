"""Plants one fault at a time in what the engine runs, at every eligible node of the zoo, and then pairs of them."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import peer
from common import errors, print_header, print_row, verify, without_verify_only
from plants import Fault, eligible_faults, plant

PAIRS_PER_MODEL = 3

# Polygraphy takes several times as long, so it is given every so-many-th fault of each kind.
PEER_STRIDE = 8


def try_assay(model: Path, planted: Path, faults: Sequence[Fault], tally: Counter[str]) -> bool:
    run = verify(model, "--inputs", model.with_name("real.npz"), "--engine", f"ort:model={planted}")
    blamed = [finding["nodes"] for finding in errors(run)]
    culprits = [[fault.node] for fault in faults]
    is_caught = all(culprit in blamed for culprit in culprits)
    tally.update(planted=1, caught=int(is_caught), innocents=sum(nodes not in culprits for nodes in blamed))
    return is_caught


def try_peer(got: peer.Tensors, right: peer.Tensors, faults: Sequence[Fault], tally: Counter[str]) -> None:
    failing = set(peer.failing_tensors(got, right))
    culprits = {fault.tensor for fault in faults}
    tally.update(peer_planted=1, peer_caught=int(culprits <= failing), peer_innocents=len(failing - culprits))


def measure_model(model: Path, tallies: dict[str, Counter[str]], missed: list[str]) -> None:
    feeds = dict(np.load(model.with_name("real.npz")))
    right = peer.run_all_tensors(model, feeds)

    def attempt(kind: str, *faults: Fault) -> bool:
        planted, tally = plant(model, *faults), tallies[kind]
        if tally["planted"] % PEER_STRIDE == 0:
            try_peer(peer.run_all_tensors(planted, feeds), right, faults, tally)
        is_caught = try_assay(model, planted, faults, tally)
        planted.unlink()
        if not is_caught:
            missed.append(f"{kind} in {model.parent.name} at {', '.join(fault.node for fault in faults)}")
        return is_caught

    caught = [fault for fault in eligible_faults(model) if attempt(fault.kind, fault)]
    pick = random.Random(model.parent.name)
    for _ in range(PAIRS_PER_MODEL):
        attempt("two that were caught alone", *pick.sample(caught, 2))


def measure(models: Sequence[Path]) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    missed: list[str] = []
    for model in without_verify_only(models):
        measure_model(model, tallies, missed)

    columns = ("Caught at its node", "Other nodes blamed", "Polygraphy: caught", "Polygraphy: other tensors failed")
    print_header("Planted faults", "Fault", *columns)
    for kind, t in sorted(tallies.items()):
        share = f"{t['caught']} of {t['planted']} ({t['caught'] / t['planted']:.0%})"
        print_row(kind, share, t["innocents"], f"{t['peer_caught']} of {t['peer_planted']}", t["peer_innocents"])
    print("\nMissed:", *missed or ["none"], sep="\n  ")
