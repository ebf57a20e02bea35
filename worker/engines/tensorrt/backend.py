"""Builds the engines of TensorRT 10 or later, or of TensorRT for RTX. The latter needs no GPU for that."""

from __future__ import annotations

import ctypes
import hashlib
from pathlib import Path
from typing import Any

from assay.worker.arrays import Array, arrays_in
from assay.worker.backend import Backend, Options, Run, one_of, whole_number, with_defaults
from assay.worker.cache import Cache
from assay.worker.engines.tensorrt.cuda import Gpu
from assay.worker.engines.tensorrt.execution import Execution
from assay.worker.engines.tensorrt.library import IS_RTX, Log, plain, rtx_runs_on, trt
from assay.worker.wire import Failure, Message

DEFAULTS = {"device": "0", "tf32": "", "sparsity": "off", "workspace": "", "level": "", "dla": ""}
DEFAULTS |= {"extension": "", "cache": ""}
OLDEST_VERSION = 10
TURING = 75  # as a compute capability

Sizes = dict[str, list[int]]


def ranges_in(request: Message) -> dict[str, list[list[int]]]:
    """The smallest, usual and largest shape of each input."""
    ranges: dict[str, list[list[int]]] = {}
    for name, dims in arrays_in(request):
        ranges.setdefault(name, []).append([] if dims is None else dims.tolist())
    return ranges


def complaint_of(parser: Any) -> str:
    """Its first error, without the node's name and place. For an operator that it lacks it says only "false"."""
    if not parser.num_errors:
        return "its parser gave no reason"
    error = parser.get_error(0)
    return f"its parser has no {error.node_operator()}" if error.desc() == "false" else plain(error.desc())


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
        self.dla, self.workspace, self.level, device = (
            whole_number(self.options, key) for key in ("dla", "workspace", "level", "device")
        )
        if not IS_RTX and int(trt.__version__.partition(".")[0]) < OLDEST_VERSION:
            raise Failure("missing", f"TensorRT is version {trt.__version__}, and assay needs {OLDEST_VERSION}")
        self.gpu: Gpu | None = None
        self.why_no_gpu = ""
        try:
            self.gpu = Gpu(device or 0)
        except (OSError, Failure) as error:
            if not IS_RTX:
                raise
            self.why_no_gpu = f"there is no GPU for it: {error}"
        if IS_RTX and self.gpu and not rtx_runs_on(self.gpu.capability):
            self.why_no_gpu = (
                f"it does not support the {self.gpu.name}, of compute capability {self.gpu.capability / 10}"
            )
            self.gpu = None
        self.log, self.cache = Log(), Cache(self.options["cache"])
        self.identity = f"{trt.__name__} {trt.__version__} on {self.gpu.name if self.gpu else 'no GPU'}"

        # A plugin registers itself as its library loads.
        self.plugins = [Path(path).resolve() for path in self.options["extension"].split(":") if path]
        self.libraries = [ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL) for path in self.plugins]
        trt.init_libnvinfer_plugins(self.log, "")
        self.runtime = trt.Runtime(self.log) if self.gpu else None
        if self.dla is not None:
            cores = 0 if self.runtime is None else self.runtime.num_DLA_cores
            if self.runtime is None or self.dla >= cores:
                raise Failure("missing", f"TensorRT finds {cores} DLA cores here")
            self.runtime.DLA_core = self.dla
        # A DLA has no float32. Up to version 10 a flag lets it take float16; later the model's own types must.
        self.narrows = self.dla is not None and hasattr(trt.BuilderFlag, "FP16")

    def describe(self, reply: Message) -> None:
        reply.add("title", "TensorRT for RTX" if IS_RTX else "TensorRT").add("version", trt.__version__)
        reply.add("library", str(Path(trt.__file__).parent))
        reply.add("ability", "fixed-shapes", "ranges", "paths", "frozen-weights", "undeclared")
        if self.gpu is None:
            reply.add("device", "no GPU").add("builds-only", self.why_no_gpu)
            return
        reply.add("device", self.gpu.name if self.dla is None else f"DLA {self.dla}")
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
            self.log.errors.clear()
            raise Failure("refused", complaint_of(parser))
        return network, parser

    def configure(self, builder: Any, level: int | None) -> Any:
        config = builder.create_builder_config()
        # Its plans leave Turing out unless they are built for it.
        if IS_RTX and self.gpu and self.gpu.capability == TURING:
            config.num_compute_capabilities = 1
            config.set_compute_capability(trt.ComputeCapability.SM75, 0)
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
        if IS_RTX:  # It times no kernels while it builds.
            return bytes(self.log.require(builder.build_serialized_network(network, config), "build the model"))
        # The cut-outs of a model have the same layers, so with their times on file each is timed once.
        times = config.create_timing_cache(self.cache.read_state(self.identity)) or config.create_timing_cache(b"")
        config.set_timing_cache(times, False)
        self.log.errors.clear()
        plan = bytes(self.log.require(builder.build_serialized_network(network, config), "build the model"))
        self.cache.write_state(self.identity, bytes(times.serialize()))
        return plan

    def plan_for(self, request: Message, sizes: Sizes) -> bytes:
        if request.text("format") == "plan":
            return bytes(request.all("compiled")[0])
        path = request.text("path")
        model = Path(path).read_bytes() if path else bytes(request.all("model")[0])
        # Weights in other files would not be in the key.
        if path and b"location" in model:
            return self.build(request, model, path, sizes)
        settings = repr((self.identity, self.options, request.options(), ranges_in(request), sizes))
        plugins = [hashlib.sha256(plugin.read_bytes()).digest() for plugin in self.plugins]
        with self.cache.file(
            ".plan", lambda to: to.write_bytes(self.build(request, model, path, sizes)), settings, model, *plugins
        ) as file:
            return file.read_bytes()

    def save(self, request: Message, reply: Message) -> None:
        reply.add("compiled", self.plan_for(request, {}))

    def context_for(self, engine: Any) -> tuple[Any, ...]:
        """The context, and then what must live as long as it does."""
        if not IS_RTX:
            return (self.log.require(engine.create_execution_context(), "make a context"),)
        # TensorRT for RTX compiles its kernels for the GPU only now, unless they are in its cache.
        config = engine.create_runtime_config()
        kernels = config.create_runtime_cache()
        if known := self.cache.read_state(self.identity):
            kernels.deserialize(known)
        config.set_runtime_cache(kernels)
        self.log.errors.clear()
        context = self.log.require(engine.create_execution_context(config), "make a context")
        self.cache.write_state(self.identity, bytes(kernels.serialize()))
        return context, config, kernels

    def execution(self, request: Message, sizes: Sizes) -> Run:
        plan = self.plan_for(request, sizes)
        if self.gpu is None or self.runtime is None:
            return lambda _: {}
        engine = self.log.require(self.runtime.deserialize_cuda_engine(plan), "read the plan")
        return Execution(engine, self.gpu, self.log, set(request.texts("inner")), *self.context_for(engine))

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
