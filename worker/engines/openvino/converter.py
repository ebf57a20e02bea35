"""Writes OpenVINO's IR, which its C API cannot. Models run in the native worker."""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path

from assay.worker.backend import Backend, Options
from assay.worker.wire import Message


class IrWriter(Backend):
    def __init__(self, target: str, options: Options) -> None:
        super().__init__()
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # It would send telemetry.
        self.openvino = importlib.import_module("openvino")
        self.core = self.openvino.Core()
        for path in filter(None, options.get("extension", "").split(":")):
            self.core.add_extension(str(Path(path).resolve()))

    def describe(self, reply: Message) -> None:
        reply.add("title", "OpenVINO").add("version", self.openvino.get_version().partition("-")[0])
        reply.add("precision", "fp32").add("ability", "paths")

    def save(self, request: Message, reply: Message) -> None:
        model = self.core.read_model(request.text("path") or bytes(request.all("model")[0]))
        with tempfile.TemporaryDirectory() as scratch:
            xml = Path(scratch, "model.xml")
            # Unasked, it would round the weights to float16.
            self.openvino.save_model(model, xml, compress_to_fp16=False)
            reply.add("compiled", xml.read_bytes()).add("weights", xml.with_suffix(".bin").read_bytes())


open_converter = IrWriter
