"""`assay serve` with many requests, bad ones, lost workers and signals."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest

from served import CRASH, DOUBLER, ERR, HOLD, REFUSE, doubling, served
from support import DIGITS, SANITIZER, assay, normal, parent_of, save_model, wait_for


@pytest.fixture
def pool():
    with ThreadPoolExecutor(32) as threads:
        yield threads
        Path("released").touch()


def queue_behind_a_held_request(server, pool, *requests):
    held = pool.submit(server.double, HOLD)
    wait_for(Path("holding").exists)
    waiting = [pool.submit(server.infer, x=np.float32(x)) for x in requests]
    wait_for(lambda: server.metric("queue_length") == len(requests))
    return [held, *waiting]


def release(futures):
    Path("released").touch()
    return [each.result() for each in futures[1:]]


def test_requests_of_one_shape_share_a_run_and_each_gets_its_own_rows(pool):
    requests = [[[1, 2]], [[3, 4], [5, 6]], [[7, 8, 9]], [[10, 11]], [[12, 13]] * 9]
    with served(doubling(), "--engine", DOUBLER) as server:
        assert release(queue_behind_a_held_request(server, pool, *requests)) == [
            (2 * np.array(x)).tolist() for x in requests
        ]
        assert server.metric("runs_total") == 4


def test_a_request_waits_for_others_as_long_as_it_is_told_to(pool):
    with served(doubling(), "--batch-delay", 10_000, "--max-batch", 3) as server:
        assert list(pool.map(server.double, range(3))) == [[[2 * i, 2]] for i in range(3)]
        assert server.metric("runs_total") == 1


@pytest.mark.parametrize(("bad", "status", "words"), [(CRASH, 500, "crashed"), (REFUSE, 400, "not that one")])
def test_a_bad_request_harms_no_other_in_its_batch(pool, bad, status, words):
    with served(doubling(), "--engine", DOUBLER) as server:
        before, failed, after = release(queue_behind_a_held_request(server, pool, [[1, 2]], [[bad, 2]], [[3, 4]]))
        assert (before, after) == ([[2, 4]], [[6, 8]])
        assert (failed[0], words in failed[1]) == (status, True)
        assert server.double(5) == [[10, 2]]


def test_a_full_queue_answers_429_and_a_long_wait_503(pool):
    with served(doubling(), "--engine", DOUBLER, "--queue", 2, "--queue-timeout", 5) as server:
        _, *waiting = queue_behind_a_held_request(server, pool, [[1, 2]], [[3, 4]])
        assert server.double(5)[0] == 429
        assert [each.result()[0] for each in waiting] == [503, 503]


def test_instances_run_side_by_side(pool):
    with served(doubling(), "--engine", DOUBLER, "--instances", 2) as server:
        queue_behind_a_held_request(server, pool)
        assert server.double(5) == [[10, 2]]


@pytest.mark.parametrize(("engine", "option"), [("openvino", "pin=off"), ("openvino:pin=on", "pin=on")])
def test_instances_of_openvino_are_not_pinned_to_one_core_unasked(engine, option):
    with served(doubling(), "--engine", engine, "--instances", 2) as server:
        assert option in server.report["models"][0]["spec"]
        assert server.double(5) == [[10, 2]]


def test_an_engine_that_hangs_is_replaced():
    with served(doubling(), "--engine", DOUBLER, "--run-timeout", 3) as server:
        assert "hung" in server.double(HOLD)[1]
        assert server.double(5) == [[10, 2]]


def test_an_idle_worker_that_dies_is_started_again_but_not_on_another_model():
    with served(doubling()) as server:
        os.kill(server.workers[0], signal.SIGKILL)
        wait_for(lambda: server.metric("restarts_total") == server.metric("instances_ready") == 1)
        assert "worker-lost" in server.log
        save_model("g (float[N, M] x) => (float[N, M] y) { y = Neg(x) }", "new.onnx").rename("double.onnx")
        os.kill(server.workers[0], signal.SIGKILL)
        wait_for(lambda: "has changed" in server.log)
        assert (server.ask("/v2/health/ready")[0], server.ask("/v2/health/live")[0]) == (503, 200)


def test_under_overload_with_a_worker_killed_each_gets_its_own_answer_or_a_refusal(pool):
    def own_memory():
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])

    def ask(number):
        if number % 1000 == 500:
            os.kill(wait_for(lambda: server.workers)[0], signal.SIGKILL)
        x = np.full((1 + number % 3, 500), number, np.float32)
        answer = server.infer(x=x)
        assert answer == (2 * x).tolist() or answer[0] == 429, answer
        return answer[0] == 429

    with served(doubling(), "--instances", 2, "--queue", 4, "--batch-delay", 20) as server:
        refused = list(pool.map(ask, range(1000)))
        before = own_memory()
        refused += pool.map(ask, range(1000, 3000))
        assert 0 < sum(refused) < len(refused)
        wait_for(lambda: (server.metric("restarts_total"), server.metric("instances_ready")) == (3, 2))
        if not SANITIZER:  # They hold on to freed memory.
            assert own_memory() < before + 3000  # kB, of the 8000 that were sent


def test_malformed_oversized_and_slow_requests_are_refused_and_harm_no_other():
    head = b"POST /v2/models/double/infer HTTP/1.1\r\nHost: localhost\r\n"
    cases = [
        (400, b"\x16\x03\x01 nonsense\r\n\r\n"),
        (400, head + b"Content-Length: -1\r\n\r\n"),
        (413, head + b"Content-Length: 99999999999\r\n\r\n"),
        (413, head + b"Transfer-Encoding: chunked\r\n\r\n" + (b"10000\r\n" + b"1" * 0x10000 + b"\r\n") * 20),
        (431, head + b"A: b\r\n" * 100_000),
        *[(408, head), (408, head + b"Content-Length: 100\r\n\r\n{")] * 100,
    ]
    with served(doubling(), "--max-request", 1, "--read-timeout", 1) as server, ExitStack() as stack:
        sockets = [stack.enter_context(server.connect()) for _ in cases]
        for connection, (_, sent) in zip(sockets, cases, strict=True):
            connection.sendall(sent)
        assert server.double(5) == [[10, 2]]
        assert [int(each.recv(12)[9:]) for each in sockets] == [status for status, _ in cases]
        with server.connect() as dripping:
            dripping.sendall(head + b"Content-Length: 1000\r\n\r\n")
            with suppress(OSError):
                for _ in range(15):
                    time.sleep(0.1)
                    dripping.sendall(b" ")
        wait_for(lambda: server.metric("errors_total", "408") == 201)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_whole_group_drains_it(pool, number):
    def is_closed():
        with suppress(ConnectionError), server.connect():
            return False
        return True

    with served(doubling(), "--engine", DOUBLER) as server, server.connect():
        workers = server.workers
        futures = queue_behind_a_held_request(server, pool, [[1, 2]])
        os.killpg(server.process.pid, number)
        wait_for(is_closed)
        assert release(futures) == [[[2, 4]]]
        assert futures[0].result() == [[2 * HOLD, 2]]
        assert server.process.wait(30) == 0
        assert (server.log, list(map(parent_of, workers))) == ("", [None])


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 3), (signal.SIGKILL, -9)])
def test_a_run_that_never_ends_leaves_no_worker(pool, number, status):
    with served(doubling(), "--engine", DOUBLER, "--drain-timeout", 0.2) as server:
        (worker,) = server.workers
        queue_behind_a_held_request(server, pool)
        server.process.send_signal(number)
        assert server.process.wait(30) == status
        wait_for(lambda: parent_of(worker) is None)


def test_the_shadow_finds_a_wrong_answer_and_keeps_its_request():
    with served(doubling(), "--engine", DOUBLER, "--shadow", "100%", "--shadow-folder", "kept") as server:
        for first in (1, ERR, 2):
            server.double(first)
        wait_for(lambda: server.metric("shadow_checks_total") == 3)
        assert [server.metric("shadow_checks_total", verdict) for verdict in ("ok", "wrong")] == [2, 1]
        (kept,) = Path("kept").iterdir()
        assert np.load(kept)["x"].tolist() == [[ERR, 1]]
        assert f"--inputs {kept}" in server.log
    assay("verify", "double.onnx", "--engine", DOUBLER, "--inputs", kept, status=1)


@pytest.mark.parametrize("engine", ["ort", "sim:precision=bf16", "sim:precision=fp16,accumulator=fp16"])
def test_the_shadow_draws_its_share_and_allows_for_rounding(engine):
    with served(DIGITS, "--engine", engine, "--shadow", "10%") as server:
        (port,) = server.ask("/v2/models/digits")[1]["inputs"]
        for seed in range(30):
            server.infer(**{port["name"]: normal(1, *port["shape"][1:], seed=seed)})
        wait_for(lambda: server.metric("shadow_checks_total") == 3)
        assert server.metric("shadow_checks_total", "ok") == 3, server.log
