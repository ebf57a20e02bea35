"""Runs another quantiser, in a process of its own: PEER MODEL DATA COUNT OUTPUT."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

# Neither is allowed its telemetry.
sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


def samples(data: Path, count: int) -> Iterator[dict[str, Any]]:
    if data.is_dir():
        yield from (dict(np.load(path)) for path in sorted(data.glob("*.npz"))[:count])
    else:
        images = np.load(data)["image"]
        yield from ({"image": images[i : i + 1]} for i in range(count))


def main(peer: str, model: str, data: str, count: str, output: str) -> None:
    feeds = samples(Path(data), int(count))
    if peer.startswith("nncf"):
        import nncf
        import onnx

        kind = {"model_type": nncf.ModelType.TRANSFORMER} if peer.endswith("transformer") else {}
        onnx.save(nncf.quantize(onnx.load(model), nncf.Dataset(list(feeds)), subset_size=int(count), **kind), output)
        return

    from onnxruntime import quantization as q

    class Reader(q.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(feeds, None)

    # The settings that its manual gives for speed on x86.
    tuned = {"per_channel": True, "reduce_range": "vnni" not in Path("/proc/cpuinfo").read_text()}
    if peer == "ort-dynamic":
        q.quantize_dynamic(model, output, **tuned)
    elif peer == "ort-entropy":
        calibrator = q.create_calibrator(model, ["Conv", "Gemm", "Add", "MaxPool"], output, q.CalibrationMethod.Entropy)
        calibrator.collect_data(Reader())
        calibrator.compute_data()
    else:
        q.quantize_static(
            model,
            output,
            Reader(),
            **({} if peer == "ort-default" else tuned | {"activation_type": q.QuantType.QUInt8}),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
