"""Tencent's ncnn."""

from __future__ import annotations

from importlib import metadata

import ncnn

from assay.worker.backend import Backend, Options
from assay.worker.converting import Converting, Product, Setting
from assay.worker.engines.ncnn import adapter


def open_backend(options: Options) -> Backend:
    product = Product(
        name="ncnn",
        title="ncnn",
        version=metadata.version("ncnn"),
        library=ncnn.__file__,
        converter=f"pnnx {metadata.version('pnnx')}",
        choices={
            "fp16": ("on", "off"),
            "winograd": ("on", "off"),
            "kernels": ("tuned", "plain"),
            "weights": ("fp32", "fp16"),
            "level": ("2", "1", "0"),
        },
        settings=[
            Setting("winograd=off", "runtime", "the runtime's Winograd convolution is at fault"),
            Setting("fp16=off", "runtime", "the runtime's float16 storage is at fault"),
            Setting("kernels=plain", "runtime", "the runtime's packed kernels are at fault", has_plain_kernels=True),
            Setting("level=1", "converter", "one of the converter's optimisations is at fault"),
        ],
        finer_options=["winograd=off", "fp16=off", "weights=fp32"],
    )
    return Converting(product, adapter, options)
