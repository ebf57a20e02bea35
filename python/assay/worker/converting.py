"""The backend of an engine that has a format of its own, and a converter from ONNX to that."""

from __future__ import annotations

import inspect
import re
import struct
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from assay.worker import ports
from assay.worker.arrays import dtype_of
from assay.worker.backend import Backend, Options, Run, one_of, whole_number, with_defaults
from assay.worker.ports import ConverterError, Network, Port, Ports
from assay.worker.wire import Failure, Message

Result = TypeVar("Result")

# Tells an adapter that no other program will read the file.
OWN = {"is-own": "yes"}

SCRIPT = """

def run(path, inputs):
    import tempfile

    import onnx

    def port_of(value):
        tensor = value.type.tensor_type
        shape = tuple(dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim)
        return Port(value.name, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), shape)

    model = onnx.load(path)
    for each, array in zip(model.graph.input, inputs):
        for dim, size in zip(each.type.tensor_type.shape.dim, array.shape):
            dim.dim_value = size
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    ports = Ports([*map(port_of, model.graph.input)][: len(inputs)], [*map(port_of, model.graph.output)])
    options = {options!r}
    with tempfile.TemporaryDirectory() as scratch:
        results = load(convert(model.SerializeToString(), ports, options, Path(scratch)), ports, options)(inputs)
    return [results[port.name] for port in ports.outputs]
"""


@dataclass
class Setting:
    """An option that may avoid a fault, with the part that is to blame if it does."""

    option: str
    blamed: str  # "converter" or "runtime"
    text: str
    has_plain_kernels: bool = False  # It turns off all the runtime's tuned kernels and fusions.


@dataclass
class Product:
    name: str
    title: str
    version: str
    library: str
    converter: str  # its name and version
    choices: dict[str, Sequence[str]]  # the values of each option, with the default first
    settings: list[Setting]
    finer_options: list[str] = field(default_factory=list)
    tap_option: str = ""  # for a model in which each tensor is an output


def ports_in(request: Message, side: str) -> list[Port]:
    found = []
    for name, packed in zip(request.texts(side), request.all(f"{side}-type"), strict=True):
        number, rank, *shape = struct.unpack(f"<{len(packed) // 8}q", packed)
        if number in (0, 8):
            raise Failure("refused", f'"{name}" is no tensor of numbers, or its type is not known')
        found.append(Port(name, dtype_of(number), tuple(shape) if rank >= 0 else None))
    return found


def in_runtime(call: Callable[..., Result], *arguments: object) -> Result:
    try:
        return call(*arguments)
    except (RuntimeError, ValueError) as error:
        raise Failure("refused", f"in its runtime: {error}") from error


class Converting(Backend):
    """`adapter` has convert(), load() and options_of(), and imports nothing of assay but `ports`."""

    def __init__(self, product: Product, adapter: ModuleType, options: Options) -> None:
        super().__init__()
        self.product, self.adapter = product, adapter
        self.layouts: list[str] = []  # what the last load found out about a file's inputs and outputs
        defaults = {key: values[0] for key, values in product.choices.items()}
        self.options = with_defaults(product.name, options, defaults | {"threads": ""})
        whole_number(self.options, "threads")
        for key, values in product.choices.items():
            one_of(self.options, key, values)

    def describe(self, reply: Message) -> None:
        product = self.product
        reply.add("title", product.title).add("version", product.version).add("library", product.library)
        reply.add("device", "CPU").add("precision", "fp32").add("settings", f"converted by {product.converter}")
        reply.add("ability", "fixed-shapes", "ports", "frozen-weights", "undeclared")
        reply.add("tap-option", product.tap_option)
        reply.add("finer-option", *filter(self.would_change, product.finer_options))
        source = inspect.getsource(ports).partition("\n")[2] + inspect.getsource(self.adapter).partition("\n")[2]
        source = re.sub(r"^from assay\.worker\.ports import (\([^)]*\)|.*)\n", "", source, flags=re.MULTILINE)
        reply.add("script", source.lstrip() + SCRIPT.format(options=self.options | OWN))

    def describe_file(self, hello: Message, reply: Message) -> None:
        files = [bytes(each) for each in hello.all("compiled") + hello.all("weights")]
        reply.add("made-with", *self.adapter.options_of(files))

    def would_change(self, option: str) -> bool:
        key, _, value = option.partition("=")
        return self.options[key] != value

    def list_variants(self, reply: Message) -> None:
        for setting in self.product.settings:
            if self.would_change(setting.option):
                reply.add("option", setting.option).add("meaning", f"{setting.blamed} {setting.text}")
                if setting.has_plain_kernels:
                    reply.add("plain-kernels", "")

    def converted(self, request: Message, interface: Ports, options: Options) -> list[bytes]:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                model = bytes(request.all("model")[0])
                files: list[bytes] = self.adapter.convert(model, interface, options, Path(scratch))
            except ConverterError as error:
                words = f"in its converter, {self.product.converter}: {str(error).replace(scratch + '/', '')}"
                raise Failure("crashed" if error.has_crashed else "refused", words[:1000]) from error
        return files

    def save(self, request: Message, reply: Message) -> None:
        interface = Ports(ports_in(request, "takes"), ports_in(request, "gives"))
        files = self.converted(request, interface, self.options)
        for key, content in zip(("compiled", "weights"), files, strict=False):
            reply.add(key, content)

    def load_file(self, files: list[bytes], request: Message, interface: Ports, options: Options) -> Network:
        network: Network = in_runtime(self.adapter.load, files, interface, options, bool(request.all("inner")))
        return network

    def answer(self, request: Message, reply: Message) -> None:
        self.layouts = []
        super().answer(request, reply)
        reply.add("layout", *self.layouts)

    def load(self, request: Message) -> Run:
        interface = Ports(ports_in(request, "takes"), ports_in(request, "gives"))
        options = {**self.options, **request.options()}
        files = [bytes(each) for each in request.all("compiled") + request.all("weights")]
        if files:
            network = self.load_file(files, request, interface, options)
        else:
            options |= OWN
            network = in_runtime(self.adapter.load, self.converted(request, interface, options), interface, options)
        return lambda feeds: in_runtime(network, [feeds[port.name] for port in interface.inputs])
