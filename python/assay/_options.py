"""Options that several commands take. Each is the flag of that name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from assay._files import Location

Names: TypeAlias = str | Sequence[str]
# {"batch": 4}, {"x": (1, 3, 224, 224)}, or as the command line spells them
Shapes: TypeAlias = Mapping[str, int | Sequence[int]] | Names
# {"x": (0, 255)}, or (0, 1) for all inputs
Ranges: TypeAlias = Mapping[str, tuple[float, float]] | tuple[float, float] | Names


class Threads(TypedDict, total=False):
    threads: int


class Generated(TypedDict, total=False):
    shape: Shapes
    range: Ranges
    seed: int
    resize: int | Literal["stretch"]
    crop: int | str
    mean: float | Sequence[float]
    std: float | Sequence[float]
    bgr: bool


class OneSample(Generated, Threads, total=False):
    pass


class Samples(OneSample, total=False):
    samples: int
    min_shape: Shapes
    opt_shape: Shapes
    max_shape: Shapes


class Limits(Threads, total=False):
    load_timeout: float
    run_timeout: float


class ForCI(Threads, total=False):
    junit: Location
    markdown: Location
    accepted: Location
    accept_new: bool


class Running(Samples, Limits, total=False):
    pass


class OfModel(ForCI, total=False):
    html: Location


class Diffing(Samples, OfModel, total=False):
    reproducers: Location


class Spreading(Limits, total=False):
    ray: str
    ray_resource: Names


class Verifying(Diffing, Spreading, total=False):
    trust: Names
    tap_budget: int


class Timing(Generated, total=False):
    scenario: Literal["single", "offline", "server"]
    rate: float | Sequence[float]
    batch: int | Sequence[int]
    threads: int | Sequence[int]
    streams: int | Sequence[int]
    sweep: Names
    seconds: float
    rounds: int
    profile: bool
    trace: Location
    baseline: Location
    max_slowdown: float
    csv: Location
    markdown: Location
    html: Location
    load_timeout: float
    run_timeout: float


class Advising(OneSample, total=False):
    p99: str | float  # in milliseconds, or with its unit
    throughput: float
    memory: str
    budget: str | float
    keep_precision: bool
    hardware: Literal["nvidia-gpu", "intel-cpu", "arm", "jetson", "mixed"]
    fleet: bool


class Quantizing(Generated, Limits, total=False):
    max_drop: str | float  # "1%"
    labels: Location
    holdout_samples: int
    exclude: Names
    mode: Literal["auto", "static", "dynamic", "int8-weights", "int4-weights"]
    method: Literal["auto", "minmax", "percentile", "entropy", "mse"]
    percentile: float
    reduce_range: Literal["auto", "on", "off"]
    sensitivity: bool
    calibration: Location
    tensorrt_cache: Location
    engine: str
    html: Location


class Serving(Limits, total=False):
    host: str
    port: int
    token_file: Location
    instances: int
    max_batch: int
    batch_delay: float  # in milliseconds
    queue: int
    queue_timeout: float
    max_request: int
    read_timeout: float
    drain_timeout: float
    shadow: str | float  # "1%"
    shadow_folder: Location
    shape: Shapes
    range: Ranges


class Packaging(Generated, Limits, total=False):
    advice: Location
    name: str
    instances: int
    max_batch: int
    image: str
    storage_uri: str
    min_replicas: int
    max_replicas: int
    device: Names
    resource: Names
    min_shape: Shapes
    opt_shape: Shapes
    max_shape: Shapes


def spelt(options: Mapping[str, Any]) -> dict[str, Any]:
    flags = dict(options)
    for key, value in options.items():
        if key.endswith("shape") and isinstance(value, Mapping):
            flags[key] = [
                f"{name}:[{','.join(map(str, size))}]" if isinstance(size, Sequence) else f"{name}={size}"
                for name, size in value.items()
            ]
        elif key in ("mean", "std") and isinstance(value, list | tuple):
            flags[key] = ",".join(map(str, value))
        elif key == "range" and isinstance(value, Mapping):
            flags[key] = [f"{name}:{low},{high}" for name, (low, high) in value.items()]
        elif key == "range" and value and not isinstance(value[0], str):
            flags[key] = f"{value[0]},{value[1]}"
    return flags
