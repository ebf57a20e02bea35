"""`assay serve` gives answers from the weights that it started with, or none."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest

from served import DOUBLER, doubling, served
from support import assay, normal, save_model, wait_for

X = normal(1, 32)


def write_model(folder, seed, form):
    """Gives the arguments that serve it, and the file with its weights."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    graph = "g (float[N, 32] x) => (float[N, 32] y) { y = MatMul(x, w) }"
    model = save_model(graph, folder / "m.onnx", w=normal(32, 32, seed=seed))
    if form == "inside":
        return [model], model
    if form == "ir":
        assay("convert", model, "--to", "openvino", "-o", folder / "ir.xml")
        return [model, "--engine", f"openvino:model={folder}/ir.xml"], folder / "ir.bin"
    onnx.save(onnx.load(model), folder / "apart.onnx", save_as_external_data=True, location="weights")
    if form == "other":
        return [model, "--engine", f"ort:model={folder}/apart.onnx"], folder / "weights"
    return [folder / "apart.onnx", "--engine", form], folder / "weights"


def overwrite(path, content):
    """In place, and with the old time, as `rsync --inplace --times` may."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def restart_worker(server):
    os.kill(server.workers[0], signal.SIGKILL)
    wait_for(lambda: server.metric("restarts_total") > 0)


@pytest.mark.parametrize("form", ["inside", "ort", "openvino", "reference", "other", "ir"])
def test_weights_that_are_written_in_place_are_not_served_until_they_are_back(form):
    arguments, weights = write_model("old", 1, form)
    original, new = weights.read_bytes(), write_model("new", 2, form)[1].read_bytes()
    with served(*arguments) as server:
        before = server.infer(x=X)
        overwrite(weights, new)
        assert server.infer(x=X)[0] == server.ask("/v2/health/ready")[0] == 503
        assert f"{weights.name} has changed" in server.log
        weights.write_bytes(original)
        wait_for(lambda: server.metric("instances_ready") == 1)
        assert server.infer(x=X) == before


@pytest.mark.parametrize("form", ["inside", "ort", "other", "ir"])
def test_a_worker_keeps_the_weights_that_were_replaced_and_is_not_started_on_the_new_ones(form):
    arguments, weights = write_model("old", 1, form)
    with served(*arguments) as server:
        before = server.infer(x=X)
        write_model("new", 2, form)[1].replace(weights)
        assert server.infer(x=X) == before
        restart_worker(server)
        wait_for(lambda: "has changed" in server.log)
        assert server.infer(x=X)[0] == 503


def test_a_worker_is_not_started_on_weights_that_were_changed_through_an_old_mapping():
    arguments, weights = write_model("old", 1, "ort")
    mapped = np.memmap(weights, np.float32, "r+")
    mapped[:] = 1
    with served(*arguments) as server:
        mapped[:] = 2
        restart_worker(server)
        wait_for(lambda: "has changed" in server.log)
        assert server.infer(x=X)[0] == 503


def test_a_file_is_watched_under_its_new_name():
    arguments, weights = write_model("old", 1, "ort")
    with served(*arguments) as server:
        overwrite(weights.rename("moved"), bytes(100))
        assert server.infer(x=X)[0] == 503


def test_the_same_bytes_in_another_file_or_with_another_time_or_mode_are_served_on():
    arguments, weights = write_model("old", 1, "ort")
    with served(*arguments) as server:
        before = server.infer(x=X)
        weights.chmod(0o600)
        Path(shutil.copy(weights, "copy")).replace(weights)
        assert (server.infer(x=X), server.metric("restarts_total")) == (before, 0)
        restart_worker(server)
        assert server.infer(x=X) == before
        weights.touch()
        assert server.infer(x=X) == before


def test_an_engine_that_loads_for_each_shape_does_not_meet_a_new_file():
    arguments, weights = write_model("old", 1, "iree")
    with served(*arguments) as server:
        assert np.shape(server.infer(x=X)) == (1, 32)
        write_model("new", 2, "iree")[1].replace(weights)
        assert server.infer(x=normal(2, 32))[0] == 503


def test_the_file_of_a_python_engine_is_watched():
    source, _, name = DOUBLER.removeprefix("python:class=").rpartition(":")
    own = Path(shutil.copy(source, "own.py"))
    with served(doubling(), "--engine", f"python:class={own}:{name}") as server:
        assert server.double(1) == [[2, 2]]
        own.write_text(own.read_text().replace("2 * x", "3 * x"))
        assert server.double(1)[0] == 503
