"""Alibaba's MNN."""

from __future__ import annotations

from importlib import metadata

import MNN

from assay.worker.backend import Backend, Options
from assay.worker.converting import Converting, Product, Setting
from assay.worker.engines.mnn import adapter


def open_backend(options: Options) -> Backend:
    version = metadata.version("MNN")
    product = Product(
        name="mnn",
        title="MNN",
        version=version,
        library=MNN.__file__,
        converter=f"MNNConvert {version}",
        choices={
            "precision": ("normal", "high", "low"),
            "winograd": ("large", "small"),
            "weights": ("fp32", "fp16"),
            "gelu": ("approximate", "exact"),
            "matmul": ("conv", "plain"),
        },
        settings=[
            Setting("winograd=small", "runtime", "the runtime's Winograd convolution is at fault"),
            Setting("gelu=exact", "converter", "the converter puts an approximation in place of the GELU"),
            Setting("matmul=plain", "converter", "the converter turns the product into a convolution that is wrong"),
        ],
        finer_options=["gelu=exact", "weights=fp32"],
    )
    return Converting(product, adapter, options)
