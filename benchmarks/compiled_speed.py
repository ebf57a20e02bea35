"""Prints the latency of models on TVM and on IREE. It runs in the project's own environment, which has those."""

import statistics
import sys
import time

import numpy as np

from assay.worker.engines.iree.backend import Iree
from assay.worker.engines.tvm.backend import Tvm
from assay.worker.wire import Message

SECONDS = 5  # of rounds, after the first


def main() -> None:
    inputs, *models = sys.argv[1:]
    feeds = dict(np.load(inputs))
    for backend in (Tvm({"cache": "off"}), Iree({"cache": "off", "pipeline": "O2"})):
        runs = [backend.load(Message("load").add("path", model)) for model in models]
        times: list[list[float]] = [[] for _ in runs]
        while sum(sum(own[1:]) for own in times) < SECONDS:
            for run, own in zip(runs, times, strict=True):
                start = time.perf_counter()
                run(feeds)
                own.append(time.perf_counter() - start)
        print(" to ".join(f"{statistics.median(own[1:]) * 1e3:.0f} ms" for own in times), flush=True)


if __name__ == "__main__":
    main()
