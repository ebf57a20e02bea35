"""`--ray`, on a local cluster of two nodes."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import pytest

from detecting import detector, scenes, with_quantiser
from support import (
    ASSAY,
    CHIP,
    DIGITS,
    HELPERS,
    PAD_THEN_POOL,
    PATIENCE,
    SERVING_PEERS,
    assay,
    free_port,
    normal,
    parent_of,
    report,
    wait_for,
)

WITH_RAY = {
    "VIRTUAL_ENV": str(SERVING_PEERS),
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}

# The second node's tasks have ON_SECOND_NODE in their environment. A line of input kills it.
CLUSTER = """
import os, sys, tempfile
from ray.cluster_utils import Cluster
small = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
with tempfile.TemporaryDirectory(prefix="ray") as folder:
    os.environ["RAY_TMPDIR"] = folder
    cluster = Cluster(True, head_node_args=small | {"include_dashboard": False})
    try:
        second = cluster.add_node(**small, resources={"npu": 1}, env_vars={"ON_SECOND_NODE": folder})
        print("address", cluster.address, folder, flush=True)
        for line in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
    finally:
        cluster.shutdown()
"""


@pytest.fixture
def cluster():
    command = [SERVING_PEERS / "bin/python", "-c", CLUSTER]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | WITH_RAY
    ) as process:
        _, process.address, process.mark = next(line for line in process.stdout if line.startswith("address")).split()
        yield process


def commands_on_second_node(cluster):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "exe").readlink() == ASSAY and cluster.mark.encode() in (process / "environ").read_bytes():
                found += [int(process.name)] if b"--json" in (process / "cmdline").read_bytes() else []
        except OSError:
            continue
    return found


@contextmanager
def started(*arguments):
    with subprocess.Popen([ASSAY, *map(str, arguments)], stdout=subprocess.PIPE, env=os.environ | WITH_RAY) as process:
        try:
            yield process
        finally:
            process.kill()


def taken_away(folder="assay-out"):
    files = {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
    shutil.rmtree(folder)
    return files


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(each) for key, each in value.items() if not key.endswith("seconds")}
    return list(map(timeless, value)) if isinstance(value, list) else value


def test_conform_gives_the_same_report_though_a_node_is_killed_midway(cluster):
    call = ["conform", "--engine", f"{CHIP},faults=all", "--rounds", 40]
    here, reproducers = report(*call, status=1), taken_away()
    assert len(here["findings"]) > 3
    with started(*call, "--ray", cluster.address, "--json") as process:
        wait_for(lambda: commands_on_second_node(cluster))
        print(file=cluster.stdin, flush=True)
        assert process.poll() is None
        there = json.loads(process.communicate(timeout=300 * PATIENCE)[0])
    assert timeless(there) == timeless(here)
    assert (process.returncode, taken_away()) == (1, reproducers)


def test_verify_and_evaluate_send_their_files_and_give_the_same_reports(cluster):
    Path("a b").mkdir()
    onnx.save(onnx.load(DIGITS), "a b/digits.onnx", save_as_external_data=True, location="weights.bin")
    shutil.copy(HELPERS / "libchip.so", "libchip.so")
    Path("broken.onnx").write_text("no model")
    Path("samples").mkdir()
    for seed in range(2):
        np.save(f"samples/{seed}.npy", normal(1, 1, 8, 8, seed=seed))
    on_ray = ["--ray", cluster.address, "--ray-resource", "npu=1"]

    call = ["verify", "a b/digits.onnx", "--inputs", Path("samples").resolve(), "--engine", "plugin:lib=./libchip.so"]
    assert timeless(report(*call, *on_ray, env=os.environ | WITH_RAY)) == timeless(report(*call))
    call = ["verify", "a b/digits.onnx", "broken.onnx", PAD_THEN_POOL, "--seed", 3, "--range", "-2,2"]
    call += ["--engine", "ort:lib=bundled"]
    here, reproducers = report(*call, status=1), taken_away()
    assert timeless(report(*call, *on_ray, status=1, env=os.environ | WITH_RAY)) == timeless(here)
    assert taken_away() == reproducers

    model = detector()
    call = ["evaluate", model, with_quantiser(model, "boxes", 0, 900), "--data", scenes(130), "--no-timing"]
    call += ["--engine", "ort:lib=bundled"]
    for labels in ([], ["--labels", Path("set/coco.json").resolve()]):
        assert timeless(report(*call, *labels, *on_ray, env=os.environ | WITH_RAY)) == timeless(report(*call, *labels))

    with started("conform", "--op", "Conv", "--rounds", 10**9, *on_ray) as process:
        wait_for(lambda: commands_on_second_node(cluster))
    wait_for(lambda: not any(map(parent_of, commands_on_second_node(cluster))))
    assert process.returncode == -9


def test_what_keeps_it_from_starting():
    nowhere = f"127.0.0.1:{free_port()}"
    assert "pip install ray" in assay("verify", DIGITS, "--ray", nowhere, status=3).stderr
    assert "cannot reach Ray" in assay("verify", DIGITS, "--ray", nowhere, status=3, env=os.environ | WITH_RAY).stderr
    assert "--rounds" in assay("conform", "--ray", nowhere, status=2).stderr
    assert "needs --ray" in assay("verify", DIGITS, "--ray-resource", "GPU=1", status=2).stderr
