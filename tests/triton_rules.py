"""The checks that Triton makes when it loads a model, on the shapes that the real engines find.

No package has Triton itself. Each function names its source, a repository of triton-inference-server as of mid-2026.
"""

import json
import sys

from support import ACCELERATORS, by_peers

READ_CONFIG = """
    import sys
    from google.protobuf import json_format, text_format
    from tritonclient.grpc.model_config_pb2 import ModelConfig
    print(json_format.MessageToJson(text_format.Parse(open(sys.argv[1]).read(), ModelConfig()), True, True))"""

ORT_SHAPES = """
    import json, os, sys
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    session = onnxruntime.InferenceSession(sys.argv[1])
    ports = session.get_inputs() + session.get_outputs()
    print(json.dumps({port.name: [size if isinstance(size, int) else -1 for size in port.shape] for port in ports}))"""

TENSORRT_SHAPES = """
    import json, sys
    sys.path[:0] = sys.argv[2:]
    import tensorrt_rtx as trt
    log = trt.Logger()
    builder = trt.Builder(log)
    network = builder.create_network()
    parser = trt.OnnxParser(network, log)
    assert parser.parse_from_file(sys.argv[1])
    ports = [*map(network.get_input, range(network.num_inputs)), *map(network.get_output, range(network.num_outputs))]
    print(json.dumps({port.name: list(port.shape) for port in ports}))"""


def read_config(path):
    return json.loads(by_peers(READ_CONFIG, path))


def full_shapes(config, role):
    """core, src/model_config_utils.cc, ValidateIOShape. Gives the shapes that a backend is to find."""
    is_batched = config.get("max_batch_size", 0) > 0
    assert config[role]
    shapes = {}
    for port in config[role]:
        dims = [int(size) for size in port["dims"]]
        assert dims
        assert all(size >= 1 or size == -1 for size in dims)
        if "reshape" in port:
            dims = [int(size) for size in port["reshape"].get("shape", [])]
            assert dims or is_batched
        shapes[port["name"]] = [-1] * is_batched + dims
    return shapes


def load_in_onnxruntime(config, model):
    """onnxruntime_backend, src/onnxruntime.cc, ValidateInputs and ValidateOutputs, which call CompareDimsSupported
    in src/onnxruntime_utils.cc. An output must have exactly the shape that the session gives."""
    found = json.loads(by_peers(ORT_SHAPES, model))
    assert found == full_shapes(config, "input") | full_shapes(config, "output"), found


def load_in_openvino(config, model):
    """openvino_backend, src/openvino.cc, ValidateInputs and ValidateOutputs, which call CompareDimsSupported and
    doesMatch in src/openvino_utils.cc. Gives the compiled model."""
    sys.modules["openvino.tools.ovc"] = None  # which would send telemetry
    import openvino

    def matches(found, size):
        if found.is_static:
            return found.get_length() == size
        return found.max_length == -1 or found.min_length < size < found.max_length

    # ValidateInputs fixes the batch at max_batch_size, and ProcessRequests refuses a smaller one. Without one,
    # AutoCompleteBatching sets it if every input and output has a layout with a batch.
    assert config.get("max_batch_size", 0) == 0
    read = openvino.Core().read_model(model)
    assert not any(openvino.layout_helpers.has_batch(each.layout) for each in read.get_parameters())
    for role, ports in (("input", read.inputs), ("output", read.outputs)):
        found = {port.any_name: list(port.partial_shape) for port in ports}
        for name, dims in full_shapes(config, role).items():
            assert len(found[name]) == len(dims), (name, found[name], dims)
            assert all(map(matches, found[name], dims)), (name, found[name], dims)
    return openvino.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def load_in_tensorrt(config, model):
    """tensorrt_backend, src/instance_state.cc, InitializeExecuteInputBinding and InitializeExecuteOutputBinding, which
    call CompareDimsSupported in src/tensorrt_utils.cc. The parser of TensorRT for RTX stands in for a plan."""
    found = json.loads(by_peers(TENSORRT_SHAPES, model, *ACCELERATORS.glob("lib/python3.*/site-packages")))
    for name, dims in (full_shapes(config, "input") | full_shapes(config, "output")).items():
        assert len(found[name]) == len(dims), (name, found[name], dims)
        assert all(a == b or -1 in (a, b) for a, b in zip(found[name], dims, strict=True)), (name, found[name], dims)
