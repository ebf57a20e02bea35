"""The messages and their framing, as in worker/message.cpp and worker/channel.cpp."""

from __future__ import annotations

import ctypes
import mmap
import os
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

PROTOCOL = "1"
MAGIC = 0x0A3179617373617F
HEAD = struct.Struct("<4Q")
INLINE = 2**64 - 1
LARGEST_INLINE = 4096
ALIGNMENT = 64
LIBC = ctypes.CDLL(None)  # Some builds of Python lack os.memfd_create.


class Failure(Exception):
    """Becomes an "error" reply, with one of the protocol's causes."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def as_text(data: bytes | memoryview) -> str:
    return bytes(data).decode(errors="surrogateescape")


def packed(*strings: bytes) -> bytes:
    return b"".join(struct.pack("<Q", len(string)) + string for string in strings)


class Reader:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, size: int) -> memoryview:
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self) -> int:
        return int.from_bytes(self.take(8), "little")

    def strings(self) -> Iterator[str]:
        while self.rest:
            yield as_text(self.take(self.number()))


@dataclass
class Message:
    kind: str
    fields: list[tuple[str, memoryview]] = field(default_factory=list)

    def add(self, key: str, *values: str | bytes | memoryview) -> Message:
        self.fields += [(key, memoryview(as_bytes(each) if isinstance(each, str) else each)) for each in values]
        return self

    def all(self, key: str) -> list[memoryview]:
        return [value for name, value in self.fields if name == key]

    def texts(self, key: str) -> list[str]:
        return [as_text(value) for value in self.all(key)]

    def text(self, key: str) -> str:
        return next(iter(self.texts(key)), "")

    def options(self) -> dict[str, str]:
        return {key: value for key, _, value in (option.partition("=") for option in self.texts("option"))}


class Channel:
    """Over a Unix socket if both descriptors are the same, and else over a stream."""

    def __init__(self, source: int, sink: int) -> None:
        self.source, self.sink = source, sink
        self.socket = socket.socket(fileno=source) if source == sink else None

    def send(self, number: int, message: Message) -> None:
        body, large, offset = [packed(as_bytes(message.kind))], list[bytes | memoryview](), 0
        for key, value in message.fields:
            is_inline = not value or (key != "data" and len(value) <= LARGEST_INLINE)
            body += [packed(as_bytes(key)), struct.pack("<2Q", len(value), INLINE if is_inline else offset)]
            if is_inline:
                body.append(bytes(value))
            else:
                large += [value, bytes(-len(value) % ALIGNMENT)]
                offset += len(value) + len(large[-1])
        head = HEAD.pack(MAGIC, number, sum(map(len, body)), 0 if self.socket else offset)
        if self.socket and large:
            shared = LIBC.memfd_create(b"assay", 0)
            write(shared, *large)
            head = head[socket.send_fds(self.socket, [head], [shared]) :]
            os.close(shared)
        write(self.sink, head + b"".join(body), *([] if self.socket else large))

    def receive(self) -> tuple[int, Message]:
        """Raises EOFError when assay is gone."""
        head, attached = socket.recv_fds(self.socket, HEAD.size, 1)[:2] if self.socket else (b"", [])
        _, number, size, following = HEAD.unpack(head + self.read(HEAD.size - len(head)))
        body = Reader(self.read(size))
        large = self.read(following)
        for shared in attached:
            large = memoryview(mmap.mmap(shared, 0, access=mmap.ACCESS_COPY))
            os.close(shared)
        message = Message(as_text(body.take(body.number())))
        while body.rest:
            key, length, offset = as_text(body.take(body.number())), body.number(), body.number()
            message.add(key, body.take(length) if offset == INLINE else large[offset : offset + length])
        return number, message

    def read(self, size: int) -> memoryview:
        rest = whole = memoryview(mmap.mmap(-1, size) if size else bytearray())
        while rest:
            count = os.readv(self.source, [rest])
            if count == 0:
                raise EOFError
            rest = rest[count:]
        return whole


def write(descriptor: int, *parts: bytes | memoryview) -> None:
    for part in parts:
        rest = memoryview(part)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
