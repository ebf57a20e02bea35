"""The viewer's main path in Firefox. Playwright drives only its own build of that, so this speaks WebDriver."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from support import PATIENCE, TEST_TOOLS, assay
from viewing import decoder, padded, serving

# Firefox asks nothing of its makers. Whatever it still tried would go to a closed port on this machine.
PREFERENCES = {
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}


class Firefox:
    def __init__(self, address, closed_port):
        self.address = address
        preferences = PREFERENCES | {f"network.proxy.{kind}_port": closed_port for kind in ("http", "ssl")}
        options = {"binary": str(TEST_TOOLS / "FirefoxApp/firefox"), "args": ["-headless"], "prefs": preferences}
        capabilities = {"alwaysMatch": {"moz:firefoxOptions": options}}
        self.address += "/" + self.ask("", capabilities=capabilities)["sessionId"]

    def ask(self, route, method="POST", **body):
        request = urllib.request.Request(self.address + route, json.dumps(body).encode(), method=method)
        request.add_header("Content-Type", "application/json")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)["value"]

    def run(self, script, *arguments):
        return self.ask("/execute/sync", script=script, args=arguments)

    def find(self, selector, words=""):
        """Waits for an element with these words."""
        script = "return [...document.querySelectorAll(arguments[0])].find(e => e.textContent.includes(arguments[1]))"
        return self.wait_for(script, selector, words)

    def wait_for(self, script, *arguments):
        for _ in range(300 * PATIENCE):
            if found := self.run(script, *arguments):
                return found
            time.sleep(0.1)
        raise AssertionError(f"nothing came of {script} for {arguments}")

    def click(self, element):
        steps = [{"type": "pointerMove", "origin": element, "x": 0, "y": 0}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.ask("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def type(self, keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.ask("/actions", actions=[{"type": "key", "id": "keys", "actions": steps}])


@pytest.fixture
def firefox(tmp_path):
    command = [TEST_TOOLS / "geckodriver", "--port", "0", "--profile-root", tmp_path]
    environment = os.environ | {"HOME": str(tmp_path), "LD_LIBRARY_PATH": str(TEST_TOOLS.parent / "lib")}
    with (
        socket.socket() as closed,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
        ) as driver,
    ):
        closed.bind(("127.0.0.1", 0))
        try:
            browser = Firefox(f"http://{driver.stdout.readline().split()[-1]}/session", closed.getsockname()[1])
            yield browser
            browser.ask("", "DELETE")
        finally:
            driver.terminate()


def test_a_decoder_a_search_a_comparison_and_a_dropped_report_work(firefox):
    with serving(decoder("decoder.onnx")) as server:
        firefox.ask("/url", url=server.url)
        firefox.find(".end", "present.0.key")
        firefox.type("/layers.7/key/Concat\ue007")
        firefox.find(".node.selected", "layers.7/key/Concat")
        firefox.find(".details", "past.7.key")

    assay("verify", padded(), "--engine", f"ort:model={padded('b.onnx', 'edge')}", "--json-file", "r.json", status=1)
    with serving("model.onnx", "b.onnx") as server:
        firefox.ask("/url", url=server.url)
        firefox.find(".node:has(.mark.changed)", "Pad")
        firefox.click(firefox.find(".node", "Conv"))
        firefox.find(".details .histogram")
        drop = """const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([arguments[0]], "r.json"));
            document.body.dispatchEvent(new DragEvent("drop", {bubbles: true, dataTransfer}));"""
        firefox.run(drop, Path("r.json").read_text())
        firefox.find(".node:has(.mark.error)", "Pad")
        firefox.wait_for("return location.hash.includes('reports=')")
        firefox.ask("/refresh")
        firefox.find(".verdict", "wrong")
