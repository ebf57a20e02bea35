"""A file just past each stated limit, or far past it. The tests hold the refusals, and `limits.py` times them."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

HEADER = '<ir_version: 10, opset_import: ["" : 20, "own" : 1]>\n'
PLAIN = "g (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { y = Neg(x) }"


class Case(NamedTuple):
    write: Callable[[], object]
    call: str
    words: str


def save(source: str) -> None:
    Path("m.onnxtxt").write_text(HEADER + source)


def field(number: int, content: bytes) -> bytes:
    """Protobuf's own writer refuses deep nesting."""
    size, length = len(content), b""
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def nested_graphs() -> None:
    graph = b""
    for _ in range(5000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    Path("m.onnx").write_bytes(helper.make_model(onnx.GraphProto()).SerializeToString() + field(7, graph))


def calls(depth: int, each: str) -> None:
    function = '<domain: "own", opset_import: ["" : 20, "own" : 1]> f{} (x) => (y) {{ {} }}\n'
    bodies = [function.format(i, each.format(i + 1)) for i in range(depth)] + [function.format(depth, "y = Neg(x)")]
    save("g (float[2] x) => (float[2] y) { y = own.f0(x) }\n" + "".join(bodies))


def endless_loop() -> None:
    save("""g (float x) => (float y) <bool yes = {1}> {
        y = Loop<body = b (int64 i, bool c, float a) => (bool d, float z) { d = Identity(c) z = Neg(a) }>("", yes, x)
    }""")


def sparse_weight() -> None:
    model = onnx.parser.parse_model(HEADER + "g (float x) => (float[] y) { y = Add(x, w) }")
    values, places = numpy_helper.from_array(np.ones(1, np.float32), "w"), numpy_helper.from_array(np.zeros(1, int))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2**27 + 1]))
    onnx.save(model, "m.onnx")


def huge_tensor() -> None:
    save("g (float x) => (float[] y) <int64[2] s = {4000000, 4000000}> { y = Expand(x, s) }")


def beside_a_model(name: str, content: bytes) -> None:
    save(PLAIN)
    Path(name).write_bytes(content)


def huge_image() -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = zlib.compress(bytes(16385 * 2049))
    head = struct.pack(">IIBBBBB", 16384, 16385, 1, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def many_scans() -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.new("L", (256, 256)).save(file, "jpeg", progressive=True)
    whole = file.getvalue()[:-2]
    return whole + whole[whole.rindex(b"\xff\xda") :] * 600 + b"\xff\xd9"


def zip_bomb() -> bytes:
    """Its directory lists one member of zeros many times over."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("x.npy", "w") as member:
            np.save(member, np.zeros(2**24, np.float32))
        for i in range(130):
            archive.filelist.append(twin := zipfile.ZipInfo(f"x{i}.npy"))
            for name in ("compress_type", "compress_size", "file_size", "header_offset", "CRC"):
                setattr(twin, name, getattr(archive.filelist[0], name))
    return file.getvalue()


def inputs(name: str, content: Callable[[], bytes], words: str) -> Case:
    return Case(lambda: beside_a_model(name, content()), f"verify m.onnxtxt --inputs {name}", words)


def config(content: Callable[[], bytes], words: str) -> Case:
    return Case(lambda: beside_a_model("a.toml", content()), "lint m.onnxtxt --accepted a.toml", words)


RUN = "run m.onnxtxt --engine reference"
TWICE = "t = own.f{0}(x) y = own.f{0}(t)"

CASES = {
    "subgraphs": Case(nested_graphs, "lint m.onnx", "nest"),
    "brackets": Case(lambda: save("g (" + "seq(" * 100_000), "lint m.onnxtxt", "nest"),
    "calls": Case(lambda: calls(70, "y = own.f{}(x)"), RUN, "64 deep"),
    "calls that double": Case(lambda: calls(40, TWICE), "verify m.onnxtxt", "2^20 nodes"),
    "loop": Case(endless_loop, RUN, "200000 bodies"),
    "loop, on an engine": Case(endless_loop, "verify m.onnxtxt", "1000000 rounds"),
    "sparse weight": Case(sparse_weight, "verify m.onnx", "134217728 elements"),
    "tensor": Case(huge_tensor, RUN, "GiB"),
    "samples": Case(lambda: save(PLAIN), "verify m.onnxtxt --samples 100001", "100000"),
    "pixels": inputs("a.png", huge_image, "pixels"),
    "scans": inputs("a.jpg", many_scans, "500 scans"),
    "unpacked bytes": inputs("a.npz", zip_bomb, "8 GiB"),
    "JSON": inputs("a.json", lambda: b"[" * 10**7, "64 deep"),
    "TOML's size": config(lambda: b" " * (2**26 + 1), "64 MiB"),
    "TOML's keys": config(lambda: b"a." * 10**6 + b"a = 1", "200 parts"),
    "TOML's nesting": config(lambda: b"a = " + b"[" * 10**6, "nested"),
}
