"""Clients that stall, or do not read, cannot make a server take memory without bound."""

import json
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from socket import create_connection
from urllib.parse import urlsplit

import numpy as np
import pytest

from served import body_of, doubling, served
from support import SANITIZER, save_model, wait_for
from viewing import serving

MIB = 1 << 20
POST = b"POST /v2/models/%s/infer HTTP/1.1\r\nHost: localhost\r\n"


def mebibytes(process, field):
    """Sanitizers hold on to freed memory, so under them nothing is measured."""
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return 0 if SANITIZER else int(found[1]) >> 10


def send_and_wait(stack, connect, count, content):
    sockets = [stack.enter_context(connect()) for _ in range(count)]
    for each in sockets:
        with suppress(ConnectionError):
            each.sendall(content)
    return sockets


def widening():
    return save_model("g (float[N, 1] x) => (float[N, M] y) { y = Expand(x, s) }", "m.onnx", s=np.int64([1, 4 * MIB]))


def test_an_upload_takes_memory_for_what_has_come_and_not_for_what_it_promises():
    with served(doubling()) as server, ExitStack() as stack:
        before = mebibytes(server.process, "VmData")
        send_and_wait(stack, server.connect, 25, POST % b"double" + b"Content-Length: 100000000\r\n\r\n{")
        assert len(server.infer(x=np.ones((1, 100_000), np.float32))[0]) == 100_000
        assert mebibytes(server.process, "VmData") < before + 200


@pytest.mark.parametrize(
    ("count", "content"),
    [(30, b"Content-Length: 100000000\r\n\r\n" + bytes(20 * MIB)), (200, b"A:\r\n" * 60_000)],
    ids=["bodies", "headers"],
)
def test_stalled_requests_share_one_limit_and_small_ones_still_pass(count, content):
    with served(doubling()) as server, ExitStack() as stack:
        send_and_wait(stack, server.connect, count, POST % b"double" + content)
        wait_for(lambda: server.metric("errors_total", "503") > 0)
        assert server.double(5) == [[10, 2]]
        assert mebibytes(server.process, "VmHWM") < 450


def test_clients_that_do_not_read_make_way_for_one_that_does():
    body = json.dumps(body_of(x=np.float32([[1]])) | {"parameters": {"binary_data_output": True}}).encode()
    request = POST % b"m" + b"Connection: close\r\nContent-Length: %d\r\n\r\n" % len(body) + body
    with served(widening(), "--max-batch", 1) as server, ExitStack() as stack:
        send_and_wait(stack, server.connect, 40, request)
        (reader,) = send_and_wait(stack, server.connect, 1, request)
        answer = stack.enter_context(reader.makefile("rb")).read()
        assert (answer[9:12], answer[-16 * MIB :] == np.ones(4 * MIB, np.float32).tobytes()) == (b"200", True)
        assert mebibytes(server.process, "VmHWM") < 500  # of the 656 that were asked for


def test_the_viewer_holds_its_unread_answers_to_the_same_limit():
    model = save_model("g (float[1] x) => (float[N] y) { y = Add(x, w) }", w=np.ones(4 * MIB, np.float32))
    with serving(model) as server, ExitStack() as stack:
        url = urlsplit(server.url)
        request = b"GET /values?model=0&tensor=2 HTTP/1.1\r\nHost: localhost\r\n\r\n"
        sockets = send_and_wait(stack, lambda: create_connection((url.hostname, url.port), 60), 40, request)
        assert {each.recv(12)[9:] for each in sockets} - {b"503"} == {b"200"}
        assert mebibytes(server, "VmHWM") < 500  # of the 640 that were asked for


def test_json_that_would_swell_is_refused_in_a_request_and_in_an_answer():
    nested = b'{"":' * 20 + b"0" + b"}" * 20
    with served(widening()) as server:
        status, answer = server.ask("/v2/models/m/infer", b"[" + b",".join([nested] * 300_000) + b"]")
        assert (status, "over 4194304 values" in answer["error"]) == (400, True)
        status, error = server.infer(x=np.full((4, 1), 0.1, np.float32))
        assert (status, "binary data" in error) == (400, True)
