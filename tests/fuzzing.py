"""Runs libFuzzer's targets from seeds that are made here. `make fuzz` calls this, and test_fuzz.py for a short run."""

import argparse
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from onnx import numpy_helper
from PIL import Image
from polygraphy.json import to_json

from assay.worker import wire
from assay.worker.arrays import add_array
from support import DIGITS, HELPERS, ROOT, assay, node_cases, normal

FUZZER = HELPERS / "fuzz" / "assay_fuzz"
LONGEST = 8192

# fuzz/targets.cpp has the same one.
SMALL = """<ir_version: 10, opset_import: ["" : 20]>
g (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }"""

ARRAYS = [normal(2, 3), np.asfortranarray(normal(2, 3, 2)).astype(">f8"), np.array(["a", "名"]), np.int64(3)]


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def chosen(*parsers):
    """Each parser's seeds, after the byte that chooses it."""
    for index, seeds in enumerate(parsers):
        yield from (bytes([index]) + (seed.encode() if isinstance(seed, str) else seed) for seed in seeds)


def small_models():
    """One of ONNX's own tests for each operator, real bugs, and an export that names its modules."""
    by_operator = {case.model.graph.node[0].op_type: case.model for case in reversed(node_cases())}
    bugs = [onnx.load(path) for path in sorted(ROOT.glob("tests/cases/*-bugs/*/*.onnx"))]
    exported = onnx.load(DIGITS)
    del exported.graph.node[2:], exported.graph.initializer[1:], exported.graph.value_info[:]
    return [*by_operator.values(), *bugs, exported]


def models():
    return [model.SerializeToString() for model in small_models()]


def texts():
    return [onnx.printer.to_text(model).encode() for model in small_models()]


def arrays():
    archives = [saved(save, x=ARRAYS[0], y=ARRAYS[2]) for save in (np.savez, np.savez_compressed)]
    return chosen([saved(np.save, array) for array in ARRAYS], archives)


def tensors():
    x = ARRAYS[0]
    typed = [onnx.helper.make_tensor("x", code, [2], [1, 0]) for code in (1, 3, 7, 9, 10, 11, 13, 17, 22)]
    messages = [[numpy_helper.from_array(x), numpy_helper.from_array(ARRAYS[2].astype(object)), *typed]]
    messages += [[numpy_helper.from_list([x, x])], [numpy_helper.from_optional(x)], [numpy_helper.from_optional([x])]]
    return chosen(
        [safetensors.numpy.save({"x": x, "y": np.arange(3)}, {"a": "b"})],
        [to_json([{"x": x}]), '{"lst": [["runner", [{"outputs": {"y": {"values": {"array": ""}}}}]]]}'],
        *([each.SerializeToString() for each in group] for group in messages),
    )


def images():
    exif = Image.Exif()
    exif[0x112] = 6
    photo = Image.fromarray((normal(9, 7, 3) * 50).astype(np.uint8))
    pngs, jpegs = (
        [saved(photo.convert(mode).save, kind, exif=exif, progressive=mode == "L") for mode in modes]
        for kind, modes in {"png": ["RGB", "RGBA", "P", "L", "1"], "jpeg": ["RGB", "L", "CMYK"]}.items()
    )
    return chosen(pngs + jpegs, pngs)


def sounds():
    def write(file, channels, width):
        with wave.open(file, "wb") as sound:
            sound.setparams((channels, width, 8000, 0, "NONE", ""))
            sound.writeframes(bytes(range(48)))

    return [saved(write, channels, width) for channels in (1, 2) for width in (1, 2, 3, 4)]


def configs():
    docs = "".join((ROOT / "docs/reference" / name).read_text() for name in ("devices.md", "commands.md"))
    mapping, profile, accepted = re.findall(r"```toml\n(.*?)```", docs, re.S)
    blocked = '[tensors.x]\nlayout = "NCHW4c"\nshape = [1, 1, 2, 2, 4]\nscale = [1, 2, 3]\naxis = 1\ndtype = "int8"'
    tables = ['file,label\r\n"a.png",cat\r\nb.png,dog', "sep=;\na.png;1\n", "a.png 3\n".encode("utf-16")]
    yolo = ["0 0.5 0.5 0.2 0.1\n1 0.1 0.1 0.3 0.1 0.2 0.4\n"]
    coco = """{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 3}],
        "annotations": [{"image_id": 1, "category_id": 3, "bbox": [1, 2, 3, 4], "iscrowd": 1}]}"""
    sizes = ['{"size": 224, "crop_pct": 0.9, "image_mean": [0.5]}', '{"size": {"shortest_edge": 8, "longest_edge": 9}}']
    return chosen(tables, [*tables, "a.png two words"], yolo, [coco], sizes, [mapping, blocked], [profile], [accepted])


def reports():
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "m.onnxtxt").write_text(SMALL)
        np.save(Path(scratch, "x.npy"), normal(8, 2))
        for call in (
            "quantize m.onnxtxt --data x.npy --mode static --max-drop 100% --no-verify --calibration table",
            "conform --engine sim:precision=fp32 --op Relu --type float32 --rounds 1 --state state",
            "bench m.onnxtxt --seconds 0.05 --no-verify --json-file bench",
        ):
            assay(*call.split(), cwd=scratch)
        table, state, bench = (Path(scratch, name).read_text() for name in ("table", "state", "bench"))
    return chosen([table], [json.dumps(json.loads(state) | {"call": ""})], [json.dumps(json.loads(bench))], [table])


def requests():
    def body(datatype, data=b"", **tensor):
        inputs = [{"name": "x", "shape": [2, 1], "datatype": datatype, **tensor}]
        head = json.dumps(
            {"id": "1", "inputs": inputs, "outputs": [{"name": "y", "parameters": {"binary_data": True}}]}
        )
        return f"{len(head) if data else ''}\n{head}".encode() + data

    bodies = [body("FP32", data=bytes(8), parameters={"binary_data_size": 8})]
    bodies += [body("BYTES", data=bytes(8), parameters={"binary_data_size": 8})]
    for kind, values in {"FP16": [[1.5], [2]], "INT8": [1, -2], "BOOL": [True, False], "BYTES": ["a", ""]}.items():
        bodies.append(body(kind).replace(b'"shape"', f'"data": {json.dumps(values)}, "shape"'.encode()))
    message = wire.Message("ok").add("title", "engine")
    add_array(message, "y", ARRAYS[0])
    source, sink = os.pipe()
    wire.Channel(source, sink).send(1, message)
    os.close(sink)
    with os.fdopen(source, "rb") as stream:
        return chosen(bodies, [stream.read()])


def words():
    ir = '<layers><layer id="{}" name="a"><port id="2" names="x,a\\,&amp;"/></layer></layers><edges></edges>'
    return chosen(
        ["batch=4", "x:1x2", "'x':[1,2],batch=1", "x[3,2]"],
        ["x:0,255", "[-1,1]"],
        ["ort:threads=2,lib=a,b"],
        ["https://[::1]:8000/v2/", "localhost"],
        [" token\r\n"],
        ["a%20b%e4"],
        ["名😀".encode("utf-16"), "\ufeff\x1b[0m"],
        [ir.format(1), ir.format(2**63 - 1)],
    )


SEEDS = {"model": models, "text": texts, "lint": models}
SEEDS |= {each.__name__: each for each in (arrays, tensors, images, sounds, configs, reports, requests, words)}


def fuzz(target, folder, *flags):
    """What libFuzzer prints, and whether it found nothing. An input that fails is saved in the folder."""
    corpus = Path(folder, target)
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[target]()):
        if len(seed) <= LONGEST:
            (corpus / f"seed-{index}").write_bytes(seed)
    # The limits are above the largest image and sparse weight that assay takes.
    limits = [f"-max_len={LONGEST}", "-timeout=25", "-rss_limit_mb=4096", "-malloc_limit_mb=4096"]
    command = [FUZZER, f"--target={target}", *limits, f"-artifact_prefix={folder}/{target}-", *flags, corpus]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    return done.stderr, done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", choices=list(SEEDS), help="default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    arguments = parser.parse_args()

    def one(target):
        log, is_clean = fuzz(target, FUZZER.parent / "corpus", f"-max_total_time={arguments.seconds}")
        print(f"{target}:", log.splitlines()[-1] if is_clean else f"failed\n{log[-6000:]}", flush=True)
        return is_clean

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(one, arguments.targets or SEEDS))) else 1


if __name__ == "__main__":
    sys.exit(main())
