"""Prints the tables of docs/benchmarks.md."""

import argparse
import os
from importlib import metadata
from pathlib import Path

import accelerators
import advice
import alarms
import cold_start
import conformance
import conversions
import culprits
import damage
import detectors
import dumps
import edge_engines
import engines
import exports
import faults
import gpu
import gpu_providers
import graph_sizes
import hidden_bugs
import language
import latencies
import limits
import lint_speed
import merged_decoder
import mutations
import optimizers
import precisions
import preprocessing
import quantizers
import reference
import repairs
import scale
import serving
import speed
import tensorrt_builds
import timing
import variants
import viewers
from common import zoo_models

SECTIONS = {
    "speed": speed,
    "reference": reference,
    "scale": scale,
    "graph-sizes": graph_sizes,
    "limits": limits,
    "alarms": alarms,
    "variants": variants,
    "precisions": precisions,
    "gpu": gpu,
    "gpu-providers": gpu_providers,
    "accelerators": accelerators,
    "tensorrt": tensorrt_builds,
    "edge-engines": edge_engines,
    "dumps": dumps,
    "faults": faults,
    "culprits": culprits,
    "hidden-bugs": hidden_bugs,
    "repairs": repairs,
    "mutations": mutations,
    "merged-decoder": merged_decoder,
    "engines": engines,
    "conformance": conformance,
    "exports": exports,
    "lint": lint_speed,
    "optimizers": optimizers,
    "conversions": conversions,
    "viewers": viewers,
    "timing": timing,
    "advice": advice,
    "latencies": latencies,
    "quantizers": quantizers,
    "detectors": detectors,
    "damage": damage,
    "preprocessing": preprocessing,
    "language": language,
    "serving": serving,
    "cold-start": cold_start,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=list(SECTIONS), help="default: all")
    parser.add_argument("--model", action="append", default=[], help="one of the zoo; default: all")
    arguments = parser.parse_args()

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "an unknown CPU")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("onnxruntime", "polygraphy", "torch"))
    print(f"{len(os.sched_getaffinity(0))} cores of {cpu}; {versions}")
    for name in arguments.sections or SECTIONS:
        SECTIONS[name].measure(zoo_models(arguments.model))


if __name__ == "__main__":
    main()
