"""`assay serve`, and a plain client for it."""

import http.client
import json
import os
import re
import socket
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from support import ASSAY, CLASSES, PATIENCE, children_of, save_model

DOUBLER = f"{CLASSES}:Doubler"
HOLD, CRASH, REFUSE, ERR = 1001, 1002, 1003, 1004
TYPES = {"float32": "FP32", "float64": "FP64", "int64": "INT64", "bool": "BOOL", "uint8": "UINT8", "float16": "FP16"}


def doubling(path="double.onnx"):
    return save_model("g (float[N, M] x) => (float[N, M] y) { y = Add(x, x) }", path)


def body_of(**arrays):
    return {
        "inputs": [
            {"name": name, "datatype": TYPES[str(x.dtype)], "shape": x.shape, "data": x.ravel().tolist()}
            for name, x in arrays.items()
        ]
    }


class Served:
    def __init__(self, process, log):
        self.process, self._log = process, log
        said = ""
        while not said.endswith("\n}\n"):
            line = process.stdout.readline()
            assert line, self.log
            said += line
        self.report = json.loads(said)
        self.url = self.report["url"]
        self.port = int(self.url.rstrip("/").rpartition(":")[2])
        self.name = self.report["models"][0]["name"]
        self.engine = f"kserve:url={self.url}"

    @property
    def log(self):
        return self._log.read_text()

    @property
    def workers(self):
        return children_of(self.process.pid)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60 * PATIENCE)

    def ask(self, path, body=None, headers=None, method=None):
        content = json.dumps(body) if isinstance(body, dict) else body
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60 * PATIENCE)) as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, content, headers or {})
            response = connection.getresponse()
            answer = response.read()
        return response.status, json.loads(answer) if "json" in response.headers["Content-Type"] else answer.decode()

    def infer(self, **arrays):
        """The first output, or the status and the error."""
        status, answer = self.ask(f"/v2/models/{self.name}/infer", body_of(**arrays))
        if status != 200:
            return status, answer["error"]
        return np.reshape(answer["outputs"][0]["data"], answer["outputs"][0]["shape"]).tolist()

    def double(self, first):
        return self.infer(x=np.float32([[first, 1]]))

    def metric(self, name, label=""):
        found = re.findall(rf"^assay_{name}{{.*{label}.*}} (.*)$", self.ask("/metrics")[1], re.M)
        return sum(map(float, found))


@contextmanager
def served(*arguments, **variables):
    log = Path(f"server-{len(list(Path().glob('server-*')))}.log").resolve()
    command = [ASSAY, "serve", *map(str, arguments), "--port", "0", "--json"]
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=os.environ | variables, process_group=0
        ) as process,
    ):
        try:
            yield Served(process, log)
        finally:
            process.kill()
