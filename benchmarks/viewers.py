"""Times `assay view` and Netron from the command to a drawn graph, in turns, in one Chromium."""

import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from playwright.sync_api import Browser, Page, Route, sync_playwright

from common import ASSAY, CACHE, ROOT, print_header, print_row
from language_models import language_model

sys.path.insert(0, str(ROOT / "tools"))

import browser as chromium

ROUNDS = 5
NODES = 10_000

DRAWN = {"assay": ".stage[aria-busy=false] .box", "netron": "body.default #canvas .graph-node"}


def large_model(is_named: bool) -> Path:
    """Residual blocks of random lengths and operators, so that few are alike."""
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights = []

    def add(block: int, op: str, *inputs: str) -> str:
        name = f"/stage{block // 40}/block{block % 40}/{op}_{len(nodes)}" if is_named else f"{op}_{len(nodes)}"
        if op == "MatMul":
            weights.append(numpy_helper.from_array(random.standard_normal((16, 16), np.float32), f"w{len(nodes)}"))
            inputs = (*inputs, weights[-1].name)
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes)}"], name))
        return str(nodes[-1].output[0])

    last, block = "x", 0
    while len(nodes) < NODES:
        inner = last
        for _ in range(min(int(random.integers(4, 14)), NODES - len(nodes) - 1)):
            inner = add(block, str(random.choice(["MatMul", "MatMul", "Relu", "Sigmoid", "Softmax"])), inner)
        last, block = add(block, "Add", last, inner), block + 1
    ends = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 16]) for name in ("x", last)]
    path = CACHE / f"large-{'named' if is_named else 'flat'}.onnx"
    onnx.save(helper.make_model(helper.make_graph(nodes, "large", ends[:1], ends[1:], weights)), path)
    return path


def without_telemetry(route: Route) -> None:
    """Netron sends nothing when its page has no version, and refuses to start when the page's date is old."""
    text = re.sub(r'(name="version" content=")[^"]*', r"\g<1>0.0.0", route.fetch().text())
    route.fulfill(
        body=re.sub(r'(name="date" content=")[^"]*', rf"\g<1>{date.today()} 00:00:00", text), content_type="text/html"
    )


@contextmanager
def browser_for_timing() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield chromium.launch(playwright)


@contextmanager
def opened(browser: Browser, viewer: str, *files: Path) -> Iterator[tuple[Page, float]]:
    """The page once its graph is drawn, and the seconds that took."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/"
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    if viewer == "netron":
        page.context.add_cookies([{"name": "consent", "value": "1", "url": url}])
        page.route(url, without_telemetry)
    program = [ASSAY, "view", "--no-browser"] if viewer == "assay" else [Path(sys.executable).with_name("netron")]
    start = time.perf_counter()
    command = [*map(str, [*program, *files]), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.005)
            page.goto(url, wait_until="commit")
            wait_for(page, DRAWN[viewer])
            yield page, time.perf_counter() - start
        finally:
            page.close()
            server.terminate()


def wait_for(page: Page, selector: str) -> None:
    """Until a frame after it appears. Playwright's own waits are too coarse."""
    script = f"""new Promise(function look(done) {{
        if (document.querySelector({selector!r})) requestAnimationFrame(() => setTimeout(done));
        else setTimeout(look, 20, done);
    }})"""
    page.context.new_cdp_session(page).send("Runtime.evaluate", {"expression": script, "awaitPromise": True})


def times(browser: Browser, model: Path) -> tuple[float, float, float]:
    with opened(browser, "assay", model) as (page, ours):
        start = time.perf_counter()
        page.keyboard.press("e")
        page.evaluate("new Promise(done => setTimeout(done))")
        wait_for(page, DRAWN["assay"])
        whole = ours + time.perf_counter() - start
    with opened(browser, "netron", model) as (_, theirs):
        return ours, whole, theirs


def measure(models: Sequence[Path]) -> None:
    print_header("The viewer's speed", "Model", "assay view", "With every block opened", "Netron", "Times as fast")
    cases = {model.parent.name: (model, ROUNDS) for model in models if model.parent.name in ("resnet50", "bert-base")}
    cases["SmolLM2-135M"] = (language_model("smollm2-optimum"), 3)
    cases |= {"10,000 nodes in modules": (large_model(True), 1), "10,000 nodes, flat": (large_model(False), 1)}
    with browser_for_timing() as browser:
        times(browser, ROOT / "examples" / "digits.onnx")
        for name, (model, rounds) in cases.items():
            ours, whole, theirs = map(
                statistics.median, zip(*[times(browser, model) for _ in range(rounds)], strict=True)
            )
            print_row(name, f"{ours:.2f} s", f"{whole:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}")
