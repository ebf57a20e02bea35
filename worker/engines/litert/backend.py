"""Google's LiteRT, which was called TensorFlow Lite."""

from __future__ import annotations

from importlib import metadata

import ai_edge_litert

from assay.worker.backend import Backend, Options
from assay.worker.converting import Converting, Product, Setting
from assay.worker.engines.litert import adapter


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
    return Converting(product, adapter, options)
