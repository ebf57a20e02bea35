"""`assay serve` beside its own engine and beside KServe's Python server, and under overload."""

import http.client
import json
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from common import ASSAY, ENVIRONMENT, ROOT, print_header, print_row, report_of

PEERS = ROOT / ".toolchain" / "serving" / "bin"
DIGITS = ROOT / "examples" / "digits.onnx"
PORT = "PORT"


@contextmanager
def listening(*command: object, **variables: str) -> Iterator[tuple[int, int]]:
    """A server's port and process id, once it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(port if word is PORT else word) for word in command]
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, env=ENVIRONMENT | variables, **quiet) as process:
        try:
            while True:
                if process.poll() is not None:
                    raise RuntimeError(f"{words} ended with status {process.returncode}")
                try:
                    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                        connection.request("GET", "/v2/health/ready")
                        connection.getresponse().read()
                    break
                except ConnectionError:
                    time.sleep(0.2)
            yield port, process.pid
        finally:
            process.kill()


def throughputs(model: Path, engines: Sequence[str], streams: int) -> list[float]:
    specs = [word for engine in engines for word in ("--engine", engine)]
    report = report_of("bench", model, *specs, "--streams", str(streams), "--seconds", "15", "--no-verify")
    return [run["throughput"] for run in report["runs"]]


def on_engine(model: Path) -> None:
    """The engine alone runs its loop in the worker. It counts at its best, with one stream or with four."""
    print_header("Served, beside the engine alone", "Engine", "Alone", "1 client", "4 clients", "4, on 2 instances")
    for engine in ("ort", "openvino:precision=f32"):
        command = [ASSAY, "serve", model, "--engine", engine, "--port", PORT]
        with listening(*command) as (one, _), listening(*command, "--instances", 2) as (two, _):
            specs = [f"--engine={each}" for each in (engine, *(f"kserve:url=127.0.0.1:{port}" for port in (one, two)))]
            runs = report_of("bench", model, *specs, "--streams", "1,4", "--seconds", "15", "--no-verify")["runs"]
        rates = [run["throughput"] for run in runs]
        alone = max(rates[:2])
        print_row(engine, f"{alone:.1f}", *(f"{rates[i]:.1f}, {rates[i] / alone:.0%}" for i in (2, 3, 5)))


def on_tiny_model() -> None:
    print_header("Requests a second on `digits.onnx`", "Tensors", "Clients", "assay", "KServe", "Ratio")
    with (
        listening(ASSAY, "serve", DIGITS, "--engine", "ort:threads=1", "--port", PORT) as (ours, _),
        listening(PEERS / "python", ROOT / "benchmarks/kserve_peer.py", DIGITS, PORT, THREADS="1") as (theirs, _),
    ):
        for title, binary in (("JSON", "off"), ("binary", "on")):
            for streams in (1, 8):
                engines = [f"kserve:url=127.0.0.1:{port},binary={binary}" for port in (ours, theirs)]
                own, peer = throughputs(DIGITS, engines, streams)
                print_row(title, streams, f"{own:.0f}", f"{peer:.0f}", f"{own / peer:.1f}")


def under_overload(model: Path, seconds: float = 60, clients: int = 48) -> None:
    """Each client has an image of its own, and knows its answer from ONNX Runtime."""
    import onnxruntime
    import psutil

    images = np.random.default_rng(0).standard_normal((clients, 1, 3, 224, 224), np.float32)
    session = onnxruntime.InferenceSession(model)
    name = session.get_inputs()[0].name
    answers = np.stack([session.run(None, {name: image})[0].ravel() for image in images])
    del session
    tensor = {"name": name, "datatype": "FP32", "shape": images[0].shape}
    head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": images[0].nbytes}}]}).encode()

    def client(index: int) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        while time.monotonic() < end:
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                headers = {"Inference-Header-Content-Length": str(len(head))}
                connection.request("POST", "/v2/models/model/infer", head + images[index].tobytes(), headers)
                response = connection.getresponse()
                body = json.loads(response.read())
            if response.status == 200:
                is_own = np.allclose(body["outputs"][0]["data"], answers[index], atol=1e-3)
                outcomes["right" if is_own else "wrong"] += 1
            else:
                outcomes[str(response.status)] += 1
                time.sleep(0.2)
        return outcomes

    with (
        listening(ASSAY, "serve", model, "--queue", 16, "--port", PORT) as (port, pid),
        ThreadPoolExecutor(clients) as pool,
    ):
        server, end = psutil.Process(pid), time.monotonic() + seconds
        results = pool.map(client, range(clients))
        memory = []
        for step in range(6):
            time.sleep(seconds / 6.2)
            memory.append([sum(each.memory_info().rss for each in part) for part in ([server], server.children())])
            if step == 2:
                server.children()[0].kill()
        outcomes = sum(results, Counter[str]())
    print_header(f"{clients} clients on a queue of 16, with the worker killed midway", "What", "Measured")
    print_row("Answers", ", ".join(f"{count} {kind}" for kind, count in outcomes.most_common()))
    for title, sizes in zip(("The server", "Its worker"), zip(*memory, strict=True), strict=True):
        print_row(f"{title}, each 10 s", ", ".join(f"{size / 1e6:.0f}" for size in sizes) + " MB")


def measure(models: Sequence[Path]) -> None:
    on_tiny_model()
    for model in models:
        if model.parent.name == "resnet50":
            on_engine(model)
            under_overload(model)
