"""Google's LiteRT, which was called TensorFlow Lite."""

from __future__ import annotations

import contextlib
from importlib import metadata

import ai_edge_litert

from assay.worker.backend import Backend, Options
from assay.worker.converting import OWN, Converting, Product, Setting, in_runtime
from assay.worker.engines.litert import adapter, layouts
from assay.worker.ports import Network, Ports
from assay.worker.wire import Failure, Message


class LiteRt(Converting):
    def load_file(self, files: list[bytes], request: Message, interface: Ports, options: Options) -> Network:
        unknown = [port.name for port in (*interface.inputs, *interface.outputs) if layouts.is_open(port)]
        kept: set[str] = set()
        # If the model cannot be converted again, the file is taken to have the usual layout.
        with contextlib.suppress(Failure, RuntimeError, ValueError):
            if unknown:
                as_own = {**options, **OWN}
                own = adapter.load(self.converted(request, interface, as_own), interface, as_own)
                kept = layouts.kept_in_order(
                    interface, own, lambda names: adapter.load(files, interface, options, kept=names)
                )
        self.layouts = [
            f'the file has "{name}" {"in the order of the model" if name in kept else "channels-last"}'
            for name in unknown
        ]
        return in_runtime(adapter.load, files, interface, options, bool(request.all("inner")), kept)


def open_backend(options: Options) -> Backend:
    product = Product(
        name="litert",
        title="LiteRT",
        version=metadata.version("ai-edge-litert"),
        library=ai_edge_litert.__file__,
        converter=f"onnx2tf {metadata.version('onnx2tf')}",
        choices={"kernels": ("xnnpack", "builtin", "reference"), "simplify": ("on", "off")},
        settings=[
            Setting("kernels=builtin", "runtime", "the runtime's XNNPACK delegate is at fault"),
            Setting("kernels=reference", "runtime", "the runtime's tuned kernels are at fault", has_plain_kernels=True),
            Setting("simplify=off", "converter", "the fault comes with onnxsim, which the converter runs first"),
        ],
        # onnx2tf often loses an output that other nodes read too, unless a node of its own gives it.
        tap_option="outputs=flat",
    )
    return LiteRt(product, adapter, options)
