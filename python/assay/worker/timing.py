"""The requests `time` and `system`, as worker/timing.cpp answers them. Python runs one stream."""

from __future__ import annotations

import gc
import struct
import time
from collections.abc import Callable
from pathlib import Path

from assay.worker.wire import Message

OVERSLEEP_NS = 200_000
QUIET_SPELL_S = 0.005


def wait_until(moment: int) -> None:
    time.sleep(max(0, moment - OVERSLEEP_NS - time.perf_counter_ns()) / 1e9)
    while time.perf_counter_ns() < moment:
        pass


def wait_for_quiet() -> None:
    for _ in range(100):
        before = time.process_time()
        time.sleep(QUIET_SPELL_S)
        if time.process_time() - before < QUIET_SPELL_S / 10:
            return


def content_of(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if path.startswith(("/proc/", "/sys/")) else b""
    except OSError:
        return b""


def time_model(run: Callable[[], object], request: Message, reply: Message) -> None:
    now, span = time.perf_counter_ns, int(request.text("span"))
    arrivals = [due for (due,) in struct.iter_unpack("<q", request.all("due")[0])] if request.all("due") else None
    gc.freeze()  # A collection would walk through the compiler's objects, which a deployed program has not.
    lead_end = now() + int(request.text("lead"))
    while now() < lead_end:
        run()
    moments: list[int] = []
    cpu, start = time.process_time_ns(), now()
    while (not moments or now() - start < span) and (arrivals is None or len(moments) < 2 * len(arrivals)):
        if arrivals is not None:
            wait_until(start + arrivals[len(moments) // 2])
        begin = now() - start if arrivals is None else arrivals[len(moments) // 2]
        run()
        moments += (begin, now() - start)
    if arrivals is not None:
        wait_until(start + span)
    reply.add("span", str(now() - start)).add("cpu", str(time.process_time_ns() - cpu))
    reply.add("runs", struct.pack(f"<{len(moments)}q", *moments))
    reply.add("streams", "1").add("status", content_of("/proc/self/status"))
    if request.all("settle"):
        wait_for_quiet()
