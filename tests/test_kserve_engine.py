"""The engine `kserve`, against KServe's own server, against `assay serve`, and against mocks."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from served import doubling, served
from support import CHIP, DIGITS, ROOT, SERVING_PEERS, assay, free_port, report, rules, save_model, verify, wait_for


@pytest.fixture(scope="module")
def kserve():
    port = free_port()
    command = [SERVING_PEERS / "bin/python", ROOT / "benchmarks/kserve_peer.py", DIGITS, str(port)]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as server:
        try:
            wait_for(is_up, seconds=120)
            yield f"kserve:url=127.0.0.1:{port}"
        finally:
            server.kill()


@contextmanager
def mock(infer, about=None):
    class Handler(BaseHTTPRequestHandler):
        def say(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.say(200, about if isinstance(about, bytes) else json.dumps(about or {}).encode())

        def do_POST(self):
            self.say(*infer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"kserve:url=127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("binary", ["on", "off"])
def test_verify_against_kserves_own_server(kserve, binary):
    run = verify(DIGITS, "--engine", f"{kserve},binary={binary}", "--samples", 3)
    assert (run["verdict"], run["engine"]["version"][:4]) == ("ok", "0.21")


def test_bench_against_kserves_own_server_reports_only_what_it_measured(kserve):
    (run,) = report("bench", DIGITS, "--engine", kserve, "--seconds", 0.5, "--rounds", 2, "--streams", 2)["runs"]
    assert (run["verdict"], run["streams"], run["runs"] > 0) == ("ok", 2, True)
    assert run["peak_memory_bytes"] is run["cpu_cores"] is run["load_ms"] is None


def test_a_model_that_the_server_lacks(kserve):
    assert "name=NAME" in assay("verify", doubling(), "--engine", kserve, status=3).stdout


def test_a_server_with_another_model_is_wrong():
    other = save_model("g (float[N, M] x) => (float[N, M] y) { y = Mul(x, x) }", "other.onnx")
    with served(f"double={other}") as server:
        assert verify(doubling(), "--engine", server.engine, status=1)["verdict"] == "wrong"


def test_a_chip_that_is_wrong_behind_a_server():
    graph = "g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) { a = Abs(x)  n = Neg(a)"
    model = save_model(graph + "  y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(n) }")
    for faults, status in (("", 0), (",faults=pool-zeros", 1)):
        with served(model, "--engine", CHIP + faults) as server:
            verify(model, "--engine", server.engine, status=status)


def test_tritons_last_axis_of_one_is_added_and_taken_off():
    def infer(request):
        (x,) = request["inputs"]
        assert x["shape"] == [3, 1]
        return 200, json.dumps({"outputs": [x | {"name": "y"}]}).encode()

    with mock(infer, {"inputs": [{"name": "x", "shape": [-1, 1]}]}) as engine:
        verify(save_model("g (float[N] x) => (float[N] y) { y = Identity(x) }"), "--shape", "N=3", "--engine", engine)


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [(200, b"<html>", "malformed"), (500, b'{"error": "out of \\u001b luck"}', "luck"), (503, b"", "overloaded")],
)
def test_a_response_that_is_no_answer(status, body, words):
    with mock(lambda _: (status, body)) as engine:
        printed = assay("verify", doubling(), "--engine", engine, status=3).stdout
    assert words in printed
    assert "\x1b" not in printed


def test_a_response_without_the_output_does_not_pass():
    with mock(lambda _: (200, b'{"outputs": []}')) as engine:
        assert verify(doubling(), "--engine", engine, status=None)["verdict"] != "ok"


def test_a_server_that_is_absent_or_silent():
    run = verify(doubling(), "--engine", f"kserve:url=127.0.0.1:{free_port()}", status=3)
    assert rules(run)[0][1] == "engine-missing"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        engine = f"kserve:url=127.0.0.1:{silent.getsockname()[1]}"
        assert "no answer" in assay("verify", "double.onnx", "--engine", engine, "--run-timeout", 0.3, status=3).stdout


def test_conform_cannot_use_a_server():
    assert "server" in assay("conform", "--engine", "kserve:url=127.0.0.1:1", status=2).stderr


def test_metadata_that_nests_without_end_does_no_harm():
    deep = b'{"inputs": [{"name": "x", "shape": ' + b"[" * 100_000 + b"]" * 100_000 + b"}]}"
    with mock(lambda _: (400, b'{"error": "no thanks"}'), deep) as engine:
        assert "no thanks" in assay("verify", doubling(), "--engine", engine, status=3).stdout
