"""What the engine asks of TensorRT's builder. TensorRT and the GPU are mocks here: nothing is computed."""

import importlib
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from assay.worker.wire import Failure, Message


def test_an_input_that_holds_sizes_gets_a_build_for_its_values(monkeypatch):
    trt = MagicMock(__version__="10.13.0", ILogger=object, IOutputAllocator=object, IDebugListener=object)
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    module = importlib.import_module("assay.worker.engines.tensorrt.backend")
    for name in ("Gpu", "Execution"):
        monkeypatch.setattr(module, name, MagicMock())
    builder = trt.Builder.return_value
    builder.build_serialized_network.return_value = b"plan"
    network = builder.create_network.return_value
    network.num_inputs = 1
    network.get_input.return_value = SimpleNamespace(name="target", shape=(2,), is_shape_tensor=True)

    engine, request = module.TensorRt({"cache": "off"}), Message("load").add("model", b"")
    run = engine.load(request)
    for sizes in ([2, 3], [2, 3], [6, 1]):
        run({"target": np.array(sizes)})
    calls = builder.create_optimization_profile.return_value.set_shape_input.call_args_list
    assert [call.args for call in calls] == [("target", *[[2, 3]] * 3), ("target", *[[6, 1]] * 3)]
    with pytest.raises(Failure, match='"target" are sizes'):
        engine.save(request, Message("ok"))
