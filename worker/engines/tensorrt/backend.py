"""Builds TensorRT's engines, for version 10 or later. This has never been run on a GPU."""

from __future__ import annotations

import ctypes
import hashlib
from pathlib import Path
from typing import Any

import tensorrt as trt

from assay.worker.arrays import Array, arrays_in
from assay.worker.backend import Backend, Options, Run, one_of, whole_number, with_defaults
from assay.worker.cache import Cache
from assay.worker.engines.tensorrt.cuda import Gpu
from assay.worker.engines.tensorrt.execution import Execution, Log
from assay.worker.wire import Failure, Message

DEFAULTS = {"device": "0", "tf32": "", "sparsity": "off", "workspace": "", "level": "", "dla": ""}
DEFAULTS |= {"extension": "", "taps": "outputs", "cache": ""}
OLDEST_VERSION = 10

Sizes = dict[str, list[int]]


def ranges_in(request: Message) -> dict[str, list[list[int]]]:
    """The smallest, usual and largest shape of each input."""
    ranges: dict[str, list[list[int]]] = {}
    for name, dims in arrays_in(request):
        ranges.setdefault(name, []).append([] if dims is None else dims.tolist())
    return ranges


class NeedsSizesError(Failure):
    """Some inputs hold sizes, such as the target of a Reshape. An engine is built for their values."""

    def __init__(self, names: list[str]) -> None:
        super().__init__("refused", f'the values of "{names[0]}" are sizes, so its plan needs trtexec --optShapes')
        self.names = names


class TensorRt(Backend):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = with_defaults("tensorrt", options, DEFAULTS)
        self.uses_tf32 = not self.options["tf32"] or one_of(self.options, "tf32", ("on", "off")) == "on"
        one_of(self.options, "sparsity", ("on", "off"))
        self.shows_unfused = one_of(self.options, "taps", ("outputs", "unfused")) == "unfused"
        self.dla, self.workspace, self.level, device = (
            whole_number(self.options, key) for key in ("dla", "workspace", "level", "device")
        )
        if int(trt.__version__.partition(".")[0]) < OLDEST_VERSION:
            raise Failure("missing", f"TensorRT is version {trt.__version__}, and assay needs {OLDEST_VERSION}")
        if self.shows_unfused and not hasattr(trt.INetworkDefinition, "mark_unfused_tensors_as_debug_tensors"):
            raise Failure("missing", f"taps=unfused needs TensorRT 10.12, and this is {trt.__version__}")
        self.gpu, self.log, self.cache = Gpu(device or 0), Log(), Cache(self.options["cache"])

        # A plugin registers itself as its library loads.
        self.plugins = [Path(path).resolve() for path in self.options["extension"].split(":") if path]
        self.libraries = [ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL) for path in self.plugins]
        trt.init_libnvinfer_plugins(self.log, "")
        self.runtime = trt.Runtime(self.log)
        if self.dla is not None:
            if self.dla >= self.runtime.num_DLA_cores:
                raise Failure("missing", f"TensorRT finds {self.runtime.num_DLA_cores} DLA cores here")
            self.runtime.DLA_core = self.dla
        # A DLA has no float32. Up to version 10 a flag lets it take float16; later the model's own types must.
        self.narrows = self.dla is not None and hasattr(trt.BuilderFlag, "FP16")

    def describe(self, reply: Message) -> None:
        reply.add("title", "TensorRT").add("version", trt.__version__).add("library", str(Path(trt.__file__).parent))
        reply.add("device", self.gpu.name if self.dla is None else f"DLA {self.dla}")
        reply.add("ability", "fixed-shapes", "ranges", "paths", "frozen-weights")
        reply.add("ability", *(["in-place"] if self.shows_unfused else []))
        if self.narrows:
            reply.add("precision", "fp16")
            return
        reply.add("precision", "tf32" if self.uses_tf32 else "fp32").add("full-precision", "tf32=off")
        reply.add("asked-precision", "tf32" if self.options["tf32"] == "on" else "")

    def list_variants(self, reply: Message) -> None:
        reply.add("option", "level=0")

    def parse(self, builder: Any, model: bytes, path: str) -> tuple[Any, Any]:
        """The parser holds the network's weights."""
        network = builder.create_network(
            0 if self.narrows else 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        )
        parser = trt.OnnxParser(network, self.log)
        if not (parser.parse_from_file(path) if path else parser.parse(model)):
            raise Failure("refused", " ".join(str(parser.get_error(index)) for index in range(parser.num_errors)))
        return network, parser

    def configure(self, builder: Any, level: int | None) -> Any:
        config = builder.create_builder_config()
        if not self.uses_tf32:
            config.clear_flag(trt.BuilderFlag.TF32)
        if self.options["sparsity"] == "on":
            config.set_flag(trt.BuilderFlag.SPARSE_WEIGHTS)
        if self.workspace is not None:
            config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, self.workspace << 20)
        if level is not None:
            config.builder_optimization_level = level
        if self.dla is not None:
            config.default_device_type, config.DLA_core = trt.DeviceType.DLA, self.dla
            config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
        if self.narrows:
            config.set_flag(trt.BuilderFlag.FP16)
        return config

    def build(self, request: Message, model: bytes, path: str, sizes: Sizes) -> bytes:
        builder = trt.Builder(self.log)
        network, _parser = self.parse(builder, model, path)
        config = self.configure(builder, whole_number({**self.options, **request.options()}, "level"))
        inputs = [network.get_input(index) for index in range(network.num_inputs)]
        if unknown := [each.name for each in inputs if each.is_shape_tensor and each.name not in sizes]:
            raise NeedsSizesError(unknown)
        dynamic = [each.name for each in inputs if -1 in tuple(each.shape)]
        if dynamic or sizes:
            profile, ranges = builder.create_optimization_profile(), ranges_in(request)
            for name, values in sizes.items():
                profile.set_shape_input(name, values, values, values)
            for name in dynamic:
                if name not in ranges:
                    raise Failure("refused", f'"{name}" is dynamic; give --shape, or --min-shape and --max-shape')
                profile.set_shape(name, *ranges[name])
            config.add_optimization_profile(profile)
        if self.shows_unfused:
            network.mark_unfused_tensors_as_debug_tensors()
        return bytes(self.log.require(builder.build_serialized_network(network, config), "build the model"))

    def plan_for(self, request: Message, sizes: Sizes) -> bytes:
        if request.text("format") == "plan":
            return bytes(request.all("compiled")[0])
        path = request.text("path")
        model = Path(path).read_bytes() if path else bytes(request.all("model")[0])
        # Weights in other files would not be in the key.
        if path and b"location" in model:
            return self.build(request, model, path, sizes)
        settings = repr((trt.__version__, self.gpu.name, self.options, request.options(), ranges_in(request), sizes))
        plugins = [hashlib.sha256(plugin.read_bytes()).digest() for plugin in self.plugins]
        with self.cache.file(
            ".plan", lambda to: to.write_bytes(self.build(request, model, path, sizes)), settings, model, *plugins
        ) as file:
            return file.read_bytes()

    def save(self, request: Message, reply: Message) -> None:
        reply.add("compiled", self.plan_for(request, {}))

    def execution(self, request: Message, sizes: Sizes) -> Run:
        plan = self.plan_for(request, sizes)
        engine = self.log.require(self.runtime.deserialize_cuda_engine(plan), "read the plan")
        return Execution(engine, self.gpu, self.log, set(request.texts("inner")))

    def load(self, request: Message) -> Run:
        try:
            return self.execution(request, {})
        except NeedsSizesError as error:
            names = error.names
        built: dict[str, Run] = {}

        def run(feeds: dict[str, Array]) -> Any:
            sizes = {name: feeds[name].ravel().tolist() for name in names}
            if repr(sizes) not in built:
                built.clear()
                built[repr(sizes)] = self.execution(request, sizes)
            return built[repr(sizes)](feeds)

        return run


open_backend = TensorRt
