"""The keyword arguments of each command, which are its flags.

`make docs` writes this file from the declarations in src/assay/cli/. Do not edit it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict

from assay._call import Command, Names, Ranges, Shapes
from assay._files import Inputs, Location, Model
from assay._report import Report
from assay.quantizing import Data, Metric

VERIFY = Command(
    "verify",
    ("model", "compiled"),
    {
        "model": "model",
        "compiled": "model",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
        "min_shape": "shapes",
        "opt_shape": "shapes",
        "max_shape": "shapes",
    },
)


class VerifyOptions(TypedDict, total=False):
    compiled: Location | None
    """More models; or the one as OpenVINO's .xml or .blob, or TensorRT's .plan, to run in its place."""
    trust: Names | None
    """An operator, a domain or a node whose results are taken as right. Repeatable."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    samples: int | None
    """How many samples are generated, for each set of shapes."""
    min_shape: Shapes | None
    """Generate inputs of this size too, spelt as for --shape. Repeatable."""
    opt_shape: Shapes | None
    """As --min-shape, for the usual size."""
    max_shape: Shapes | None
    """As --min-shape, for the largest size."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    reproducers: Location | None
    """Where a model that shows each wrong result is written; "" for none."""
    junit: Location | None
    """Also write the report as JUnit XML."""
    markdown: Location | None
    """Also write the report as Markdown."""
    accepted: Location | None
    """A TOML file of known findings, so that only new ones fail."""
    accept_new: bool | None
    """Add this run's errors and warnings to the file of --accepted."""
    html: Location | None
    """Also write the report with the graph, as one page that holds no weights."""
    ray: str | None
    """Do the work on a Ray cluster: auto, HOST:6379 or ray://HOST:10001."""
    ray_resource: Names | None
    """What each task needs there, beside one CPU: GPU=1, CPU=8, npu=1. Repeatable."""
    tap_budget: int | None
    """How much of the model's tensors and weights the engine holds at once."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


INSPECT = Command(
    "inspect",
    ("model",),
    {
        "model": "model",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
    },
)


class InspectOptions(TypedDict, total=False):
    ir: bool | None
    """Print the graph as text, with each tensor's shape."""
    node: Names | None
    """Show this node. Repeatable."""
    tensor: Names | None
    """Show this tensor, with the statistics of its values. Repeatable."""
    from_: Names | None
    """Cut out a part that starts at this tensor or node. Repeatable."""
    to: Names | None
    """End that part at this tensor or node. Repeatable."""
    output: Location | None
    """Where that part goes."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


LINT = Command("lint", ("model",), {"model": "model", "shape": "shapes"})


class LintOptions(TypedDict, total=False):
    select: Names | None
    """Report only these, joined by commas. Repeatable."""
    ignore: Names | None
    """Do not report these."""
    shape: Shapes | None
    """Check it with these sizes of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    fix: bool | None
    """Apply the repairs that cannot change a result, in place or to -o."""
    output: Location | None
    """Where the repaired model goes."""
    junit: Location | None
    """Also write the report as JUnit XML."""
    markdown: Location | None
    """Also write the report as Markdown."""
    accepted: Location | None
    """A TOML file of known findings, so that only new ones fail."""
    accept_new: bool | None
    """Add this run's errors and warnings to the file of --accepted."""
    html: Location | None
    """Also write the report with the graph, as one page that holds no weights."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


VIEW = Command(
    "view", ("model", "other"), {"model": "model", "other": "model", "shape": "shapes", "browser": "negated"}
)


class ViewOptions(TypedDict, total=False):
    report: Location | Sequence[Location] | Report | Sequence[Report | Location] | None
    """Lay this JSON report of any command over the graph. Repeatable."""
    shape: Shapes | None
    """Sizes of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    output: Location | None
    """Write .html, .dot, .svg or .png, and serve nothing."""
    host: str | None
    """Where to listen; 0.0.0.0 lets other machines in."""
    port: float | str | None
    """By default 8080 or the next free one; 0 for any."""
    browser: bool | None
    """If False: Only print the address."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


DIFF = Command(
    "diff",
    ("a", "b"),
    {
        "a": "model",
        "b": "model",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
        "min_shape": "shapes",
        "opt_shape": "shapes",
        "max_shape": "shapes",
    },
)


class DiffOptions(TypedDict, total=False):
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    samples: int | None
    """How many samples are generated, for each set of shapes."""
    min_shape: Shapes | None
    """Generate inputs of this size too, spelt as for --shape. Repeatable."""
    opt_shape: Shapes | None
    """As --min-shape, for the usual size."""
    max_shape: Shapes | None
    """As --min-shape, for the largest size."""
    reproducers: Location | None
    """Where a model that shows each wrong result is written; "" for none."""
    junit: Location | None
    """Also write the report as JUnit XML."""
    markdown: Location | None
    """Also write the report as Markdown."""
    accepted: Location | None
    """A TOML file of known findings, so that only new ones fail."""
    accept_new: bool | None
    """Add this run's errors and warnings to the file of --accepted."""
    html: Location | None
    """Also write the report with the graph, as one page that holds no weights."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


COMPARE = Command(
    "compare",
    ("expected", "actual"),
    {
        "expected": "tensors",
        "actual": "tensors",
        "model": "model",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
    },
)


class CompareOptions(TypedDict, total=False):
    mode: Literal["strict", "loose", "statistical", "auto"] | None
    """The last goes by operator. It is the default with a model, and else loose is."""
    rtol: float | None
    """Your own tolerance, relative to A's values."""
    atol: float | None
    """Your own absolute tolerance."""
    model: Model | None
    """The ONNX file that the tensors come from."""
    top_k: int | None
    """How many of the largest values along the last axis are compared by position."""
    ignore_types: bool | None
    """Compare the values alone, where their types differ."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    junit: Location | None
    """Also write the report as JUnit XML."""
    markdown: Location | None
    """Also write the report as Markdown."""
    accepted: Location | None
    """A TOML file of known findings, so that only new ones fail."""
    accept_new: bool | None
    """Add this run's errors and warnings to the file of --accepted."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


RUN = Command(
    "run",
    ("model", "compiled"),
    {
        "model": "model",
        "compiled": "model",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
        "min_shape": "shapes",
        "opt_shape": "shapes",
        "max_shape": "shapes",
    },
)


class RunOptions(TypedDict, total=False):
    compiled: Location | None
    """That model as OpenVINO's .xml or .blob, or TensorRT's .plan, to run in its place."""
    output: Location | None
    """An .npz or .safetensors file, .npy or .pb for one output, or a folder for several samples."""
    all_tensors: bool | None
    """Save every tensor and the inputs, as golden vectors: to an .npz or .safetensors file, or a folder."""
    format: Literal["npy", "bin"] | None
    """The files in that folder. The second has raw elements."""
    mapping: Location | None
    """A TOML file that gives their names, layouts and types, as for the engine dump."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    samples: int | None
    """How many samples are generated, for each set of shapes."""
    min_shape: Shapes | None
    """Generate inputs of this size too, spelt as for --shape. Repeatable."""
    opt_shape: Shapes | None
    """As --min-shape, for the usual size."""
    max_shape: Shapes | None
    """As --min-shape, for the largest size."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


CONFORM = Command("conform", (), {"like": "model", "inputs": "tensors", "shape": "shapes"})


class ConformOptions(TypedDict, total=False):
    op: Names | None
    """Only these operators; `fusions` for the graphs. Repeatable, or with commas."""
    type: Names | None
    """Only these types: float32, int64, ... Repeatable, or with commas."""
    like: Model | None
    """Make the cases from this model's own nodes, shapes and fusions."""
    inputs: Inputs | None
    """Inputs that give that model its shapes."""
    shape: Shapes | None
    """Sizes of its dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    opset: int | None
    """The newest opset that the engine should have; 0 for the newest that it takes."""
    budget: float | None
    """When to stop. Without this or --rounds, after 60 and at least one round."""
    rounds: int | None
    """Stop when each cell has had this many rounds; 0 for no limit."""
    seed: int | None
    """The seed of the cases."""
    state: Location | None
    """A file that the run is saved in as it goes, and goes on from if it is there."""
    junit: Location | None
    """Also write the matrix as JUnit XML."""
    html: Location | None
    """Also write the matrix and the faults as a page."""
    reproducers: Location | None
    """Where a model that shows each wrong result is written; "" for none."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    ray: str | None
    """Do the work on a Ray cluster: auto, HOST:6379 or ray://HOST:10001."""
    ray_resource: Names | None
    """What each task needs there, beside one CPU: GPU=1, CPU=8, npu=1. Repeatable."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


PROBE = Command("probe", (), {})


class ProbeOptions(TypedDict, total=False):
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


OPTIMIZE = Command(
    "optimize",
    ("model",),
    {
        "model": "model",
        "verify": "negated",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
        "min_shape": "shapes",
        "opt_shape": "shapes",
        "max_shape": "shapes",
    },
)


class OptimizeOptions(TypedDict, total=False):
    constant: Names | None
    """Fix an input, so that what depends on it folds: use_cache=false, size=224,224 or mask=mask.npy.
    Repeatable."""
    target: Names | None
    """Write only operators that it has: ort, openvino or tensorrt:8.6. Repeatable."""
    only: Names | None
    """Run just these, joined by commas. Repeatable."""
    skip: Names | None
    """Run all but these."""
    fold_limit: float | None
    """By how much folding one node may enlarge the file; 1 by default."""
    verify: bool | None
    """If False: Check each rewrite, and not the whole model afterwards."""
    inputs: Inputs | None
    """An .npz, .npy, .pb, .safetensors, raw .bin or Polygraphy JSON file, an image, a .txt or .wav file, NAME:FILE
    for each input, a test_data_set_N folder, or a folder of samples or images. Without it, inputs are generated."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    samples: int | None
    """How many samples are generated, for each set of shapes."""
    min_shape: Shapes | None
    """Generate inputs of this size too, spelt as for --shape. Repeatable."""
    opt_shape: Shapes | None
    """As --min-shape, for the usual size."""
    max_shape: Shapes | None
    """As --min-shape, for the largest size."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


REPAIR = Command(
    "repair",
    ("model",),
    {
        "model": "model",
        "like": "model",
        "data": "tensors",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
        "min_shape": "shapes",
        "opt_shape": "shapes",
        "max_shape": "shapes",
    },
)


class RepairOptions(TypedDict, total=False):
    output: Location | None
    """By default NAME.repaired.onnx, in this folder."""
    target: Names | None
    """Write only what its table of operators has, such as tensorrt:8.6. Repeatable."""
    partial: bool | None
    """Write the model even if some faults could not be repaired."""
    trust: Names | None
    """An operator, a domain or a node whose results are taken as right. Repeatable."""
    like: Model | None
    """The original of a quantised or 16-bit copy, whose layers restore its quality."""
    data: Data | None
    """With --like: the samples to measure on."""
    max_drop: float | str | None
    """With --like: what may be lost, as for quantize."""
    html: Location | None
    """Also write the report with the graph, as one page that holds no weights."""
    metric: Metric | None
    """Only in Python: a function that scores the outputs."""
    labels: Location | None
    """A CSV file of names and labels, an .npy file, COCO's JSON, or a folder of YOLO's files or of masks."""
    task: (
        Literal[
            "auto",
            "classification",
            "regression",
            "detection",
            "segmentation",
            "embedding",
            "text",
            "audio",
            "language",
        ]
        | None
    )
    """What the model does, if assay does not see that."""
    alphabet: Location | None
    """The symbols of a model that reads text: one on each line, or a vocab.json."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    samples: int | None
    """How many samples are generated, for each set of shapes."""
    min_shape: Shapes | None
    """Generate inputs of this size too, spelt as for --shape. Repeatable."""
    opt_shape: Shapes | None
    """As --min-shape, for the usual size."""
    max_shape: Shapes | None
    """As --min-shape, for the largest size."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


CONVERT = Command(
    "convert",
    ("model",),
    {
        "model": "model",
        "verify": "negated",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
        "min_shape": "shapes",
        "opt_shape": "shapes",
        "max_shape": "shapes",
    },
)


class ConvertOptions(TypedDict, total=False):
    to: (
        Literal[
            "fp16",
            "bf16",
            "onnx",
            "text",
            "litert",
            "mnn",
            "ncnn",
            "openvino",
            "plan",
            "mlir-torch",
            "mlir-linalg",
            "mlir-tosa",
            "relax",
        ]
        | None
    )
    """By default what the output's ending says. A plan is TensorRT's."""
    opset: int | None
    """The new opset, from 11 on; 0 keeps the model's."""
    budget: float | str | None
    """How far 16 bits may move an output: 1% for fp16 and 5% for bf16 by default."""
    metric: Metric | None
    """Only in Python: a function that scores the outputs."""
    half_cache: bool | None
    """Put the cache or the state in 16 bits too, among the inputs and the outputs."""
    external_data: bool | None
    """Put the weights in a file of their own."""
    one_file: bool | None
    """Put them in the model's file."""
    engine: str | None
    """The target's engine, with options."""
    verify: bool | None
    """If False: Do not check the whole result."""
    inputs: Inputs | None
    """An .npz, .npy, .pb, .safetensors, raw .bin or Polygraphy JSON file, an image, a .txt or .wav file, NAME:FILE
    for each input, a test_data_set_N folder, or a folder of samples or images. Without it, inputs are generated."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    samples: int | None
    """How many samples are generated, for each set of shapes."""
    min_shape: Shapes | None
    """Generate inputs of this size too, spelt as for --shape. Repeatable."""
    opt_shape: Shapes | None
    """As --min-shape, for the usual size."""
    max_shape: Shapes | None
    """As --min-shape, for the largest size."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


QUANTIZE = Command(
    "quantize",
    ("model",),
    {
        "model": "model",
        "data": "tensors",
        "holdout": "tensors",
        "equalize": "negated",
        "bias_correction": "negated",
        "verify": "negated",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
    },
)


class QuantizeOptions(TypedDict, total=False):
    target: str | None
    """ort, openvino or tensorrt[:VERSION]."""
    max_drop: float | str | None
    """What may be lost: by default 1% of top-1, of mAP or of the cosine, a divergence of 0.02, or 5% of
    agreement."""
    metric: Literal["auto", "top1", "cosine", "divergence", "agreement"] | Metric | None
    """What the drop is measured in."""
    holdout: Data | None
    """The samples to measure on; by default a part of --data."""
    samples: int | None
    """How many calibrate; 0 for 500, or half if there are under 1,000."""
    holdout_samples: int | None
    """The most to measure on."""
    exclude: Names | None
    """Keep in float: a name, a pattern such as head.*, or an operator. Repeatable."""
    mode: Literal["auto", "static", "dynamic", "int8-weights", "int4-weights"] | None
    """What becomes integers, and when it is scaled."""
    block_size: int | None
    """How many 4-bit weights share a scale: 16, 32, 64, 128 or 256; 0 for the target's."""
    method: Literal["auto", "minmax", "percentile", "entropy", "mse"] | None
    """How ranges are chosen."""
    percentile: float | None
    """For --method percentile."""
    reduce_range: Literal["auto", "on", "off"] | None
    """Whether weights have 7 bits, which x86 without VNNI needs; auto is on for any CPU."""
    equalize: bool | None
    """If False: Do not even out the channels' ranges."""
    bias_correction: bool | None
    """If False: Leave the biases as they are."""
    sensitivity: bool | None
    """Rank the nodes even if all can be quantised."""
    calibration: Location | None
    """A file that keeps what calibration found, for the next run."""
    tensorrt_cache: Location | None
    """Also write a calibration cache of the float model, for TensorRT 8 to 10."""
    engine: str | None
    """What measures, with its options; by default the target, or for tensorrt ort."""
    verify: bool | None
    """If False: Do not time and verify the result."""
    html: Location | None
    """Also write the report with the graph, as one page that holds no weights."""
    labels: Location | None
    """A CSV file of names and labels, an .npy file, COCO's JSON, or a folder of YOLO's files or of masks."""
    task: (
        Literal[
            "auto",
            "classification",
            "regression",
            "detection",
            "segmentation",
            "embedding",
            "text",
            "audio",
            "language",
        ]
        | None
    )
    """What the model does, if assay does not see that."""
    alphabet: Location | None
    """The symbols of a model that reads text: one on each line, or a vocab.json."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


EVALUATE = Command(
    "evaluate",
    ("model", "copies"),
    {
        "model": "model",
        "copies": "model",
        "data": "tensors",
        "damage": "negated",
        "timing": "negated",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
    },
)


class EvaluateOptions(TypedDict, total=False):
    engine: Names | None
    """By default ort, and sim for a 16-bit model. Repeatable."""
    samples: int | None
    """The most to measure on, drawn by --seed; 0 for all."""
    max_drop: float | str | None
    """Fail if a copy loses more of the main metric."""
    metric: Metric | None
    """Only in Python: a function that scores the outputs."""
    worst: int | None
    """How many of the samples that suffer most are listed."""
    damage: bool | None
    """If False: Do not rank the layers of the copies."""
    timing: bool | None
    """If False: Do not time the models."""
    html: Location | None
    """Also write a page that shows the worst samples, with their boxes or masks."""
    labels: Location | None
    """A CSV file of names and labels, an .npy file, COCO's JSON, or a folder of YOLO's files or of masks."""
    task: (
        Literal[
            "auto",
            "classification",
            "regression",
            "detection",
            "segmentation",
            "embedding",
            "text",
            "audio",
            "language",
        ]
        | None
    )
    """What the model does, if assay does not see that."""
    alphabet: Location | None
    """The symbols of a model that reads text: one on each line, or a vocab.json."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    ray: str | None
    """Do the work on a Ray cluster: auto, HOST:6379 or ray://HOST:10001."""
    ray_resource: Names | None
    """What each task needs there, beside one CPU: GPU=1, CPU=8, npu=1. Repeatable."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


BENCH = Command(
    "bench",
    ("model", "compiled"),
    {
        "model": "model",
        "compiled": "model",
        "with_": "model",
        "verify": "negated",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
    },
)


class BenchOptions(TypedDict, total=False):
    compiled: Location | None
    """That model as OpenVINO's .xml or .blob, or TensorRT's .plan, to run in its place."""
    scenario: Literal["single", "offline", "server"] | None
    """How requests arrive. The last goes with --rate."""
    rate: float | Sequence[float] | str | None
    """Requests a second, which arrive at random: 50,100."""
    batch: float | Sequence[float] | str | None
    """Sizes of the inputs' first axis: 1,8,32."""
    threads: float | Sequence[float] | str | None
    """The engines' threads: 1,2,4."""
    streams: float | Sequence[float] | str | None
    """Requests that run at once: 1,2."""
    sweep: Names | None
    """Sizes of another axis or an input: seq=16,128. Repeatable."""
    with_: Model | Sequence[Model] | None
    """Also time it while this model runs beside it. Repeatable."""
    seconds: float | None
    """How long each row is timed."""
    rounds: int | None
    """The turns that this time is cut into."""
    verify: bool | None
    """If False: Do not judge the engines' results."""
    profile: bool | None
    """Also give the time of each node, from the engine's profiler."""
    trace: Location | None
    """Write that as a Chrome trace."""
    baseline: Location | None
    """An earlier JSON report; fail if a row is surely worse than there."""
    max_slowdown: float | None
    """What passes against the baseline."""
    csv: Location | None
    """Also write the rows as CSV."""
    markdown: Location | None
    """Also write the report as Markdown."""
    html: Location | None
    """Also write it as a page, with a plot of latency against throughput."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""


ADVISE = Command(
    "advise",
    ("model",),
    {
        "model": "model",
        "data": "tensors",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
    },
)


class AdviseOptions(TypedDict, total=False):
    p99: float | str | None
    """What 99% of requests may take: 10ms."""
    throughput: float | None
    """The samples that it must do in a second."""
    memory: float | str | None
    """What the engine's process may take: 500MB."""
    budget: float | str | None
    """How long to search."""
    keep_precision: bool | None
    """Advise nothing that computes float32 in less."""
    data: Data | None
    """Samples on which a lower precision must keep within --max-drop."""
    max_drop: float | str | None
    """What a lower precision may lose on --data, as for quantize."""
    metric: Metric | None
    """Only in Python: a function that scores the outputs."""
    hardware: Literal["nvidia-gpu", "intel-cpu", "arm", "jetson", "mixed"] | None
    """Measure nothing, and reason about such hardware."""
    fleet: bool | None
    """It will be served on many machines."""
    labels: Location | None
    """A CSV file of names and labels, an .npy file, COCO's JSON, or a folder of YOLO's files or of masks."""
    task: (
        Literal[
            "auto",
            "classification",
            "regression",
            "detection",
            "segmentation",
            "embedding",
            "text",
            "audio",
            "language",
        ]
        | None
    )
    """What the model does, if assay does not see that."""
    alphabet: Location | None
    """The symbols of a model that reads text: one on each line, or a vocab.json."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


SERVE = Command("serve", ("models",), {"shape": "shapes", "range": "ranges"})


class ServeOptions(TypedDict, total=False):
    engine: str | None
    """NAME[:key=value,...]; see `assay engines`."""
    host: str | None
    """Where to listen; 0.0.0.0 lets other machines in."""
    port: int | None
    """0 for any free one."""
    token_file: Location | None
    """Requests must bear this token, or else that in ASSAY_TOKEN."""
    instances: int | None
    """Workers for each model, which share the cores."""
    max_batch: int | None
    """Samples in one run; 0 for 8, or for 1 on an engine that compiles."""
    batch_delay: float | None
    """How long a request waits for others to fill its batch."""
    queue: int | None
    """Requests that may wait for a model; more get 429."""
    queue_timeout: float | None
    """A request that waits longer gets 503."""
    max_request: int | None
    """A larger request gets 413."""
    read_timeout: float | None
    """A request that stalls for longer gets 408."""
    drain_timeout: float | None
    """For the requests under way after SIGTERM."""
    shadow: float | str | None
    """Check so many of the answers against the reference: 1%."""
    shadow_folder: Location | None
    """Keep the requests whose answers were wrong here."""
    shape: Shapes | None
    """Sizes of dynamic axes, for the runs at the start. Repeatable."""
    range: Ranges | None
    """Values of the inputs in those runs: ids:0,999. Repeatable."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


PACKAGE = Command(
    "package",
    ("model",),
    {
        "model": "model",
        "verify": "negated",
        "inputs": "tensors",
        "shape": "shapes",
        "range": "ranges",
        "pad": "numbers",
        "mean": "numbers",
        "std": "numbers",
        "min_shape": "shapes",
        "opt_shape": "shapes",
        "max_shape": "shapes",
    },
)


class PackageOptions(TypedDict, total=False):
    engine: str | None
    """NAME[:key=value,...], by default ort; see `assay engines`."""
    advice: Location | None
    """Take the engine and its settings from this JSON of `assay advise`."""
    name: str | None
    """Of the model and the service; by default after the file."""
    instances: int | None
    """Workers in each replica; 0 for the advice's, or 1."""
    max_batch: int | None
    """Samples in one run; 0 for the advice's, or as `assay serve` has it."""
    image: str | None
    """Of the container image; by default NAME:1."""
    storage_uri: str | None
    """KServe runs Triton on a repository there, and needs no image."""
    triton_release: str | None
    """The release of Triton that will serve it; by default 26.09."""
    min_replicas: int | None
    """The fewest that the autoscaler keeps."""
    max_replicas: int | None
    """The most that the autoscaler starts."""
    device: Location | Sequence[Location] | None
    """A device of the node to mount: /dev/npu0. Repeatable."""
    resource: Names | None
    """A device plugin's resource: vendor.com/npu=1. Repeatable."""
    verify: bool | None
    """If False: Do not verify the engine on the model first."""
    inputs: Inputs | None
    """An .npz, .npy, .pb, .safetensors, raw .bin or Polygraphy JSON file, an image, a .txt or .wav file, NAME:FILE
    for each input, a test_data_set_N folder, or a folder of samples or images. Without it, inputs are generated."""
    shape: Shapes | None
    """The size of dynamic axes: batch=4, or x:1x3x224x224. Repeatable."""
    range: Ranges | None
    """The range of generated values or of an image's: x:0,255, or 0,1 for all inputs. Repeatable."""
    seed: int | None
    """The seed of generated inputs."""
    resize: float | str | None
    """An image's shorter side before it is cropped; or stretch, letterbox or letterbox-corner."""
    pad: float | Sequence[float] | str | None
    """The colour around a letterbox, from 0 to 255: 114 by default."""
    crop: float | str | None
    """An image's size after the crop, if the model leaves it open: 224 or 480x640."""
    mean: float | Sequence[float] | str | None
    """What is subtracted from each channel of an image: 0.485,0.456,0.406."""
    std: float | Sequence[float] | str | None
    """What each channel is then divided by."""
    bgr: bool | None
    """Put an image's blue channel first."""
    preprocessor: Location | None
    """A Hugging Face preprocessor_config.json, or none; by default the one beside the model."""
    prompt: str | None
    """What a language model reads. Without it, a decoder writes its own text."""
    steps: int | None
    """How many steps a model with a cache or a state makes; 0 for the usual number."""
    carry: Names | None
    """An output that is an input of the next step, or none for a single run. Repeatable."""
    tokenizer: Location | None
    """A Hugging Face tokenizer.json; by default the one beside the model."""
    encoder: Location | None
    """The encoder whose outputs a decoder reads; by default the one beside it."""
    min_shape: Shapes | None
    """Generate inputs of this size too, spelt as for --shape. Repeatable."""
    opt_shape: Shapes | None
    """As --min-shape, for the usual size."""
    max_shape: Shapes | None
    """As --min-shape, for the largest size."""
    load_timeout: float | None
    """How long an engine may take to start, or to load a model, before it counts as hung."""
    run_timeout: float | None
    """How long one run may take before the engine counts as hung."""
    threads: int | None
    """Threads for assay's own work; 0 for every core."""


ENGINES = Command("engines", (), {})


class EnginesOptions(TypedDict, total=False):
    threads: int | None
    """Threads for assay's own work; 0 for every core."""
