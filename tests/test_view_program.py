"""The server, and the files of `assay view -o`."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

import onnx
import pytest
from onnx import helper

from support import DIGITS, SANITIZER, TEST_TOOLS, assay, node_cases, only, save_model, wait_for
from viewing import nasty, padded, serving, transformer

WITH_GRAPHVIZ = only(PATH=f"{TEST_TOOLS}:{os.environ['PATH']}")


def ask(server, path="/", method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=30)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return response.status, response.read()


def data_in(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html, re.S)[1])


def test_it_takes_the_next_free_port_on_loopback_and_a_given_one_or_none():
    with serving(DIGITS, port=()) as first, serving(DIGITS, port=()) as second:
        ports = [urlsplit(server.url).port for server in (first, second)]
        assert 8080 <= ports[0] < ports[1]
        assert first.url == f"http://127.0.0.1:{ports[0]}/"
        assert f"0100007F:{ports[0]:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
        assert "--port" in assay("view", DIGITS, "--port", ports[0], status=2).stderr
    assert first.returncode == 0
    with serving(DIGITS, "--host", "localhost", port=("--port", str(ports[1]))) as server:
        assert (server.url, ask(server)[0]) == (f"http://localhost:{ports[1]}/", 200)


def test_it_opens_the_browser_unless_told_not_to_and_ends_on_ctrl_c():
    Path("browser").write_text('#!/bin/sh\necho "$1" >> opened\n')
    Path("browser").chmod(0o755)
    variables = only(BROWSER=str(Path("browser").resolve()))
    with serving(DIGITS, "--no-browser", env=variables) as quiet, serving(DIGITS, env=variables) as server:
        assert ask(quiet)[0] == 200
        assert wait_for(lambda: Path("opened").exists() and Path("opened").read_text()) == server.url + "\n"
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0


def test_a_foreign_host_or_origin_is_refused():
    with serving(DIGITS) as server:
        for host in ("localhost:9", "127.0.0.1", "[::1]:8080", "LOCALHOST"):
            assert ask(server, Host=host)[0] == 200
        for host in ("other.example", "127.0.0.1.other.example", "localhost.other.example:80", "", "[other.example"):
            assert ask(server, Host=host)[0] == ask(server, "/values?model=0&tensor=2", Host=host)[0] == 403
        assert ask(server, "/drop", "POST", b"", Origin="http://other.example")[0] == 403


def test_it_serves_nothing_but_the_models_that_it_was_given():
    Path("secret.txt").write_text("secret")
    Path("scratch").mkdir()
    with serving(padded(), env=only(TMPDIR="scratch")) as server:
        for path in ("/secret.txt", "/model.onnx", "/../secret.txt", "/%2e%2e/secret.txt", "//", "/0/", "/%", "*"):
            assert ask(server, path)[0] == 404
        for query in ("model=1&tensor=0", "model=0&tensor=99", "model=0&tensor=-1", "model=0&tensor=0", "", "tensor"):
            assert ask(server, f"/values?{query}")[0] == 400
        for files in (
            "..%2Fout.onnx:4",
            "..:4",
            "%2Fout.onnx:4",
            "a%2F..%2F..%2Fb:4",
            "a.onnx:5",
            "a.onnx",
            "",
            "a%00.onnx:4",
        ):
            assert ask(server, "/drop", "POST", b"junk", Assay_Files=files)[0] == 400
        assert ask(server, "/drop", "POST", Content_Length=str(2**40))[0] == 413

        for location in ("../../secret.txt", str(Path("secret.txt").resolve())):
            model = onnx.load("model.onnx")
            model.graph.initializer.append(external("stolen", [1], location))
            body = model.SerializeToString()
            status, answer = ask(server, "/drop?anyway", "POST", body, Assay_Files=f"{quote('a b.onnx')}:{len(body)}")
            assert status == 200
            path = json.loads(answer)["address"]
            tensors = [each["name"] for each in data_in(ask(server, path)[1].decode())["models"][0]["tensors"]]
            assert ask(server, f"{path}values?model=0&tensor={tensors.index('stolen')}")[0] == 400
        assert list(Path("scratch").iterdir()) == []


def test_a_silent_or_garbled_client_holds_up_no_other():
    with serving(DIGITS) as server:
        address = ("127.0.0.1", urlsplit(server.url).port)
        with socket.create_connection(address) as silent, socket.create_connection(address) as garbled:
            silent.sendall(b"GET / HT")
            garbled.sendall(b"\xff\0 junk\r\n\r\n")
            assert (ask(server)[0], ask(server, method="HEAD")) == (200, (200, b""))


def external(name, dims, location):
    tensor = onnx.TensorProto(name=name, dims=dims, data_type=onnx.TensorProto.FLOAT, data_location="EXTERNAL")
    tensor.external_data.add(key="location", value=location)
    return tensor


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


@pytest.mark.parametrize("is_inside", [False, True])
def test_a_model_of_2_gb_opens_without_its_weights_being_read(is_inside):
    rows, columns = 25_000, 20_000
    size = 4 * rows * columns
    model = onnx.load(save_model(f"g (float[1, {rows}] x) => (float[1, {columns}] y) {{ y = MatMul(x, w) }}"))
    if is_inside:  # The weight's bytes end the file, where they can be a hole.
        weight = onnx.TensorProto(name="w", dims=[rows, columns], data_type=onnx.TensorProto.FLOAT).SerializeToString()
        weight += b"\x4a" + varint(size)
        graph = model.graph.SerializeToString() + b"\x2a" + varint(len(weight) + size) + weight
        model.ClearField("graph")
        Path("model.onnx").write_bytes(model.SerializeToString() + b"\x3a" + varint(len(graph) + size) + graph)
    else:
        model.graph.initializer.append(external("w", [rows, columns], "w.data"))
        Path("model.onnx").write_bytes(model.SerializeToString())
    with Path("model.onnx" if is_inside else "w.data").open("ab") as file:
        file.truncate(file.tell() + size)
    with serving("model.onnx") as server:
        assert ["parameters", "500 M"] in data_in(ask(server)[1].decode())["models"][0]["facts"]
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
        assert peak < (400_000 if SANITIZER else 100_000)  # The weight is 2,000,000 kB.
        assert int(re.search(r"rchar: (\d+)", Path(f"/proc/{server.pid}/io").read_text())[1]) < 10**7


def test_dot_has_the_nodes_the_blocks_the_shapes_and_the_errors():
    Path("found.json").write_text(
        '{"format": 1, "runs": [{"findings": [{"severity": "error", "nodes": ["flatten"]}]}]}'
    )
    assay("view", transformer(layers=3), "found.json", "-o", "graph.dot")
    drawn = json.loads(subprocess.check_output(["dot", "-Tjson0", "graph.dot"], env=WITH_GRAPHVIZ))
    labels = [each["label"].split("\\n")[0] for each in drawn["objects"]]
    assert (labels.count("Softmax"), labels.count("attention"), labels.count("ids")) == (3, 3, 1)
    assert [each["label"][:7] for each in drawn["objects"] if each.get("color") == "red3"] == ["Reshape"]
    assert " float32[batch,seq,8]" in [edge["label"] for edge in drawn["edges"]]


def test_hostile_strings_stay_text_through_graphviz():
    for ending in ("dot", "svg", "png"):
        assay("view", nasty(), "-o", f"graph.{ending}", env=WITH_GRAPHVIZ)
    assert not re.search(r"[\0-\t\x0b-\x1f]", Path("graph.dot").read_text())
    assert Path("graph.png").read_bytes().startswith(b"\x89PNG")
    svg = ElementTree.parse("graph.svg")
    assert {each.tag.split("}")[1] for each in svg.iter()} <= {"svg", "g", "polygon", "path", "text", "title"}
    assert len(svg.findall(".//{*}g[@class='node']")) == 4
    start = '</script></title><img src=x onerror="window.hit=1"> \' " \\N \\ &amp; \\x1b[31m'
    assert any(each.text.startswith(start) for each in svg.iterfind(".//{*}text"))


def test_onnxs_own_test_models_all_open():
    for case in node_cases()[::7]:
        onnx.save(case.model, "case.onnx")
        assay("view", "case.onnx", "-o", "page.html")
        (model,) = data_in(Path("page.html").read_text())["models"]
        placed = sorted(child for block in model["blocks"] for child in block["children"] if child >= 0)
        assert placed == list(range(len(model["nodes"]))), case.name


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["missing.onnx"], 2, "missing.onnx"),
        ([DIGITS, "-o", "graph.jpg"], 2, ".html, .dot, .svg or .png"),
        ([DIGITS, "-o", "nowhere/graph.dot"], 2, "cannot write"),
        ([DIGITS, "-o", "graph.svg"], 3, "install Graphviz"),
        ([DIGITS, DIGITS, "-o", "graph.dot"], 2, "write .html"),
        (["long.onnx", "-o", "graph.png"], 2, "at most 3000"),
        (["-o", "graph.dot"], 2, "no model"),
        (["report.json"], 2, "no model"),
        ([DIGITS, "failed.json"], 2, "run that command again"),
        ([DIGITS, "deep.json"], 2, "nests more than 64 deep"),
        ([DIGITS, "--report", DIGITS], 2, "not valid JSON"),
        ([DIGITS, "--port", "70000"], 2, "65535"),
        ([DIGITS, "--host", ""], 2, "is no address"),
        ([DIGITS, "--shape", "none=3"], 2, "none"),
    ],
)
def test_a_bad_call_is_explained(arguments, status, words):
    Path("report.json").write_text('{"format": 1}')
    Path("failed.json").write_text('{"format": 1, "error": {}}')
    Path("deep.json").write_text("[" * 100_000)
    nodes = [helper.make_node("Relu", [f"x{i}"], [f"x{i + 1}"]) for i in range(3001)]
    onnx.save(helper.make_model(helper.make_graph(nodes, "long", [], [])), "long.onnx")
    assert words in assay("view", *arguments, status=status, env=only(PATH="/nowhere")).stderr
    assert not list(Path().glob("graph.*"))


def test_the_server_ends_with_the_python_that_started_it():
    script = f"import assay, os; print(assay.view({str(DIGITS)!r}, port=0, browser=False).url, flush=True); os._exit(0)"
    port = urlsplit(subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).strip()).port
    wait_for(lambda: f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text())
