"""The worker's process: its connection, its end, and the requests. It needs nothing but the standard library."""

from __future__ import annotations

import importlib
import os
import resource
import select
import shutil
import signal
import sys
import tempfile
import traceback
from typing import TYPE_CHECKING

from assay.worker.wire import PROTOCOL, Channel, Failure, Message

if TYPE_CHECKING:
    from assay.worker.backend import Backend
    from assay.worker.tokenizing import Tokenizing

INHERITED_SOCKET = 3


def end_with_assay(connection: int) -> None:
    """Forks a watcher, which ends the worker and its compilers as soon as assay or the worker itself is gone.

    A thread could not: an engine that hangs may hold the interpreter's lock.
    """
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    group = os.getpid()
    scratch = os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(prefix="assay-")
    watched, alive = os.pipe()
    if os.fork() != 0:
        os.close(watched)
        return
    os.close(alive)
    os.setpgid(0, 0)
    ends = select.poll()
    ends.register(connection, select.POLLRDHUP)
    ends.register(watched, select.POLLIN)
    ends.poll()
    try:
        os.killpg(group, signal.SIGKILL)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def connect() -> Channel:
    if sys.argv[1:] != ["--stdio"]:
        os.set_inheritable(INHERITED_SOCKET, False)
        return Channel(INHERITED_SOCKET, INHERITED_SOCKET)
    # What the engine prints must not get between the messages.
    channel = Channel(os.dup(0), os.dup(1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return channel


def backend_for(hello: Message) -> Backend:
    """Starts the engine's backend.py, or its converter.py if a file is to be written."""
    folder = f"assay.worker.engines.{hello.text('engine')}"
    target = hello.text("convert-to")
    module = importlib.import_module(f"{folder}.{'converter' if target else 'backend'}")
    backend: Backend = (
        module.open_converter(target, hello.options()) if target else module.open_backend(hello.options())
    )
    return backend


def greet(hello: Message, reply: Message) -> Backend | Tokenizing:
    if hello.text("protocol") != PROTOCOL:
        raise Failure("missing", "the worker is from another version of assay")
    try:
        if hello.all("tokenizer"):
            from assay.worker.tokenizing import Tokenizing

            return Tokenizing(hello)
        backend = backend_for(hello)
    except (ImportError, OSError) as error:
        raise Failure("missing", f"{sys.executable}: {error}") from error
    backend.describe(reply)
    if hello.all("compiled"):
        backend.describe_file(hello, reply)
    return backend


def failure_of(error: Exception, request: Message) -> Message:
    if isinstance(error, Failure):
        return Message("error").add("cause", error.cause).add("message", str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    message = f"{type(error).__name__} at {place.filename.rpartition('/')[2]}:{place.lineno}: {error}"
    cause = {"hello": "missing", "compute": "failed"}.get(request.kind, "refused")
    return Message("error").add("cause", cause).add("message", message)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    channel = connect()
    end_with_assay(channel.source)
    backend = None
    while True:
        try:
            number, request = channel.receive()
        except (EOFError, ConnectionError):
            os._exit(0)
        reply = Message("ok")
        try:
            if backend is None:
                backend = greet(request, reply)
            else:
                backend.answer(request, reply)
        except Exception as error:
            reply = failure_of(error, request)
        sys.stdout.flush()
        channel.send(number, reply)
