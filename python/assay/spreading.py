"""Runs commands of assay as Ray tasks, for `--ray`. src/assay/cluster/ray.cpp is the other end."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypedDict

from assay._scratch import scratch_folder

ROOT = "<assay-root>"
RETRIES = 4
PR_SET_PDEATHSIG = 1


class Job(TypedDict):
    arguments: list[str]
    files: list[str]
    results: str


class Plan(TypedDict):
    address: str
    version: str
    program: str
    resources: dict[str, float]
    jobs: list[Job]


class Done(TypedDict):
    status: int
    output: str
    complaint: str
    files: dict[str, bytes]


class SetupError(Exception):
    """Has a message, and the way out."""


def program_on_node(version: str, drivers: str) -> str:
    for program in (Path(sys.executable).with_name("assay"), shutil.which("assay"), drivers):
        if program is not None and os.access(program, os.X_OK):
            said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
            if said.split()[-1:] == [version]:
                return str(program)
    raise FileNotFoundError(f"{socket.gethostname()} does not have assay {version}")


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def run_job(job: Job, version: str, program: str, folder: str, names: list[str], *contents: bytes) -> Done:
    """On a node. `folder` is the driver's working folder, and `names` are absolute."""
    with scratch_folder() as scratch:
        root = str(scratch)
        for name, content in zip(names, contents, strict=True):
            Path(root + name).parent.mkdir(parents=True, exist_ok=True)
            Path(root + name).write_bytes(content)
        Path(root + folder).mkdir(parents=True, exist_ok=True)
        arguments = [argument.replace(ROOT, root) for argument in job["arguments"]]
        command = [program_on_node(version, program), *arguments, "--json"]
        done = subprocess.run(command, cwd=root + folder, capture_output=True, check=False, preexec_fn=end_with_parent)
        if done.returncode in (-signal.SIGKILL, -signal.SIGTERM):
            raise InterruptedError("assay was killed on its node, which may have run out of memory")

        def as_at_home(content: bytes) -> bytes:
            return content.replace(root.encode(), b"")

        results = Path(root + os.path.normpath(Path(folder, job["results"])))
        written = [path for path in results.rglob("*") if path.is_file()] if job["results"] else []
        return {
            "status": done.returncode,
            "output": as_at_home(done.stdout).decode(errors="replace"),
            "complaint": as_at_home(done.stderr).decode(errors="replace")[-500:],
            "files": {
                str(job["results"] / path.relative_to(results)): (
                    as_at_home(path.read_bytes()) if path.suffix == ".py" else path.read_bytes()
                )
                for path in written
                if str(path).removeprefix(root) not in names
            },
        }


def files_of(job: Job) -> list[str]:
    found: list[Path] = []
    for given in map(Path, job["files"]):
        walk = os.walk(given, followlinks=True) if given.is_dir() else [(str(given.parent), [], [given.name])]
        found += [Path(folder, name) for folder, _, names in walk for name in names]
    return sorted({os.path.normpath(path.absolute()) for path in found if path.is_file()})


def connect(address: str) -> Any:
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
    try:
        import ray
    except ImportError:
        raise SetupError("--ray needs Ray", "pip install ray, in the cluster's version") from None
    way_out = "give HOST:6379 or auto on a node of the cluster, and from elsewhere ray://HOST:10001"
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if port.isdigit():  # Ray itself would try for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except Exception as error:
        raise SetupError(f"cannot reach Ray at {address}: {first_line(error)}", way_out) from None
    # The nodes' Python need not have this package.
    for module in (__name__, scratch_folder.__module__):
        ray.cloudpickle.register_pickle_by_value(sys.modules[module])
    return ray


def first_line(error: BaseException) -> str:
    return (str(getattr(error, "cause", error)).strip() or type(error).__name__).splitlines()[0]


def run_jobs(ray: Any, plan: Plan) -> Iterator[tuple[int, Done]]:
    """As they end. Only the files of the jobs under way are in Ray's store."""
    own = dict(plan["resources"])
    usual = {"num_cpus": own.pop("CPU"), "num_gpus": own.pop("GPU", 0), "memory": own.pop("memory", None)}
    task = ray.remote(**usual, resources=own, max_retries=RETRIES, retry_exceptions=[InterruptedError])(run_job)
    waiting = list(enumerate(plan["jobs"]))
    running: dict[Any, tuple[int, dict[str, Any]]] = {}
    while waiting or running:
        while waiting and len(running) < 2 * max(ray.cluster_resources().get("CPU", 0), 2):
            index, job = waiting.pop(0)
            stored = {name: reference for _, files in running.values() for name, reference in files.items()}
            files = {name: stored.get(name) or ray.put(Path(name).read_bytes()) for name in files_of(job)}
            arguments = (job, plan["version"], plan["program"], str(Path.cwd()), list(files))
            running[task.remote(*arguments, *files.values())] = index, files
        for ready in ray.wait(list(running))[0]:
            try:
                done: Done = ray.get(ready)
            except ray.exceptions.RayError as error:
                done = {"status": 3, "output": "", "complaint": first_line(error), "files": {}}
            yield running.pop(ready)[0], done


def answer(plan: Plan, out: BinaryIO) -> None:
    def say(message: dict[str, object], *contents: bytes) -> None:
        out.writelines([json.dumps(message).encode(), b"\n", *contents])
        out.flush()

    try:
        ray = connect(plan["address"])
        for name, amount in plan["resources"].items():
            if all(node["Resources"].get(name, 0) < amount for node in ray.nodes() if node["Alive"]):
                say({"note": f"no node has {name}={amount:g}, so the tasks wait until one joins"})
        for index, done in run_jobs(ray, plan):
            sizes = [{"path": path, "size": len(content)} for path, content in done["files"].items()]
            say({**done, "job": index, "files": sizes}, *done["files"].values())
    except SetupError as error:
        say({"error": error.args[0], "help": error.args[1]})


def main() -> None:
    channel = socket.socket(fileno=3)
    channel.set_inheritable(False)

    def end_with_assay() -> None:
        with contextlib.suppress(OSError):
            channel.recv(1)
        os._exit(0)  # Ray ends the tasks of a driver that is gone.

    threading.Thread(target=end_with_assay, daemon=True).start()
    with channel.makefile("wb") as out:
        answer(json.load(sys.stdin), out)
