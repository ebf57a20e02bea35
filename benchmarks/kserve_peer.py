"""KServe's Python server with ONNX Runtime behind it: kserve_peer.py MODEL PORT. It listens on loopback."""

import os
import sys
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import kserve
import onnxruntime
import uvicorn
from kserve.utils.numpy_codec import from_np_dtype

TYPES = {"tensor(float)": "FP32", "tensor(int64)": "INT64", "tensor(float16)": "FP16"}


def described(ports: list[Any]) -> list[dict[str, Any]]:
    return [
        {
            "name": port.name,
            "datatype": TYPES[port.type],
            "shape": [n if isinstance(n, int) else -1 for n in port.shape],
        }
        for port in ports
    ]


class OnnxModel(kserve.Model):  # type: ignore[misc]
    def __init__(self, path: Path, threads: int) -> None:
        super().__init__(path.stem)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(path, options)
        self.names = [each.name for each in self.session.get_outputs()]
        self.ready = True

    async def get_input_types(self) -> list[dict[str, Any]]:
        return described(self.session.get_inputs())

    async def get_output_types(self) -> list[dict[str, Any]]:
        return described(self.session.get_outputs())

    async def predict(self, payload: Any, headers: object = None, response_headers: object = None) -> Any:
        arrays = self.session.run(None, {each.name: each.as_numpy() for each in payload.inputs})
        outputs = [
            kserve.InferOutput(name, list(array.shape), from_np_dtype(array.dtype), array)
            for name, array in zip(self.names, arrays, strict=True)
        ]
        return kserve.InferResponse(
            payload.id or "0",
            self.name,
            outputs,
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


class QuietOnLoopback(uvicorn.Config):  # type: ignore[misc]
    """KServe has no setting for either."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"host": "127.0.0.1", "access_log": False})


if __name__ == "__main__":
    uvicorn.Config = QuietOnLoopback
    server = kserve.ModelServer(http_port=int(sys.argv[2]), enable_grpc=False, enable_latency_logging=False)
    server.start([OnnxModel(Path(sys.argv[1]), int(os.environ.get("THREADS", "0")))])
